//! The FreeRTOS kernel's source, and its POSIX simulator.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::{board::RUN_TIMEOUT, firmware::DIRECTORY};

/// Finds the copy that the firmware's lock file pins, and checks that it can be compiled.
pub fn find_kernel(sh: &Shell) -> Result<PathBuf> {
    static KERNEL: OnceLock<PathBuf> = OnceLock::new();
    if let Some(kernel) = KERNEL.get() {
        return Ok(kernel.clone());
    }
    let libc = cmd!(sh, "arm-none-eabi-gcc -print-file-name=libc.a").read();
    ensure!(
        libc.is_ok_and(|path| Path::new(&path).is_absolute()),
        "FreeRTOS needs Arm's GCC and newlib: `apt-get install gcc-arm-none-eabi libnewlib-arm-none-eabi`"
    );
    let metadata = cmd!(
        sh,
        "cargo metadata --quiet --locked --format-version 1 --all-features --manifest-path {DIRECTORY}/Cargo.toml"
    );
    let metadata: serde_json::Value = serde_json::from_str(&metadata.read()?)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package = packages.find(|package| package["name"] == "freertos-next");
    let manifest = package.and_then(|package| package["manifest_path"].as_str());
    let manifest = Path::new(manifest.context("the kernel is not pinned")?);
    Ok(KERNEL
        .get_or_init(|| manifest.with_file_name("FreeRTOS-Kernel"))
        .clone())
}

/// Returns `cargo <subcommand>` for the program that runs on the POSIX port.
pub fn create_simulator_command<'a>(sh: &'a Shell, subcommand: &str) -> Result<Cmd<'a>> {
    let command = cmd!(
        sh,
        "cargo {subcommand} --quiet --locked --manifest-path {DIRECTORY}/Cargo.toml
            --target-dir target/{DIRECTORY} --package simulator"
    );
    Ok(command
        .env("FREERTOS_KERNEL", find_kernel(sh)?)
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("CARGO_INCREMENTAL", "0")
        .quiet())
}

pub fn run_simulator(sh: &Shell) -> Result<()> {
    println!("== simulator on the host");
    create_simulator_command(sh, "build")?.run()?;
    let program = sh
        .current_dir()
        .join(format!("target/{DIRECTORY}/debug/simulator"));
    let child = duct::cmd!(program).unchecked().start()?;
    let is_timed_out = child.wait_timeout(RUN_TIMEOUT)?.is_none();
    child.kill()?;
    let status = child.wait()?.status;
    ensure!(!is_timed_out, "the simulator hung");
    ensure!(status.success(), "the simulator failed ({status})");
    println!("ok");
    Ok(())
}
