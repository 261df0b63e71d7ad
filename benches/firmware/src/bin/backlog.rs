//! Requests that are stored, started and recorded as done.

#![no_std]
#![no_main]

use firmware_bench::harness::{self, TimedBackend};
use firmware_bench::pool::{LayeredPool, run_benchmarks};
use firmware_bench::storage::{PAGE_COUNT, RamFlash, Reading};
use firmware_bench::{Submit, assert_or_exit};
use serde::{Deserialize, Serialize};
use staticpool::backlog::{Backlog, Id, Request};
use staticpool::layer::Timers;

static POOL: LayeredPool<Timers<0>> = LayeredPool::new();
static BACKLOG: Backlog<TimedBackend, Upload, RamFlash, PAGE_COUNT> = Backlog::new();

#[derive(Serialize, Deserialize)]
struct Upload(Reading);

impl Request for Upload {
    const MIGRATES_VERSION_1: bool = cfg!(feature = "migration");
    type Error = ();

    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        self.0.run_job();
        Ok(())
    }
}

struct BacklogSubmit;

impl Submit for BacklogSubmit {
    const IS_INTERRUPT_SAFE: bool = false;

    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        (first_number..first_number + JOBS as u32).for_each(submit_request);
    }
}

#[inline(never)]
fn submit_request(number: u32) {
    assert_or_exit(BACKLOG.submit(Upload(Reading::new(number))).is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        // SAFETY: this is the one call.
        assert_or_exit(
            BACKLOG
                .open(&POOL, unsafe { RamFlash::take_erased() }, 0)
                .is_ok(),
        );
        run_benchmarks(&POOL, BacklogSubmit);
    })
}
