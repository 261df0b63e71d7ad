//! Rate limits.

use staticpool::backend::{ManualClock, Std, Stepped};
use staticpool::layer::{RateLimit, Urgent};
use staticpool::policy::{ABORT, BLOCK, CALLER_RUNS};
use staticpool::{Admission, DefaultConfig, Forks, Lane, Pool, Reason};

use crate::support::{
    EventLog, Latch, LayeredPool, MILLISECOND, ZeroCoreConfig, get_rejection_reason, leak_value,
    to_millis, wait_until,
};

#[test]
fn rate_limit_applies_across_workers_on_every_path_and_during_shutdown() {
    static POOL: LayeredPool<
        Std<ManualClock>,
        4,
        3,
        RateLimit<1, 3000, 2>,
        CALLER_RUNS,
        ZeroCoreConfig,
    > = Pool::new();
    static START_TIMES: EventLog<u64> = EventLog::new();
    let job = || START_TIMES.push(to_millis(POOL.now()));
    (0..2).for_each(|_| assert!(POOL.execute(job).is_ok()));
    wait_until(|| POOL.stats().completed == 2);
    (0..3).for_each(|_| assert!(POOL.execute(job).is_ok()));
    assert_eq!(get_rejection_reason(POOL.execute(job)), Some(Reason::Full));
    POOL.shutdown();
    for completed in 3..=5 {
        POOL.advance(MILLISECOND * 2999);
        POOL.advance(MILLISECOND);
        wait_until(|| POOL.stats().completed == completed);
    }
    wait_until(|| POOL.is_terminated());
    assert_eq!(START_TIMES.get_entries(), [0, 0, 3000, 6000, 9000]);
}

#[test]
fn start_times_match_token_bucket_model() {
    let mut random = fastrand::Rng::with_seed(8);
    let pool = leak_value(LayeredPool::<Stepped, 1, 8, RateLimit<100, 1000, 3>>::new());
    let start_times = leak_value(EventLog::new());
    // A token bucket, in tenths of a token.
    let (mut token_tenths, mut waiting_count, mut expected) = (30, 0, Vec::new());
    for now in 0..2000 {
        for _ in 0..random.u8(..8) * u8::from(random.u8(..40) == 0) {
            waiting_count += u32::from(
                pool.execute(|| start_times.push(to_millis(pool.now())))
                    .is_ok(),
            );
        }
        pool.poll();
        while waiting_count > 0 && token_tenths >= 10 {
            (waiting_count, token_tenths) = (waiting_count - 1, token_tenths - 10);
            expected.push(now);
        }
        assert_eq!(pool.next_deadline().is_some(), waiting_count > 0);
        pool.advance(MILLISECOND);
        token_tenths = 30.min(token_tenths + 1);
    }
    assert!(expected.len() > 100);
    assert_eq!(start_times.get_entries(), expected);
}

#[test]
fn caller_runs_requires_token_that_no_urgent_job_needs() {
    static POOL: LayeredPool<Stepped, 1, 1, (Urgent<1>, RateLimit<1, 10>), CALLER_RUNS> =
        Pool::new();
    static RUN_ORDER: EventLog<&str> = EventLog::new();
    POOL.execute(RUN_ORDER.create_job("queued")).unwrap();
    let on_caller = POOL.execute(RUN_ORDER.create_job("caller")).unwrap();
    assert_eq!(on_caller, Admission::RanOnCaller);
    assert_eq!(
        get_rejection_reason(POOL.execute(|| ())),
        Some(Reason::Full)
    );
    POOL.execute_urgent(RUN_ORDER.create_job("urgent")).unwrap();
    for _ in 0..2 {
        POOL.advance(MILLISECOND * 10);
        assert!(RUN_ORDER.get_entries().len() > 1 || POOL.execute(|| ()).is_err());
        assert_eq!(POOL.poll(), 1);
    }
    assert_eq!(RUN_ORDER.get_entries(), ["caller", "urgent", "queued"]);
}

#[test]
fn blocked_submitter_is_admitted_when_token_frees_queue_slot() {
    static POOL: LayeredPool<Std<ManualClock>, 2, 1, RateLimit<1, 10>, BLOCK> = Pool::new();
    let submitter = std::thread::spawn(|| (0..4).all(|_| POOL.execute(|| ()).is_ok()));
    for completed in 1..=2 {
        wait_until(|| (POOL.stats().completed, POOL.stats().blocked) == (completed, 1));
        POOL.advance(MILLISECOND * 10);
    }
    assert!(submitter.join().unwrap());
    assert!(POOL.shutdown_now().len() <= 1);
}

#[test]
fn forks_are_exempt_from_rate_limit() {
    static POOL: Pool<Stepped, 1, 2, ABORT, DefaultConfig, 3, Forks<4>, RateLimit<1, 10>> =
        Pool::new();
    let parent = || (0..3).for_each(|_| assert!(POOL.fork(|| ()).is_ok()));
    (0..2).for_each(|_| assert!(POOL.execute(parent).is_ok()));
    assert_eq!(POOL.poll(), 4);
    POOL.advance(MILLISECOND * 10);
    assert_eq!(POOL.poll(), 4);
}

#[test]
fn two_rate_limits_both_apply_to_each_lane_job() {
    type Limits = (RateLimit<1, 2>, RateLimit<1, 10, 3>);
    static POOL: LayeredPool<Stepped, 1, 1, Limits> = Pool::new();
    static LANE: Lane<(), 4> = Lane::new(&POOL, ());
    static START_TIMES: EventLog<(u64, char)> = EventLog::new();
    fn record_start(job_tag: char) {
        START_TIMES.push((to_millis(POOL.now()), job_tag));
    }
    let job = |_: &mut ()| {
        record_start('l');
        // The lane will find the queue full.
        let _ = POOL.execute(|| record_start('o'));
    };
    (0..3).for_each(|_| assert!(LANE.execute(job).is_ok()));
    while let Some(deadline) = POOL.next_deadline() {
        POOL.advance(deadline - POOL.now());
        POOL.poll();
    }
    let expected = [
        (0, 'l'),
        (2, 'o'),
        (4, 'l'),
        (10, 'o'),
        (20, 'l'),
        (30, 'o'),
    ];
    assert_eq!(START_TIMES.get_entries(), expected);
}

#[test]
fn urgent_job_gets_worker_above_core_when_token_is_available() {
    type Layers = (Urgent<1>, RateLimit<1, 10>);
    static POOL: LayeredPool<Std<ManualClock>, 2, 4, Layers, ABORT, ZeroCoreConfig> = Pool::new();
    let latch = Latch::new();
    POOL.execute(latch.create_blocking_job()).unwrap();
    wait_until(|| POOL.stats().active == 1);
    POOL.execute_urgent(|| latch.release()).unwrap();
    POOL.advance(MILLISECOND * 10);
    wait_until(|| POOL.stats().completed == 2);
}

#[test]
fn caller_runs_signals_next_deadline_when_it_consumes_token() {
    static POOL: LayeredPool<Stepped, 1, 1, RateLimit<1, 10>, CALLER_RUNS> = Pool::new();
    (0..2).for_each(|_| assert!(POOL.execute(|| ()).is_ok()));
    assert!(POOL.needs_poll() && POOL.poll() == 0);
}
