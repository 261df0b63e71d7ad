//! Eight one-shot software timers of FreeRTOS, each of a millisecond.

#![no_std]
#![no_main]

use firmware_bench::software_timers::{START, Timers};
use firmware_bench::{DelayedSubmit, harness};

static TIMERS: Timers<8> = Timers::new();

#[inline(never)]
fn submit_job(number: u32) {
    // SAFETY: `main` has created the timers, and this is a task.
    unsafe { TIMERS.send_command(number, START, kernel::get_tick_count()) };
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        // SAFETY: this is the only call.
        unsafe { TIMERS.create_timers() };
        harness::run_benchmarks(DelayedSubmit(submit_job, || kernel::yield_now()), || ());
    })
}
