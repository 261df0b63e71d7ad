//! A checksum that verifies that every job ran, with low overhead relative to the pool.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Each thread adds to its own cache line.
#[repr(align(128))]
struct CounterShard(AtomicU64);

static SHARDS: Mutex<Vec<&'static CounterShard>> = Mutex::new(Vec::new());

thread_local! {
    static LOCAL_SHARD: &'static CounterShard = {
        let shard = &*Box::leak(Box::new(CounterShard(AtomicU64::new(0))));
        SHARDS.lock().unwrap().push(shard);
        shard
    };
}

#[inline]
pub fn add_amount(amount: u64) {
    LOCAL_SHARD.with(|shard| shard.0.store(shard.0.load(Relaxed) + amount, Relaxed));
}

fn read_total() -> u64 {
    let shards = SHARDS.lock().unwrap();
    shards.iter().map(|shard| shard.0.load(Relaxed)).sum()
}

/// Runs `start`, waits until jobs have added `expected`, and returns the nanoseconds that took.
pub fn time_until(expected: u64, start: impl FnOnce()) -> f64 {
    let expected_total = read_total() + expected;
    let start_time = std::time::Instant::now();
    start();
    while read_total() < expected_total {
        assert!(start_time.elapsed().as_secs() < 60, "jobs were lost");
        std::thread::yield_now();
    }
    assert_eq!(read_total(), expected_total, "jobs ran twice");
    start_time.elapsed().as_nanos() as f64
}
