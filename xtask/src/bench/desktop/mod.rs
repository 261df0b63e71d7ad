//! `cargo xtask bench desktop`. The rows are in `benches/desktop`.

mod process;

use std::{process::Command, thread};

use anyhow::{Context, Result};
use serde::Deserialize;
use xshell::{Shell, cmd};

use super::row::{Row, Target};
use super::{Selection, report::Report};
use process::BenchProcess;

const OUTPUT_DIRECTORY: &str = "target/release";

/// A row as the benchmark lists it.
#[derive(Deserialize)]
struct BenchmarkSpec {
    section: String,
    title: String,
    unit: String,
    rounds: usize,
    targets: Vec<Target>,
    /// staticpool is the first entry.
    entries: Vec<String>,
    jdk: Option<String>,
}

pub fn run_benchmarks(sh: &Shell, selection: &Selection) -> Result<()> {
    let build = cmd!(
        sh,
        "cargo build --quiet --locked --release --package desktop-bench --target-dir target"
    );
    build.quiet().run()?;
    let specs = serde_json::from_str(&cmd!(sh, "{OUTPUT_DIRECTORY}/system").read()?)?;
    let specs: Vec<BenchmarkSpec> =
        selection.filter_rows(specs, |spec: &BenchmarkSpec| &spec.title)?;

    let jdk = cmd!(sh, "javac --version").read().ok();
    if jdk.is_some() {
        cmd!(sh, "javac -d {OUTPUT_DIRECTORY} benches/desktop/Jdk.java")
            .quiet()
            .run()?;
    }
    let conditions = vec![
        describe_machine(sh)?,
        cmd!(sh, "rustc --version").read()?,
        jdk.clone()
            .unwrap_or("No JDK: `javac` was not found, so no row has it as a peer".into()),
    ];
    let mut report = Report::new("desktop", conditions);
    for spec in specs {
        let title = spec.title.clone();
        report.add(measure_row(sh, spec, jdk.is_some()).context(title)?);
    }
    report.finish(sh, selection)
}

fn describe_machine(sh: &Shell) -> Result<String> {
    let info = sh.read_file("/proc/cpuinfo").unwrap_or_default();
    let model = info
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.map_or(std::env::consts::ARCH, |(_, model)| model);
    let cores = thread::available_parallelism()?;
    Ok(format!(
        "{cores} cores of {model}, {}",
        std::env::consts::OS
    ))
}

fn measure_row(sh: &Shell, spec: BenchmarkSpec, has_jdk: bool) -> Result<Row> {
    let output_directory = sh.current_dir().join(OUTPUT_DIRECTORY);
    let start = |allocator: &str, name: &str| {
        BenchProcess::start(
            Command::new(output_directory.join(allocator)).args([&spec.title, name]),
        )
    };
    let mut processes = Vec::new();
    for (index, name) in spec.entries.iter().enumerate() {
        processes.push((name.clone(), start("system", name)?));
        if index > 0 {
            processes.push((format!("{name}+mimalloc"), start("mimalloc", name)?));
        }
    }
    if let Some(arguments) = spec.jdk.filter(|_| has_jdk) {
        let mut java = Command::new("java");
        java.arg("-cp")
            .arg(&output_directory)
            .arg("Jdk")
            .args(arguments.split(' '));
        processes.push(("JDK".into(), BenchProcess::start(&mut java)?));
    }

    for _ in 0..spec.rounds {
        for (name, process) in &mut processes {
            process.collect_sample().with_context(|| name.clone())?;
        }
    }
    let mut medians = Vec::from_iter(
        processes
            .into_iter()
            .map(|(name, process)| (name, process.into_median())),
    );
    let (_, staticpool_result) = medians.remove(0);
    // Each peer is shown with its faster allocator.
    let get_crate_name = |name: &str| name.split('+').next().map(String::from);
    let peers = medians.chunk_by(|a, b| get_crate_name(&a.0) == get_crate_name(&b.0));
    let peers =
        peers.filter_map(|variants| variants.iter().min_by(|a, b| a.1.total_cmp(&b.1)).cloned());
    Ok(Row {
        section: spec.section,
        title: spec.title,
        unit: spec.unit,
        staticpool_result,
        peers: peers.collect(),
        floors: Vec::new(),
        targets: spec.targets,
        is_charted: true,
    })
}
