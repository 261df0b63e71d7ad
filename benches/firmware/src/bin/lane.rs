//! A serial lane on a plain pool.

#![no_std]
#![no_main]

use firmware_bench::pool::{BenchPool, count_job_words, run_benchmarks};
use firmware_bench::{Payload, assert_or_exit, harness};
use staticpool::Lane;

static POOL: BenchPool = BenchPool::new();
static LANE: Lane<(), 8, { count_job_words(0) + 1 }> = Lane::new(&POOL, ());

#[inline(never)]
fn submit_job(number: u32) {
    let payload = Payload::new(number);
    assert_or_exit(LANE.execute(move |()| payload.add_to_sum()).is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, submit_job))
}
