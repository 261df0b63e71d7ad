//! embassy-executor, with eight tasks that are each woken and polled.

#![no_std]
#![no_main]

use firmware_bench::wakes::{create_future, wake_future};
use firmware_bench::{embassy, harness, unwrap_or_exit};

#[embassy_executor::task(pool_size = 8)]
fn run_task(index: usize) -> impl Future<Output = ()> {
    create_future(index)
}

#[board::entry]
fn main() -> ! {
    // SAFETY: this is the only call.
    let executor = unsafe { embassy::create_executor() };
    (0..8).for_each(|index| executor.spawner().spawn(unwrap_or_exit(run_task(index))));
    embassy::poll_executor(executor);
    harness::run_benchmarks(wake_future, || embassy::poll_executor(executor));
    board::exit(0)
}
