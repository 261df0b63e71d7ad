//! A rate limit whose burst size lets every job start immediately.

#![no_std]
#![no_main]

use firmware_bench::pool::{LayeredPool, measure};
use firmware_bench::{check, harness, job};
use staticpool::layer::RateLimit;

static POOL: LayeredPool<RateLimit<1, 1, 1000>> = LayeredPool::new();

#[inline(never)]
fn submit(number: u32) {
    check(POOL.execute(job(number)).is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run(|| measure(&POOL, submit))
}
