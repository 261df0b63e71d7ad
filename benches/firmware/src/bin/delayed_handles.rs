//! Jobs with a handle and a delay of zero, which the submitter joins.

#![no_std]
#![no_main]

use core::time::Duration;

use firmware_bench::pool::{LayeredPool, run_benchmarks};
use firmware_bench::{Payload, Submit, harness, unwrap_or_exit};
use staticpool::{handle::Slots, layer::Timers};

static POOL: LayeredPool<Timers<8>> = LayeredPool::new();
static RESULTS: Slots<harness::TimedBackend, u32, 8> = Slots::new();

struct JoinSubmit;

impl Submit for JoinSubmit {
    const IS_INTERRUPT_SAFE: bool = false;

    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        let handles: [_; JOBS] = core::array::from_fn(|index| {
            let number = first_number + index as u32;
            unwrap_or_exit(POOL.submit_after(Duration::ZERO, &RESULTS, move |_| number))
        });
        for handle in handles {
            Payload::new(unwrap_or_exit(handle.join())).add_to_sum();
        }
    }
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, JoinSubmit))
}
