//! Urgent jobs.

#![no_std]
#![no_main]

use firmware_bench::pool::{LayeredPool, run_benchmarks};
use firmware_bench::{assert_or_exit, create_job, harness};
use staticpool::layer::Urgent;

static POOL: LayeredPool<Urgent<8>> = LayeredPool::new();

#[inline(never)]
fn submit_job(number: u32) {
    assert_or_exit(POOL.execute_urgent(create_job(number)).is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, submit_job))
}
