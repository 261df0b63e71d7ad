//! `cargo xtask bench firmware`.

mod baseline;
mod masking;
mod program;
mod rows;
mod spec;
mod targets;
mod trace;

use anyhow::Result;
use clap::Args;
use xshell::{Cmd, Shell, cmd};

use super::{Selection, report::Report, row::Row};
use program::Results;

pub const DIRECTORY: &str = "benches/firmware";

#[derive(Args, Default)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Ignore peers and targets, and fail if a staticpool result exceeds its baseline
    #[arg(long, conflicts_with_all = ["docs", "record"])]
    check: bool,
    /// Ignore peers and targets, and record staticpool's results as the baseline for --check
    #[arg(long, conflicts_with_all = ["docs", "filter"])]
    record: bool,
}

pub fn run_benchmarks(sh: &Shell, options: &Options) -> Result<()> {
    let mut specs = options
        .selection
        .filter_rows(rows::create_all_specs(), |spec| &spec.title)?;
    if options.check || options.record {
        for spec in &mut specs {
            spec.peers.clear();
            spec.floors.clear();
        }
    }
    let results = Results::from_programs(
        sh,
        specs.iter().flat_map(spec::BenchmarkSpec::list_programs),
    )?;
    let rows = specs.iter().map(|spec| spec.create_row(&results));
    let rows = rows.collect::<Result<Vec<Row>>>()?;
    let tools = get_tool_versions(sh)?;
    if options.check {
        baseline::check_baseline(sh, &rows, &tools)
    } else if options.record {
        baseline::write_baseline(sh, &rows, &tools)
    } else {
        let mut report = Report::new("firmware", tools);
        rows.into_iter().for_each(|row| report.add(row));
        report.finish(sh, &options.selection)
    }
}

/// The versions of the compilers.
fn get_tool_versions(sh: &Shell) -> Result<Vec<String>> {
    let gcc = cmd!(sh, "arm-none-eabi-gcc -dumpversion").read();
    let gcc = gcc.as_deref().unwrap_or("is missing");
    Ok(vec![
        cmd!(sh, "rustc --version").read()?,
        format!("arm-none-eabi-gcc {gcc}"),
    ])
}

/// Commands that lint every program, for each board and set of features that it is built with.
pub fn create_clippy_commands(sh: &Shell) -> Result<Vec<Cmd<'_>>> {
    let mut specs = rows::create_all_specs();
    specs.iter_mut().for_each(|spec| spec.build.level = "3");
    let batches =
        program::group_by_build(specs.iter().flat_map(spec::BenchmarkSpec::list_programs));
    batches
        .iter()
        .map(|(build, bins)| build.create_cargo_command(sh, "clippy", bins))
        .collect()
}
