//! A pool as lanes and work items see it, with its type erased.
//!
//! Users cannot name the raw traits, which seals the public ones. Each raw method must be given a node
//! of its own pool. Each closure runs under the pool's lock, and may access only that node and the
//! object that embeds it. An item stores only the raw trait that it needs, so the others are not linked.

use core::time::Duration;

use super::{Listeners, Node, NodeRef, TimerRef};
use crate::error::{Cancel, Reason};
use crate::time::{Deadline, Instant, Now};

/// The effect of submitting a [`Work`](crate::Work) item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(usize)] // With the same size as a `Reason`, a `Result` of the two is returned in registers.
pub enum Scheduled {
    /// It had no pending run, and now has one.
    New,
    /// It had a pending run already.
    Coalesced,
}

/// Any pool. A driver that takes a `&'static dyn WorkQueue` can create a [`Lane`](crate::Lane) or an
/// [`ImmediateWork`](crate::ImmediateWork) on it. [`BindCell`](crate::BindCell) has an example.
pub trait WorkQueue: RawLaneQueue + RawImmediateQueue {}

/// A pool that has [`Timers`](crate::layer::Timers). A driver that takes a `&'static dyn TimerQueue` can
/// also create [`Work`](crate::Work) items, a [`TimedLane`](crate::TimedLane) or an
/// [`AsyncTask`](crate::task::AsyncTask) on it.
#[diagnostic::on_unimplemented(
    message = "this pool has no timers: add `Timers<N>` to its parameter L, or `timers: 0` to its `pool!`",
    label = "this is not a pool with timers"
)]
pub trait TimerQueue: WorkQueue + RawTimerQueue {}

impl dyn TimerQueue {
    /// Returns the time on the pool's clock.
    pub fn now(&self) -> Instant {
        let now = self.read_time();
        now.rate.to_instant(now.tick)
    }
}

pub trait RawImmediateQueue: Sync {
    fn submit_immediate(&'static self, node: NodeRef) -> Result<Scheduled, Reason>;

    fn cancel_immediate(&'static self, node: NodeRef) -> Cancel;

    fn read_flags(&self, node: &Node) -> usize;
}

pub trait RawLaneQueue: Sync {
    /// Calls `push_job` with `node` and `job`, and adds a due run to the node if that returns true.
    ///
    /// # Safety
    /// That call must be sound under the lock, and must not take the lock.
    unsafe fn submit_to_lane(
        &'static self,
        node: NodeRef,
        job: *const (),
        push_job: PushFunction,
    ) -> Result<(), Reason>;

    fn count_pending_runs(&self, node: &Node) -> usize;
}

/// Moves a job into a lane, and returns false if the lane is full.
pub type PushFunction = unsafe fn(NodeRef, *const ()) -> bool;

/// What a closure does to a work item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// It changes the node's inputs.
    Update,
    /// It adds a run, or returns false if the item is full.
    Submit,
    /// It starts a periodic schedule.
    SubmitPeriodic,
}

pub trait RawTimerQueue: Sync {
    /// Makes a one-shot run due now.
    fn submit_work(&'static self, node: TimerRef) -> Result<Scheduled, Reason>;

    /// Schedules a one-shot run after `delay`. It `replaces` the next run, or else coalesces with it.
    fn delay_work(
        &'static self,
        node: TimerRef,
        delay: &Duration,
        replaces: bool,
    ) -> Result<Scheduled, Reason>;

    /// Calls `body`, unless `access` is a submission that the pool rejects.
    fn access_work(
        &'static self,
        node: TimerRef,
        access: Access,
        body: &mut dyn FnMut(&mut Listeners) -> bool,
    ) -> Result<Scheduled, Reason>;

    fn read_time(&self) -> Now;

    /// Returns the time, and the end of `delay`.
    fn read_clock(&self, delay: &Duration) -> (Now, Deadline);

    /// Waits until `is_done`, which may change only when a `WATCHED` node makes progress.
    fn wait_for_work(
        &'static self,
        node: TimerRef,
        timeout: &Duration,
        is_done: &dyn Fn() -> bool,
    ) -> Result<(), Reason>;
}
