//! The status, errors and id that a handle reports.

use core::{convert::Infallible, fmt};

/// The status of a job. The last four variants are final.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Status {
    /// It has not started.
    Queued,
    /// It has started.
    Running,
    /// It returned a value.
    Succeeded,
    /// It returned an error or panicked.
    Failed,
    /// See [`JoinError::Cancelled`].
    Cancelled,
    /// See [`JoinError::Discarded`].
    Discarded,
}

impl Status {
    /// Whether it will not change again.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// Why a join returned no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(usize)] // Otherwise moving an outcome copies its value from an odd offset, byte by byte.
pub enum JoinError<E = Infallible> {
    /// The job returned this error.
    Failed(E),
    /// The job panicked. The payload goes to the failure handler, or to the owner of its scope.
    Panicked,
    /// It was cancelled before it started, dropped after `shutdown_now`, or observed its cancel
    /// flag.
    Cancelled,
    /// The pool's policy dropped it.
    Discarded,
    /// Only from [`join`](super::Handle::join): the job has not ended, and the caller must not wait
    /// for it. The job continues, detached.
    WouldDeadlock,
}

impl<E: fmt::Debug> fmt::Display for JoinError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failed(error) => return write!(f, "the job failed: {error:?}"),
            Self::Panicked => "the job panicked",
            Self::Cancelled => "the job was cancelled",
            Self::Discarded => "the job was dropped by a full pool",
            Self::WouldDeadlock => "the job has not ended, and this caller must not wait",
        })
    }
}

impl<E: fmt::Debug> core::error::Error for JoinError<E> {}

/// Identifies one job in the [`Slots`](super::Slots) that it was submitted with.
///
/// It becomes stale when the slot is freed, and stays so for the slot's next 2³² - 1 jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct JobId {
    pub(super) address: usize,
    pub(super) instance_id: u32,
    pub(super) generation: u32,
}
