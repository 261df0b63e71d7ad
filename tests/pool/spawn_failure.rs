//! Failures to spawn a worker thread.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use staticpool::backend::{Backend, ManualClock, Refused, Std, Threaded, Threads, Worker};
use staticpool::layer::{RateLimit, Timers, Urgent};
use staticpool::policy::{ABORT, BLOCK, CALLER_RUNS, DISCARD, DISCARD_OLDEST};
use staticpool::{Admission, Config, Event, Lane, Pool, Reason, Work};

use crate::support::{
    EventLog, JobProbe, Latch, LayeredPool, TEST_TIMEOUT, define_recording_config,
    get_rejection_reason, leak_value,
};

/// A stack size that no system can allocate.
struct OversizedStack<const BYTES: usize = { usize::MAX / 4 }>;
impl<const BYTES: usize> Config for OversizedStack<BYTES> {
    const STACK_SIZE: Option<usize> = Some(BYTES);
}

#[test]
fn job_is_rejected_when_no_thread_can_be_spawned() {
    fn assert_job_is_rejected<const POLICY: u8, C: Config>() {
        let pool = leak_value(Pool::<Std, 2, 2, POLICY, C>::new());
        let probe = &JobProbe::create_probes(1)[0];
        let rejected = pool.execute(probe.create_job()).unwrap_err();
        assert_eq!(
            (rejected.reason, probe.get_counts()),
            (Reason::NoWorker, (0, 0))
        );
        let stats = pool.stats();
        assert_eq!(
            (stats.peak_workers, stats.accepted, pool.prestart()),
            (0, 0, 0)
        );
        pool.shutdown();
        assert!(pool.is_terminated());
    }
    assert_job_is_rejected::<ABORT, OversizedStack>();
    assert_job_is_rejected::<DISCARD, OversizedStack>();
    assert_job_is_rejected::<DISCARD_OLDEST, OversizedStack>();
    assert_job_is_rejected::<BLOCK, OversizedStack>();
    assert_job_is_rejected::<ABORT, OversizedStack<{ usize::MAX }>>();

    static CALLER_RUNS_POOL: Pool<Std, 1, 1, CALLER_RUNS, OversizedStack> = Pool::new();
    assert_eq!(
        CALLER_RUNS_POOL.execute(|| ()).unwrap(),
        Admission::RanOnCaller
    );
}

#[test]
fn layers_and_lanes_reject_job_when_no_thread_can_be_spawned() {
    type Layers = (Urgent<1>, Timers<1>, RateLimit<1, 1000>);
    static POOL: LayeredPool<Std<ManualClock>, 1, 2, Layers, CALLER_RUNS, OversizedStack> =
        Pool::new();
    static WORK: Work = Work::new(&POOL, |_| ());
    static LANE: Lane<(), 1> = Lane::new(&POOL, ());
    assert_eq!(POOL.execute(|| ()).unwrap(), Admission::RanOnCaller);
    let reasons = [
        get_rejection_reason(POOL.try_execute(|| ())),
        get_rejection_reason(POOL.execute_urgent(|| ())),
        get_rejection_reason(POOL.execute_after(TEST_TIMEOUT, || ())),
        get_rejection_reason(WORK.submit_after(TEST_TIMEOUT)),
        get_rejection_reason(LANE.execute(|_| ())),
    ];
    assert_eq!(reasons, [Some(Reason::NoWorker); 5]);
    POOL.shutdown();
    assert!(POOL.is_terminated());
}

#[test]
fn accepted_jobs_run_on_caller_when_no_thread_can_be_spawned() {
    static POOL: Pool<Std, 2, 4, ABORT, OversizedStack> = Pool::new();
    static RUN_ORDER: EventLog<u32> = EventLog::new();
    POOL.pause();
    (0..4).for_each(|id| assert!(POOL.execute(RUN_ORDER.create_job(id)).is_ok()));
    POOL.shutdown();
    assert!(POOL.is_terminated());
    assert_eq!(RUN_ORDER.get_entries(), [0, 1, 2, 3]);
}

thread_local! {
    /// A callback that runs once, inside a failing `create_thread`.
    static ON_SPAWN_FAILURE: Cell<Option<fn()>> = const { Cell::new(None) };
}

/// A backend from outside the crate: `Std`, with a limit on threads. One test uses each `LIMIT`.
struct ThreadLimitedBackend<const LIMIT: usize>;

// SAFETY: none of its parts needs a lock for a notification.
unsafe impl<const LIMIT: usize> Backend for ThreadLimitedBackend<LIMIT> {
    const NOTIFIES_UNDER_LOCK: bool = false;
    type Lock = <Std as Backend>::Lock;
    type Clock = <Std as Backend>::Clock;
    type Context = <Std as Backend>::Context;
    type Workers = Threaded<Self>;
    type Wait = <Std as Backend>::Wait;
}

impl<const LIMIT: usize> Threads for ThreadLimitedBackend<LIMIT> {
    const IS_PREALLOCATED: bool = false;
    const CANCELS_UNPARK: bool = false;
    const MAX_STACK_SIZE: usize = usize::MAX;
    type Slot = <Std as Threads>::Slot;

    fn create_thread(slot: &'static Self::Slot, worker: Worker) -> Result<(), Refused> {
        static ATTEMPT_COUNTS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];
        if ATTEMPT_COUNTS[LIMIT].fetch_add(1, SeqCst) < LIMIT {
            return <Std>::create_thread(slot, worker);
        }
        ON_SPAWN_FAILURE.take().inspect(|callback| callback());
        Err(Refused)
    }
    fn join_threads(slots: &'static [Self::Slot], finish: impl FnOnce() + Copy + Send + 'static) {
        <Std>::join_threads(slots, finish);
    }
    fn get_unused_stack(_: &Self::Slot) -> Option<usize> {
        None
    }
    unsafe fn park_worker(slot: &Self::Slot, timeout: Option<u64>) {
        // SAFETY: `Std` runs the worker, in the calling thread.
        unsafe { <Std>::park_worker(slot, timeout) };
    }
    unsafe fn unpark_worker(slot: &Self::Slot) {
        // SAFETY: `Std` needs no lock for this.
        unsafe { <Std>::unpark_worker(slot) };
    }
    unsafe fn cancel_unpark(_: &Self::Slot) {}
}

#[test]
fn job_is_queued_for_existing_workers_when_spawn_fails() {
    define_recording_config!(RecordingConfig {});
    static POOL: Pool<ThreadLimitedBackend<1>, 3, 1, BLOCK, RecordingConfig> = Pool::new();
    let latch = Latch::new();
    (0..2).for_each(|_| assert!(POOL.execute(latch.create_blocking_job()).is_ok()));
    assert_eq!(
        get_rejection_reason(POOL.execute(|| ())),
        Some(Reason::NoWorker)
    );
    assert!(
        EVENTS
            .get_entries()
            .iter()
            .any(|event| matches!(event, Event::WorkerRefused(_)))
    );
    latch.release();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    assert_eq!((POOL.stats().completed, POOL.stats().peak_workers), (2, 1));
}

#[test]
fn queued_job_runs_when_concurrent_spawn_fails() {
    static POOL: Pool<ThreadLimitedBackend<0>, 1, 1> = Pool::new();
    static RUN_LOG: EventLog<&str> = EventLog::new();
    ON_SPAWN_FAILURE.set(Some(|| {
        assert!(POOL.execute(RUN_LOG.create_job("queued")).is_ok())
    }));
    assert_eq!(
        get_rejection_reason(POOL.execute(RUN_LOG.create_job("first"))),
        Some(Reason::NoWorker)
    );
    assert_eq!(RUN_LOG.get_entries(), ["queued"]);
}
