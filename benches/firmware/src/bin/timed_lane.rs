//! A timed lane whose jobs are due at once.

#![no_std]
#![no_main]

use firmware_bench::pool::{LayeredPool, count_job_words, run_benchmarks};
use firmware_bench::{Payload, assert_or_exit, harness};
use staticpool::{TimedLane, layer::Timers};

static POOL: LayeredPool<Timers<0>> = LayeredPool::new();
static LANE: TimedLane<(), 8, (), { count_job_words(0) + 1 }> = TimedLane::new(&POOL, ());

#[inline(never)]
fn submit_job(number: u32) {
    let payload = Payload::new(number);
    assert_or_exit(LANE.execute(move |()| payload.add_to_sum()).is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, submit_job))
}
