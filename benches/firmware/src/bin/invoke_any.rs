//! Each job is an `invoke_any` of two, of which the first succeeds.

#![no_std]
#![no_main]

use firmware_bench::pool::{BenchPool, run_benchmarks};
use firmware_bench::{Payload, Submit, harness, unwrap_or_exit};
use staticpool::handle::{Progress, Slots};

static POOL: BenchPool = BenchPool::new();
static RESULTS: Slots<harness::Backend, u32, 8, ()> = Slots::new();

struct JoinSubmit;

impl Submit for JoinSubmit {
    const IS_INTERRUPT_SAFE: bool = false;

    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        for number in (first_number..).take(JOBS) {
            let jobs = [move |_: &Progress| Ok(number); 2];
            Payload::new(unwrap_or_exit(POOL.invoke_any(&RESULTS, jobs))).add_to_sum();
        }
    }
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, JoinSubmit))
}
