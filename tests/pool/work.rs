//! Reusable work items.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::{sync::Mutex, thread, time::Duration};

use staticpool::Scheduled::{Coalesced, New};
use staticpool::backend::{ManualClock, Std, Stepped};
use staticpool::policy::{ABORT, DISCARD_OLDEST};
use staticpool::{Pool, Reason, Unstarted, Work, handle::Cancel, layer::Timers};

use crate::support::{
    EventLog, Latch, LayeredPool, MILLISECOND, TEST_TIMEOUT, ZeroCoreConfig,
    define_recording_config, get_rejection_reason, leak_value, to_millis, wait_until,
};

/// Declares a stepped `POOL`, and a `WORK` item that records its start times in `RUN_LOG` and then
/// evaluates `$body`.
macro_rules! define_stepped_pool {
    ($body:expr) => {
        static POOL: LayeredPool<Stepped, 1, 2, Timers<1>, DISCARD_OLDEST> = Pool::new();
        static RUN_LOG: EventLog<u64> = EventLog::new();
        static WORK: Work = Work::new(&POOL, |_| {
            RUN_LOG.push(to_millis(POOL.now()));
            $body
        });
        #[allow(dead_code)]
        fn run_until(end_millis: u64) {
            while POOL.poll() > 0 || to_millis(POOL.now()) < end_millis {
                POOL.advance(MILLISECOND * u32::from(to_millis(POOL.now()) < end_millis));
            }
        }
    };
}

#[test]
fn submit_coalesces_to_earlier_deadline() {
    define_stepped_pool!(());
    assert_eq!(WORK.submit_after(MILLISECOND * 9).unwrap(), New);
    assert_eq!(WORK.submit_after(MILLISECOND * 4).unwrap(), Coalesced);
    assert_eq!(WORK.submit_after(MILLISECOND * 6).unwrap(), Coalesced);
    run_until(10);
    assert_eq!((RUN_LOG.get_entries(), WORK.is_pending()), (vec![4], false));
}

#[test]
fn reschedule_replaces_due_run() {
    define_stepped_pool!(());
    run_until(10);
    Stepped::interrupt(|| (0..3).for_each(|_| assert!(WORK.submit().is_ok())));
    assert_eq!((POOL.stats().held, POOL.is_idle()), (1, false));
    assert_eq!(WORK.reschedule(MILLISECOND * 5).unwrap(), Coalesced);
    assert!(POOL.is_idle() && WORK.is_pending());
    run_until(30);
    assert_eq!(
        (RUN_LOG.get_entries(), WORK.is_pending()),
        (vec![15], false)
    );
}

#[test]
fn fixed_rate_does_not_drift_and_counts_missed_runs() {
    define_stepped_pool!(POOL.advance(
        MILLISECOND
            * if RUN_LOG.get_entries().len() == 3 {
                35
            } else {
                3
            }
    ));
    WORK.submit_at_fixed_rate(MILLISECOND * 5, MILLISECOND * 10)
        .unwrap();
    run_until(80);
    // The run at 60 coalesces the runs due at 35, 45 and 55.
    assert_eq!(
        (RUN_LOG.get_entries(), WORK.missed()),
        (vec![5, 15, 25, 60, 65, 75], 2)
    );
}

#[test]
fn submit_adds_run_without_moving_fixed_rate() {
    define_stepped_pool!(());
    WORK.submit_at_fixed_rate(MILLISECOND * 5, MILLISECOND * 10)
        .unwrap();
    run_until(10);
    WORK.submit().unwrap();
    run_until(20);
    assert_eq!(RUN_LOG.get_entries(), [5, 10, 15]);
}

#[test]
fn fixed_rate_continues_from_rescheduled_run() {
    define_stepped_pool!(());
    WORK.submit_at_fixed_rate(MILLISECOND * 5, MILLISECOND * 10)
        .unwrap();
    run_until(10);
    WORK.reschedule(MILLISECOND * 2).unwrap();
    run_until(26);
    assert_eq!(RUN_LOG.get_entries(), [5, 12, 22]);
}

#[test]
fn fixed_delay_starts_at_end_of_each_run() {
    define_stepped_pool!(POOL.advance(MILLISECOND * 3));
    WORK.submit_with_fixed_delay(MILLISECOND, MILLISECOND * 10)
        .unwrap();
    while RUN_LOG.get_entries().len() < 3 {
        POOL.advance(POOL.next_deadline().unwrap() - POOL.now());
        assert_eq!(POOL.poll(), 1);
    }
    assert_eq!(WORK.cancel(), Cancel::Removed);
    assert_eq!(
        (POOL.next_deadline(), WORK.cancel()),
        (None, Cancel::AlreadyEnded)
    );
    assert_eq!((RUN_LOG.get_entries(), WORK.missed()), (vec![1, 14, 27], 0));
}

#[test]
fn periodic_item_alternates_with_other_jobs_when_period_is_zero() {
    define_stepped_pool!(());
    WORK.submit_at_fixed_rate(Duration::ZERO, Duration::ZERO)
        .unwrap();
    POOL.execute(RUN_LOG.create_job(99)).unwrap();
    (0..4).for_each(|_| assert!(POOL.poll_one()));
    assert_eq!(
        (RUN_LOG.get_entries(), WORK.missed()),
        (vec![0, 99, 0, 0], 0)
    );
}

#[test]
fn work_item_needs_no_slot_and_is_never_evicted() {
    define_stepped_pool!(());
    static PERIODIC: Work = Work::new(&POOL, |_| ());
    PERIODIC
        .submit_at_fixed_rate(TEST_TIMEOUT, TEST_TIMEOUT)
        .unwrap();
    POOL.execute_after(TEST_TIMEOUT, || ()).unwrap();
    (1..=2).for_each(|id| assert!(POOL.execute(RUN_LOG.create_job(id)).is_ok()));
    assert_eq!(Stepped::interrupt(|| WORK.submit()).unwrap(), New);
    (3..=5).for_each(|id| assert!(POOL.execute(RUN_LOG.create_job(id)).is_ok()));
    assert_eq!((POOL.poll(), RUN_LOG.get_entries()), (3, vec![0, 4, 5]));
}

#[test]
fn flush_would_deadlock_in_handler_or_interrupt() {
    define_stepped_pool!(assert_eq!(
        WORK.flush(TEST_TIMEOUT),
        Err(Reason::WouldDeadlock)
    ));
    WORK.submit_after(TEST_TIMEOUT).unwrap();
    assert_eq!(
        Stepped::interrupt(|| WORK.flush(TEST_TIMEOUT)),
        Err(Reason::WouldDeadlock)
    );
    assert_eq!(WORK.flush(TEST_TIMEOUT), Ok(()));
    assert_eq!((RUN_LOG.get_entries(), POOL.stats().failed), (vec![0], 0));
}

#[test]
fn shutdown_cancels_periodic_schedule_but_not_one_shot_run() {
    define_stepped_pool!(());
    WORK.submit_at_fixed_rate(MILLISECOND, MILLISECOND).unwrap();
    WORK.submit_after(MILLISECOND * 5).unwrap();
    run_until(2);
    POOL.shutdown();
    assert_eq!(get_rejection_reason(WORK.submit()), Some(Reason::ShutDown));
    run_until(9);
    assert_eq!(
        (RUN_LOG.get_entries(), POOL.is_terminated()),
        (vec![1, 2, 5], true)
    );

    let pool = leak_value(LayeredPool::<Stepped, 1, 1, Timers<1>>::new());
    let work = leak_value(Work::new(pool, |_| unreachable!()));
    work.submit_at_fixed_rate(TEST_TIMEOUT, TEST_TIMEOUT)
        .unwrap();
    pool.shutdown();
    assert!(pool.is_terminated() && !work.is_pending());
}

#[test]
fn shutdown_now_returns_pending_items() {
    let (pool, run_log) = (
        leak_value(LayeredPool::<Stepped, 1, 1, Timers<3>>::new()),
        leak_value(EventLog::new()),
    );
    let items = [0, 1, 2].map(|id| {
        leak_value(Work::with(pool, (run_log, id), |work| {
            work.data().0.push(work.data().1)
        }))
    });
    items[1]
        .submit_at_fixed_rate(MILLISECOND, MILLISECOND)
        .unwrap();
    items[2].submit_after(MILLISECOND * 2).unwrap();
    items[0].submit().unwrap();
    pool.shutdown_now().take(2).for_each(|job| job.run());
    assert_eq!(run_log.get_entries(), [0, 1]);
    assert!(
        items
            .iter()
            .all(|item| !item.is_pending() && !item.is_running())
    );
}

#[test]
fn concurrent_flushes_wait_for_single_rerun_when_submitted_while_running() {
    static POOL: LayeredPool<Std<ManualClock>, 4, 2, Timers<1>> = Pool::new();
    static RUN_COUNT: AtomicUsize = AtomicUsize::new(0);
    let work = leak_value(Work::with(&POOL, Latch::new(), |work| {
        work.data().wait();
        RUN_COUNT.fetch_add(1, SeqCst);
    }));
    work.submit().unwrap();
    wait_until(|| work.is_running());
    assert_eq!([(); 2].map(|()| work.submit().unwrap()), [New, Coalesced]);
    let short_timeout_waiter = thread::spawn(|| work.flush(MILLISECOND));
    wait_until(|| {
        POOL.advance(MILLISECOND);
        short_timeout_waiter.is_finished()
    });
    assert_eq!(
        (short_timeout_waiter.join().unwrap(), POOL.stats().active),
        (Err(Reason::TimedOut), 1)
    );
    let flush = || (work.flush(Duration::MAX), RUN_COUNT.load(SeqCst));
    let waiters = [(); 3].map(|()| thread::spawn(flush));
    work.data().release();
    assert_eq!(
        waiters.map(|waiter| waiter.join().unwrap()),
        [(Ok(()), 2); 3]
    );
}

#[test]
fn concurrent_cancels_stop_self_submitting_item() {
    static POOL: LayeredPool<Std, 2, 2, Timers<1>> = Pool::new();
    static REJECTIONS: EventLog<Option<Reason>> = EventLog::new();
    static WORK: Work = Work::new(&POOL, |work| {
        wait_until(|| work.is_cancelled());
        REJECTIONS.push(get_rejection_reason(work.submit()));
    });
    WORK.submit_at_fixed_rate(Duration::ZERO, MILLISECOND)
        .unwrap();
    wait_until(|| WORK.is_running());
    let cancel = || (WORK.cancel_and_wait(TEST_TIMEOUT), REJECTIONS.get_entries());
    for waiter in [(); 3].map(|()| thread::spawn(cancel)) {
        assert_eq!(
            waiter.join().unwrap(),
            (Ok(()), vec![Some(Reason::Cancelled)])
        );
    }
    assert!(!WORK.is_pending() && !WORK.is_running());
}

#[test]
fn periodic_schedule_continues_when_handler_panics() {
    define_recording_config!(RecordingConfig {});
    static POOL: LayeredPool<Stepped, 1, 1, Timers<1>, ABORT, RecordingConfig> = Pool::new();
    static WORK: Work = Work::new(&POOL, |_| panic!("injected failure"));
    WORK.submit_with_fixed_delay(MILLISECOND, MILLISECOND)
        .unwrap();
    for _ in 0..2 {
        POOL.advance(MILLISECOND);
        assert_eq!(POOL.poll(), 1);
    }
    assert_eq!(
        FAILURES.get_entries(),
        ["test-0: job panicked: injected failure"; 2]
    );
}

#[test]
fn stress_work_item_never_overlaps_and_misses_no_submission() {
    static POOL: LayeredPool<Std, 4, 1, Timers<1>> = Pool::new();
    static IS_RUNNING: AtomicBool = AtomicBool::new(false);
    static REQUEST_COUNT: AtomicUsize = AtomicUsize::new(0);
    static OBSERVED_COUNT: AtomicUsize = AtomicUsize::new(0);
    static WORK: Work = Work::new(&POOL, |_| {
        assert!(!IS_RUNNING.swap(true, SeqCst));
        OBSERVED_COUNT.store(REQUEST_COUNT.load(SeqCst), SeqCst);
        IS_RUNNING.store(false, SeqCst);
    });
    const ROUND_COUNT: usize = if cfg!(miri) { 6 } else { 2000 };
    let submit = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..ROUND_COUNT {
            let request_count = REQUEST_COUNT.fetch_add(1, SeqCst) + 1;
            WORK.submit_after(MILLISECOND * random.u32(..2)).unwrap();
            if random.u8(..8) == 0 {
                assert!(
                    WORK.flush(TEST_TIMEOUT).is_ok()
                        && OBSERVED_COUNT.load(SeqCst) >= request_count
                );
            }
        }
    };
    thread::scope(|scope| (0..3).for_each(|seed| _ = scope.spawn(move || submit(seed))));
    drop(POOL.drain_on_drop());
    assert_eq!(
        (OBSERVED_COUNT.load(SeqCst), POOL.stats().failed),
        (3 * ROUND_COUNT, 0)
    );
}

#[test]
fn drain_cancels_periodic_schedule_when_pool_is_never_idle() {
    static POOL: LayeredPool<Std, 2, 4, Timers<1>> = Pool::new();
    static WORK: Work = Work::new(&POOL, |_| ());
    WORK.submit_at_fixed_rate(Duration::ZERO, Duration::ZERO)
        .unwrap();
    drop(POOL.drain_on_drop());
    assert!(POOL.is_terminated() && !WORK.is_pending());
}

#[test]
fn due_rerun_of_running_item_runs_after_shutdown_now() {
    define_stepped_pool!(if RUN_LOG.get_entries().len() == 1 {
        WORK.submit().unwrap();
        assert_eq!(POOL.shutdown_now().len(), 0);
    });
    WORK.submit().unwrap();
    assert_eq!((POOL.poll(), POOL.is_terminated()), (2, true));
    let stats = POOL.stats();
    assert_eq!((stats.completed, stats.withdrawn, stats.failed), (2, 0, 0));
}

#[test]
fn delayed_rerun_of_running_item_is_returned_by_shutdown_now() {
    static UNSTARTED: Mutex<Vec<Unstarted>> = Mutex::new(Vec::new());
    define_stepped_pool!(if RUN_LOG.get_entries().len() == 1 {
        WORK.submit_after(TEST_TIMEOUT).unwrap();
        UNSTARTED.lock().unwrap().extend(POOL.shutdown_now());
    });
    WORK.submit().unwrap();
    assert_eq!(
        (
            POOL.poll(),
            POOL.is_terminated(),
            RUN_LOG.get_entries().len()
        ),
        (1, true, 1)
    );
    UNSTARTED.lock().unwrap().pop().unwrap().run();
    assert_eq!((RUN_LOG.get_entries().len(), WORK.is_pending()), (2, false));
}

#[test]
fn returned_rerun_waits_for_run_in_progress() {
    define_stepped_pool!(if RUN_LOG.get_entries().len() == 1 {
        WORK.submit_after(TEST_TIMEOUT).unwrap();
        POOL.shutdown_now().for_each(Unstarted::run);
        assert_eq!(RUN_LOG.get_entries().len(), 1);
    });
    WORK.submit().unwrap();
    assert_eq!(
        (
            POOL.poll(),
            RUN_LOG.get_entries().len(),
            POOL.stats().failed
        ),
        (2, 2, 0)
    );
}

#[test]
fn returned_item_is_ordinary_job_for_timers_of_other_pool() {
    define_stepped_pool!(());
    let other_pool = leak_value(LayeredPool::<Stepped, 1, 1, Timers<1>>::new());
    WORK.submit_after(TEST_TIMEOUT).unwrap();
    let job = POOL.shutdown_now().next().unwrap();
    other_pool.execute_after(Duration::ZERO, job).unwrap();
    assert_eq!((other_pool.poll(), RUN_LOG.get_entries()), (1, vec![0]));
    assert!(other_pool.execute_after(MILLISECOND, || ()).is_ok());
}

#[test]
fn flush_preserves_deadline_notification() {
    let pool = leak_value(LayeredPool::<Stepped, 1, 1, Timers<2>>::new());
    let work = leak_value(Work::new(pool, |_| ()));
    pool.execute_after(MILLISECOND, || ()).unwrap();
    work.submit().unwrap();
    assert!(work.flush(TEST_TIMEOUT).is_ok() && pool.needs_poll());
}

#[test]
fn last_worker_exits_when_its_deadline_is_cancelled() {
    static POOL: LayeredPool<Std<ManualClock>, 1, 2, Timers<1>, ABORT, ZeroCoreConfig> =
        Pool::new();
    static WORK: Work = Work::new(&POOL, |_| ());
    WORK.submit_after(TEST_TIMEOUT).unwrap();
    POOL.advance(MILLISECOND);
    assert_eq!((POOL.stats().workers, WORK.cancel()), (1, Cancel::Removed));
    wait_until(|| POOL.stats().workers == 0);
}

#[test]
fn poll_returns_when_periodic_item_takes_its_whole_period() {
    static POOL: LayeredPool<Stepped, 1, 1, Timers<0>> = Pool::new();
    static ITEM: Work = Work::new(&POOL, |_| POOL.advance(10 * MILLISECOND));
    ITEM.submit_at_fixed_rate(Duration::ZERO, 10 * MILLISECOND)
        .unwrap();
    for _ in 0..3 {
        assert!((1..=2).contains(&POOL.poll()) && POOL.needs_poll());
    }
    ITEM.submit_with_fixed_delay(Duration::ZERO, Duration::ZERO)
        .unwrap();
    assert!((1..=2).contains(&POOL.poll()) && POOL.needs_poll());
}

#[test]
fn due_item_starts_while_interrupts_keep_queue_full() {
    static POOL: LayeredPool<Stepped, 1, 4, Timers<0>> = Pool::new();
    static START_TIMES: EventLog<u64> = EventLog::new();
    static ITEM: Work = Work::new(&POOL, |_| START_TIMES.push(to_millis(POOL.now())));
    fn run_and_refill() {
        POOL.advance(MILLISECOND);
        while to_millis(POOL.now()) < 40
            && Stepped::interrupt(|| POOL.execute(run_and_refill).is_ok())
        {}
    }
    ITEM.submit_at_fixed_rate(10 * MILLISECOND, 10 * MILLISECOND)
        .unwrap();
    POOL.execute(run_and_refill).unwrap();
    while POOL.poll() > 0 {}
    // Each run follows the 4 closures that were queued when it became due.
    assert_eq!(START_TIMES.get_entries()[..3], [14, 24, 34]);
}
