//! Shared fixtures: pool setup and the event trace.

use core::cell::RefCell;

use critical_section::Mutex;
use heapless::Vec;
use staticpool::policy::FullPool;
use staticpool::{Admission, Config, Event, Executor, Failure, Forking, NoForks, Pool};
use staticpool::{Rejected, Spec, Task};

use crate::Harness;

pub struct Shared<T>(Mutex<RefCell<T>>);

impl<T> Shared<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(RefCell::new(value)))
    }

    pub fn with<U>(&self, body: impl FnOnce(&mut T) -> U) -> U {
        critical_section::with(|section| body(&mut self.0.borrow_ref_mut(section)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TraceEntry {
    Ran(u8),
    Dropped(u8),
    /// `Event::JobEnded` for a job that failed.
    Failed,
    /// A call of `on_failure` or `on_full`.
    Handled,
    Terminated,
}

static TRACE: Shared<Vec<TraceEntry, 24>> = Shared::new(Vec::new());

pub fn record_entry(entry: TraceEntry) {
    TRACE
        .with(|trace| trace.push(entry))
        .expect("the event trace is full");
}

/// Removes and returns the entries recorded since the last call.
pub fn take_trace() -> Vec<TraceEntry, 24> {
    TRACE.with(core::mem::take)
}

pub fn clear_trace() {
    take_trace();
}

/// Records `TraceEntry::Dropped` when it is dropped without being consumed.
pub struct DropRecorder(pub u8);

impl DropRecorder {
    pub fn consume(self) -> u8 {
        core::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for DropRecorder {
    fn drop(&mut self) {
        record_entry(TraceEntry::Dropped(self.0));
    }
}

pub fn create_job(id: u8) -> impl FnOnce() + Send {
    let recorder = DropRecorder(id);
    move || record_entry(TraceEntry::Ran(recorder.consume()))
}

pub struct TracingConfig;

impl Config for TracingConfig {
    const NAME: &'static str = "suite";

    fn on_event(event: Event) {
        match event {
            Event::JobEnded { failed: true, .. } => record_entry(TraceEntry::Failed),
            Event::Terminated => record_entry(TraceEntry::Terminated),
            _ => {}
        }
    }

    fn on_failure(failure: &Failure<'_>) {
        assert_eq!(failure.worker.pool, "suite");
        record_entry(TraceEntry::Handled);
    }

    fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
        record_entry(TraceEntry::Handled);
        pool.try_execute(job)
    }
}

pub type PoolUnderTest<
    B,
    const WORKERS: usize,
    const QUEUE: usize,
    const POLICY: u8,
    C = TracingConfig,
    F = NoForks,
> = Pool<B, WORKERS, QUEUE, POLICY, C, 3, F>;

/// Connects a pool to the context that runs its jobs.
pub trait Driver {
    fn attach<S: Spec>(pool: &'static Executor<S>);
}

pub struct ThreadDriver;

impl Driver for ThreadDriver {
    fn attach<S: Spec>(_: &'static Executor<S>) {}
}

pub struct PollDriver;

impl Driver for PollDriver {
    fn attach<S: Spec>(pool: &'static Executor<S>) {
        CURRENT_POOL.with(|current| *current = Some(pool));
    }
}

trait DynPoll: Sync {
    fn poll(&'static self);
    fn sleep(&'static self);
}

impl<S: Spec> DynPoll for Executor<S> {
    fn poll(&'static self) {
        self.poll();
    }

    fn sleep(&'static self) {
        self.sleep();
    }
}

static CURRENT_POOL: Shared<Option<&'static dyn DynPoll>> = Shared::new(None);

/// Polls the pool under test.
pub fn poll_current() {
    CURRENT_POOL
        .with(|current| *current)
        .into_iter()
        .for_each(DynPoll::poll);
}

/// Sleeps until the pool under test needs a poll.
pub fn sleep_on_current() {
    CURRENT_POOL
        .with(|current| *current)
        .into_iter()
        .for_each(DynPoll::sleep);
}

/// Calls `test` with a new, started pool, and then shuts the pool down.
pub fn with_pool<
    H: Harness,
    D: Driver,
    const WORKERS: usize,
    const QUEUE: usize,
    const POLICY: u8,
    C: Config,
    F: Forking,
>(
    test: impl FnOnce(&'static PoolUnderTest<H::Backend, WORKERS, QUEUE, POLICY, C, F>),
) {
    let pool = H::allocate_static(Pool::new);
    D::attach(pool);
    pool.start().unwrap();
    test(pool);
    pool.shutdown();
    wait_until::<H>(|| pool.is_terminated());
    clear_trace();
}

#[track_caller]
pub fn wait_until<H: Harness>(mut condition: impl FnMut() -> bool) {
    for _ in 0..1_000_000 {
        if condition() {
            return;
        }
        H::yield_thread();
    }
    panic!("`condition` is still false after 1,000,000 yields");
}
