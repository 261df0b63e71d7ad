//! What [`execute`](crate::Executor::execute) does when the pool is full.
//!
//! After shutdown every policy rejects the job.

use core::time::Duration;

use crate::error::{Admission, Rejected};
use crate::job::Task;
use crate::stats::Stats;

/// Reject the job with [`Reason::Full`](crate::Reason::Full). The default.
pub const ABORT: u8 = 0;
/// Run the job on the caller. The job is rejected instead in an interrupt, if the pool is paused,
/// or if a rate limit has no token for it.
pub const CALLER_RUNS: u8 = 1;
/// Drop the new job, and count it.
pub const DISCARD: u8 = 2;
/// Drop the oldest queued job, count it, and queue the new one. A backlog's request is never dropped: while
/// one is the oldest, the new job is rejected.
pub const DISCARD_OLDEST: u8 = 3;
/// Wait for capacity, for at most [`Config::BLOCK_TIMEOUT`](crate::Config::BLOCK_TIMEOUT). In an
/// interrupt, or on one of the pool's own workers, the job is rejected instead.
pub const BLOCK: u8 = 4;
/// Call [`Config::on_full`](crate::Config::on_full).
pub const CUSTOM: u8 = 5;

/// The pool operations that are available to a [`CUSTOM`] handler.
///
/// Each submission blocks and fails as the method or policy that it names does.
/// A failed attempt is not counted as a rejection. Only the handler's result is counted, once.
/// [`Config::on_full`](crate::Config::on_full) has an example.
pub trait FullPool {
    /// Submits `job` again, as [`Pool::try_execute`](crate::Executor::try_execute) does.
    fn try_execute<J: Task>(&self, job: J) -> Result<Admission, Rejected<J>>;

    /// Waits for capacity, as [`Pool::execute_timeout`](crate::Executor::execute_timeout) does.
    fn execute_timeout<J: Task>(&self, job: J, timeout: Duration)
    -> Result<Admission, Rejected<J>>;

    /// Runs `job` on the caller, as [`CALLER_RUNS`] does.
    fn run_on_caller<J: Task>(&self, job: J) -> Result<Admission, Rejected<J>>;

    /// Converts `job` into a plain closure, to be stored or sent elsewhere.
    fn keep<J: Task>(&self, job: J) -> impl FnOnce() + Send + 'static;

    /// Returns the pool's statistics.
    fn stats(&self) -> Stats;
}
