//! Admission of jobs, and the rejection policies.

use std::{sync::mpsc, thread, time::Duration};

use staticpool::policy::{BLOCK, CALLER_RUNS, CUSTOM, DISCARD, DISCARD_OLDEST, FullPool};
use staticpool::{Admission, Config, Event, Pool, Reason, Rejected, ResizeError, Submitter, Task};
use staticpool::{backend::Std, policy::ABORT};

use crate::support::{
    EventLog, JobProbe, Latch, TEST_TIMEOUT, define_recording_config, get_rejection_reason,
    leak_value, wait_until,
};

#[test]
fn capacity_is_independent_of_worker_wakeup_latency() {
    fn assert_capacity<const QUEUE: usize>() {
        let pool = leak_value(Pool::<Std, 3, QUEUE>::new());
        for _ in 0..50 {
            let latch = Latch::new();
            let accepted = (0..).take_while(|_| pool.execute(latch.create_blocking_job()).is_ok());
            assert_eq!(accepted.count(), 3 + QUEUE);
            latch.release();
            assert!(pool.await_idle(TEST_TIMEOUT));
        }
        let stats = pool.stats();
        assert_eq!((stats.peak_workers, stats.peak_active), (3, 3));
        assert_eq!((stats.peak_queued, stats.rejected), (QUEUE, 50));
        assert_eq!(stats.completed, 50 * (3 + QUEUE));
    }
    assert_capacity::<0>();
    assert_capacity::<1>();
    assert_capacity::<7>();
}

#[test]
fn job_is_not_left_queued_when_worker_is_idle() {
    static POOL: Pool<Std, 2, 1> = Pool::new();
    for _ in 0..200 {
        let latch = Latch::new();
        POOL.execute(latch.create_blocking_job()).unwrap();
        POOL.execute(|| latch.release()).unwrap();
        assert!(POOL.await_idle(TEST_TIMEOUT));
    }
}

#[test]
fn rejection_is_an_error_that_returns_runnable_job() {
    static POOL: Pool<Std, 1, 0> = Pool::new();
    let probe = &JobProbe::create_probes(1)[0];
    let latch = Latch::new();
    POOL.execute(latch.create_blocking_job()).unwrap();
    let rejected = POOL.execute(probe.create_job()).unwrap_err();
    latch.release();
    let error: &dyn std::error::Error = &rejected;
    assert_eq!(error.to_string(), "job rejected: the pool is full");
    assert_eq!(format!("{error:?}"), "Rejected { reason: Full, .. }");
    assert_eq!(probe.get_counts(), (0, 0));
    (rejected.job)();
    assert_eq!(probe.get_counts(), (1, 1));
}

#[test]
fn try_execute_and_execute_timeout_ignore_policy() {
    fn assert_policy_is_ignored<const POLICY: u8>() {
        let pool = leak_value(Pool::<Std, 1, 1, POLICY>::new());
        let latch = Latch::new();
        assert_eq!(
            pool.try_execute(latch.create_blocking_job()).unwrap(),
            Admission::Accepted
        );
        assert_eq!(
            pool.execute_timeout(|| (), TEST_TIMEOUT).unwrap(),
            Admission::Accepted
        );
        assert_eq!(
            get_rejection_reason(pool.try_execute(|| ())),
            Some(Reason::Full)
        );
        let timeout_result = pool.execute_timeout(|| (), Duration::from_millis(2));
        assert_eq!(get_rejection_reason(timeout_result), Some(Reason::TimedOut));
        latch.release();
        pool.shutdown();
        assert_eq!(
            get_rejection_reason(pool.execute(|| ())),
            Some(Reason::ShutDown)
        );
        assert!(pool.await_termination(TEST_TIMEOUT));
        assert_eq!((pool.stats().completed, pool.stats().rejected), (2, 3));
    }
    assert_policy_is_ignored::<ABORT>();
    assert_policy_is_ignored::<CALLER_RUNS>();
    assert_policy_is_ignored::<DISCARD>();
    assert_policy_is_ignored::<DISCARD_OLDEST>();
    assert_policy_is_ignored::<BLOCK>();
}

#[test]
fn dropped_jobs_are_counted_and_reported() {
    define_recording_config!(RecordingConfig {});
    static DISCARD_POOL: Pool<Std, 1, 1, DISCARD, RecordingConfig> = Pool::new();
    static DISCARD_OLDEST_POOL: Pool<Std, 1, 1, DISCARD_OLDEST, RecordingConfig> = Pool::new();
    let (probes, latch) = (JobProbe::create_probes(4), Latch::new());
    for (pool, probes) in [
        (DISCARD_POOL.submitter(), &probes[..2]),
        (DISCARD_OLDEST_POOL.submitter(), &probes[2..]),
    ] {
        pool.execute(latch.create_blocking_job()).unwrap();
        probes
            .iter()
            .for_each(|probe| assert!(pool.execute(probe.create_job()).is_ok()));
    }
    latch.release();
    assert!(DISCARD_POOL.await_idle(TEST_TIMEOUT) && DISCARD_OLDEST_POOL.await_idle(TEST_TIMEOUT));
    let counts = Vec::from_iter(probes.iter().map(JobProbe::get_counts));
    assert_eq!(counts, [(1, 1), (0, 1), (0, 1), (1, 1)]);
    assert_eq!(
        (
            DISCARD_POOL.stats().discarded,
            DISCARD_OLDEST_POOL.stats().evicted
        ),
        (1, 1)
    );
    let mut events = EVENTS.get_entries();
    events.retain(|event| matches!(event, Event::Discarded | Event::Evicted));
    assert_eq!(events, [Event::Discarded, Event::Evicted]);
}

#[test]
fn custom_policy_result_is_counted_once() {
    static OVERFLOW_POOL: Pool<Std, 1, 0> = Pool::new();
    static OBSERVED: EventLog<usize> = EventLog::new();
    define_recording_config!(CustomPolicy {
        fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
            OBSERVED.push(pool.stats().queued);
            match OBSERVED.get_entries().len() {
                1 => pool.try_execute(job).or_else(|rejected| {
                    pool.execute_timeout(rejected.job, Duration::ZERO)
                }),
                2 => pool.run_on_caller(job),
                3 => OVERFLOW_POOL.try_execute(job),
                4 => {
                    thread::spawn(pool.keep(job)).join().unwrap();
                    Ok(Admission::Accepted)
                }
                _ => Ok(Admission::Discarded),
            }
        }
    });
    static POOL: Pool<Std, 1, 1, CUSTOM, CustomPolicy> = Pool::new();

    let (probes, latch) = (JobProbe::create_probes(5), Latch::new());
    (0..2).for_each(|_| assert!(POOL.execute(latch.create_blocking_job()).is_ok()));
    let rejected = POOL
        .submitter()
        .execute(probes[0].create_job())
        .unwrap_err();
    assert_eq!(rejected.reason, Reason::TimedOut);
    (rejected.job)();
    assert_eq!(
        POOL.execute(probes[1].create_job()).unwrap(),
        Admission::RanOnCaller
    );
    assert_eq!(
        POOL.submitter().execute(probes[2].create_job()).unwrap(),
        Admission::Accepted
    );
    assert_eq!(
        POOL.execute(probes[3].create_job()).unwrap(),
        Admission::Accepted
    );
    assert_eq!(
        POOL.execute(probes[4].create_job()).unwrap(),
        Admission::Discarded
    );
    assert!(OVERFLOW_POOL.await_idle(TEST_TIMEOUT));

    let counts = Vec::from_iter(probes.iter().map(JobProbe::get_counts));
    assert_eq!(counts, [(1, 1), (1, 1), (1, 1), (1, 1), (0, 1)]);
    let stats = POOL.stats();
    assert_eq!(
        (stats.rejected, stats.ran_on_caller, stats.discarded),
        (1, 1, 1)
    );
    assert!(
        EVENTS
            .get_entries()
            .contains(&Event::Rejected(Reason::TimedOut))
    );
    POOL.shutdown();
    assert_eq!(
        get_rejection_reason(POOL.execute(|| ())),
        Some(Reason::ShutDown)
    );
    assert_eq!(OBSERVED.get_entries(), [1; 5]);
    latch.release();
}

#[test]
fn submitter_is_two_words() {
    assert_eq!(size_of::<Submitter>(), 2 * size_of::<usize>());
}

#[test]
fn submitter_erases_pool_type() {
    static LARGE_POOL: Pool<Std, 4, 16, CALLER_RUNS> = Pool::new();
    static SMALL_POOL: Pool<Std, 1, 1, BLOCK> = Pool::new();
    static POOLS: [Submitter; 2] = [LARGE_POOL.submitter(), SMALL_POOL.submitter()];
    for pool in POOLS {
        pool.execute(|| ()).unwrap();
        pool.execute_fallible(|| Err("injected failure")).unwrap();
        pool.execute_timeout(|| (), TEST_TIMEOUT).unwrap();
        wait_until(|| pool.stats().completed == 3);
        pool.try_execute(|| ()).unwrap();
        assert_eq!((pool.stats().accepted, pool.stats().failed), (4, 1));
    }
}

#[test]
fn workers_use_configured_name_and_stack_size() {
    struct LargeStack;
    impl Config for LargeStack {
        const NAME: &'static str = "large";
        const STACK_SIZE: Option<usize> = Some(64 << 20);
    }
    static POOL: Pool<Std, 2, 0, ABORT, LargeStack> = Pool::new();
    let (sender, names) = mpsc::channel();
    for name in ["large-0", "large-1"] {
        let sender = sender.clone();
        let job = move || {
            std::hint::black_box(&mut [0u8; 16 << 20]);
            sender
                .send(thread::current().name().map(String::from))
                .unwrap();
        };
        POOL.execute(job).unwrap();
        assert_eq!(names.recv().unwrap().as_deref(), Some(name));
    }
}

#[test]
fn prestart_spawns_only_core_workers() {
    define_recording_config!(TwoCoreConfig {
        const CORE: usize = 2;
    });
    static POOL: Pool<Std, 4, 4, ABORT, TwoCoreConfig> = Pool::new();
    assert_eq!((POOL.prestart(), POOL.prestart()), (2, 0));
    wait_until(|| EVENTS.get_entries().len() == 2);
    assert_eq!((POOL.stats().workers, POOL.stats().active), (2, 0));
}

#[test]
fn resize_changes_nothing_when_sizes_are_invalid() {
    static POOL: Pool<Std, 4, 4> = Pool::new();
    assert_eq!(POOL.resize(0, 0), Err(ResizeError::NoWorkers));
    assert_eq!(POOL.resize(1, 5), Err(ResizeError::MaxAboveSlots));
    assert_eq!(POOL.resize(3, 2), Err(ResizeError::CoreAboveMax));
    assert_eq!((POOL.stats().core, POOL.stats().max), (4, 4));
}
