//! The events that a pool passes to its hooks.

use core::{fmt, time::Duration};

use crate::error::Reason;

/// Identifies the worker that runs a job. It displays as the worker's name, such as `signal-0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct WorkerId {
    /// The pool's [`Config::NAME`](crate::Config::NAME).
    pub pool: &'static str,
    /// The worker index. `None` is a caller of the pool, and displays as `signal-caller`.
    pub slot: Option<usize>,
}

impl fmt::Display for WorkerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.slot {
            Some(worker_index) => write!(f, "{}-{worker_index}", self.pool),
            None => write!(f, "{}-caller", self.pool),
        }
    }
}

/// A job that is running on a worker. As the error of
/// [`Pool::supervise`](crate::Executor::supervise), it has exceeded the pool's time limit, or is a
/// [stall](Self::is_stall).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct RunningJob {
    /// The worker that runs the job.
    pub worker: WorkerId,
    /// The last value that the job passed to [`Pool::label`](crate::Executor::label).
    pub label: Option<&'static str>,
    /// The time since the job started.
    pub elapsed: Duration,
}

impl RunningJob {
    /// Returns whether this describes jobs that have waited for [`elapsed`](Self::elapsed) without
    /// progress. Its `worker` then has no index.
    pub fn is_stall(&self) -> bool {
        self.worker.slot.is_none()
    }
}

impl fmt::Display for RunningJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_stall() {
            let (pool, elapsed) = (self.worker.pool, self.elapsed);
            return write!(
                f,
                "{pool} has started none of its waiting jobs for {elapsed:?}"
            );
        }
        let job = self.label.unwrap_or("a job");
        write!(f, "{} has spent {:?} on {job}", self.worker, self.elapsed)
    }
}

impl core::error::Error for RunningJob {}

/// An event in a pool, as passed to [`Config::on_event`](crate::Config::on_event).
/// [`Config`](crate::Config) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Event {
    /// The worker is about to run a job.
    JobStarting(WorkerId),
    /// A job has ended.
    JobEnded {
        /// The worker that ran the job.
        worker: WorkerId,
        /// Whether it returned an error or panicked.
        failed: bool,
    },
    /// The worker has stolen a job from a deque that it does not own, and runs it next.
    Stole(WorkerId),
    /// A job has exceeded the [`Monitor`](crate::layer::Monitor)'s limit. This is emitted once per
    /// job: when a supervisor finds it running, or else when it ends.
    Overran(RunningJob),
    /// A job is rejected, and is being returned to its submitter.
    Rejected(Reason),
    /// A new job was dropped because the pool was full.
    Discarded,
    /// The oldest queued job was dropped to free a queue slot.
    Evicted,
    /// A submitter has stopped waiting for capacity, successfully or not, after this duration.
    Unblocked(Duration),
    /// A worker has started, and has run no job yet.
    WorkerStarted(WorkerId),
    /// A worker is exiting, and has run its last job.
    WorkerStopped(WorkerId),
    /// The system failed to spawn a worker.
    WorkerRefused(WorkerId),
    /// The pool is shut down and its last worker has stopped. This is emitted once, before
    /// [`await_termination`](crate::Executor::await_termination) returns `true`.
    Terminated,
}
