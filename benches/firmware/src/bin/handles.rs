//! Jobs that return their payload through a handle, which the submitter joins.

#![no_std]
#![no_main]

use firmware_bench::harness::{self, Backend};
use firmware_bench::pool::{BenchConfig, BenchPool, Driver, count_job_words};
use firmware_bench::{Payload, Submit, unwrap_or_exit};
use staticpool::handle::{Handle, Slots};

static POOL: BenchPool<BenchConfig, { count_job_words(1) }> = BenchPool::new();
static RESULTS: Slots<Backend, Payload, 8> = Slots::new();

#[inline(never)]
fn submit_job(number: u32) -> Handle<'static, Backend, Payload> {
    let payload = Payload::new(number);
    unwrap_or_exit(POOL.submit(&RESULTS, move |_| payload))
}

#[inline(never)]
fn join_handle(handle: Handle<'static, Backend, Payload>) {
    unwrap_or_exit(handle.join()).add_to_sum();
}

struct JoinSubmit;

impl Submit for JoinSubmit {
    const IS_INTERRUPT_SAFE: bool = false;

    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        let handles: [_; JOBS] =
            core::array::from_fn(|index| submit_job(first_number + index as u32));
        handles.into_iter().for_each(join_handle);
    }
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        POOL.start_workers();
        harness::run_benchmarks(JoinSubmit, || ());
    })
}
