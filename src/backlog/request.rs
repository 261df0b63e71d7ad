//! The request trait, and the types that describe stored requests.

use core::{fmt, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use super::Encoded;
use crate::failure::JobError;

/// A message that can be stored, and its handler.
///
/// It is encoded with [`postcard`], and stored with a fingerprint of its field names, variant names and
/// primitive types. If later firmware would read it as anything else, it is
/// [`Undecodable`](Status::Undecodable). Variants may be appended to an enum, and types may be renamed.
pub trait Request: Serialize + DeserializeOwned + Send + 'static {
    /// The number of retries after the handler has failed or panicked.
    const RETRIES: u8 = 2;
    /// The minimum delay before each retry. Other requests run meanwhile.
    const RETRY_DELAY: Duration = Duration::from_secs(1);
    /// The number of retries after the device was reset while the request ran. At least 1.
    const RESETS: u8 = 3;
    /// The delay after the first error that [`is_unavailable`](Self::is_unavailable). Each further one
    /// doubles it.
    const MIN_BACKOFF: Duration = Duration::from_secs(1);
    /// The limit of that delay.
    const MAX_BACKOFF: Duration = Duration::from_secs(60);
    /// What a submission to a full backlog does.
    const WHEN_FULL: WhenFull = WhenFull::Reject;
    /// How long a blocking call waits for another caller to release the flash, before it fails with
    /// [`Error::TimedOut`](super::Error::TimedOut). It must exceed the time of one erase.
    const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
    /// Whether `open` migrates a region of format version 1. Firmware whose devices never had one can
    /// set it to false, which removes that code.
    const MIGRATES_VERSION_1: bool = true;

    /// The handler's error, which is passed to the pool's
    /// [`Config::on_failure`](crate::Config::on_failure).
    type Error: JobError;

    /// Handles the request on one of the pool's workers. After a reset it may be called again with
    /// the same `id`, which is `None` only for a request that [ran without being
    /// stored](super::Placed::InPool).
    ///
    /// Only a request that is given to [`run_requests`](super::Backlog::run_requests) may omit it.
    fn run(&self, id: Option<Id>) -> Result<(), Self::Error> {
        let _ = id;
        const {
            panic!(
                "`Backlog::open` and `execute_or_store` need a handler: implement `Request::run`"
            )
        }
    }

    /// Returns whether `error` means "try later", as when a link is down.
    ///
    /// Such an error uses no retry and is not reported. No request starts until the backoff has passed,
    /// and then the oldest is tried alone, so their order is kept.
    fn is_unavailable(error: &Self::Error) -> bool {
        let _ = error;
        false
    }

    /// Converts a message that an earlier type has encoded. With `None` it is kept as
    /// [`Undecodable`](Status::Undecodable).
    ///
    /// ```
    /// # use serde::{Deserialize, Serialize};
    /// # use staticpool::backlog::{Encoded, Request};
    /// #[derive(Serialize, Deserialize)]
    /// struct OldReading { celsius: i8 }
    ///
    /// #[derive(Serialize, Deserialize)]
    /// struct Reading { millidegrees: i32 }
    ///
    /// impl Request for Reading {
    ///     type Error = ();
    ///
    ///     fn convert_message(message: Encoded<'_>) -> Option<Self> {
    ///         let old: OldReading = message.decode()?;
    ///         Some(Self { millidegrees: 1000 * i32::from(old.celsius) })
    ///     }
    /// }
    /// ```
    fn convert_message(message: Encoded<'_>) -> Option<Self> {
        let _ = message;
        None
    }
}

/// The values of [`Request::WHEN_FULL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum WhenFull {
    /// Return the new request with [`Error::Full`](super::Error::Full).
    Reject,
    /// Drop the oldest waiting requests until the new one fits, and count them in [`Counts::dropped`].
    /// Failed and undecodable requests are never dropped.
    DropOldest,
}

/// Identifies a stored request. Ids increase from 1, also across restarts, and are never reused. A
/// power loss during a submission may skip some.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Id(pub u64);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The status of a stored request.
// The order of the variants is part of format version 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Status {
    /// It is waiting for its first or next attempt.
    Waiting,
    /// Its handler is running.
    Running,
    /// Its handler returned `Ok`.
    Succeeded,
    /// It has exhausted its retries or resets, or is damaged, and is kept until it is
    /// [retried](super::Backlog::retry) or [discarded](super::Backlog::discard). Or it was undecodable,
    /// and has been discarded.
    Failed,
    /// It is intact, but is not a message of this type. It is kept until firmware that can decode
    /// it runs it, or it is [discarded](super::Backlog::discard).
    Undecodable,
}

/// The numbers of stored requests that have not succeeded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Counts {
    /// See [`Status::Waiting`].
    pub waiting: usize,
    /// See [`Status::Running`].
    pub running: usize,
    /// The requests that are kept as [`Status::Failed`].
    pub failed: usize,
    /// See [`Status::Undecodable`].
    pub undecodable: usize,
    /// The requests that [`WhenFull::DropOldest`] has dropped since the backlog was opened, wrapping.
    pub dropped: usize,
}

impl Counts {
    /// Whether no request is waiting or running.
    pub fn is_idle(&self) -> bool {
        self.waiting + self.running == 0
    }
}
