//! The kinds of job that a pool can run.

use super::{Outcome, RunContext};
use crate::error::Unrun;
use crate::failure::JobError;

/// A job of any kind: a closure `FnOnce() + Send + 'static`, a [`Fallible`] or [`Tracked`] one, or
/// a job that [`shutdown_now`](crate::Executor::shutdown_now) returned.
#[diagnostic::on_unimplemented(
    note = "a job is a closure that takes and returns nothing; wrap one that returns a `Result` in `Fallible`"
)]
pub trait Task: RawTask + Send {}

/// The methods of a [`Task`]. Users cannot name this trait, which seals `Task`.
///
/// # Safety
/// The type must stay valid for as long as a pool holds it. If `ERASED_WORDS` is `Some(W)`, it must
/// be a `Job` of `W` words or a transparent wrapper of one. `matches_id` must not run users' code.
pub unsafe trait RawTask: Sized {
    const ERASED_WORDS: Option<usize> = None;
    /// Whether `DISCARD_OLDEST` may drop it.
    const IS_EVICTABLE: bool = true;

    fn run(self, context: &RunContext) -> Outcome;

    #[inline]
    fn drop_with_reason(self, _: Unrun) {}

    /// Notifies the task of its new owner.
    #[inline]
    fn set_ownership(&self, _: Ownership) {}

    /// Called before the task is stored in a pool, and with `false` if that rejects it.
    #[inline]
    fn set_submitted(&self, _: bool) {}

    #[inline]
    fn matches_id(&self, _: usize) -> bool {
        false
    }
}

impl<F: FnOnce() + Send + 'static> Task for F {}

// SAFETY: the closure is `'static`.
unsafe impl<F: FnOnce() + Send + 'static> RawTask for F {
    #[inline]
    fn run(self, _: &RunContext) -> Outcome {
        self();
        Outcome::Succeeded
    }
}

/// A closure that returns a `Result`. Its error goes to
/// [`Config::on_failure`](crate::Config::on_failure).
///
/// ```
/// # use staticpool::{Fallible, Pool, backend::Polled};
/// static POOL: Pool<Polled, 1, 4> = Pool::new();
/// POOL.try_execute(Fallible(|| "42".parse::<u8>().map(drop))).unwrap();
/// assert_eq!((POOL.poll(), POOL.stats().failed), (1, 0));
/// ```
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Fallible<F>(pub F);

impl<F: FnOnce() -> Result<(), E> + Send + 'static, E: JobError> Task for Fallible<F> {}

// SAFETY: the closure is `'static`.
unsafe impl<F: FnOnce() -> Result<(), E> + Send + 'static, E: JobError> RawTask for Fallible<F> {
    #[inline]
    fn run(self, context: &RunContext) -> Outcome {
        match (self.0)() {
            Ok(()) => Outcome::Succeeded,
            Err(error) => context.report_error(error),
        }
    }
}

/// A job that [`Pool::remove`](crate::Executor::remove) can find, and that receives its outcome.
///
/// Once a pool has taken it, `job` is called exactly once: with `Ok` to run, or with the reason why
/// it will not.
///
/// ```
/// # use staticpool::{Pool, Tracked, Unrun, backend::Polled};
/// static POOL: Pool<Polled, 1, 4> = Pool::new();
/// let job = |outcome| assert_eq!(outcome, Err(Unrun::Removed));
/// POOL.execute_task(Tracked { id: 7, job }).unwrap();
/// assert!(POOL.remove(7));
/// assert_eq!(POOL.poll(), 0);
/// ```
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Tracked<F> {
    /// Chosen by the submitter. It takes one of the job's words.
    pub id: usize,
    /// The closure.
    pub job: F,
}

impl<F: FnOnce(Result<(), Unrun>) + Send + 'static> Task for Tracked<F> {}

// SAFETY: the closure is `'static`, and `matches_id` only compares numbers.
unsafe impl<F: FnOnce(Result<(), Unrun>) + Send + 'static> RawTask for Tracked<F> {
    fn run(self, _: &RunContext) -> Outcome {
        (self.job)(Ok(()));
        Outcome::Succeeded
    }

    fn drop_with_reason(self, reason: Unrun) {
        (self.job)(Err(reason));
    }

    fn matches_id(&self, id: usize) -> bool {
        id == self.id
    }
}

/// The owner of a job that has not started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ownership {
    /// The pool that it was first submitted to.
    Pool,
    /// A custom policy, or another pool.
    Detached,
    /// The caller that has fetched it from the result of a shutdown.
    Caller,
}
