//! No delay ends early while the kernel's tick count is stale: in the interrupt that ends a tickless
//! sleep, and while a task has suspended the scheduler. A hardware timer measures the delays.

#![no_std]
#![no_main]

use core::time::Duration;

use board::Alarm;
use portable_atomic::{AtomicU32, Ordering::SeqCst};
use staticpool::layer::Timers;
use staticpool::{DefaultConfig, NoForks, Pool, Work, backend::FreeRtos, policy::ABORT};

const WAKE_TIMER: Alarm = Alarm(0);
const CLOCK: Alarm = Alarm(1);
const COUNTS_PER_MICRO: u32 = Alarm::HERTZ / 1_000_000;

const DELAY_MICROS: u32 = 50_000;
const DELAY: Duration = Duration::from_micros(DELAY_MICROS as u64);
/// One tick for rounding the start, and one for the time until the job runs.
const TOLERANCE_MICROS: u32 = 2000;
const LONG_DELAY: Duration = Duration::from_secs(600);

static POOL: Pool<FreeRtos, 1, 4, ABORT, DefaultConfig, 3, NoForks, Timers<4>> = Pool::new();
static WORK: Work = Work::new(&POOL, |_| record_run());

static SUBMIT_TIME: AtomicU32 = AtomicU32::new(0);
/// Zero until the job has run.
static MEASURED_MICROS: AtomicU32 = AtomicU32::new(0);
static CALL_INDEX: AtomicU32 = AtomicU32::new(0);

const CALLS: [(&str, fn()); 5] = [
    ("execute_after", || {
        assert!(POOL.execute_after(DELAY, record_run).is_ok())
    }),
    ("submit_after", || assert!(WORK.submit_after(DELAY).is_ok())),
    ("reschedule", || assert!(WORK.reschedule(DELAY).is_ok())),
    ("submit_at_fixed_rate", || {
        assert!(WORK.submit_at_fixed_rate(DELAY, LONG_DELAY).is_ok())
    }),
    ("submit_with_fixed_delay", || {
        assert!(WORK.submit_with_fixed_delay(DELAY, LONG_DELAY).is_ok())
    }),
];

fn get_micros_since(start_time: u32) -> u32 {
    CLOCK.read_count().wrapping_sub(start_time) / COUNTS_PER_MICRO
}

fn record_run() {
    let measured_micros = get_micros_since(SUBMIT_TIME.load(SeqCst));
    assert_eq!(MEASURED_MICROS.swap(measured_micros, SeqCst), 0);
}

fn submit_delayed_job() {
    SUBMIT_TIME.store(CLOCK.read_count(), SeqCst);
    CALLS[CALL_INDEX.load(SeqCst) as usize].1();
}

/// For each of `CALLS`, runs `scenario`, which must call `submit_delayed_job` and outlast the delay.
fn assert_delays_are_accurate(scenario_name: &str, scenario: impl Fn()) {
    let (mut min_micros, mut max_micros) = (u32::MAX, 0);
    for (index, (call_name, _)) in CALLS.iter().enumerate() {
        CALL_INDEX.store(index as u32, SeqCst);
        scenario();
        let micros = MEASURED_MICROS.swap(0, SeqCst);
        assert!(
            (DELAY_MICROS..DELAY_MICROS + TOLERANCE_MICROS).contains(&micros),
            "{scenario_name}: {call_name} ran after {micros} us"
        );
        (min_micros, max_micros) = (min_micros.min(micros), max_micros.max(micros));
        WORK.cancel();
    }
    defmt::println!("{=str}: {} to {} us", scenario_name, min_micros, max_micros);
}

/// Plans a sleep of 600 ms, which the interrupt ends after `micros`.
fn submit_from_waking_interrupt(micros: u32) {
    WAKE_TIMER.set(micros * COUNTS_PER_MICRO);
    kernel::delay(600);
}

fn submit_with_scheduler_suspended() {
    kernel::suspend_scheduler();
    let start_time = CLOCK.read_count();
    while get_micros_since(start_time) < 20_000 {}
    submit_delayed_job();
    kernel::resume_scheduler();
    kernel::delay(100);
}

fn earlier_timer_keeps_its_deadline() {
    static EARLIER_MICROS: AtomicU32 = AtomicU32::new(0);
    let start_time = CLOCK.read_count();
    let job = move || EARLIER_MICROS.store(get_micros_since(start_time), SeqCst);
    POOL.execute_after(Duration::from_millis(300), job).unwrap();
    submit_from_waking_interrupt(200_400);
    let micros = EARLIER_MICROS.load(SeqCst);
    assert!(
        (300_000..300_000 + TOLERANCE_MICROS).contains(&micros),
        "ran after {micros} us"
    );
}

fn timeout_after_sleep_is_not_early() {
    kernel::delay(200);
    let start_time = CLOCK.read_count();
    assert!(!POOL.await_termination(DELAY));
    assert!(get_micros_since(start_time) >= DELAY_MICROS);
}

/// The port sleeps for at most 671 ms, the range of SysTick.
fn idle_pool_lets_kernel_sleep() {
    let start_count = kernel::get_sleep_count();
    kernel::delay(6000);
    let sleep_count = kernel::get_sleep_count() - start_count;
    defmt::println!("{} sleeps in 6000 ticks", sleep_count);
    assert!((9..=10).contains(&sleep_count));
}

/// With its instruction counter, QEMU resumes a sleeping core only at the timer event after the one
/// that wakes it, which would double each sleep. A timer with no interrupt limits that to 100 us.
fn limit_wakeup_latency() {
    const DUAL_TIMER_LOAD: *mut u32 = 0x4000_2000 as _;
    const DUAL_TIMER_CONTROL: *mut u32 = 0x4000_2008 as _;
    const ENABLED_PERIODIC_32_BIT: u32 = 0xC2;
    // SAFETY: these are registers of the board's dual timer, which nothing else uses.
    unsafe {
        DUAL_TIMER_LOAD.write_volatile(100 * COUNTS_PER_MICRO);
        DUAL_TIMER_CONTROL.write_volatile(ENABLED_PERIODIC_32_BIT);
    }
}

#[board::entry]
fn main() -> ! {
    limit_wakeup_latency();
    CLOCK.start_free_running();
    WAKE_TIMER.enable(0x80, || {
        WAKE_TIMER.stop();
        submit_delayed_job();
    });
    kernel::run(2, || {
        POOL.start().unwrap();
        idle_pool_lets_kernel_sleep();
        assert_delays_are_accurate("long sleep", || submit_from_waking_interrupt(400_400));
        assert_delays_are_accurate("short sleep", || submit_from_waking_interrupt(10_900));
        assert_delays_are_accurate("earlier timer", earlier_timer_keeps_its_deadline);
        assert_delays_are_accurate("suspended scheduler", submit_with_scheduler_suspended);
        assert_delays_are_accurate("item already pending", || {
            WORK.submit_after(LONG_DELAY).unwrap();
            submit_from_waking_interrupt(400_400);
        });
        timeout_after_sleep_is_not_early();
        POOL.execute_after(LONG_DELAY, || ()).unwrap();
        idle_pool_lets_kernel_sleep();
    })
}
