//! Closures that are delayed by a millisecond.

#![no_std]
#![no_main]

use core::time::Duration;

use firmware_bench::pool::{Driver, LayeredPool, run_benchmarks};
use firmware_bench::{DelayedSubmit, assert_or_exit, create_job, harness};
use staticpool::layer::Timers;

static POOL: LayeredPool<Timers<8>> = LayeredPool::new();

#[inline(never)]
fn submit_job(number: u32) {
    assert_or_exit(
        POOL.execute_after(Duration::from_millis(1), create_job(number))
            .is_ok(),
    );
}

/// A main loop must also query the next deadline.
fn arm_alarm() {
    POOL.drain();
    #[cfg(not(feature = "freertos"))]
    assert_or_exit(POOL.next_deadline().is_some());
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, DelayedSubmit(submit_job, arm_alarm)))
}
