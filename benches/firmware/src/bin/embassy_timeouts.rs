//! Timeouts as Embassy tasks.

#![no_std]
#![no_main]

use firmware_bench::embassy::{create_executor, poll_executor};
use firmware_bench::embassy_timeouts::{reschedule_timeout, spawn_timeout_tasks};
use firmware_bench::{embassy_clock::on_alarm, timeouts};

#[board::entry]
fn main() -> ! {
    // SAFETY: this is the only call.
    let executor = unsafe { create_executor() };
    spawn_timeout_tasks(executor);
    timeouts::run_benchmarks(reschedule_timeout, || {
        on_alarm();
        poll_executor(executor);
    });
    board::exit(0)
}
