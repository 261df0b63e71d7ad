//! Handle behaviour that the conformance suite does not cover.

use std::sync::{Mutex, mpsc};
use std::{panic, thread, time::Duration};

use staticpool::backend::{ManualClock, Std, Stepped};
use staticpool::handle::{Cancel, Handle, JoinError, Slots, Status};
use staticpool::policy::{ABORT, BLOCK, CALLER_RUNS, CUSTOM, DISCARD, DISCARD_OLDEST, FullPool};
use staticpool::{Admission, Config, DefaultConfig, Forks, Pool, Reason, Rejected, Task};

use crate::support::{
    EventLog, JobProbe, Latch, TEST_TIMEOUT, define_recording_config, leak_value, wait_until,
};

#[test]
fn status_and_progress_track_job_until_id_is_stale() {
    static POOL: Pool<Std, 1, 1> = Pool::new();
    static SLOTS: Slots<Std, String, 1> = Slots::new();
    static OTHER_SLOTS: Slots<Std, String, 1> = Slots::new();
    let latch = Latch::new();
    POOL.pause();
    let handle = POOL
        .submit(&SLOTS, |job| {
            (job.report(50), latch.wait(), "done".into()).2
        })
        .unwrap();
    let (id, _other) = (handle.id(), POOL.submit(&OTHER_SLOTS, |_| String::new()));
    assert_eq!(
        (SLOTS.status(id), OTHER_SLOTS.status(id)),
        (Some(Status::Queued), None)
    );
    POOL.resume();
    wait_until(|| SLOTS.progress(id) == Some(50));
    let handle = handle.try_join().unwrap_err();
    assert_eq!(handle.status(), Status::Running);
    latch.release();
    wait_until(|| handle.status() == Status::Succeeded);
    assert_eq!(handle.try_join().unwrap(), Ok("done".into()));

    let next = POOL.submit(&SLOTS, |_| String::new()).unwrap();
    assert_eq!(
        (SLOTS.status(id), SLOTS.progress(id), next.progress()),
        (None, None, 0)
    );
}

#[test]
fn rejection_returns_closure_and_frees_slot() {
    static POOL: Pool<Stepped, 1, 1> = Pool::new();
    static SLOTS: Slots<Stepped, u8, 2> = Slots::new();
    let owned = Box::new(5);
    let first = POOL.submit(&SLOTS, |_| 1).unwrap();
    let rejected = POOL.submit(&SLOTS, move |_| *owned).unwrap_err();
    assert_eq!((rejected.reason, POOL.poll()), (Reason::Full, 1));
    let second = POOL.submit(&SLOTS, rejected.job).unwrap();
    assert_eq!(
        POOL.submit(&SLOTS, |_| 0).unwrap_err().reason,
        Reason::NoSlot
    );
    assert_eq!(
        (first.join(), second.join(), POOL.stats().rejected),
        (Ok(1), Ok(5), 2)
    );
}

#[test]
fn handle_is_complete_when_policy_runs_or_discards_job() {
    static CALLER_RUNS_POOL: Pool<Stepped, 1, 1, CALLER_RUNS> = Pool::new();
    static DISCARD_POOL: Pool<Stepped, 1, 1, DISCARD> = Pool::new();
    static SLOTS: Slots<Stepped, u8, 1> = Slots::new();
    assert!(CALLER_RUNS_POOL.execute(|| ()).is_ok() && DISCARD_POOL.execute(|| ()).is_ok());
    assert_eq!(
        CALLER_RUNS_POOL
            .submit(&SLOTS, |_| 1)
            .unwrap()
            .try_join()
            .unwrap(),
        Ok(1)
    );
    assert_eq!(
        DISCARD_POOL
            .submit(&SLOTS, |_| 1)
            .unwrap()
            .try_join()
            .unwrap(),
        Err(JoinError::Discarded)
    );
}

#[test]
fn failure_handler_receives_panics_and_unobserved_errors() {
    define_recording_config!(RecordingConfig {});
    static POOL: Pool<Std, 1, 2, ABORT, RecordingConfig> = Pool::new();
    static SLOTS: Slots<Std, (), 1, &str> = Slots::new();
    assert_eq!(
        POOL.submit(&SLOTS, |_| panic!("job")).unwrap().join(),
        Err(JoinError::Panicked)
    );
    assert_eq!(
        POOL.submit_fallible(&SLOTS, |_| Err("observed"))
            .unwrap()
            .join(),
        Err(JoinError::Failed("observed"))
    );
    let ignored = POOL.submit_fallible(&SLOTS, |_| Err("unobserved")).unwrap();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    drop(ignored);
    POOL.pause();
    POOL.submit(&SLOTS, |_| panic!("both"))
        .unwrap()
        .on_complete(|_| panic!("callback"));
    POOL.resume();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    let expected = [
        "test-0: job panicked: job",
        "test-caller: job failed: \"unobserved\"",
        "test-0: job panicked: both",
    ];
    assert_eq!(
        (FAILURES.get_entries(), POOL.stats().failed),
        (expected.map(String::from).into(), 4)
    );
    assert_eq!(POOL.submit(&SLOTS, |_| ()).unwrap().join(), Ok(()));
}

#[test]
fn cancel_frees_queue_slot_for_blocked_submitter() {
    static POOL: Pool<Std, 1, 1, BLOCK> = Pool::new();
    static SLOTS: Slots<Std, (), 1> = Slots::new();
    let probe = &JobProbe::create_probes(1)[0];
    let latch = Latch::new();
    POOL.execute(latch.create_blocking_job()).unwrap();
    let job = probe.create_job();
    let handle = POOL.submit(&SLOTS, |_| job()).unwrap();
    let blocked = thread::spawn(|| POOL.execute(|| ()).is_ok());
    wait_until(|| POOL.stats().blocked == 1);
    assert_eq!(
        (handle.cancel(), probe.get_counts()),
        (Cancel::Removed, (0, 1))
    );
    assert!(blocked.join().unwrap());
    latch.release();
    assert_eq!(
        (handle.cancel(), handle.status()),
        (Cancel::AlreadyEnded, Status::Cancelled)
    );
}

#[test]
fn running_job_is_cancelled_only_when_it_checks_flag() {
    static POOL: Pool<Std, 1, 1> = Pool::new();
    static SLOTS: Slots<Std, u8, 1> = Slots::new();
    for checks_flag in [false, true] {
        let latch = Latch::new();
        let handle = POOL
            .submit(&SLOTS, move |job| {
                (latch.wait(), u8::from(checks_flag && job.is_cancelled())).1
            })
            .unwrap();
        wait_until(|| handle.status() == Status::Running);
        assert_eq!(handle.cancel(), Cancel::AskedToStop);
        latch.release();
        assert_eq!(
            handle.join(),
            if checks_flag {
                Err(JoinError::Cancelled)
            } else {
                Ok(0)
            }
        );
    }
}

#[test]
fn shutdown_now_sets_cancel_flag_of_running_jobs_only() {
    static POOL: Pool<Std, 1, 1> = Pool::new();
    static SLOTS: Slots<Std, bool, 2> = Slots::new();
    let latch = Latch::new();
    let running = POOL
        .submit(&SLOTS, |job| (latch.wait(), job.is_cancelled()).1)
        .unwrap();
    let queued = POOL.submit(&SLOTS, |job| job.is_cancelled()).unwrap();
    POOL.shutdown_now().for_each(|job| job.run());
    latch.release();
    assert_eq!(
        (running.join(), queued.join()),
        (Err(JoinError::Cancelled), Ok(false))
    );
}

#[test]
fn join_timeout_returns_handle_when_timed_out() {
    static POOL: Pool<Std<ManualClock>, 1, 1> = Pool::new();
    static SLOTS: Slots<Std<ManualClock>, u8, 1> = Slots::new();
    let latch = Latch::new();
    let handle = POOL.submit(&SLOTS, |_| (latch.wait(), 3).1).unwrap();
    let waiter = thread::spawn(|| handle.join_timeout(Duration::from_secs(5)).unwrap_err());
    wait_until(|| (POOL.advance(Duration::from_secs(1)), waiter.is_finished()).1);
    let timed_out = waiter.join().unwrap();
    assert!(timed_out.reason == Reason::TimedOut && POOL.now().since_start().as_secs() >= 5);
    latch.release();
    assert_eq!(timed_out.job.join_timeout(Duration::MAX).unwrap(), Ok(3));
}

#[test]
fn join_on_worker_runs_job_inline_or_reports_deadlock() {
    static POOL: Pool<Std, 1, 2> = Pool::new();
    static SLOTS: Slots<Std, u8, 3> = Slots::new();
    static OWN_HANDLE_RECEIVER: Mutex<Option<mpsc::Receiver<Handle<'static, Std, u8>>>> =
        Mutex::new(None);
    static OBSERVED: EventLog<Result<u8, JoinError>> = EventLog::new();
    let (sender, receiver) = mpsc::channel();
    *OWN_HANDLE_RECEIVER.lock().unwrap() = Some(receiver);
    let outer = POOL.submit(&SLOTS, |_| {
        OBSERVED.push(POOL.submit(&SLOTS, |_| 1).unwrap().join());
        POOL.pause();
        OBSERVED.push(POOL.submit(&SLOTS, |_| 2).unwrap().join());
        POOL.resume();
        OBSERVED.push(
            OWN_HANDLE_RECEIVER
                .lock()
                .unwrap()
                .take()
                .unwrap()
                .recv()
                .unwrap()
                .join(),
        );
        0
    });
    sender.send(outer.unwrap()).unwrap();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    assert_eq!(
        OBSERVED.get_entries(),
        [
            Ok(1),
            Err(JoinError::WouldDeadlock),
            Err(JoinError::WouldDeadlock)
        ]
    );
}

#[test]
fn join_in_polled_job_runs_only_joined_job() {
    static POOL: Pool<Stepped, 2, 2> = Pool::new();
    static SLOTS: Slots<Stepped, u8, 2> = Slots::new();
    static RUN_ORDER: EventLog<&str> = EventLog::new();
    let outer = POOL.submit(&SLOTS, |_| {
        POOL.submit(&SLOTS, |_| (RUN_ORDER.push("joined"), 1).1)
            .unwrap()
            .join()
            .unwrap()
    });
    POOL.execute(RUN_ORDER.create_job("older")).unwrap();
    assert_eq!((outer.unwrap().join(), POOL.poll()), (Ok(1), 1));
    assert_eq!(RUN_ORDER.get_entries(), ["joined", "older"]);
}

#[test]
fn cancel_flag_outlasts_termination_and_does_not_follow_job_to_other_pool() {
    static POOL: Pool<Std, 1, 1, CALLER_RUNS> = Pool::new();
    static OTHER_POOL: Pool<Std, 1, 1> = Pool::new();
    static SLOTS: Slots<Std, bool, 2> = Slots::new();
    let latch = Latch::new();
    POOL.execute(latch.create_blocking_job()).unwrap();
    let moved = POOL.submit(&SLOTS, |job| job.is_cancelled()).unwrap();
    let on_caller = POOL.submit(&SLOTS, |job| {
        POOL.shutdown_now()
            .for_each(|job| assert!(OTHER_POOL.try_execute(job).is_ok()));
        latch.release();
        POOL.await_termination(TEST_TIMEOUT) && job.is_cancelled()
    });
    assert_eq!(
        (on_caller.unwrap().join(), moved.join()),
        (Err(JoinError::Cancelled), Ok(false))
    );
}

#[test]
fn join_and_cancel_do_not_hang_when_custom_policy_detaches_job() {
    static DETACHED_JOBS: Mutex<Vec<Box<dyn FnOnce() + Send>>> = Mutex::new(Vec::new());
    struct DetachingPolicy;
    impl Config for DetachingPolicy {
        fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
            let rejected = pool.try_execute(job).unwrap_err();
            DETACHED_JOBS
                .lock()
                .unwrap()
                .push(Box::new(pool.keep(rejected.job)));
            Ok(Admission::Accepted)
        }
    }
    static POOL: Pool<Std, 1, 0, CUSTOM, DetachingPolicy> = Pool::new();
    static SLOTS: Slots<Std, bool, 3> = Slots::new();
    let outer = POOL.submit(&SLOTS, |_| {
        let [joined, cancelled] = [(); 2].map(|()| POOL.submit(&SLOTS, |_| true).unwrap());
        joined.join() == Err(JoinError::WouldDeadlock)
            && cancelled.cancel_and_wait() == Err(JoinError::Cancelled)
    });
    assert_eq!(
        (outer.unwrap().join(), DETACHED_JOBS.lock().unwrap().len()),
        (Ok(true), 2)
    );
}

#[test]
fn job_id_is_stale_when_new_slots_reuse_address() {
    static POOL: Pool<Stepped, 1, 1, ABORT, DefaultConfig, 3, Forks<1>> = Pool::new();
    let mut previous = None;
    for _ in 0..3 {
        let slots = Slots::<Stepped, (), 1>::new();
        POOL.scope(|scope| {
            let handle = POOL.submit_in(scope, &slots, |_| ()).unwrap();
            assert_eq!(
                previous
                    .replace(handle.id())
                    .and_then(|id| slots.status(id)),
                None
            );
        });
    }
}

#[test]
fn completion_callback_runs_once_for_every_outcome() {
    static POOL: Pool<Stepped, 1, 1, DISCARD_OLDEST> = Pool::new();
    static SLOTS: Slots<Stepped, u8, 2> = Slots::new();
    static OBSERVED: EventLog<(u128, Result<u8, JoinError>)> = EventLog::new();
    let register_callback = |tag: u128, handle: Handle<'static, Stepped, u8>| {
        handle.on_complete(move |outcome| OBSERVED.push((tag, outcome)))
    };
    register_callback(1, POOL.submit(&SLOTS, |_| 1).unwrap());
    register_callback(2, POOL.submit(&SLOTS, |_| 2).unwrap());
    POOL.poll();
    let completed = POOL.submit(&SLOTS, |_| 3).unwrap();
    POOL.poll();
    register_callback(3, completed);
    assert_eq!(
        OBSERVED.get_entries(),
        [(1, Err(JoinError::Discarded)), (2, Ok(2)), (3, Ok(3))]
    );
}

#[test]
fn scoped_handles_join_cancel_and_panic_when_no_worker_is_available() {
    static POOL: Pool<Std, 1, 1, ABORT, DefaultConfig, 3, Forks<4>> = Pool::new();
    POOL.pause();
    let (text, slots) = (String::from("borrowed"), Slots::<Std, &str, 2, u8>::new());
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        POOL.scope(|scope| {
            let first = POOL.submit_in(scope, &slots, |_| &text[..6]).unwrap();
            let second = POOL.submit_fallible_in(scope, &slots, |_| Err(1)).unwrap();
            assert_eq!(
                (first.join(), second.join()),
                (Ok("borrow"), Err(JoinError::Failed(1)))
            );
            let job_to_cancel = POOL.submit_in(scope, &slots, |_| unreachable!()).unwrap();
            assert_eq!(job_to_cancel.cancel_and_wait(), Err(JoinError::Cancelled));
            std::mem::forget(POOL.submit_in(scope, &slots, |_| &text));
            let panicking_job = POOL
                .submit_in(scope, &slots, |_| panic::panic_any("job"))
                .unwrap();
            assert_eq!(panicking_job.join(), Err(JoinError::Panicked));
        });
    }));
    assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"job"));
}

#[test]
fn stress_submit_is_never_rejected_when_each_thread_needs_one_slot() {
    static POOL: Pool<Std, 2, 2, BLOCK> = Pool::new();
    static SLOTS: Slots<Std, Box<u64>, 4> = Slots::new();
    let submit_jobs = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        for probe in JobProbe::create_probes(if cfg!(miri) { 10 } else { 5000 }) {
            let (job, value) = (probe.create_job(), rng.u64(..));
            let handle = POOL
                .submit(&SLOTS, move |_| (job(), Box::new(value)).1)
                .unwrap();
            let outcome = if rng.bool() {
                handle.join()
            } else {
                handle.cancel_and_wait()
            };
            assert_eq!(probe.get_counts(), (outcome.is_ok().into(), 1));
            assert!(outcome == Ok(Box::new(value)) || outcome == Err(JoinError::Cancelled));
        }
    };
    let submit_jobs = leak_value(submit_jobs);
    thread::scope(|threads| (0..4).for_each(|seed| drop(threads.spawn(move || submit_jobs(seed)))));
}
