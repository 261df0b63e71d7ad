//! Errors and panics that have no caller to return to.

use core::{any::Any, fmt};

use crate::event::WorkerId;
use crate::util::unwind::get_panic_message;

/// The error of a fallible job: any `'static` type that is `Debug`.
pub trait JobError: Any + fmt::Debug {}

impl<E: Any + fmt::Debug> JobError for E {}

/// The cause of a failure. Panics are caught only with the `std` feature.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Cause<'a> {
    /// A fallible job returned this error.
    Error(&'a dyn JobError),
    /// A job panicked with this payload.
    JobPanicked(&'a (dyn Any + Send)),
    /// [`Config::on_event`](crate::Config::on_event) panicked with this payload.
    HookPanicked(&'a (dyn Any + Send)),
    /// The destructor of a dropped job, or of a job's error, panicked with this payload.
    DropPanicked(&'a (dyn Any + Send)),
    /// The process is exiting, and [`Config::EXIT_TIMEOUT`](crate::Config::EXIT_TIMEOUT) does not
    /// allow these jobs to end.
    Unfinished {
        /// The number of jobs that are running.
        running_count: usize,
        /// The number of accepted jobs that have not started.
        waiting_count: usize,
    },
}

impl fmt::Display for Cause<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (source, payload) = match *self {
            Self::Error(error) => return write!(f, "job failed: {error:?}"),
            Self::Unfinished {
                running_count,
                waiting_count,
            } => {
                return write!(
                    f,
                    "the process exits with {running_count} running and {waiting_count} waiting jobs"
                );
            }
            Self::JobPanicked(payload) => ("job", payload),
            Self::HookPanicked(payload) => ("hook", payload),
            Self::DropPanicked(payload) => ("destructor", payload),
        };
        match get_panic_message(payload) {
            Some(message) => write!(f, "{source} panicked: {message}"),
            None => write!(f, "{source} panicked"),
        }
    }
}

/// A failure, as passed to [`Config::on_failure`](crate::Config::on_failure).
///
/// ```
/// # use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
/// # use staticpool::{Config, Failure, Pool, backend::Polled, policy::ABORT};
/// static CODE: AtomicU32 = AtomicU32::new(0);
///
/// struct RecordingConfig;
/// impl Config for RecordingConfig {
///     fn on_failure(failure: &Failure<'_>) {
///         match failure.error::<u32>() {
///             Some(&code) => CODE.store(code, Relaxed),
///             None => failure.report(),
///         }
///     }
/// }
///
/// static POOL: Pool<Polled, 1, 4, ABORT, RecordingConfig> = Pool::new();
/// POOL.execute_fallible(|| Err(7u32)).unwrap();
/// POOL.poll();
/// assert_eq!((CODE.load(Relaxed), POOL.stats().failed), (7, 1));
/// ```
#[derive(Debug)]
pub struct Failure<'a> {
    /// The worker or caller on which the failure occurred.
    pub worker: WorkerId,
    /// The error or panic.
    pub cause: Cause<'a>,
    /// A pointer, so that formatting code is linked only into programs that can fail.
    report: fn(&Failure<'_>),
    /// Set by the default handler.
    #[cfg(feature = "std")]
    pub(crate) is_unhandled: core::cell::Cell<bool>,
}

impl<'a> Failure<'a> {
    pub(crate) fn new(worker: WorkerId, cause: Cause<'a>) -> Self {
        Self {
            worker,
            cause,
            report: log_failure,
            #[cfg(feature = "std")]
            is_unhandled: core::cell::Cell::new(false),
        }
    }

    /// The job's error, if it returned one of type `E`.
    pub fn error<E: Any>(&self) -> Option<&'a E> {
        match self.cause {
            Cause::Error(error) => (error as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    /// Reports the failure to the `log` or `defmt` logger, or else to standard error. With none of
    /// those, the only record is [`Stats::failed`](crate::Stats::failed).
    #[inline]
    pub fn report(&self) {
        (self.report)(self);
    }
}

impl fmt::Display for Failure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.worker, self.cause)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Cause<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{}", defmt::Display2Format(self));
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Failure<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{}", defmt::Display2Format(self));
    }
}

/// Writes to the first channel that is available.
fn log_failure(failure: &Failure<'_>) {
    #[cfg(feature = "log")]
    if log::log_enabled!(target: "staticpool", log::Level::Error) {
        return log::error!(target: "staticpool", "{failure}");
    }
    cfg_select! {
        feature = "std" => std::eprintln!("{failure}"),
        // On a desktop, `defmt` would fail to link without a logger.
        all(feature = "defmt", target_os = "none") => defmt::error!("{}", failure),
        _ => _ = failure,
    }
}
