//! With `configUSE_PREEMPTION 0`, a task runs until it blocks or yields, whatever the pool wakes.

#![no_std]
#![no_main]

use core::time::Duration;

use board::Alarm;
use portable_atomic::{AtomicU32, Ordering::SeqCst};
use staticpool::{Config, NoForks, Pool, backend::FreeRtos, layer::Timers, policy::ABORT};

const MAIN_PRIORITY: u32 = 2;
const TEST_TIMEOUT: Duration = Duration::from_secs(600);

struct Priority<const LEVEL: u8>;
impl<const LEVEL: u8> Config for Priority<LEVEL> {
    const PRIORITY: Option<u8> = Some(LEVEL);
}

static HIGH_POOL: Pool<FreeRtos, 1, 2, ABORT, Priority<3>, 3, NoForks, Timers<1>> = Pool::new();
static LOW_POOL: Pool<FreeRtos, 1, 2, ABORT, Priority<1>> = Pool::new();

static RUN_COUNT: AtomicU32 = AtomicU32::new(0);

fn submit_job() {
    HIGH_POOL.execute(|| RUN_COUNT.add(1, SeqCst)).unwrap();
}

fn assert_job_runs_at_next_yield() {
    assert_eq!(RUN_COUNT.load(SeqCst), 0, "the worker preempted a task");
    kernel::yield_now();
    assert_eq!(RUN_COUNT.swap(0, SeqCst), 1);
}

fn woken_worker_waits_for_yield() {
    submit_job();
    assert_job_runs_at_next_yield();
    board::run_in_interrupt(&submit_job);
    assert_job_runs_at_next_yield();
}

fn woken_waiter_waits_for_yield() {
    static PAUSED_POOL: Pool<FreeRtos, 1, 1> = Pool::new();
    PAUSED_POOL.start().unwrap();
    PAUSED_POOL.pause();
    PAUSED_POOL.execute(|| ()).unwrap();
    let wake_main_task = || {
        assert_eq!(PAUSED_POOL.interrupt_blocked(), 1);
        RUN_COUNT.add(1, SeqCst);
    };
    LOW_POOL.execute(wake_main_task).unwrap();
    assert!(PAUSED_POOL.execute_timeout(|| (), TEST_TIMEOUT).is_err());
    assert_eq!(RUN_COUNT.swap(0, SeqCst), 1, "the waiter preempted a task");
}

fn interrupt_switches_from_idle_task_to_worker() {
    Alarm(0).enable(0x80, || {
        Alarm(0).stop();
        submit_job();
    });
    Alarm(0).set(Alarm::HERTZ / 1000);
    kernel::delay(5);
    assert_eq!(RUN_COUNT.swap(0, SeqCst), 1);
}

#[board::entry]
fn main() -> ! {
    kernel::run(MAIN_PRIORITY, || {
        HIGH_POOL.start().unwrap();
        LOW_POOL.start().unwrap();
        kernel::yield_now();
        // The worker is suspended.
        woken_worker_waits_for_yield();
        // The worker waits for a notification, with a timeout.
        HIGH_POOL.execute_after(TEST_TIMEOUT, || ()).unwrap();
        kernel::yield_now();
        woken_worker_waits_for_yield();
        woken_waiter_waits_for_yield();
        interrupt_switches_from_idle_task_to_worker();
    })
}
