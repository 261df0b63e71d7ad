//! `cargo xtask bench`.

mod chart;
mod desktop;
pub mod firmware;
mod report;
mod row;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use xshell::Shell;

#[derive(Subcommand)]
pub enum Platform {
    /// Count instructions and bytes under QEMU
    Firmware(firmware::Options),
    /// Time threads on this machine
    Desktop(Selection),
}

#[derive(Args, Default)]
pub struct Selection {
    /// Run only the rows whose title contains all of these
    filter: Vec<String>,
    /// Write the tables and the chart to docs/figures
    #[arg(long, conflicts_with = "filter")]
    docs: bool,
}

impl Selection {
    fn filter_rows<T>(&self, mut rows: Vec<T>, title: impl Fn(&T) -> &str) -> Result<Vec<T>> {
        rows.retain(|row| self.filter.iter().all(|part| title(row).contains(part)));
        ensure!(
            !rows.is_empty(),
            "no row's title contains all of {:?}",
            self.filter
        );
        Ok(rows)
    }
}

pub fn run_benchmarks(sh: &Shell, platform: Option<Platform>) -> Result<()> {
    match platform {
        Some(Platform::Firmware(options)) => firmware::run_benchmarks(sh, &options),
        Some(Platform::Desktop(selection)) => desktop::run_benchmarks(sh, &selection),
        None => {
            let firmware = firmware::run_benchmarks(sh, &Default::default());
            firmware.and(desktop::run_benchmarks(sh, &Default::default()))
        }
    }
}
