//! `cargo xtask`: the tasks that need more than `cargo test`.

mod bench;
mod board;
mod c_api;
mod firmware;
mod freertos;
mod image;
mod imports;
mod lint;
mod loom;
mod miri;
mod package;
mod shim;
mod tsan;

use std::{path::Path, process::ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use xshell::Shell;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the firmware programs and run them under QEMU
    Firmware {
        /// Run only this program
        name: Option<String>,
    },
    /// Check the C header, and build and run the CMake project under QEMU
    C {
        /// Instead, generate include/staticpool.h
        #[arg(long)]
        write_header: bool,
    },
    /// Compare staticpool with its peers, and fail if a target is missed
    Bench {
        #[command(subcommand)]
        platform: Option<bench::Platform>,
    },
    /// Check the races between submitters, workers and thieves with loom
    Loom {
        /// Run only the models whose name contains this
        filter: Option<String>,
        /// Instead, inject faults into a temporary copy and check that the models detect each
        #[arg(long, conflicts_with = "filter")]
        faults: bool,
    },
    /// Run the tests that reach unsafe code under Miri
    Miri {
        /// Run only these modules of tests/pool, such as `handles`
        modules: Vec<String>,
    },
    /// Run the stress tests under ThreadSanitizer
    Tsan,
    /// Check the direction of imports and the manual, and run rustfmt, clippy and rustdoc on all code
    Lint,
    /// Check the manual's links, and that CI compiles each of its samples
    Manual,
    /// Package the crate, build each feature, and run new projects that depend on it
    Package,
}

fn main() -> ExitCode {
    let result = run_task(Task::parse()).inspect_err(|error| eprintln!("error: {error:#}"));
    ExitCode::from(u8::from(result.is_err()))
}

fn run_task(task: Task) -> Result<()> {
    let sh = Shell::new()?;
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    sh.change_dir(root.context("xtask's manifest directory has no parent")?);
    match task {
        Task::Firmware { name } => firmware::run_programs(&sh, name.as_deref()),
        Task::C { write_header } => c_api::check_c_api(&sh, write_header),
        Task::Bench { platform } => bench::run_benchmarks(&sh, platform),
        Task::Loom { faults: true, .. } => loom::run_mutation_tests(&sh),
        Task::Loom { filter, .. } => loom::run_models(&sh, filter.as_deref()),
        Task::Miri { modules } => miri::run_miri(&sh, &modules),
        Task::Tsan => tsan::run_tsan(&sh),
        Task::Lint => lint::run_lints(&sh),
        Task::Manual => package::manual::check_manual(&sh),
        Task::Package => package::check_package(&sh),
    }
}
