//! What a row measures, and on which programs.

use anyhow::{Context, Result};

use super::program::{Build, Program, Results};
use crate::bench::row::{Row, Target, round_to};

#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    /// Instructions per job in the benchmark of this name.
    Cost(&'static str),
    /// The instructions in the longest span of this name.
    Latency(&'static str),
    /// The cost per job in the second of these benchmarks, divided by that in the first.
    Growth(&'static str, &'static str),
    /// The most instructions with interrupts masked, in the benchmark of this name or in any.
    Masked(Option<&'static str>),
    /// Bytes over the program with no executor.
    Flash,
    Ram,
    Data,
    /// Symbols of panics or formatting.
    Panics,
    /// Bytes that the program prints under this name.
    Size(&'static str),
}

/// A program in `benches/firmware/src/bin`.
#[derive(Clone, Copy)]
pub struct Implementation {
    pub name: &'static str,
    pub bin: &'static str,
    pub features: &'static [&'static str],
    /// What to read from it, if that is not the row's metric.
    pub metric: Option<Metric>,
}

pub struct BenchmarkSpec {
    pub section: &'static str,
    pub title: String,
    pub build: Build,
    pub metric: Metric,
    pub staticpool: Implementation,
    pub peers: Vec<Implementation>,
    /// Peers that do a different job.
    pub floors: Vec<Implementation>,
    pub targets: Vec<Target>,
    pub is_charted: bool,
}

impl Metric {
    pub fn get_name(self) -> String {
        match self {
            Self::Cost(benchmark) => benchmark.into(),
            Self::Latency(benchmark) => format!("{benchmark}, worst case"),
            Self::Growth(_, large) => format!("{large}, growth"),
            Self::Masked(None) => "masked".into(),
            Self::Masked(Some(benchmark)) => format!("{benchmark}, masked"),
            Self::Flash => "flash".into(),
            Self::Ram => "RAM".into(),
            Self::Data => ".data".into(),
            Self::Panics => "panic or formatting".into(),
            Self::Size(part) => format!("RAM per {part}"),
        }
    }

    fn get_unit(self) -> &'static str {
        match self {
            Self::Cost(_) | Self::Latency(_) | Self::Masked(_) => "instr",
            Self::Flash | Self::Ram | Self::Data | Self::Size(_) => "B",
            Self::Growth(..) => "times",
            Self::Panics => "symbols",
        }
    }
}

impl BenchmarkSpec {
    /// The implementation's program, and the base program if the metric is relative.
    fn get_programs(&self, implementation: &Implementation) -> (Program, Option<Program>) {
        let mut build = self.build.clone();
        build.features.extend(implementation.features);
        let is_relative = matches!(self.metric, Metric::Flash | Metric::Ram | Metric::Data);
        // The kernel and the vector table are in the base, and no other code of the implementation is.
        let mut base = build.clone();
        base.features
            .retain(|feature| ["freertos", "large", "dispatcher", "rtic"].contains(feature));
        (
            (build, implementation.bin),
            is_relative.then_some((base, "direct")),
        )
    }

    pub fn list_programs(&self) -> impl Iterator<Item = Program> {
        let implementations = [&self.staticpool]
            .into_iter()
            .chain(&self.peers)
            .chain(&self.floors);
        let programs = implementations.map(|implementation| self.get_programs(implementation));
        programs.flat_map(|(program, base)| [program].into_iter().chain(base))
    }

    fn read_metric(metric: Metric, program: &Program, results: &Results) -> Option<f64> {
        let (image, run) = results.get(program);
        Some(match metric {
            Metric::Cost(benchmark) => {
                let (jobs, span) = run.find_spans(benchmark).max_by_key(|(jobs, _)| *jobs)?;
                round_to(span.instructions as f64 / f64::from(jobs), 1)
            }
            Metric::Latency(benchmark) => run
                .find_spans(benchmark)
                .map(|(_, span)| span.instructions)
                .max()? as f64,
            Metric::Growth(small, large) => {
                let read_cost =
                    |benchmark| Self::read_metric(Metric::Cost(benchmark), program, results);
                round_to(read_cost(large)? / read_cost(small)?, 2)
            }
            Metric::Masked(None) => run.spans.iter().map(|span| span.masked).max()?? as f64,
            Metric::Masked(Some(benchmark)) => run
                .find_spans(benchmark)
                .map(|(_, span)| span.masked)
                .max()?? as f64,
            Metric::Flash => image.flash as f64,
            Metric::Ram => image.ram as f64,
            Metric::Data => image.data as f64,
            Metric::Panics => image.count_panic_and_format_symbols() as f64,
            Metric::Size(part) => run.lines.iter().find(|line| line.0 == part)?.1.into(),
        })
    }

    pub fn create_row(&self, results: &Results) -> Result<Row> {
        let read_result = |implementation: &Implementation| {
            let (program, base) = self.get_programs(implementation);
            let metric = implementation.metric.unwrap_or(self.metric);
            let base = base.map_or(Some(0.0), |base| Self::read_metric(metric, &base, results));
            let value = Self::read_metric(metric, &program, results)
                .zip(base)
                .map(|(program, base)| program - base);
            value.with_context(|| format!("{} has no result for `{}`", program.1, self.title))
        };
        let read_peers = |peers: &[Implementation]| {
            let peers = peers
                .iter()
                .map(|peer| Ok((peer.name.into(), read_result(peer)?)));
            peers.collect::<Result<_>>()
        };
        Ok(Row {
            section: self.section.into(),
            title: self.title.clone(),
            unit: self.metric.get_unit().into(),
            staticpool_result: read_result(&self.staticpool)?,
            peers: read_peers(&self.peers)?,
            floors: read_peers(&self.floors)?,
            targets: self.targets.clone(),
            is_charted: self.is_charted,
        })
    }
}
