//! `cargo xtask miri`.

use std::io::{BufRead, BufReader};
use std::{path::Path, thread};

use anyhow::{Context, Result, ensure};
use xshell::Shell;

/// Features that are stable in the crate's `rust-version`, but not in an older nightly.
const NIGHTLY_FEATURES: &str = "bool_to_result,drop_guard,mem_conjure_zst,never_type,\
                                result_option_map_or_default,unsafe_cell_access";

/// The modules of `tests/pool` whose tests reach unsafe code.
const POOL_MODULES: &[&str] = &[
    "async_submit",
    "blocking",
    "captures",
    "drivers",
    "failures",
    "forks",
    "handles",
    "joins",
    "lanes",
    "lifecycle",
    "ordering",
    "polled",
    "reservations",
    "scope_depth",
    "scopes",
    "shutdown",
    "tasks",
    "timed_lanes",
    "timers",
    "tracked",
    "urgent",
    "work",
];

/// The modules of `tests/backlog` whose tests reach unsafe code.
const BACKLOG_MODULES: &[&str] = &["lock", "overflow", "tasks"];

/// Runs `pool_modules`, or if that is empty, the unit tests, the tests of the C API and all modules listed above.
pub fn run_miri(sh: &Shell, pool_modules: &[String]) -> Result<()> {
    let root = &sh.current_dir();
    if !pool_modules.is_empty() {
        let modules = Vec::from_iter(pool_modules.iter().map(String::as_str));
        return run_modules(root, "--test=pool", &modules);
    }
    for target in ["--lib", "--test=ffi"] {
        let passed_tests = run_tests(root, target, &[])?;
        ensure!(!passed_tests.is_empty(), "{target}: no test was run");
    }
    run_modules(root, "--test=pool", POOL_MODULES)?;
    run_modules(root, "--test=backlog", BACKLOG_MODULES)
}

/// Distributes `modules` over one process per core, because Miri is single-threaded. Fails unless
/// each module has a test that was run.
fn run_modules(root: &Path, target: &str, modules: &[&str]) -> Result<()> {
    let filters = Vec::from_iter(modules.iter().map(|module| format!("{module}::")));
    let process_count = thread::available_parallelism()?.get();
    let passed_tests = thread::scope(|scope| {
        let shards = filters.chunks(filters.len().div_ceil(process_count));
        let threads =
            Vec::from_iter(shards.map(|shard| scope.spawn(|| run_tests(root, target, shard))));
        let results = threads
            .into_iter()
            .map(|thread| thread.join().expect("run_tests panicked"));
        results.collect::<Result<Vec<_>>>()
    })?
    .concat();
    for filter in &filters {
        ensure!(
            passed_tests.iter().any(|name| name.starts_with(filter)),
            "{target}: the filter `{filter}` selects no test that runs under Miri"
        );
    }
    println!("ok: {target}: {} tests passed", passed_tests.len());
    Ok(())
}

/// Runs the tests of `target` that match any of `filters`, and returns the names of those that
/// passed.
fn run_tests(root: &Path, target: &str, filters: &[String]) -> Result<Vec<String>> {
    let arguments = "+nightly miri test --locked --ignore-rust-version --target-dir target/miri \
                     --features std,backlog,ffi";
    let arguments = arguments
        .split(' ')
        .chain([target, "--", "--color=never"])
        .chain(filters.iter().map(String::as_str));
    let rust_flags =
        format!("-Zcrate-attr=feature({NIGHTLY_FEATURES}) -Astable_features -Aunused_features");
    // The tests leak their pools, and do not join the workers of static pools.
    let user_flags = std::env::var("MIRIFLAGS").unwrap_or_default();
    let miri_flags = format!("-Zmiri-ignore-leaks {user_flags}");
    let stdout = duct::cmd("cargo", arguments)
        .dir(root)
        .env("RUSTFLAGS", rust_flags)
        .env("MIRIFLAGS", miri_flags)
        .reader()?;

    let mut passed_tests = Vec::new();
    for line in BufReader::new(stdout).lines() {
        let line = line.with_context(|| format!("{target} failed under Miri"))?;
        println!("{line}");
        passed_tests.extend(line.strip_circumfix("test ", " ... ok").map(String::from));
    }
    Ok(passed_tests)
}
