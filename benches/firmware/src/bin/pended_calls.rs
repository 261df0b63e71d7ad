//! Function calls that are pended to the timer task of FreeRTOS.

#![no_std]
#![no_main]

use firmware_bench::{Submit, assert_or_exit, create_job, harness};

// SAFETY: this matches `timers.h`, and the kernel only passes the arguments on.
unsafe extern "C" {
    safe fn xTimerPendFunctionCall(
        run: extern "C" fn(usize, u32),
        pointer: usize,
        number: u32,
        ticks: u32,
    ) -> i32;
}

extern "C" fn run_job(_: usize, number: u32) {
    create_job(number)();
}

struct PendedSubmit;

impl Submit for PendedSubmit {
    const IS_INTERRUPT_SAFE: bool = false;

    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        #[inline(never)]
        fn submit_job(number: u32) {
            assert_or_exit(xTimerPendFunctionCall(run_job, 0, number, 0) == 1);
        }
        submit_job.submit::<JOBS>(first_number);
    }
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| harness::run_benchmarks(PendedSubmit, || ()))
}
