//! Races between a handle and its job.

use std::sync::Mutex;

use loom::future::block_on;
use staticpool::backend::Std;
use staticpool::handle::{Cancel, JoinError, Slots};
use staticpool::policy::{ABORT, DISCARD_OLDEST};

use crate::harness::{
    AutoAdvanceClock, ModelConfig, ModelPool, NO_TIMEOUT, allocate_for_run, check_model,
    create_job, spawn,
};

type SingleWorkerPool = ModelPool<1, 1, ABORT, ModelConfig<1>>;

fn create_slots<T: Send + 'static>() -> &'static Slots<Std<AutoAdvanceClock>, T, 1> {
    allocate_for_run(Slots::new())
}

/// Runs when dropped, so the harness checks that a result is dropped exactly once.
struct RunOnDrop(Option<Box<dyn FnOnce() + Send>>);

impl Drop for RunOnDrop {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

fn create_counted_result() -> RunOnDrop {
    RunOnDrop(Some(Box::new(create_job())))
}

#[test]
fn completion_races_with_handle_drop() {
    check_model(3, |pool: &SingleWorkerPool| {
        let slots = create_slots();
        drop(pool.submit(slots, |_| create_counted_result()).unwrap());
        assert!(pool.await_idle(NO_TIMEOUT));
        assert!(pool.submit(slots, |_| create_counted_result()).is_ok());
    });
}

#[test]
fn handle_cancel_races_with_job_start() {
    check_model(3, |pool: &SingleWorkerPool| {
        let (slots, has_run) = (create_slots(), allocate_for_run(Mutex::new(false)));
        pool.prestart();
        let handle = pool
            .submit(slots, |_| *has_run.lock().unwrap() = true)
            .unwrap();
        let is_removed = handle.cancel() == Cancel::Removed;
        assert_eq!(handle.cancel_and_wait().is_err(), is_removed);
        assert!(pool.submit(slots, |_| ()).is_ok());
        assert!(pool.await_idle(NO_TIMEOUT));
        assert_eq!(*has_run.lock().unwrap(), !is_removed);
    });
}

#[test]
fn eviction_races_with_join() {
    check_model(
        2,
        |pool: &ModelPool<1, 1, DISCARD_OLDEST, ModelConfig<1>>| {
            pool.execute(create_job()).unwrap();
            let handle_job = create_job();
            let handle = pool.submit(create_slots(), |_| handle_job()).unwrap();
            let join_thread = spawn(|| handle.join());
            pool.execute(create_job()).unwrap();
            let expected = [Ok(()), Err(JoinError::Discarded)][pool.stats().evicted];
            assert_eq!(join_thread.join().unwrap(), expected);
        },
    );
}

#[test]
fn waker_registration_races_with_completion() {
    check_model(3, |pool: &SingleWorkerPool| {
        assert_eq!(block_on(pool.submit(create_slots(), |_| 1).unwrap()), Ok(1))
    });
}

#[test]
fn callback_registration_races_with_completion() {
    check_model(3, |pool: &SingleWorkerPool| {
        let callback = create_job();
        pool.submit(create_slots(), |_| create_counted_result())
            .unwrap()
            .on_complete(|_| callback());
    });
}

#[test]
fn slot_reuse_races_with_completion() {
    check_model(3, |pool: &SingleWorkerPool| {
        let slots = create_slots();
        (0..2).for_each(|value| {
            assert_eq!(
                pool.submit(slots, move |_| value).unwrap().join(),
                Ok(value)
            )
        });
    });
}

#[test]
fn async_submit_races_with_freed_slot() {
    check_model(2, |pool: &SingleWorkerPool| {
        (0..3).for_each(|_| assert!(block_on(pool.execute_async(create_job())).is_ok()))
    });
}
