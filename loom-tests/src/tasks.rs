//! Async tasks, bind cells and timed lanes.

use std::future::{pending, poll_fn};
use std::sync::OnceLock;
use std::task::{Poll, Waker};

use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
use staticpool::handle::JoinError;
use staticpool::task::AsyncTask;
use staticpool::{BindCell, ImmediateWork, Reason, TimedLane};

use crate::harness::{Latch, SHORT_TIMEOUT, allocate_for_run, check_model, create_job, spawn};
use crate::work::TimerPool;

/// Returns a future that is ready once `flag` is set, and a function that waits for its waker.
fn create_future(
    flag: &'static AtomicBool,
) -> (
    impl Future<Output = ()> + Send,
    impl FnOnce() -> &'static Waker,
) {
    let (waker, has_waker) = (allocate_for_run(OnceLock::new()), Latch::new());
    let future = poll_fn(move |context| {
        let is_set = flag.load(Relaxed);
        if waker.set(context.waker().clone()).is_ok() {
            has_waker.release();
        }
        if is_set {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    });
    (future, move || {
        has_waker.wait();
        waker.get().unwrap()
    })
}

#[test]
fn wake_races_with_end_of_poll() {
    check_model(3, |pool: &TimerPool<1>| {
        let (task, flag) = (
            allocate_for_run(AsyncTask::<64>::new(pool)),
            allocate_for_run(AtomicBool::new(false)),
        );
        let (future, wait_for_waker) = create_future(flag);
        let handle = task.spawn(future).unwrap();
        let waker = wait_for_waker();
        flag.store(true, Relaxed);
        waker.wake_by_ref();
        assert_eq!(handle.join(), Ok(()));
    });
}

#[test]
fn stale_wake_races_with_reuse() {
    check_model(2, |pool: &TimerPool<1>| {
        let (task, flag) = (
            allocate_for_run(AsyncTask::<64>::new(pool)),
            allocate_for_run(AtomicBool::new(true)),
        );
        let (future, wait_for_waker) = create_future(flag);
        assert_eq!(task.spawn(future).unwrap().join(), Ok(()));
        wait_for_waker().wake_by_ref();
        let job = create_job();
        assert_eq!(task.spawn(async { job() }).unwrap().join(), Ok(()));
    });
}

#[test]
fn task_spawn_races_with_shutdown() {
    check_model(2, |pool: &TimerPool<1>| {
        let task = allocate_for_run(AsyncTask::<64>::new(pool));
        let shutdown_thread = spawn(|| pool.shutdown());
        match task.spawn(pending::<()>()) {
            Ok(handle) => assert_eq!(handle.join(), Err(JoinError::Cancelled)),
            Err(rejected) => assert_eq!(rejected.reason, Reason::ShutDown),
        }
        shutdown_thread.join().unwrap();
    });
}

#[test]
fn bind_races_with_bind_and_submit() {
    check_model(2, |pool: &TimerPool<1>| {
        let cell = allocate_for_run(BindCell::new());
        let bind_item = move || cell.bind(ImmediateWork::new(pool, |_| ())).is_ok();
        let competing_thread = spawn(bind_item);
        assert!(matches!(cell.submit(), Ok(_) | Err(Reason::Unbound)));
        assert_ne!(bind_item(), competing_thread.join().unwrap());
    });
}

#[test]
fn timed_lane_submit_races_with_run_and_shutdown_now() {
    check_model(2, |pool: &TimerPool<1>| {
        let lane = allocate_for_run(TimedLane::<(), 2>::new(pool, ()));
        let (first_job, second_job) = (create_job(), create_job());
        lane.execute(|()| first_job()).unwrap();
        lane.execute_after(SHORT_TIMEOUT, |()| second_job())
            .unwrap();
        pool.shutdown_now().for_each(|job| job.run());
    });
}
