//! Each job gets its own reservation, and uses it.

#![no_std]
#![no_main]

use firmware_bench::pool::{LayeredPool, run_benchmarks};
use firmware_bench::{assert_or_exit, create_job, harness, unwrap_or_exit};
use staticpool::layer::Reservations;

static POOL: LayeredPool<Reservations> = LayeredPool::new();

#[inline(never)]
fn submit_job(number: u32) {
    assert_or_exit(
        unwrap_or_exit(POOL.reserve(1))
            .execute(create_job(number))
            .is_ok(),
    );
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, submit_job))
}
