//! Backlog errors.

use core::fmt;

use super::Id;

/// An error of a backlog whose flash has errors of type `E`.
///
/// An error that has no caller to return to is passed to the pool's
/// [`Config::on_failure`](crate::Config::on_failure).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Error<E> {
    /// The flash has no free capacity for another request.
    Full,
    /// The encoded message is longer than `BYTES` bytes.
    TooLarge,
    /// The message uses a part of serde that postcard lacks, or its `Serialize` failed.
    Unencodable,
    /// A flash operation failed. A request that is rejected with this error may still have been
    /// stored.
    Flash(E),
    /// The caller is an interrupt handler, which must not access the flash.
    InInterrupt,
    /// The flash is in use, and the caller cannot block.
    WouldDeadlock,
    /// Another caller has held the flash for [`Request::LOCK_TIMEOUT`](super::Request::LOCK_TIMEOUT).
    TimedOut,
    /// The backlog is not open.
    Closed,
    /// The backlog is open already.
    AlreadyOpen,
    /// The backlog was first opened with another pool, or by the other of `open` and `open_async`.
    OtherPool,
    /// The pool failed to spawn its only thread. The next submission retries the spawn.
    NoWorker,
    /// The backlog cannot close while a handler is running, or it has `RUNNERS` runners already.
    Busy,
    /// The region is not page-aligned, or exceeds the flash's capacity.
    OutOfBounds,
    /// The region is neither erased nor a backlog.
    NotABacklog,
    /// The region has this format version, which this release does not support.
    Version(u8),
    /// The region was created with a different `PAGES` or `BYTES`, or for different flash. For
    /// format version 1, `HISTORY` must match too.
    Layout,
    /// The region contains data that no backlog has written, or a damaged request whose id is unreadable.
    Corrupt,
    /// This request is now [`Undecodable`](super::Status::Undecodable).
    Undecodable(Id),
    /// The message of this request is lost, since more than one of its bits has changed on the flash. The
    /// requests that directly follow it may be lost too. It is now [`Failed`](super::Status::Failed).
    Damaged(Id),
    /// The device was reset during more than [`Request::RESETS`](super::Request::RESETS) attempts of this
    /// request, which is now [`Failed`](super::Status::Failed).
    ResetLimit(Id),
    /// `open` has removed the newest record, whose checksum was wrong. Either a power loss interrupted its
    /// write, which loses no acknowledged request, or several of its bits have changed since, which loses one.
    TornRecord,
}

impl<E: fmt::Debug> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the backlog is full",
            Self::TooLarge => "the message is too large: raise BYTES",
            Self::Unencodable => "postcard cannot encode the message",
            Self::Flash(error) => return write!(f, "the flash failed: {error:?}"),
            Self::InInterrupt => "an interrupt must not access the flash",
            Self::WouldDeadlock => "the flash is in use, and this caller must not wait",
            Self::TimedOut => "another caller has held the flash for LOCK_TIMEOUT",
            Self::Closed => "the backlog is not open",
            Self::AlreadyOpen => "the backlog is open already",
            Self::OtherPool => "the backlog belongs to another pool",
            Self::NoWorker => "the pool failed to spawn its only thread",
            Self::Busy => "a request is running, or every runner is in use",
            Self::OutOfBounds => "the region must be page-aligned and fit in the flash",
            Self::NotABacklog => "the region is neither erased nor a backlog",
            Self::Version(version) => return write!(f, "unknown backlog format {version}"),
            Self::Layout => "the region was created with different sizes",
            Self::Corrupt => "the region contains data that no backlog has written",
            Self::TornRecord => "the newest record was torn or damaged, and has been removed",
            Self::Undecodable(id) => return write!(f, "request {id} does not decode, and is kept"),
            Self::Damaged(id) => return write!(f, "request {id} is corrupted on the flash"),
            Self::ResetLimit(id) => {
                return write!(f, "request {id} has exceeded RESETS, and is kept");
            }
        })
    }
}

impl<E: fmt::Debug> core::error::Error for Error<E> {}

/// The errors of the log. It is smaller than [`Error`], which matters in each level of futures.
pub(super) enum LogError<E> {
    Flash(E),
    Full,
    Corrupt,
    /// A search has found a record that was damaged since the log was mounted. It may be repeated after a mount.
    NewDamage,
    Closed,
    NotABacklog,
    Layout,
    Version(u8),
}

impl<E> From<E> for LogError<E> {
    fn from(error: E) -> Self {
        Self::Flash(error)
    }
}

impl<E> LogError<E> {
    pub fn into_public(self) -> Error<E> {
        match self {
            Self::Flash(error) => Error::Flash(error),
            Self::Full => Error::Full,
            Self::Corrupt | Self::NewDamage => Error::Corrupt,
            Self::Closed => Error::Closed,
            Self::NotABacklog => Error::NotABacklog,
            Self::Layout => Error::Layout,
            Self::Version(version) => Error::Version(version),
        }
    }
}

/// A request that the backlog rejected, returned unchanged.
pub struct Rejected<R, E> {
    /// The request as it was submitted.
    pub request: R,
    /// The reason for the rejection.
    pub reason: Error<E>,
}

impl<R, E: fmt::Debug> fmt::Debug for Rejected<R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected")
            .field("reason", &self.reason)
            .finish_non_exhaustive()
    }
}

impl<R, E: fmt::Debug> fmt::Display for Rejected<R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "request rejected: {}", self.reason)
    }
}

impl<R, E: fmt::Debug> core::error::Error for Rejected<R, E> {}

#[cfg(feature = "defmt")]
impl<R, E: defmt::Format> defmt::Format for Rejected<R, E> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Rejected {{ reason: {}, .. }}", self.reason);
    }
}
