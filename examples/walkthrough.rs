//! Submits seven jobs to a pool with core 2, max 4 and a queue of 2, which grows and then shrinks.

use std::sync::RwLock;
use std::{thread, time::Duration};

use staticpool::{Config, backend::Std, pool};

struct DemoConfig;
impl Config for DemoConfig {
    const NAME: &'static str = "demo";
    const CORE: usize = 2;
    const KEEP_ALIVE: Duration = Duration::from_millis(200);
}

pool!(static POOL: Std { workers: 4, queue: 2, config: DemoConfig });

/// Blocks the jobs until all seven have been submitted.
static START_LOCK: RwLock<()> = RwLock::new(());

fn count_primes(id: u32) {
    drop(START_LOCK.read());
    let limit = id * 100_000;
    let is_prime = |n: &u32| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    let prime_count = (2..limit).filter(is_prime).count();
    let thread = thread::current();
    println!(
        "job {id} found {prime_count} primes below {limit} on {}",
        thread.name().unwrap()
    );
}

fn main() {
    let _drain = POOL.drain_on_drop();
    let start_guard = START_LOCK.write();
    let mut rejected_jobs = Vec::new();
    for id in 1..=7 {
        let workers_before = POOL.stats().workers;
        let result = POOL.execute(move || count_primes(id));
        let stats = POOL.stats();
        let description = match result {
            Ok(_) if stats.workers == workers_before => "queues".into(),
            Ok(_) if stats.workers <= stats.core => "starts a core worker".into(),
            Ok(_) => "adds a worker above core".into(),
            Err(rejected) => {
                rejected_jobs.push(rejected.job);
                format!("is rejected: {}", rejected.reason)
            }
        };
        println!(
            "job {id} {description:<33} workers={} queued={}",
            stats.workers, stats.queued
        );
    }
    drop(start_guard);

    assert!(POOL.await_idle(Duration::MAX));
    println!("the rejected job was returned, so main runs it");
    rejected_jobs.into_iter().for_each(|job| job());

    while POOL.stats().workers > DemoConfig::CORE {
        thread::sleep(Duration::from_millis(10));
    }
    let stats = POOL.stats();
    println!(
        "after the keep-alive the pool has shrunk from {} workers to {}",
        stats.peak_workers, stats.workers
    );
}
