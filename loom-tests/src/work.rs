//! Work items.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use loom::cell::Cell;
use staticpool::layer::{RateLimit, Timers};
use staticpool::{NoForks, Scheduled, TimerQueue, Work, handle::Cancel, policy::ABORT};

use crate::harness::{
    LONG_DELAY, Latch, ModelConfig, ModelPool, NO_TIMEOUT, SHORT_TIMEOUT, allocate_for_run,
    check_model, get_time, spawn,
};

pub type TimerPool<const WORKERS: usize, const CORE: usize = WORKERS> =
    ModelPool<WORKERS, 1, ABORT, ModelConfig<CORE>, NoForks, Timers<3>>;

pub struct RunCounter {
    /// loom fails a run in which two threads access the cell without synchronization.
    pub run_count: Cell<usize>,
    /// A copy that a model may read during a run.
    unsynchronized_count: AtomicUsize,
    body: Box<dyn Fn() + Sync>,
}

// SAFETY: loom fails any run in which two accesses to the cell are concurrent.
unsafe impl Sync for RunCounter {}

/// Returns an item that counts its runs, and calls `body` during each.
pub fn create_work_with(
    pool: &'static dyn TimerQueue,
    body: impl Fn() + Sync + 'static,
) -> &'static Work<RunCounter> {
    let run_counter = RunCounter {
        run_count: Cell::new(0),
        unsynchronized_count: AtomicUsize::new(0),
        body: Box::new(body),
    };
    allocate_for_run(Work::with(pool, run_counter, |work| {
        let counter = work.data();
        let run_count = counter.run_count.get() + 1;
        counter.unsynchronized_count.store(run_count, SeqCst);
        (counter.body)();
        counter.run_count.set(run_count);
    }))
}

pub fn create_work(pool: &'static dyn TimerQueue) -> &'static Work<RunCounter> {
    create_work_with(pool, || ())
}

/// Returns an item whose first run is in progress, and the latch that lets that run end.
fn start_blocked_work(
    pool: &'static dyn TimerQueue,
) -> (&'static Work<RunCounter>, &'static Latch) {
    let (started, latch) = (Latch::new(), Latch::new());
    let work = create_work_with(pool, || {
        started.release();
        latch.wait();
    });
    work.submit().unwrap();
    started.wait();
    (work, latch)
}

#[test]
fn work_submit_races_with_run() {
    check_model(2, |pool: &TimerPool<2>| {
        let work = create_work(pool);
        work.submit().unwrap();
        let earlier_run_count = work.data().unsynchronized_count.load(SeqCst);
        work.submit().unwrap();
        work.flush(NO_TIMEOUT).unwrap();
        assert!((earlier_run_count + 1..=2).contains(&work.data().run_count.get()));
    });
}

#[test]
fn work_cancel_races_with_run() {
    check_model(3, |pool: &TimerPool<1>| {
        let work = create_work(pool);
        work.submit().unwrap();
        let expected = usize::from(work.cancel() != Cancel::Removed);
        assert!(pool.await_idle(NO_TIMEOUT));
        assert_eq!(work.data().run_count.get(), expected);
    });
}

#[test]
fn reschedule_races_with_run_start() {
    check_model(3, |pool: &TimerPool<1>| {
        let work = create_work(pool);
        work.submit().unwrap();
        let was_pending = work.reschedule(LONG_DELAY).unwrap() == Scheduled::Coalesced;
        assert!(pool.await_idle(NO_TIMEOUT) && work.is_pending());
        assert_eq!(work.data().run_count.get(), usize::from(!was_pending));
        work.cancel();
    });
}

#[test]
fn flush_races_with_cancel_and_wait() {
    check_model(2, |pool: &TimerPool<1>| {
        let work = create_work(pool);
        work.submit().unwrap();
        let flush_thread = spawn(|| work.flush(NO_TIMEOUT).unwrap());
        work.cancel_and_wait(NO_TIMEOUT).unwrap();
        assert!(work.data().run_count.get() <= 1 && !work.is_running());
        flush_thread.join().unwrap();
    });
}

#[test]
fn periodic_schedule_races_with_shutdown() {
    check_model(3, |pool: &TimerPool<1>| {
        let work = create_work(pool);
        work.submit_with_fixed_delay(SHORT_TIMEOUT, LONG_DELAY)
            .unwrap();
        pool.shutdown();
        assert!(pool.await_termination(NO_TIMEOUT) && !work.is_pending());
    });
}

#[test]
fn resubmit_races_with_end_of_run() {
    check_model(2, |pool: &TimerPool<2, 1>| {
        let (work, latch) = start_blocked_work(pool);
        latch.release();
        assert_eq!(work.submit().unwrap(), Scheduled::New);
        assert!(pool.await_idle(NO_TIMEOUT));
        assert_eq!(work.data().run_count.get(), 2);
    });
}

#[test]
fn work_cancel_races_with_rerun() {
    check_model(3, |pool: &TimerPool<1>| {
        let (work, latch) = start_blocked_work(pool);
        work.submit().unwrap();
        latch.release();
        work.cancel_and_wait(NO_TIMEOUT).unwrap();
        let run_count = work.data().run_count.get();
        assert!(pool.await_idle(NO_TIMEOUT));
        assert_eq!(work.data().run_count.get(), run_count);
        assert!(!work.is_cancelled());
        assert_eq!(work.submit().unwrap(), Scheduled::New);
    });
}

#[test]
fn reschedule_races_with_end_of_run() {
    check_model(3, |pool: &TimerPool<1>| {
        let delayed_run = Latch::new();
        let work = create_work_with(pool, || {
            if get_time() >= SHORT_TIMEOUT {
                delayed_run.release();
            }
        });
        work.submit().unwrap();
        let has_started = work.reschedule(SHORT_TIMEOUT).unwrap() == Scheduled::New;
        delayed_run.wait();
        assert!(pool.await_idle(NO_TIMEOUT));
        assert_eq!(work.data().run_count.get(), 1 + usize::from(has_started));
    });
}

#[test]
fn work_cancel_races_with_fixed_delay_rearm() {
    check_model(3, |pool: &TimerPool<1>| {
        let work = create_work(pool);
        work.submit_with_fixed_delay(Duration::ZERO, LONG_DELAY)
            .unwrap();
        assert_ne!(work.cancel(), Cancel::AlreadyEnded);
        assert!(pool.await_idle(NO_TIMEOUT) && !work.is_pending());
    });
}

#[test]
fn shutdown_now_races_with_rerun() {
    check_model(3, |pool: &TimerPool<1>| {
        let work = create_work(pool);
        work.submit().unwrap();
        let has_rerun = work.submit().unwrap() == Scheduled::New;
        pool.shutdown_now().for_each(|job| job.run());
        assert!(pool.await_termination(NO_TIMEOUT));
        assert_eq!(work.data().run_count.get(), 1 + usize::from(has_rerun));
    });
}

/// `shutdown_now` returns the delayed rerun of an item whose first run is ending.
fn race_returned_rerun(pool: &'static TimerPool<1>, runs_returned_job: bool) {
    let (work, latch) = start_blocked_work(pool);
    work.submit_after(LONG_DELAY).unwrap();
    latch.release();
    let mut unstarted_jobs = pool.shutdown_now();
    assert_eq!(unstarted_jobs.len(), 1);
    if runs_returned_job {
        unstarted_jobs.next().unwrap().run();
    }
    drop(unstarted_jobs);
    assert!(pool.await_termination(NO_TIMEOUT) && !work.is_pending());
    assert_eq!(
        work.data().run_count.get(),
        1 + usize::from(runs_returned_job)
    );
}

#[test]
fn returned_rerun_races_with_run_in_progress() {
    check_model(3, |pool| race_returned_rerun(pool, true));
}

#[test]
fn dropped_rerun_races_with_run_in_progress() {
    check_model(3, |pool| race_returned_rerun(pool, false));
}

/// The item is running, due and delayed at once, so a worker and the iterator can both reach it.
#[test]
fn shutdown_now_races_with_periodic_rerun() {
    check_model(2, |pool: &TimerPool<1>| {
        let (work, latch) = start_blocked_work(pool);
        work.submit_at_fixed_rate(LONG_DELAY, LONG_DELAY).unwrap();
        work.submit().unwrap();
        latch.release();
        let unstarted_jobs = pool.shutdown_now();
        assert_eq!(unstarted_jobs.len(), 1);
        unstarted_jobs.for_each(|job| job.run());
        assert!(pool.await_termination(NO_TIMEOUT) && !work.is_pending());
        // The periodic run coalesces with the rerun, unless that has started.
        assert!((2..=3).contains(&work.data().run_count.get()));
    });
}

/// The second token never comes, so the rerun stays in the ready list until it is cancelled.
#[test]
fn work_cancel_races_with_continued_rerun() {
    type Layers = (Timers<0>, RateLimit<1, 5_000_000>);
    check_model(
        3,
        |pool: &ModelPool<1, 1, ABORT, ModelConfig<1>, NoForks, Layers>| {
            let (work, latch) = start_blocked_work(pool);
            work.submit().unwrap();
            assert_eq!(pool.shutdown_now().len(), 0);
            latch.release();
            assert_ne!(work.cancel(), Cancel::AlreadyEnded);
            assert!(pool.await_termination(NO_TIMEOUT));
            assert_eq!(work.data().run_count.get(), 1);
        },
    );
}
