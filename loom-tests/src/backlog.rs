//! The backlog's blocking mutex, and the submission of its runners.

#[expect(dead_code, reason = "no model injects a power loss")]
#[path = "../../tests/backlog/mock_flash.rs"]
mod mock_flash;

use std::future::{pending, poll_fn};
use std::{cell::Cell, pin::pin, task::Poll, time::Duration};

use loom::future::block_on;
use mock_flash::MockFlash;
use staticpool::backlog::{Backlog, Error, Id, Request, Status};
use staticpool::{NoForks, backend::Std, layer::Timers, policy::ABORT};

use crate::harness::{
    AutoAdvanceClock, ModelConfig, ModelPool, NO_TIMEOUT, allocate_for_run, check_model, spawn,
};

type SingleWorkerPool = ModelPool<1, 1, ABORT, ModelConfig<1>, NoForks, Timers<1>>;

#[derive(serde::Serialize, serde::Deserialize)]
struct TestRequest;

impl Request for TestRequest {
    const LOCK_TIMEOUT: Duration = NO_TIMEOUT;
    type Error = ();

    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        Ok(())
    }
}

fn create_backlog()
-> &'static Backlog<Std<AutoAdvanceClock>, TestRequest, MockFlash<256>, 2, 1, 2, 1> {
    allocate_for_run(Backlog::new())
}

#[test]
fn flash_lock_races_with_two_callers() {
    check_model(2, |_: &SingleWorkerPool| {
        let backlog = create_backlog();
        let read_counts = move || assert_eq!(backlog.counts(), Err(Error::Closed));
        let competing_threads = [spawn(read_counts), spawn(read_counts)];
        read_counts();
        competing_threads
            .into_iter()
            .for_each(|competing_thread| competing_thread.join().unwrap());
    });
}

#[test]
fn flash_lock_races_with_task_and_thread() {
    check_model(2, |_: &SingleWorkerPool| {
        let backlog = create_backlog();
        let await_counts = move || assert_eq!(block_on(backlog.counts_async()), Err(Error::Closed));
        let competing_threads = [spawn(await_counts), spawn(await_counts)];
        assert_eq!(backlog.counts(), Err(Error::Closed));
        competing_threads
            .into_iter()
            .for_each(|competing_thread| competing_thread.join().unwrap());
    });
}

#[test]
fn request_races_with_task_going_idle() {
    check_model(2, |pool: &SingleWorkerPool| {
        let backlog = create_backlog();
        block_on(backlog.open_async(pool, MockFlash::create_erased(2), 0)).unwrap();
        let submitter =
            spawn(move || (0..2).for_each(|_| _ = backlog.submit(TestRequest).unwrap()));
        let has_started_last = Cell::new(false);
        let mut runner = pin!(backlog.run_requests(async |_, id| {
            has_started_last.set(id == Id(2));
            if id == Id(2) { pending().await } else { Ok(()) }
        }));
        // loom reports a deadlock if the runner misses its signal.
        block_on(poll_fn(|context| {
            assert!(runner.as_mut().poll(context).is_pending());
            if has_started_last.get() {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        }));
        submitter.join().unwrap();
    });
}

#[test]
fn request_races_with_runner_going_idle() {
    check_model(2, |pool: &SingleWorkerPool| {
        let backlog = create_backlog();
        backlog.open(pool, MockFlash::create_erased(2), 0).unwrap();
        let ids = [TestRequest, TestRequest].map(|request| backlog.submit(request).unwrap());
        assert!(pool.await_idle(NO_TIMEOUT));
        assert_eq!(
            ids.map(|id| backlog.status(id)),
            [Ok(Some(Status::Succeeded)); 2]
        );
    });
}
