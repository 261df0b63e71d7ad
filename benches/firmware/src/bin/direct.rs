//! No executor: what the harness, the job and any kernel cost by themselves.

#![no_std]
#![no_main]

use firmware_bench::{create_job, harness};

#[inline(never)]
fn submit_job(number: u32) {
    create_job(number)();
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| harness::run_benchmarks(submit_job, || ()))
}
