//! `cargo xtask lint`.

use std::collections::BTreeMap;

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use crate::{bench, c_api, firmware, imports, loom, package};

pub fn run_lints(sh: &Shell) -> Result<()> {
    imports::check_imports(sh)?;
    package::manual::check_manual(sh)?;
    for directory in [
        ".",
        firmware::DIRECTORY,
        bench::firmware::DIRECTORY,
        loom::DIRECTORY,
        c_api::project::CRATE_DIRECTORY,
    ] {
        cmd!(
            sh,
            "cargo fmt --all --check --manifest-path {directory}/Cargo.toml"
        )
        .run()?;
    }
    let cases = sh.read_dir("tests/compile-fail")?;
    cmd!(sh, "rustfmt --check --edition 2024 {cases...}")
        .quiet()
        .run()?;

    cmd!(
        sh,
        "cargo clippy --locked --workspace --all-targets --all-features -- -D warnings"
    )
    .run()?;
    cmd!(sh, "cargo clippy --locked --all-targets -- -D warnings").run()?;
    const DENY_WARNINGS: [&str; 3] = ["--", "-D", "warnings"];
    let firmware_commands = create_firmware_clippy_commands(sh)?;
    for clippy in firmware_commands
        .into_iter()
        .chain(bench::firmware::create_clippy_commands(sh)?)
    {
        clippy.args(DENY_WARNINGS).run()?;
    }
    loom::create_cargo_command(sh, "clippy")
        .args(["--all-targets", "--", "-D", "warnings"])
        .run()?;
    let docs = cmd!(sh, "cargo doc --locked --no-deps --all-features");
    Ok(docs.env("RUSTDOCFLAGS", "-D warnings").run()?)
}

/// Returns one command for each combination of board, features and log filter, which covers all
/// programs that are built with that combination.
fn create_firmware_clippy_commands(sh: &Shell) -> Result<Vec<Cmd<'_>>> {
    let mut commands = BTreeMap::new();
    for program in firmware::PROGRAMS {
        for board in program.boards {
            let key = (board.name, program.log_filter, program.features);
            let command = match commands.remove(&key) {
                Some(command) => Cmd::args(command, ["--bin", program.name]),
                None => program.create_cargo_command(sh, "clippy", board)?,
            };
            commands.insert(key, command);
        }
    }
    let simulator = crate::freertos::create_simulator_command(sh, "clippy")?;
    Ok(commands.into_values().chain([simulator]).collect())
}
