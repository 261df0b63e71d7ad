//! Pausing, waiting and shutting down.

use std::time::Duration;

use staticpool::policy::{ABORT, BLOCK, CALLER_RUNS};
use staticpool::{Event, Pool, Reason, backend::Std};

use crate::support::{
    EventLog, JobProbe, Latch, TEST_TIMEOUT, define_recording_config, get_rejection_reason,
    leak_value,
};

#[test]
fn pause_defers_new_jobs_and_lets_running_jobs_complete() {
    static POOL: Pool<Std, 4, 2, CALLER_RUNS> = Pool::new();
    let (latch, probes) = (Latch::new(), JobProbe::create_probes(2));
    POOL.execute(latch.create_blocking_job()).unwrap();
    POOL.pause();
    probes
        .iter()
        .for_each(|probe| assert!(POOL.execute(probe.create_job()).is_ok()));
    assert_eq!(
        get_rejection_reason(POOL.execute(|| ())),
        Some(Reason::Full)
    );
    assert!(POOL.is_paused() && !POOL.await_paused(Duration::from_millis(1)));
    latch.release();
    assert!(POOL.await_paused(TEST_TIMEOUT) && !POOL.await_idle(Duration::from_millis(1)));
    assert_eq!((POOL.stats().workers, POOL.stats().queued), (1, 2));
    POOL.resume();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    assert!(probes.iter().all(|probe| probe.get_counts() == (1, 1)));
}

#[test]
fn single_worker_preserves_order_across_pauses() {
    static POOL: Pool<Std, 1, 2, BLOCK> = Pool::new();
    static RUN_ORDER: EventLog<u32> = EventLog::new();
    const JOB_COUNT: u32 = if cfg!(miri) { 20 } else { 2000 };
    std::thread::scope(|scope| {
        let producer =
            scope.spawn(|| (0..JOB_COUNT).all(|id| POOL.execute(RUN_ORDER.create_job(id)).is_ok()));
        while !producer.is_finished() {
            POOL.pause();
            POOL.resume();
        }
    });
    assert!(POOL.await_idle(TEST_TIMEOUT));
    assert_eq!(RUN_ORDER.get_entries(), Vec::from_iter(0..JOB_COUNT));
}

#[test]
fn shutdown_resumes_paused_pool_and_terminates_once() {
    define_recording_config!(RecordingConfig {});
    static POOL: Pool<Std, 2, 4, ABORT, RecordingConfig> = Pool::new();
    POOL.pause();
    (0..4).for_each(|_| assert!(POOL.execute(|| ()).is_ok()));
    assert!(!POOL.is_shut_down() && !POOL.await_termination(Duration::ZERO));
    POOL.shutdown();
    POOL.pause();
    assert!(POOL.is_shut_down() && POOL.await_termination(Duration::MAX));
    POOL.resume();
    POOL.shutdown();
    assert_eq!((POOL.shutdown_now().len(), POOL.prestart()), (0, 0));
    assert_eq!((POOL.stats().completed, POOL.stats().workers), (4, 0));
    let events = EVENTS.get_entries();
    let terminated_index = events.iter().position(|&event| event == Event::Terminated);
    assert_eq!(terminated_index, Some(events.len() - 1));
}

#[test]
fn unstarted_jobs_go_to_first_caller_and_do_not_delay_termination() {
    static POOL: Pool<Std, 1, 3> = Pool::new();
    static RUN_ORDER: EventLog<u32> = EventLog::new();
    let latch = Latch::new();
    POOL.execute(latch.create_blocking_job()).unwrap();
    (0..3).for_each(|id| assert!(POOL.execute(RUN_ORDER.create_job(id)).is_ok()));
    let unstarted = POOL.shutdown_now();
    assert_eq!(POOL.shutdown_now().count(), 0);
    latch.release();
    assert!(POOL.await_termination(TEST_TIMEOUT));
    let stats = POOL.stats();
    assert_eq!((stats.queued, stats.withdrawn, stats.completed), (0, 3, 1));
    unstarted.for_each(|job| job.run());
    assert_eq!(RUN_ORDER.get_entries(), [0, 1, 2]);
}

#[test]
fn drain_guard_waits_for_jobs_submitted_by_jobs() {
    fn submit_chain(pool: &'static Pool<Std, 1, 1>, remaining: u32) {
        if remaining > 0 {
            pool.execute(move || submit_chain(pool, remaining - 1))
                .unwrap();
        }
    }
    let pool = leak_value(Pool::new());
    let guard = pool.drain_on_drop();
    submit_chain(pool, 100);
    drop(guard);
    assert!(pool.is_terminated());
    assert_eq!((pool.stats().completed, pool.stats().failed), (100, 0));
}
