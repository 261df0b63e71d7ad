//! The results and errors of a pool's calls.

use core::fmt;

/// The outcome of a submission that was not rejected. See [`Rejected`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(usize)] // Otherwise a `Result` splits the job that it may hold at an odd offset.
pub enum Admission {
    /// The job is assigned to a worker, or queued.
    Accepted,
    /// The pool was full, and the job ran before the call returned.
    RanOnCaller,
    /// The pool was full, and the job was dropped.
    Discarded,
    /// The job is queued in place of the oldest one, which was dropped.
    EvictedOldest,
}

/// Why a job was rejected, or a wait failed. See [`Rejected`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(usize)] // As for `Admission`.
pub enum Reason {
    /// The queue is full and no worker can take the job, or its layer or lane is full.
    Full,
    /// The pool is shut down, and accepts no more jobs.
    ShutDown,
    /// The caller would have to block, and must not: it is an interrupt or one of the pool's own
    /// workers, or the backend cannot block.
    WouldDeadlock,
    /// The timeout expired.
    TimedOut,
    /// [`Pool::interrupt_blocked`](crate::Executor::interrupt_blocked) ended the wait.
    Interrupted,
    /// The job needed a new worker, and spawning one failed. On FreeRTOS,
    /// [`Pool::start`](crate::Executor::start) has not succeeded yet.
    NoWorker,
    /// Every one of the [`Slots`](crate::handle::Slots) for its result is in use.
    NoSlot,
    /// A caller is waiting for this [`Work`](crate::Work) item to stop.
    Cancelled,
    /// The [`BindCell`](crate::BindCell) has not been bound to an item yet.
    Unbound,
    /// The [`BindCell`](crate::BindCell) is bound already, or the
    /// [`AsyncTask`](crate::task::AsyncTask) still has a future or a handle.
    InUse,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the pool is full",
            Self::ShutDown => "the pool is shut down",
            Self::WouldDeadlock => "this caller must not wait",
            Self::TimedOut => "the wait timed out",
            Self::Interrupted => "the wait for capacity was interrupted",
            Self::NoWorker => {
                "the pool has no worker: `start` has not succeeded, or a thread failed to spawn"
            }
            Self::NoSlot => "there is no free slot for the result",
            Self::Cancelled => "the work item is being cancelled",
            Self::Unbound => "the item is not bound to a pool yet",
            Self::InUse => "the item is in use already",
        })
    }
}

impl core::error::Error for Reason {}

/// A job that the pool rejected, returned unchanged so that the caller can retry or degrade.
///
/// ```
/// # use staticpool::{Admission, Pool, Reason, Rejected, backend::Polled};
/// static POOL: Pool<Polled, 1, 1> = Pool::new();
/// POOL.execute(|| ()).unwrap();
/// let Rejected { job, reason } = POOL.execute(|| ()).unwrap_err();
/// assert_eq!(reason, Reason::Full);
/// POOL.poll();
/// assert_eq!(POOL.execute(job).unwrap(), Admission::Accepted);
/// ```
pub struct Rejected<F> {
    /// The job as it was submitted.
    pub job: F,
    /// The reason for the rejection.
    pub reason: Reason,
}

impl<F> Rejected<F> {
    #[inline]
    pub(crate) fn map<G>(self, convert: impl FnOnce(F) -> G) -> Rejected<G> {
        Rejected {
            job: convert(self.job),
            reason: self.reason,
        }
    }
}

impl<F> fmt::Debug for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected")
            .field("reason", &self.reason)
            .finish_non_exhaustive()
    }
}

impl<F> fmt::Display for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job rejected: {}", self.reason)
    }
}

impl<F> core::error::Error for Rejected<F> {}

#[cfg(feature = "defmt")]
impl<F> defmt::Format for Rejected<F> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Rejected {{ reason: {}, .. }}", self.reason);
    }
}

/// Why a job was dropped without running. A [`Tracked`](crate::Tracked) job receives this value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Unrun {
    /// The pool was full, under [`DISCARD`](crate::policy::DISCARD).
    Discarded,
    /// A newer job evicted it, under [`DISCARD_OLDEST`](crate::policy::DISCARD_OLDEST).
    Evicted,
    /// [`Pool::remove`](crate::Executor::remove) removed it from the queue.
    Removed,
    /// Its owner dropped it, for instance after [`shutdown_now`](crate::Executor::shutdown_now).
    Abandoned,
}

/// The result of cancelling a [`Handle`](crate::handle::Handle) or a [`Work`](crate::Work) item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Cancel {
    /// The job will never run, and its queue slot is free.
    Removed,
    /// The job is running, and its cancel flag is set.
    AskedToStop,
    /// The job had reached a final state, or the item was idle.
    AlreadyEnded,
}

/// Why [`resize`](crate::Executor::resize) changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum ResizeError {
    /// `max` was zero.
    NoWorkers,
    /// `max` was above the pool's `WORKERS`.
    MaxAboveSlots,
    /// `core` was above `max`.
    CoreAboveMax,
}

impl fmt::Display for ResizeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoWorkers => "max must be at least 1",
            Self::MaxAboveSlots => "max must not be above the pool's WORKERS",
            Self::CoreAboveMax => "core must not be above max",
        })
    }
}

impl core::error::Error for ResizeError {}

/// Why a run-time setting changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum SettingError {
    /// A value was zero, which this pool does not support.
    Zero,
    /// The queue limit was above the pool's `QUEUE`.
    AboveQueueCapacity,
    /// The rate limit would take over 34 years to refill its burst.
    RefillTooLong,
}

impl fmt::Display for SettingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Zero => "the value must not be zero",
            Self::AboveQueueCapacity => "the limit must not be above the pool's QUEUE",
            Self::RefillTooLong => "the burst must refill within 34 years",
        })
    }
}

impl core::error::Error for SettingError {}

/// The backend failed to start a worker. [`Pool::start`](crate::Executor::start) lists the causes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Refused;

impl core::fmt::Display for Refused {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("the backend failed to start a worker: check its priority, stack size and affinity, or enable its interrupt")
    }
}

impl core::error::Error for Refused {}
