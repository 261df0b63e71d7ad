//! Behaviour that is specific to FreeRTOS.

#![no_std]
#![no_main]

use core::time::Duration;

use portable_atomic::{AtomicU32, Ordering::SeqCst};
use staticpool::backend::{Backend, ConstInit, FreeRtos, Lock, Wait};
use staticpool::layer::Reservations;
use staticpool::policy::{ABORT, BLOCK, CALLER_RUNS};
use staticpool::{Admission, Config, DefaultConfig, Event, Forks, NoForks, Pool, Reason};

const TEST_TIMEOUT: Duration = Duration::from_secs(600);
const MAIN_PRIORITY: u32 = 2;

struct Urgent;
impl Config for Urgent {
    const NAME: &'static str = "a-rather-long-name";
    const CORE: usize = 1;
    const KEEP_ALIVE: Duration = Duration::from_millis(150);
    const PRIORITY: Option<u8> = Some(3);
    const STACK_SIZE: Option<usize> = Some(1536);
}

static POOL: Pool<FreeRtos, 3, 0, BLOCK, Urgent> = Pool::new();
static EARLY_POOL: Pool<FreeRtos, 1, 1, BLOCK> = Pool::new();

/// The value that jobs report to the test.
static RESULT: AtomicU32 = AtomicU32::new(0);

fn set_priority_grouping(grouping: u32) {
    if cfg!(target_arch = "arm") {
        // SAFETY: this is AIRCR, with its key, and no interrupt is enabled yet.
        unsafe { (0xE000_ED0C_usize as *mut u32).write_volatile(0x05FA_0000 | grouping << 8) };
    }
}

fn submit_works_before_scheduler_starts() {
    let job = || RESULT.add(1, SeqCst);
    assert_eq!(
        EARLY_POOL.execute(job).unwrap_err().reason,
        Reason::NoWorker
    );
    (0..2).for_each(|_| EARLY_POOL.start().unwrap());
    (0..2).for_each(|_| assert!(EARLY_POOL.execute(job).is_ok()));
    assert_eq!(
        EARLY_POOL.execute(job).unwrap_err().reason,
        Reason::WouldDeadlock
    );
    assert!(!EARLY_POOL.await_idle(TEST_TIMEOUT));

    static BATCH_POOL: Pool<FreeRtos, 2, 4, ABORT, DefaultConfig, 3, NoForks, Reservations> =
        Pool::new();
    BATCH_POOL.execute_batch([|| (); 3]).unwrap();
    BATCH_POOL.start().unwrap();
    assert_eq!(BATCH_POOL.stats().workers, 2);
}

fn early_jobs_run_after_scheduler_starts() {
    assert!(EARLY_POOL.await_idle(TEST_TIMEOUT));
    assert_eq!(RESULT.swap(0, SeqCst), 2);
}

/// The count starts 100 ticks before it wraps.
fn timeouts_are_exact_across_tick_wrap() {
    kernel::delay(1);
    let (before, start_time) = (kernel::get_tick_count(), POOL.now());
    let elapsed = || (POOL.now() - start_time).as_millis();
    (0..3).for_each(|_| assert!(POOL.execute(|| kernel::delay(20)).is_ok()));
    assert!(POOL.await_idle(TEST_TIMEOUT));
    assert_eq!(elapsed(), 20, "sleeping jobs overlap");

    POOL.pause();
    let result = POOL.execute_timeout(|| (), Duration::from_micros(120_001));
    assert_eq!(
        (result.unwrap_err().reason, elapsed()),
        (Reason::TimedOut, 20 + 122)
    );
    assert!(kernel::get_tick_count() < before);
    POOL.resume();
    while POOL.stats().workers == 3 {
        kernel::delay(1);
    }
    assert_eq!((POOL.stats().workers, elapsed()), (1, 20 + 151));

    // Longer than a 16-bit tick count can hold.
    assert!(!POOL.await_termination(Duration::from_secs(70)));
    assert_eq!(elapsed(), 20 + 151 + 70_001);
}

fn worker_has_configured_name_priority_and_stack() {
    let before = POOL.stack_unused(0).unwrap();
    let job = || {
        let task = kernel::get_current_task();
        assert_eq!(
            (kernel::get_name(task), kernel::get_priority(task)),
            (c"a-rather-long-0", 3)
        );
        core::hint::black_box(&mut [1u8; 900]);
    };
    (0..2).for_each(|_| assert!(POOL.execute(|| kernel::delay(1)).is_ok()));
    assert!(POOL.await_idle(TEST_TIMEOUT));
    POOL.execute(job).unwrap();
    let after = POOL.stack_unused(0).unwrap();
    assert!(after < before && after < 1536 - 900 && POOL.stack_unused(3).is_none());
    defmt::println!("a worker needs {} bytes of stack for itself", 1536 - before);

    struct InvalidPriority;
    impl Config for InvalidPriority {
        const PRIORITY: Option<u8> = Some(5);
    }
    static INVALID_PRIORITY_POOL: Pool<FreeRtos, 1, 1, ABORT, InvalidPriority> = Pool::new();
    assert!(INVALID_PRIORITY_POOL.start().is_err());
}

fn interrupt_yields_to_woken_worker() {
    board::run_in_interrupt(&|| assert!(POOL.execute(|| RESULT.store(7, SeqCst)).is_ok()));
    assert_eq!(RESULT.swap(0, SeqCst), 7);
}

fn jobs_may_use_notifications_and_stream_buffers() {
    let job = || {
        RESULT.add(kernel::take_notification(0), SeqCst);
        RESULT.add(kernel::receive_byte().into(), SeqCst);
        // The next job must receive this notification.
        kernel::give_notification(kernel::get_current_task());
    };
    for (byte, expected) in [(10, 10), (20, 21)] {
        POOL.execute(job).unwrap();
        // This wakes every worker, and must not end the job's wait.
        POOL.resize(1, 3).unwrap();
        kernel::send_byte(byte);
        assert_eq!(RESULT.swap(0, SeqCst), expected);
    }
}

/// The pool wakes the main task once, and a job notifies it before and during that wait.
fn waits_leave_notifications_unchanged() {
    let main_task = kernel::get_current_task();
    for notification_count in [0, 2] {
        let job = move || {
            for _ in 0..notification_count {
                kernel::give_notification(main_task);
                kernel::delay(2);
            }
            kernel::delay(2);
            RESULT.store(1, SeqCst);
        };
        POOL.execute(job).unwrap();
        assert!(POOL.await_idle(TEST_TIMEOUT) && RESULT.swap(0, SeqCst) == 1);
        assert!(!POOL.await_termination(Duration::from_millis(1)));
        assert_eq!(kernel::clear_notification_state(), notification_count > 0);
        assert_eq!(kernel::take_notification(0), notification_count);
    }
}

fn notification_before_block_is_not_lost() {
    static WAIT: <FreeRtos as Backend>::Wait = ConstInit::INIT;
    let count_blocked_ticks = |token| {
        let start_time = POOL.now();
        WAIT.block_thread(token, Some(5));
        (POOL.now() - start_time).as_millis()
    };
    kernel::delay(1);
    let token = WAIT.prepare_wait();
    // SAFETY: the lock is held, and the task is the caller.
    <FreeRtos as Backend>::Lock::NEW.with(|| unsafe { WAIT.notify_thread(token) });
    assert_eq!(count_blocked_ticks(token), 0);
    assert_eq!(count_blocked_ticks(WAIT.prepare_wait()), 5);
}

fn waiters_wake_in_any_order() {
    static AWAITED_POOLS: [Pool<FreeRtos<512>, 1, 1>; 3] = [const { Pool::new() }; 3];
    for (index, pool) in AWAITED_POOLS.iter().enumerate() {
        let job = move || {
            assert!(pool.await_termination(TEST_TIMEOUT));
            RESULT.add(1 << index, SeqCst);
        };
        POOL.execute(job).unwrap();
    }
    for index in [1, 0, 2] {
        AWAITED_POOLS[index].shutdown();
        assert_eq!(RESULT.swap(0, SeqCst), 1 << index);
    }
}

fn critical_section_is_not_interrupt_and_does_not_switch() {
    static FULL_POOL: Pool<FreeRtos, 1, 0, CALLER_RUNS> = Pool::new();
    FULL_POOL.start().unwrap();
    FULL_POOL.execute(|| ()).unwrap();
    critical_section::with(|_| {
        POOL.execute(|| RESULT.store(9, SeqCst)).unwrap();
        assert!(!POOL.await_idle(TEST_TIMEOUT));
        assert_eq!(FULL_POOL.execute(|| ()).unwrap(), Admission::RanOnCaller);
        // On RISC-V the kernel would end this critical section.
        assert_eq!(FULL_POOL.start().is_ok(), cfg!(target_arch = "arm"));
        assert_eq!(RESULT.load(SeqCst), 0);
    });
    let start_tick = kernel::get_tick_count();
    while RESULT.swap(0, SeqCst) != 9 {
        assert!(kernel::get_tick_count() - start_tick <= 1);
    }
}

fn workers_start_and_exit_when_idle_task_is_starved() {
    struct ZeroKeepAlive;
    impl Config for ZeroKeepAlive {
        const CORE: usize = 0;
        const KEEP_ALIVE: Duration = Duration::ZERO;
        const PRIORITY: Option<u8> = Some(MAIN_PRIORITY as u8);
        fn on_event(event: Event) {
            RESULT.add(matches!(event, Event::WorkerStopped(_)).into(), SeqCst);
        }
    }
    static ZERO_KEEP_ALIVE_POOL: Pool<FreeRtos, 2, 0, ABORT, ZeroKeepAlive> = Pool::new();
    ZERO_KEEP_ALIVE_POOL.start().unwrap();
    let idle_count = kernel::get_idle_count();
    for cycle in 1..=10_000 {
        let job = || {
            while ZERO_KEEP_ALIVE_POOL.stats().accepted % 2 == 1 {
                kernel::yield_now();
            }
        };
        (0..2).for_each(|_| assert!(ZERO_KEEP_ALIVE_POOL.execute(job).is_ok()));
        while RESULT.load(SeqCst) < 2 * cycle {
            kernel::yield_now();
        }
    }
    assert_eq!(
        (
            ZERO_KEEP_ALIVE_POOL.stats().completed,
            kernel::get_idle_count()
        ),
        (20_000, idle_count)
    );
}

fn nested_join_uses_little_stack() {
    static SCOPED_POOL: Pool<FreeRtos, 1, 1, ABORT, DefaultConfig, 3, Forks<2>> = Pool::new();
    #[inline(never)]
    fn get_stack_address_at_depth(levels: u32) -> usize {
        match levels {
            0 => core::hint::black_box(&raw const levels).addr(),
            _ => {
                SCOPED_POOL
                    .join(|| (), || get_stack_address_at_depth(levels - 1))
                    .1
            }
        }
    }
    SCOPED_POOL.pause();
    let bytes = get_stack_address_at_depth(1) - get_stack_address_at_depth(2);
    defmt::println!("each nested join takes {} bytes of stack", bytes);
    assert!(bytes <= 256);
}

#[board::entry]
fn main() -> ! {
    // Vendors' start-up code often sets this.
    set_priority_grouping(3);
    submit_works_before_scheduler_starts();
    set_priority_grouping(0);
    kernel::run(MAIN_PRIORITY, || {
        POOL.start().unwrap();
        early_jobs_run_after_scheduler_starts();
        timeouts_are_exact_across_tick_wrap();
        worker_has_configured_name_priority_and_stack();
        interrupt_yields_to_woken_worker();
        jobs_may_use_notifications_and_stream_buffers();
        waits_leave_notifications_unchanged();
        notification_before_block_is_not_lost();
        waiters_wake_in_any_order();
        critical_section_is_not_interrupt_and_does_not_switch();
        workers_start_and_exit_when_idle_task_is_starved();
        nested_join_uses_little_stack();
    })
}
