//! A function call that an interrupt pends to the timer task of FreeRTOS.

#![no_std]
#![no_main]

use firmware_bench::latency::{TimerService, run_benchmark, run_urgent_job};
use firmware_bench::software_timers::{self, CHANGE_PERIOD};
use firmware_bench::{assert_or_exit, harness, timeouts::MAX_COUNT};

// SAFETY: this matches `timers.h`.
unsafe extern "C" {
    fn xTimerPendFunctionCallFromISR(
        run: extern "C" fn(usize, u32),
        pointer: usize,
        number: u32,
        should_switch: &mut i32,
    ) -> i32;
}

static TIMERS: software_timers::Timers<MAX_COUNT> = software_timers::Timers::new();

struct TimerTask;

impl TimerService for TimerTask {
    /// The timer task must process each command, since its queue holds only eight.
    fn reschedule_timer(index: usize, millis: u32) {
        // SAFETY: `main` has created the timers, and this is a task.
        unsafe { TIMERS.send_command(index as u32 + 1, CHANGE_PERIOD, millis) };
        harness::run_workers_until_idle();
    }

    fn submit_urgent_job() {
        extern "C" fn run_job(_: usize, _: u32) {
            run_urgent_job();
        }
        let mut should_switch = 0;
        // SAFETY: this is an interrupt, and the kernel only passes the arguments on.
        let result = unsafe { xTimerPendFunctionCallFromISR(run_job, 0, 0, &mut should_switch) };
        assert_or_exit(result == 1);
        if should_switch != 0 {
            kernel::yield_now();
        }
    }

    fn run_due_jobs() {
        harness::run_workers_until_idle();
    }
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        // SAFETY: this is the only call.
        unsafe { TIMERS.create_timers() };
        harness::stop_tick_and_park_workers();
        run_benchmark::<TimerTask>();
    })
}
