//! Where a job runs, and how it ends.

use crate::event::WorkerId;
use crate::failure::{Cause, Failure, JobError};
use crate::util::unwind::catch_and_report;

/// How a job ended.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(usize)]
pub enum Outcome {
    Succeeded,
    /// It failed, and a handle or a scope's owner has the error.
    Failed,
    /// It failed, and has reported that to its [`RunContext`].
    Reported,
}

/// The worker that runs a job, and the handler of the job's failures.
pub struct RunContext {
    /// The worker index plus one, or zero for a caller of the pool.
    worker_number: usize,
    failure_handler: fn(Failure<'_>),
}

impl RunContext {
    #[inline]
    pub(crate) const fn new(worker_index: Option<usize>, failure_handler: fn(Failure<'_>)) -> Self {
        let worker_number = match worker_index {
            Some(index) => index + 1,
            None => 0,
        };
        Self {
            worker_number,
            failure_handler,
        }
    }

    #[inline]
    pub(crate) fn get_worker_index(&self) -> Option<usize> {
        self.worker_number.checked_sub(1)
    }

    /// The handler fills in the pool's name.
    #[cold]
    pub(crate) fn report_failure(&self, cause: Cause<'_>) {
        let (pool, slot) = ("", self.get_worker_index());
        (self.failure_handler)(Failure::new(WorkerId { pool, slot }, cause));
    }

    /// Ends a job with `error`.
    #[inline]
    pub(crate) fn report_error(&self, error: impl JobError) -> Outcome {
        self.report_failure(Cause::Error(&error));
        self.catch_drop_panic(|| drop(error));
        Outcome::Reported
    }

    /// Runs `job`, and reports its panic.
    #[inline(always)]
    pub(crate) fn catch_job_panic(&self, job: impl FnOnce() -> Outcome) -> Outcome {
        catch_and_report(job, |payload| {
            self.report_failure(Cause::JobPanicked(payload))
        })
        .unwrap_or(Outcome::Reported)
    }

    /// Runs `destructor`, and reports its panic.
    #[inline]
    pub(crate) fn catch_drop_panic(&self, destructor: impl FnOnce()) {
        catch_and_report(destructor, |payload| {
            self.report_failure(Cause::DropPanicked(payload))
        });
    }
}
