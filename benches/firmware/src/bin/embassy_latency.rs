//! A task that an interrupt spawns, on the executor of the timers' tasks.

#![no_std]
#![no_main]

use core::cell::Cell;

use critical_section::Mutex;
use embassy_executor::{SendSpawner, raw::Executor};
use firmware_bench::embassy::{create_executor, poll_executor};
use firmware_bench::embassy_timeouts::{reschedule_timeout, spawn_timeout_tasks};
use firmware_bench::latency::{TimerService, run_benchmark, run_urgent_job};
use firmware_bench::{embassy_clock::on_alarm, unwrap_or_exit};

static SPAWNER: Mutex<Cell<Option<SendSpawner>>> = Mutex::new(Cell::new(None));
static mut EXECUTOR: Option<&Executor> = None;

#[embassy_executor::task]
async fn run_urgent_task() {
    run_urgent_job();
}

struct Tasks;

impl TimerService for Tasks {
    fn reschedule_timer(index: usize, millis: u32) {
        reschedule_timeout(index, millis);
    }

    fn submit_urgent_job() {
        let spawner = critical_section::with(|section| SPAWNER.borrow(section).get());
        unwrap_or_exit(spawner.ok_or(())).spawn(unwrap_or_exit(run_urgent_task()));
    }

    fn run_due_jobs() {
        on_alarm();
        // SAFETY: only the main loop accesses the static.
        unsafe { EXECUTOR }.into_iter().for_each(poll_executor);
    }
}

#[board::entry]
fn main() -> ! {
    // SAFETY: this is the only call, and only the main loop accesses the static.
    let executor = unsafe {
        let executor = create_executor();
        EXECUTOR = Some(executor);
        executor
    };
    let spawner = executor.spawner().make_send();
    critical_section::with(|section| SPAWNER.borrow(section).set(Some(spawner)));
    spawn_timeout_tasks(executor);
    run_benchmark::<Tasks>();
    board::exit(0)
}
