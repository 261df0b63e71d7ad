//! The baseline results of staticpool's programs. CI fails if a result exceeds its baseline.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use xshell::Shell;

use crate::bench::row::Row;

const FILE: &str = "benches/firmware/recorded.toml";
const COMMAND: &str = "`cargo xtask bench firmware --record`";

#[derive(Deserialize, Serialize)]
struct Baseline {
    compilers: Vec<String>,
    results: BTreeMap<String, f64>,
}

fn collect_results(rows: &[Row]) -> BTreeMap<String, f64> {
    rows.iter()
        .map(|row| (row.title.clone(), row.staticpool_result))
        .collect()
}

pub fn write_baseline(sh: &Shell, rows: &[Row], compilers: &[String]) -> Result<()> {
    let baseline = Baseline {
        compilers: compilers.into(),
        results: collect_results(rows),
    };
    let text = toml::to_string(&baseline)?;
    sh.write_file(FILE, format!("# Written by {COMMAND}.\n{text}"))?;
    println!("wrote {} results to {FILE}", baseline.results.len());
    Ok(())
}

pub fn check_baseline(sh: &Shell, rows: &[Row], compilers: &[String]) -> Result<()> {
    let baseline: Baseline = toml::from_str(&sh.read_file(FILE)?)?;
    let results = collect_results(rows);
    let mut failure_count = 0;
    for (title, &current) in &results {
        let recorded = baseline.results.get(title).copied();
        match recorded {
            None => println!("NO BASELINE {title}: {current}"),
            Some(previous) if current > previous => {
                println!("INCREASED   {title}: {previous} to {current}")
            }
            Some(previous) if current < previous => {
                println!("decreased   {title}: {previous} to {current}")
            }
            Some(_) => {}
        }
        failure_count += usize::from(recorded.is_none_or(|previous| current > previous));
    }
    if baseline.compilers != compilers {
        println!(
            "note: the baseline is from {:?}, and this run from {compilers:?}",
            baseline.compilers
        );
    }
    ensure!(
        failure_count == 0,
        "{failure_count} results increased or have no baseline: if that is intended, run {COMMAND}"
    );
    println!("ok: none of {} results has increased", results.len());
    Ok(())
}
