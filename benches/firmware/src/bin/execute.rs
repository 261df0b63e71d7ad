//! A plain pool.

#![no_std]
#![no_main]

use firmware_bench::pool::{BenchPool, run_benchmarks};
use firmware_bench::{assert_or_exit, create_job, harness};

static POOL: BenchPool = BenchPool::new();

#[inline(never)]
fn submit_job(number: u32) {
    assert_or_exit(POOL.execute(create_job(number)).is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, submit_job))
}
