//! Behaviour that is specific to an SMP kernel, on two cores that run in parallel.

#![no_std]
#![no_main]

use core::{hint::black_box, time::Duration};

use board::get_core_index;
use cortex_m::register::basepri;
use portable_atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use staticpool::backend::{Backend, FreeRtos, Lock};
use staticpool::{Config, Event, handle::Slots, pool};

static STEAL_COUNTS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];

struct CoreChecker;
impl Config for CoreChecker {
    fn on_event(event: Event) {
        match event {
            Event::JobStarting(worker) => {
                worker
                    .slot
                    .inspect(|&index| assert_eq!(get_core_index(), 1 - index));
            }
            Event::Stole(_) => STEAL_COUNTS[get_core_index()].add(1, SeqCst),
            _ => {}
        }
    }
}

pool!(static POOL: FreeRtos { workers: 2, affinity: &[0b10, 0b01], forks: 2, timers: 2, config: CoreChecker });
pool!(static SECOND_CORE_POOL: FreeRtos { workers: 2, affinity: &[0b10] });

fn mask_of_missing_core_is_rejected() {
    pool!(static THIRD_CORE_POOL: FreeRtos { workers: 2, affinity: &[0b01, 0b100] });
    assert!(THIRD_CORE_POOL.start().is_err());
    assert_eq!(THIRD_CORE_POOL.stack_unused(0), None);
}

/// Each job stays busy until its fork has started, so the other core must steal that.
fn each_core_steals() {
    static STARTED_COUNT: AtomicU32 = AtomicU32::new(0);
    fn run_link() {
        let started_count = STARTED_COUNT.fetch_add(1, SeqCst) + 1;
        if started_count <= 40 {
            POOL.fork(run_link).unwrap();
            while STARTED_COUNT.load(SeqCst) == started_count {}
        }
    }
    POOL.execute(run_link).unwrap();
    assert!(POOL.await_idle(Duration::MAX));
    assert!(STEAL_COUNTS.iter().all(|count| count.load(SeqCst) == 20));
}

fn lock_excludes_other_core() {
    const INCREMENT_COUNT: u32 = 5000;
    static SUM: AtomicU32 = AtomicU32::new(0);
    static ARRIVAL_COUNT: AtomicU32 = AtomicU32::new(0);
    let increment_sum = || {
        ARRIVAL_COUNT.add(1, SeqCst);
        while ARRIVAL_COUNT.load(SeqCst) < 2 {}
        for _ in 0..INCREMENT_COUNT {
            <FreeRtos as Backend>::Lock::NEW.with(|| {
                let sum = SUM.load(SeqCst);
                (0..200).for_each(|iteration| _ = black_box(iteration));
                SUM.store(sum + 1, SeqCst);
            });
        }
    };
    (0..2).for_each(|_| assert!(POOL.execute(increment_sum).is_ok()));
    assert!(POOL.await_idle(Duration::MAX));
    assert_eq!(SUM.load(SeqCst), 2 * INCREMENT_COUNT);
}

/// The delays sweep the submission across the worker's park, and the job's end across the main task's
/// block. Neither has a timeout, so a lost wakeup hangs.
fn no_wakeup_between_cores_is_lost() {
    static RESULTS: Slots<FreeRtos, usize, 1> = Slots::new();
    let spin = |count: u32| (0..count).for_each(|iteration| _ = black_box(iteration));
    for round in 0..1000 {
        let handle = SECOND_CORE_POOL.submit(&RESULTS, move |_| {
            spin(round % 31 * 50);
            get_core_index()
        });
        spin(round % 101 * 100);
        assert_eq!(handle.unwrap().join(), Ok(1));
        spin(round % 17 * 50);
    }
}

static HAS_DELAYED_JOB_RUN: AtomicBool = AtomicBool::new(false);

fn submit_delayed_job() {
    const DELAY: Duration = Duration::from_millis(3);
    let start_time = POOL.now();
    let job = move || {
        assert!(POOL.now() - start_time > DELAY);
        HAS_DELAYED_JOB_RUN.store(true, SeqCst);
    };
    POOL.execute_after(DELAY, job).unwrap();
    assert!(!POOL.await_termination(Duration::MAX));
    assert!(SECOND_CORE_POOL.start().is_err());
    assert!(board::is_blocking_interrupts());
}

/// The kernel asserts that an interrupt enters no critical section of a task, and the end of one would
/// unmask interrupts.
fn masked_caller_stays_masked() {
    let callers: [fn(); 2] = [
        || firmware::run_in_interrupt(&submit_delayed_job),
        // SAFETY: this is the port's mask, and the task has not raised it already.
        || unsafe {
            basepri::write(0x40);
            submit_delayed_job();
            basepri::write(0);
        },
    ];
    for call in callers {
        call();
        while !HAS_DELAYED_JOB_RUN.swap(false, SeqCst) {
            kernel::delay(1);
        }
    }
}

#[board::entry]
fn main() -> ! {
    SECOND_CORE_POOL.start().unwrap();
    SECOND_CORE_POOL
        .execute(|| assert_eq!(get_core_index(), 1))
        .unwrap();
    kernel::run(1, || {
        assert!(SECOND_CORE_POOL.await_idle(Duration::MAX));
        assert_eq!(SECOND_CORE_POOL.stats().completed, 1);
        POOL.start().unwrap();
        mask_of_missing_core_is_rejected();
        each_core_steals();
        lock_excludes_other_core();
        kernel::run_on_core(0, no_wakeup_between_cores_is_lost);
        masked_caller_stays_masked();
    })
}
