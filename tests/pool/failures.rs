//! Errors and panics, in jobs, hooks and destructors.

use std::{panic, process::Command, sync::Mutex};

use staticpool::policy::{ABORT, CALLER_RUNS, DISCARD, DISCARD_OLDEST, FullPool};
use staticpool::{Admission, Config, Event, Failure, Lane, Pool, Rejected, Task, Work, pool};
use staticpool::{backend::Std, backend::Stepped, handle::Slots};

use crate::support::{
    EventLog, JobProbe, Latch, PanicOnDrop, TEST_TIMEOUT, define_recording_config,
};

fn create_panicking_job() -> impl FnOnce() + Send {
    let capture = PanicOnDrop;
    move || drop(capture)
}

#[test]
fn hooks_run_in_order_and_failure_handler_follows_job_ended() {
    static OBSERVED: EventLog<String> = EventLog::new();
    struct TracingHooks;
    impl Config for TracingHooks {
        const NAME: &'static str = "trace";
        fn on_event(event: Event) {
            OBSERVED.push(match event {
                Event::WorkerStarted(worker) => format!("start {worker}"),
                Event::JobStarting(_) => "before".into(),
                Event::JobEnded { failed, .. } => format!("after {failed}"),
                Event::WorkerStopped(worker) => format!("stop {worker}"),
                other => format!("{other:?}"),
            });
        }
        fn on_failure(failure: &Failure<'_>) {
            OBSERVED.push(format!("{failure} {:?}", failure.error::<u8>()));
        }
    }
    static POOL: Pool<Std, 1, 4, ABORT, TracingHooks> = Pool::new();
    POOL.execute_fallible(|| Ok::<(), u8>(())).unwrap();
    POOL.execute_fallible(|| Err(7u8)).unwrap();
    POOL.execute(|| panic!("number {}", std::hint::black_box(8)))
        .unwrap();
    POOL.shutdown();
    assert!(POOL.await_termination(TEST_TIMEOUT));
    assert!(POOL.execute(|| ()).is_err());
    let expected = [
        "start trace-0",
        "before",
        "after false",
        "before",
        "after true",
        "trace-0: job failed: 7 Some(7)",
        "before",
        "after true",
        "trace-0: job panicked: number 8 None",
        "stop trace-0",
        "Terminated",
        "Rejected(ShutDown)",
    ];
    assert_eq!(OBSERVED.get_entries(), expected);
    assert_eq!((POOL.stats().completed, POOL.stats().failed), (3, 2));
}

#[test]
#[cfg_attr(miri, ignore = "Miri cannot spawn processes")]
fn default_failure_handler_writes_to_standard_error() {
    if std::env::var_os("FAIL_A_JOB").is_some() {
        static POOL: Pool<Std, 1, 1> = Pool::new();
        let _drain = POOL.drain_on_drop();
        POOL.execute_fallible(|| Err("no sensor")).unwrap();
        return;
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["default_failure_handler_writes", "--nocapture"])
        .env("FAIL_A_JOB", "1")
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(
        stderr.contains("pool-0: job failed: \"no sensor\""),
        "{stderr}"
    );
}

#[test]
fn pool_runs_jobs_and_terminates_when_every_hook_panics() {
    static CAUSES: EventLog<String> = EventLog::new();
    struct PanickingHooks;
    impl Config for PanickingHooks {
        fn on_event(_: Event) {
            panic!("hook");
        }
        fn on_failure(failure: &Failure<'_>) {
            CAUSES.push(failure.cause.to_string());
            panic!("handler");
        }
    }
    static POOL: Pool<Std, 1, 4, ABORT, PanickingHooks> = Pool::new();
    let probes = JobProbe::create_probes(2);
    POOL.execute(probes[0].create_job()).unwrap();
    POOL.execute(|| panic::panic_any(PanicOnDrop)).unwrap();
    POOL.execute_fallible(|| Err(PanicOnDrop)).unwrap();
    POOL.execute(probes[1].create_job()).unwrap();
    drop(POOL.drain_on_drop());
    assert!(POOL.execute(|| ()).is_err() && POOL.is_terminated());
    assert!(probes.iter().all(|probe| probe.get_counts() == (1, 1)));
    assert_eq!((POOL.stats().completed, POOL.stats().failed), (4, 2));
    let count_causes = |cause: &str| {
        CAUSES
            .get_entries()
            .iter()
            .filter(|observed| *observed == cause)
            .count()
    };
    // One panic each for worker start, worker stop, termination and rejection, and two per job.
    assert_eq!(count_causes("hook panicked: hook"), 4 + 2 * 4);
    assert_eq!(
        (
            count_causes("job panicked"),
            count_causes("destructor panicked: drop")
        ),
        (1, 1)
    );
}

#[test]
fn failure_handler_receives_panics_on_submitter_thread() {
    define_recording_config!(RecordingConfig {});
    static CALLER_RUNS_POOL: Pool<Std, 1, 0, CALLER_RUNS, RecordingConfig> = Pool::new();
    static DISCARD_POOL: Pool<Std, 1, 0, DISCARD, RecordingConfig> = Pool::new();
    static DISCARD_OLDEST_POOL: Pool<Std, 1, 2, DISCARD_OLDEST, RecordingConfig> = Pool::new();
    let latch = Latch::new();
    for pool in [
        CALLER_RUNS_POOL.submitter(),
        DISCARD_POOL.submitter(),
        DISCARD_OLDEST_POOL.submitter(),
    ] {
        pool.execute(latch.create_blocking_job()).unwrap();
    }
    assert_eq!(
        CALLER_RUNS_POOL.execute(create_panicking_job()).unwrap(),
        Admission::RanOnCaller
    );
    assert_eq!(
        DISCARD_POOL.execute(create_panicking_job()).unwrap(),
        Admission::Discarded
    );
    (0..3).for_each(|_| assert!(DISCARD_OLDEST_POOL.execute(create_panicking_job()).is_ok()));
    drop(DISCARD_OLDEST_POOL.shutdown_now());

    let mut expected = vec!["test-caller: job panicked: drop"];
    expected.extend(["test-caller: destructor panicked: drop"; 4]);
    assert_eq!(FAILURES.get_entries(), expected);
    assert_eq!(CALLER_RUNS_POOL.stats().failed, 1);
    latch.release();
    assert!(DISCARD_OLDEST_POOL.await_termination(TEST_TIMEOUT));
}

#[test]
fn hooks_and_destructors_can_reenter_pool() {
    struct ReentrantHooks;
    impl Config for ReentrantHooks {
        fn on_event(_: Event) {
            assert!(POOL.stats().workers <= 1);
        }
    }
    struct ResubmitOnDrop;
    impl Drop for ResubmitOnDrop {
        fn drop(&mut self) {
            POOL.execute(RUN_LOG.create_job("from the destructor"))
                .unwrap();
        }
    }
    static RUN_LOG: EventLog<&str> = EventLog::new();
    static POOL: Pool<Std, 1, 1, DISCARD_OLDEST, ReentrantHooks> = Pool::new();
    POOL.pause();
    let resubmit = ResubmitOnDrop;
    POOL.execute(move || drop(resubmit)).unwrap();
    POOL.execute(RUN_LOG.create_job("evicted by the resubmission"))
        .unwrap();
    drop(POOL.drain_on_drop());
    assert_eq!(RUN_LOG.get_entries(), ["from the destructor"]);
}

#[track_caller]
fn assert_panics(expected: &str, call: impl FnOnce()) {
    let payload = panic::catch_unwind(panic::AssertUnwindSafe(call)).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&expected.to_string()));
}

#[test]
fn stepped_poll_propagates_panic_of_every_kind_of_job() {
    pool!(static POOL: Stepped { timers: 0 });
    static ITEM: Work = Work::new(&POOL, |_| panic!("item"));
    static LANE: Lane<(), 1> = Lane::new(&POOL, ());
    static SLOTS: Slots<Stepped, (), 1> = Slots::new();
    POOL.execute(|| panic!("closure")).unwrap();
    ITEM.submit().unwrap();
    LANE.execute(|()| panic!("lane")).unwrap();
    POOL.submit(&SLOTS, |_| panic!("handle")).unwrap();
    POOL.execute_fallible(|| Err("an error is no panic"))
        .unwrap();
    for source in ["closure", "item", "lane", "handle"] {
        assert_panics(&format!("pool-0: job panicked: {source}"), || {
            _ = POOL.poll_one()
        });
    }
    assert_eq!((POOL.poll(), POOL.stats().failed), (1, 5));
}

#[test]
fn stepped_propagates_panic_of_unstarted_destructor() {
    pool!(static POOL: Stepped {});
    static LANE: Lane<(), 1> = Lane::new(&POOL, ());
    let capture = PanicOnDrop;
    LANE.execute(|()| drop(capture)).unwrap();
    assert_panics("pool-caller: destructor panicked: drop", || {
        drop(POOL.shutdown_now())
    });
}

#[test]
fn unstarted_job_propagates_panic_only_on_stepped() {
    pool!(static STEPPED_POOL: Stepped {});
    STEPPED_POOL.execute(|| panic!("unstarted")).unwrap();
    let job = STEPPED_POOL.shutdown_now().next().unwrap();
    assert_panics("pool-caller: job panicked: unstarted", || job.run());

    pool!(static THREADED_POOL: Std {});
    THREADED_POOL.pause();
    THREADED_POOL.execute(|| panic!("unstarted")).unwrap();
    THREADED_POOL.shutdown_now().next().unwrap().run();
}

#[test]
fn stepped_propagates_panic_of_job_that_custom_policy_has_kept() {
    static KEPT_JOB: Mutex<Option<Box<dyn FnOnce() + Send>>> = Mutex::new(None);
    struct KeepingPolicy;
    impl Config for KeepingPolicy {
        fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
            *KEPT_JOB.lock().unwrap() = Some(Box::new(pool.keep(job)));
            Ok(Admission::Accepted)
        }
    }
    pool!(static POOL: Stepped { queue: 1, policy: CUSTOM, config: KeepingPolicy });
    POOL.execute(|| ()).unwrap();
    POOL.execute(|| panic!("kept")).unwrap();
    let job = KEPT_JOB.lock().unwrap().take().unwrap();
    assert_panics("pool-caller: job panicked: kept", job);
}
