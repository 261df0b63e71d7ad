//! A general pool that applies backpressure, and a pool that writes records strictly in order.

use std::{thread, time::Duration};

use staticpool::{Config, Failure, backend::Std, pool};

struct GeneralConfig;
impl Config for GeneralConfig {
    const NAME: &'static str = "general";
    const CORE: usize = 2;
}

struct JournalConfig;
impl Config for JournalConfig {
    const NAME: &'static str = "journal";

    fn on_failure(failure: &Failure<'_>) {
        match failure.error::<BadRecord>() {
            Some(BadRecord(id)) => println!("{} skipped record {id}", failure.worker),
            None => failure.report(),
        }
    }
}

pool!(static GENERAL: Std { workers: 3, queue: 2, policy: CALLER_RUNS, config: GeneralConfig });
pool!(static JOURNAL: Std { queue: 1, policy: BLOCK, config: JournalConfig });

#[derive(Debug)]
struct BadRecord(u32);

fn render_page(page: u32) {
    thread::sleep(Duration::from_millis(20));
    println!("{} rendered page {page}", thread::current().name().unwrap());
}

fn write_record(record: u32) -> Result<(), BadRecord> {
    thread::sleep(Duration::from_millis(5));
    if record == 3 {
        return Err(BadRecord(record));
    }
    println!(
        "{} wrote record {record}",
        thread::current().name().unwrap()
    );
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let drain = (GENERAL.drain_on_drop(), JOURNAL.drain_on_drop());
    for page in 1..=8 {
        GENERAL.execute(move || render_page(page))?;
    }
    for record in 1..=6 {
        JOURNAL.execute_fallible(move || write_record(record))?;
    }
    drop(drain);

    let (general, journal) = (GENERAL.stats(), JOURNAL.stats());
    println!(
        "general: {} on workers, {} on main",
        general.completed, general.ran_on_caller
    );
    println!(
        "journal: {} failed, main blocked for {:.0?}",
        journal.failed, journal.time_blocked
    );
    Ok(())
}
