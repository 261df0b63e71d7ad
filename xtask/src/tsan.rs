//! `cargo xtask tsan`.

use anyhow::Result;
use xshell::{Shell, cmd};

/// Runs the stress tests under ThreadSanitizer. It rebuilds `std`, which requires `rust-src`.
pub fn run_tsan(sh: &Shell) -> Result<()> {
    let host_target = cmd!(sh, "rustc --print host-tuple").read()?;
    let test = cmd!(
        sh,
        "cargo test --locked -Zbuild-std --target {host_target} --target-dir target/tsan --features std --test stress"
    );
    let environment = [
        ("RUSTC_BOOTSTRAP", "1"),
        // A report still names functions, and the build is much faster.
        ("CARGO_PROFILE_DEV_DEBUG", "false"),
        ("RUSTFLAGS", "-Zsanitizer=thread"),
        ("TSAN_OPTIONS", "halt_on_error=1"),
    ];
    Ok(test.envs(environment).run()?)
}
