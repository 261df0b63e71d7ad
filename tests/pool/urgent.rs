//! Urgent jobs.

use std::time::Duration;

use fastrand::Rng;
use staticpool::backend::{Std, Stepped};
use staticpool::layer::{Timers, Urgent};
use staticpool::policy::{BLOCK, CALLER_RUNS, DISCARD_OLDEST};
use staticpool::{Admission, Config, Pool, Reason, Tracked, Work};

use crate::support::{
    EventLog, JobProbe, Latch, LayeredPool, MILLISECOND, TEST_TIMEOUT, get_rejection_reason,
    leak_value, wait_until,
};

#[test]
fn urgent_jobs_start_first_in_fifo_order_and_survive_flood() {
    static POOL: LayeredPool<Stepped, 1, 2, Urgent<3>, DISCARD_OLDEST> = Pool::new();
    static RUN_ORDER: EventLog<u32> = EventLog::new();
    for round in 0..3 {
        (0..50).for_each(|id| assert!(POOL.execute(RUN_ORDER.create_job(id)).is_ok()));
        Stepped::interrupt(|| {
            POOL.execute_urgent(RUN_ORDER.create_job(100 + round))
                .unwrap()
        });
    }
    let rejected = POOL.execute_urgent(RUN_ORDER.create_job(200)).unwrap_err();
    assert_eq!(rejected.reason, Reason::Full);
    let stats = POOL.stats();
    assert_eq!((stats.queued, stats.held, stats.rejected), (2, 3, 1));
    assert_eq!(POOL.poll(), 5);
    (rejected.job)();
    assert_eq!(RUN_ORDER.get_entries(), [100, 101, 102, 48, 49, 200]);
    assert_eq!((POOL.stats().accepted, POOL.stats().completed), (153, 5));
}

#[test]
fn ordinary_jobs_progress_when_urgent_jobs_are_endless() {
    static POOL: LayeredPool<Stepped, 1, 2, Urgent<1>> = Pool::new();
    static RUN_ORDER: EventLog<char> = EventLog::new();
    fn resubmit_job() {
        RUN_ORDER.push('u');
        POOL.execute_urgent(resubmit_job).unwrap();
    }
    (0..2).for_each(|_| assert!(POOL.execute(RUN_ORDER.create_job('O')).is_ok()));
    POOL.execute_urgent(resubmit_job).unwrap();
    (0..30).for_each(|_| assert!(POOL.poll_one()));
    let run_order = String::from_iter(RUN_ORDER.get_entries());
    assert_eq!(run_order, "uuuuuuuuOuuuuuuuuOuuuuuuuuuuuu");
}

#[test]
fn urgent_job_spawns_worker_above_core_instead_of_waiting() {
    struct OneCoreConfig;
    impl Config for OneCoreConfig {
        const CORE: usize = 1;
    }
    static POOL: LayeredPool<Std, 3, 4, Urgent<1>, BLOCK, OneCoreConfig> = Pool::new();
    let latch = Latch::new();
    (0..3).for_each(|_| assert!(POOL.execute(latch.create_blocking_job()).is_ok()));
    POOL.execute_urgent(|| latch.release()).unwrap();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    assert_eq!((POOL.stats().peak_workers, POOL.stats().completed), (2, 4));
}

#[test]
fn policy_applies_to_ordinary_jobs_when_urgent_job_is_queued() {
    static POOL: LayeredPool<Std, 1, 1, Urgent<1>, CALLER_RUNS> = Pool::new();
    static RUN_ORDER: EventLog<&str> = EventLog::new();
    let latch = Latch::new();
    POOL.execute(latch.create_blocking_job()).unwrap();
    POOL.execute(RUN_ORDER.create_job("queued")).unwrap();
    POOL.execute_urgent(RUN_ORDER.create_job("urgent")).unwrap();
    let on_caller = POOL.execute(RUN_ORDER.create_job("caller")).unwrap();
    assert_eq!(on_caller, Admission::RanOnCaller);
    POOL.shutdown();
    assert_eq!(
        get_rejection_reason(POOL.execute_urgent(|| ())),
        Some(Reason::ShutDown)
    );
    latch.release();
    wait_until(|| POOL.is_terminated());
    assert_eq!(RUN_ORDER.get_entries(), ["caller", "urgent", "queued"]);
}

type UrgentPool = LayeredPool<Stepped, 1, 2, Urgent<3>>;

/// Returns a paused pool with ordinary job 1, an urgent job tracked with id 7, and urgent job 0.
/// Jobs 0 and 1 write to the returned log, and the returned probe belongs to the tracked job.
fn create_paused_pool() -> (
    &'static UrgentPool,
    &'static EventLog<u8>,
    &'static JobProbe,
) {
    let pool = leak_value(UrgentPool::new());
    let (probe, run_order) = (&JobProbe::create_probes(1)[0], leak_value(EventLog::new()));
    pool.pause();
    pool.execute(run_order.create_job(1)).unwrap();
    let capture = probe.create_job();
    let job = move |_| drop(capture);
    pool.execute_urgent(Tracked { id: 7, job }).unwrap();
    pool.execute_urgent(run_order.create_job(0)).unwrap();
    (pool, run_order, probe)
}

#[test]
fn urgent_job_waits_while_paused() {
    let (pool, ..) = create_paused_pool();
    assert!(pool.poll() == 0 && !pool.is_idle());
}

#[test]
fn urgent_job_is_dropped_when_removed() {
    let (pool, _, probe) = create_paused_pool();
    assert!(pool.remove(7));
    assert_eq!(probe.get_counts(), (0, 1));
}

#[test]
fn shutdown_now_returns_urgent_jobs_first() {
    let (pool, run_order, _) = create_paused_pool();
    assert!(pool.poll() == 0 && pool.remove(7));
    let unstarted = pool.shutdown_now();
    assert_eq!(unstarted.len(), 2);
    unstarted.for_each(|job| job.run());
    assert_eq!(run_order.get_entries(), [0, 1]);
    let stats = pool.stats();
    assert_eq!((stats.accepted, stats.withdrawn, stats.held), (3, 3, 0));
}

type TimedPool = LayeredPool<Stepped, 1, 1, (Urgent<8>, Timers<0>)>;

/// Each urgent job interrupts the pass over the timers, and moves one deadline into the future.
#[test]
fn timers_run_in_deadline_order_when_urgent_jobs_reschedule_them() {
    const ITEM_COUNT: usize = 6;
    for seed in 0..if cfg!(miri) { 2 } else { 200 } {
        let mut rng = Rng::with_seed(seed);
        let (pool, run_order) = (leak_value(TimedPool::new()), leak_value(EventLog::new()));
        let items = leak_value(std::array::from_fn::<_, ITEM_COUNT, _>(|id| {
            Work::with(pool, (run_order, id), |item| {
                item.data().0.push(item.data().1)
            })
        }));
        // The deadline in milliseconds, the submission order, and the item's id.
        let mut expected = Vec::from_iter((0..ITEM_COUNT).map(|id| (rng.u32(1..4), id, id)));
        for &(millis, _, id) in &expected {
            items[id].submit_after(millis * MILLISECOND).unwrap();
        }
        if rng.bool() {
            assert!(pool.next_deadline().is_some());
        }
        pool.advance(3 * MILLISECOND);
        let urgent_count = rng.usize(1..=8);
        for order in ITEM_COUNT..ITEM_COUNT + urgent_count {
            let (id, millis) = (rng.usize(..ITEM_COUNT), rng.u32(1..4));
            let reschedule_item = move || _ = items[id].reschedule(millis * MILLISECOND).unwrap();
            pool.execute_urgent(reschedule_item).unwrap();
            expected[id] = (3 + millis, order, id);
        }
        expected.sort();
        let due_count = expected.iter().filter(|entry| entry.0 <= 3).count();
        assert_eq!(pool.poll(), urgent_count + due_count, "seed {seed}");
        let next_deadline = pool.next_deadline().unwrap().since_start();
        assert_eq!(
            next_deadline,
            expected[due_count].0 * MILLISECOND,
            "seed {seed}"
        );
        pool.advance(3 * MILLISECOND);
        assert_eq!(pool.poll(), ITEM_COUNT - due_count, "seed {seed}");
        let expected_order = Vec::from_iter(expected.iter().map(|entry| entry.2));
        assert_eq!(run_order.get_entries(), expected_order, "seed {seed}");
    }
}

#[test]
fn due_timer_runs_when_endless_urgent_jobs_reschedule_others() {
    static POOL: TimedPool = Pool::new();
    static DUE_ITEM: Work = Work::new(&POOL, |_| ());
    static TIMEOUTS: [Work; 4] = [const { Work::new(&POOL, |_| ()) }; _];
    fn reschedule_timeouts() {
        for item in &TIMEOUTS {
            item.reschedule(Duration::from_secs(1)).unwrap();
        }
        POOL.execute_urgent(reschedule_timeouts).unwrap();
    }
    DUE_ITEM.submit_after(MILLISECOND).unwrap();
    reschedule_timeouts();
    POOL.advance(MILLISECOND);
    // One job for each of the five changes, and then the eight consecutive urgent ones.
    (0..5 + 8 + 1).for_each(|_| assert!(POOL.poll_one()));
    assert!(!DUE_ITEM.is_pending());
}

#[test]
fn poll_returns_when_overrunning_periodic_items_submit_urgent_jobs() {
    static POOL: TimedPool = Pool::new();
    static ITEMS: [Work; 3] = [const {
        Work::new(&POOL, |_| {
            assert!(POOL.stats().completed < 100, "the poll does not end");
            POOL.advance(MILLISECOND);
            POOL.execute_urgent(|| ()).unwrap();
        })
    }; _];
    for item in &ITEMS {
        item.submit_at_fixed_rate(MILLISECOND, MILLISECOND).unwrap();
    }
    POOL.advance(MILLISECOND);
    assert!((1..100).contains(&POOL.poll()));
    assert_eq!(POOL.stats().failed, 0);
}
