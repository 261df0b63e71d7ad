//! The job's side of a slot.

use core::{cell::Cell, fmt, marker::PhantomData, mem};

use super::JoinError;
use super::slot::state::*;
use super::slot::{JobOutcome, Slot, SlotHeader};
use crate::backend::Backend;
use crate::error::Unrun;
use crate::failure::JobError;
use crate::job::{Outcome, Ownership, RawTask, RunContext, Task};
use crate::util::unwind::{catch, catch_and_report, resume};

trait DynSlot {
    fn set_progress(&self, progress: u32);

    fn is_cancelled(&self, is_cancelled_by_shutdown: bool) -> bool;
}

impl<B: Backend> DynSlot for SlotHeader<B> {
    fn set_progress(&self, progress: u32) {
        self.lock_slot(|_| self.progress.set(progress));
    }

    fn is_cancelled(&self, is_cancelled_by_shutdown: bool) -> bool {
        self.read_state() & CANCEL_REQUESTED != 0
            || (is_cancelled_by_shutdown && self.get_pool().was_stopped())
    }
}

/// The argument of a job that has a handle, with which it reports progress and checks for
/// cancellation. No method blocks.
///
/// ```
/// # use staticpool::{Pool, backend::Polled, handle::Slots};
/// # static POOL: Pool<Polled, 1, 4> = Pool::new();
/// # static SLOTS: Slots<Polled, u32, 2> = Slots::new();
/// let handle = POOL.submit(&SLOTS, |job| {
///     (1..=3).take_while(|_| !job.is_cancelled()).for_each(|page| job.report(page));
///     0
/// });
/// POOL.poll();
/// assert_eq!(handle.unwrap().progress(), 3);
/// ```
pub struct Progress<'a> {
    slot: &'a dyn DynSlot,
    /// False for a detached job, and for one that a scope's owner started after `shutdown_now`.
    is_cancelled_by_shutdown: bool,
    has_observed_cancel: Cell<bool>,
}

impl Progress<'_> {
    /// Reports the job's progress, in any unit.
    pub fn report(&self, progress: u32) {
        self.slot.set_progress(progress);
    }

    /// Returns whether the handle, or `shutdown_now`, has requested that the job stop. Once this
    /// has returned `true`, the job ends as cancelled, whatever it returns.
    pub fn is_cancelled(&self) -> bool {
        let is_cancelled = self.slot.is_cancelled(self.is_cancelled_by_shutdown);
        self.has_observed_cancel
            .update(|has_observed| has_observed || is_cancelled);
        is_cancelled
    }
}

impl fmt::Debug for Progress<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress").finish_non_exhaustive()
    }
}

/// Completes the slot whatever happens to the job, so that no handle waits indefinitely.
struct Promise<'a, B: Backend, T, E: JobError>(&'a Slot<B, T, E>);

impl<B: Backend, T, E: JobError> Promise<'_, B, T, E> {
    #[inline(always)]
    fn fulfill(self, outcome: JobOutcome<T, E>) {
        mem::ManuallyDrop::new(self).0.complete_job(outcome);
    }
}

impl<B: Backend, T, E: JobError> Drop for Promise<'_, B, T, E> {
    fn drop(&mut self) {
        let has_started = self.0.header.read_state() & STARTED != 0;
        self.0.complete_and_notify(Err(if has_started {
            JoinError::Panicked
        } else {
            JoinError::Discarded
        }));
    }
}

/// A closure with its promise. `K` says whether the closure returns a `T` or a `Result` of one.
pub(super) struct HandleJob<'a, B: Backend, T, E: JobError, F, K> {
    // First, so that the captures are dropped before the handle is notified.
    closure: F,
    promise: Promise<'a, B, T, E>,
    kind: PhantomData<fn() -> K>,
}

impl<'a, B: Backend, T, E: JobError, F, K> HandleJob<'a, B, T, E, F, K> {
    pub fn new(slot: &'a Slot<B, T, E>, closure: F) -> Self {
        Self {
            closure,
            promise: Promise(slot),
            kind: PhantomData,
        }
    }

    pub fn into_closure(self) -> F {
        self.closure
    }
}

/// How a closure's return value becomes a result.
pub(super) trait ReturnKind<T, E> {
    type Returned;

    fn into_result(returned: Self::Returned) -> Result<T, E>;
}

pub(super) struct ReturnsValue;
pub(super) struct ReturnsResult;

impl<T, E> ReturnKind<T, E> for ReturnsValue {
    type Returned = T;

    fn into_result(returned: T) -> Result<T, E> {
        Ok(returned)
    }
}

impl<T, E> ReturnKind<T, E> for ReturnsResult {
    type Returned = Result<T, E>;

    fn into_result(returned: Result<T, E>) -> Result<T, E> {
        returned
    }
}

impl<B: Backend, T: Send, E: JobError + Send, F, K: ReturnKind<T, E>> Task
    for HandleJob<'_, B, T, E, F, K>
where
    F: FnOnce(&Progress<'_>) -> K::Returned + Send,
{
}

// SAFETY: the pool submits one only if it is `'static`, or to a scope that it outlives.
// `matches_id` only compares numbers.
unsafe impl<B: Backend, T: Send, E: JobError + Send, F, K: ReturnKind<T, E>> RawTask
    for HandleJob<'_, B, T, E, F, K>
where
    F: FnOnce(&Progress<'_>) -> K::Returned + Send,
{
    #[inline]
    fn run(self, context: &RunContext) -> Outcome {
        let Self {
            promise, closure, ..
        } = self;
        let header = &promise.0.header;
        let worker_number = context
            .get_worker_index()
            .map_or(0, |index| index as u32 + 1);
        let state = header.lock_slot(|_| {
            let state = header.state.get();
            // The worker of a detached job belongs to another pool.
            let worker_bits = if state & DETACHED == 0 {
                worker_number << WORKER_SHIFT
            } else {
                0
            };
            header.state.set(state | STARTED | worker_bits);
            state
        });
        if state & ENDED != 0 {
            return Outcome::Succeeded;
        }
        let progress = Progress {
            slot: header,
            is_cancelled_by_shutdown: state & DETACHED == 0
                && (worker_number != 0 || !header.get_pool().was_stopped()),
            has_observed_cancel: Cell::new(false),
        };
        let outcome = match catch(|| K::into_result(closure(&progress))) {
            Ok(_) if progress.has_observed_cancel.get() => Err(JoinError::Cancelled),
            Ok(result) => result.map_err(JoinError::Failed),
            Err(panic) => {
                // A callback that also panics must not do so during this unwinding.
                catch_and_report(|| drop(promise), |_| ());
                resume(panic)
            }
        };
        let has_failed = matches!(outcome, Err(JoinError::Failed(_)));
        promise.fulfill(outcome);
        if has_failed {
            Outcome::Failed
        } else {
            Outcome::Succeeded
        }
    }

    fn drop_with_reason(self, reason: Unrun) {
        let Self {
            promise, closure, ..
        } = self;
        let dropped = catch(|| drop(closure));
        mem::ManuallyDrop::new(promise)
            .0
            .complete_and_notify(Err(match reason {
                Unrun::Discarded | Unrun::Evicted => JoinError::Discarded,
                Unrun::Removed | Unrun::Abandoned => JoinError::Cancelled,
            }));
        dropped.unwrap_or_else(|panic| resume(panic));
    }

    fn set_ownership(&self, ownership: Ownership) {
        let mask = match ownership {
            Ownership::Pool => 0,
            Ownership::Detached => DETACHED,
            Ownership::Caller => DETACHED | FETCHED,
        };
        let header = &self.promise.0.header;
        header.lock_slot(|_| {
            header
                .state
                .update(|state| state & !(DETACHED | FETCHED) | mask)
        });
    }

    fn matches_id(&self, id: usize) -> bool {
        id == self.promise.0.header.get_address()
    }
}
