//! A plain pool behind a `Submitter` that the compiler cannot devirtualize.

#![no_std]
#![no_main]

use core::hint::black_box;

use firmware_bench::pool::{BenchPool, count_job_words, run_benchmarks};
use firmware_bench::{assert_or_exit, create_job, harness};
use staticpool::Submitter;

static POOL: BenchPool = BenchPool::new();

#[inline(never)]
fn submit_job(pool: Submitter<{ count_job_words(0) }>, number: u32) {
    assert_or_exit(pool.execute(create_job(number)).is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        let pool = black_box(POOL.submitter());
        run_benchmarks(&POOL, |number| submit_job(pool, number));
    })
}
