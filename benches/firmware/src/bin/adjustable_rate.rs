//! The benchmark `rate_limit`, with a limit that can change at run time.

#![no_std]
#![no_main]

use firmware_bench::pool::{LayeredPool, run_benchmarks};
use firmware_bench::{assert_or_exit, create_job, harness};
use staticpool::layer::AdjustableRateLimit;

static POOL: LayeredPool<AdjustableRateLimit<1, 1, 1000>> = LayeredPool::new();

#[inline(never)]
fn submit_job(number: u32) {
    assert_or_exit(POOL.execute(create_job(number)).is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, submit_job))
}
