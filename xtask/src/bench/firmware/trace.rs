//! Runs a program one instruction at a time, and measures the spans between its markers.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use anyhow::{Context, Result, ensure};
use object::{Architecture, Object, ObjectSymbol};

use super::masking;
use crate::board::{Board, ClockMode};
use crate::image::Image;

pub struct Run {
    /// The lines of `name=number` that it printed. One follows each span, with its number of jobs.
    pub lines: Vec<(String, u32)>,
    pub spans: Vec<Span>,
}

#[derive(Debug)]
pub struct Span {
    pub instructions: usize,
    /// The most consecutive instructions with interrupts masked. It is measured on Arm.
    pub masked: Option<usize>,
}

pub struct Trace {
    output: String,
    /// The address of each instruction that ran.
    pub steps: Vec<u32>,
    /// R0 to R15 before each step, if they were logged.
    pub registers: Vec<Vec<u32>>,
}

impl Run {
    pub fn from_image(board: &Board, image: &Image) -> Result<Self> {
        let trace = Trace::from_image(board, image, "exec,nochain", &[])?;
        let line = |line: &str| {
            let (name, number) = line.split_once('=').context("expected name=number")?;
            Ok((name.into(), number.parse()?))
        };
        let lines = trace.output.lines().map(line).collect::<Result<Vec<_>>>()?;

        let bytes = fs::read(&image.path)?;
        let elf = object::File::parse(&*bytes)?;
        let Some(marker) = elf.symbol_by_name("bench_marker") else {
            return Ok(Self {
                lines,
                spans: Vec::new(),
            });
        };
        let marker = marker.address() as u32 & !1;
        let markers =
            Vec::from_iter((0..trace.steps.len()).filter(|&index| trace.steps[index] == marker));
        ensure!(
            markers.len() == 2 * lines.len(),
            "each span must have two markers and one line"
        );

        let is_arm = elf.architecture() == Architecture::Arm;
        let intervals =
            is_arm.then(|| masking::find_masked_intervals(board, image, &elf, &trace.steps));
        let intervals = intervals.transpose()?;
        let spans = markers.chunks(2).map(|ends| Span {
            // The return from the first marker and the call of the second are excluded.
            instructions: ends[1] - ends[0] - 2,
            masked: intervals.as_ref().map(|intervals| {
                let overlapping = intervals
                    .iter()
                    .filter(|interval| interval.start < ends[1] && interval.end > ends[0]);
                overlapping
                    .map(|interval| interval.len())
                    .max()
                    .unwrap_or(0)
            }),
        });
        Ok(Self {
            lines,
            spans: spans.collect(),
        })
    }

    /// The spans of this name, each with its number of jobs.
    pub fn find_spans(&self, name: &str) -> impl Iterator<Item = (u32, &Span)> {
        let all = self.lines.iter().zip(&self.spans);
        all.filter(move |(line, _)| line.0 == name)
            .map(|(line, span)| (line.1, span))
    }
}

impl Trace {
    /// `items` is the value of QEMU's `-d` option.
    pub fn from_image(board: &Board, image: &Image, items: &str, options: &[&str]) -> Result<Self> {
        let log = image.path.with_extension("trace");
        let logging = [
            "-d",
            items,
            "-D",
            log.to_str().context("a path is not UTF-8")?,
        ];
        let options = [get_single_step_options(), &logging, options].concat();
        let output =
            board.run_image_with_options(image, ClockMode::InstructionCount(0), &options)?;

        let (mut steps, mut registers) = (Vec::new(), Vec::<Vec<u32>>::new());
        let hex = |digits: Option<&str>| {
            anyhow::Ok(u32::from_str_radix(
                digits.context("QEMU's trace has an unknown format")?,
                16,
            )?)
        };
        for line in BufReader::new(File::open(&log)?).lines() {
            let line = line?;
            if line.starts_with("Trace") {
                steps.push(hex(line.split('/').nth(1))?);
            } else if line.starts_with("Stopped execution") || line.starts_with("cpu_io_recompile")
            {
                // QEMU aborted the last instruction, and will log it again. With a filter, that may
                // be one that it did not log.
                if steps
                    .last()
                    .is_some_and(|last| line.contains(&format!("{last:08x}")))
                {
                    steps.pop();
                    registers.truncate(steps.len());
                }
            } else if line.starts_with('R') {
                registers.resize(steps.len(), Vec::new());
                for register in line.split_whitespace() {
                    registers[steps.len() - 1].push(hex(register.split('=').nth(1))?);
                }
            }
        }
        fs::remove_file(log)?;
        Ok(Self {
            output,
            steps,
            registers,
        })
    }
}

/// QEMU 8.1 renamed the option.
fn get_single_step_options() -> &'static [&'static str] {
    static HAS_ONE_INSN_PER_TB: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        let help = duct::cmd!("qemu-system-arm", "-help").read();
        help.is_ok_and(|help| help.contains("one-insn-per-tb"))
    });
    match *HAS_ONE_INSN_PER_TB {
        true => &["-accel", "tcg,one-insn-per-tb=on"],
        false => &["-singlestep"],
    }
}
