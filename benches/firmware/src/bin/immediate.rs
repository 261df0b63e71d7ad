//! Eight immediate items on a plain pool. There is one worker, as for the peers.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use firmware_bench::pool::{BenchConfig, run_benchmarks};
use firmware_bench::{assert_or_exit, create_job, harness};
use staticpool::{ImmediateWork, Pool, policy::ABORT};

static POOL: Pool<harness::Backend, 1, 8, ABORT, BenchConfig> = Pool::new();
static ITEMS: [ImmediateWork<AtomicU32>; 8] =
    [const { ImmediateWork::with(&POOL, AtomicU32::new(0), run_item) }; 8];

fn run_item(item: &ImmediateWork<AtomicU32>) {
    create_job(item.data().load(Relaxed))();
}

#[inline(never)]
fn submit_job(number: u32) {
    let item = &ITEMS[number as usize % 8];
    item.data().store(number, Relaxed);
    assert_or_exit(item.submit().is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, submit_job))
}
