//! A monitor, which times each wait and run.

#![no_std]
#![no_main]

use firmware_bench::pool::{LayeredPool, measure};
use firmware_bench::{check, harness, job};
use staticpool::layer::Monitor;

static POOL: LayeredPool<Monitor<1000>> = LayeredPool::new();

#[inline(never)]
fn submit(number: u32) {
    check(POOL.execute(job(number)).is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run(|| measure(&POOL, submit))
}
