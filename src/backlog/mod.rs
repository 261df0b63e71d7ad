//! Durable requests: stored on flash, run when the pool has capacity, and run again after a power
//! loss.
//!
//! A closure cannot be stored, so a [`Request`] is a message with a handler. A [`Backlog`] keeps
//! them on any NOR flash, blocking or async, or in a `FileFlash` on the desktop. `docs/backlog.md` has
//! an example and the costs.

mod access;
mod calls;
mod error;
#[cfg(all(feature = "std", any(unix, windows)))]
mod file;
mod fingerprint;
mod flash;
mod log;
mod message;
mod mutex;
mod overflow;
mod request;
mod runner;
mod store;
mod task;

use core::{fmt, ptr};

use access::{Access, MountState, SharedState, block_on};
pub use embedded_storage::nor_flash;
pub use embedded_storage_async::nor_flash as async_nor_flash;
pub use error::{Error, Rejected};
#[cfg(all(feature = "std", any(unix, windows)))]
pub use file::{FileError, FileFlash};
pub use flash::{AsyncFlash, Flash};
use log::Log;
pub use message::Encoded;
use mutex::Mutex;
pub use overflow::Placed;
pub use request::{Counts, Id, Request, Status, WhenFull};
use runner::{Runner, RunnerKind};
use store::Store;

use crate::backend::{Backend, Context};
use crate::bind_cell::BindCell;
use crate::executor::Executor;
use crate::failure::Failure;
use crate::node::TimerQueue;
use crate::spec::{HooksOf, Spec};
use crate::work::Work;

/// A durable queue of requests in front of a pool, meant for a `static`.
///
/// | Parameter | Meaning |
/// |---|---|
/// | `B` | The pool's [backend](crate::backend) |
/// | `R` | The [`Request`] |
/// | `F` | The [`Flash`] |
/// | `PAGES` | The number of flash pages to use, from 2 |
/// | `RUNNERS` | The maximum number of requests that run concurrently |
/// | `HISTORY` | The number of successes whose status is retained in any case: the latest, or after a restart those with the highest ids |
/// | `BYTES` | The maximum size of an encoded message |
///
/// Each method blocks while it uses the flash, and while another caller does. Its `_async` variant
/// suspends instead, and may be dropped at any point, as if the power had failed. An interrupt must
/// pass its request to a job, since no method that uses the flash works there.
///
/// # Errors
/// Each method can fail with [`Error::Flash`], [`Error::Closed`] or [`Error::InInterrupt`], and a
/// blocking one also with [`Error::TimedOut`] or [`Error::WouldDeadlock`].
pub struct Backlog<
    B: Backend,
    R: Request,
    F: Flash,
    const PAGES: usize,
    const RUNNERS: usize = 1,
    const HISTORY: usize = 32,
    const BYTES: usize = 64,
> {
    shared: Mutex<B, SharedState<Store<R, F, PAGES, RUNNERS, HISTORY, BYTES>, RUNNERS>>,
    /// They reference the pool, so the first `open` binds them. That keeps a backlog in `.bss`.
    runners: BindCell<[Work<Runner<B, Self>>; RUNNERS]>,
}

impl<B, R, F, const PAGES: usize, const RUNNERS: usize, const HISTORY: usize, const BYTES: usize>
    Backlog<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>
where
    B: Backend,
    R: Request,
    F: Flash,
{
    /// Creates a closed backlog, which is all zero bytes. Invalid settings are compile errors.
    #[expect(
        clippy::new_without_default,
        reason = "a backlog is usable only in a static"
    )]
    pub const fn new() -> Self {
        const {
            assert!(
                matches!(RUNNERS, 1..=255),
                "set RUNNERS to between 1 and 255"
            );
            assert!(
                R::RESETS > 0,
                "a power loss would fail an unexecuted request: set `Request::RESETS` to 1 or more"
            );
            assert!(
                !R::MIN_BACKOFF.is_zero() && R::MIN_BACKOFF.as_nanos() <= R::MAX_BACKOFF.as_nanos(),
                "set `Request::MIN_BACKOFF` above zero, and to at most `MAX_BACKOFF`"
            );
            assert!(
                B::Context::DETECTS_INTERRUPTS,
                "a backlog must know whether its caller is an interrupt: set `Chip::INTERRUPT`"
            );
            let _ = Log::<R, F, PAGES, HISTORY, BYTES>::LIVE_LIMIT;
        }
        Self {
            shared: Mutex::new(SharedState::NEW),
            runners: BindCell::new(),
        }
    }

    /// Opens the `PAGES` pages at the address `start`, and runs their waiting requests on `pool` with
    /// [`Request::run`]. An erased region becomes an empty backlog, and one of format version 1 is
    /// migrated. Either can erase pages.
    ///
    /// # Errors
    /// [`Error::AlreadyOpen`], [`Error::OtherPool`] or [`Error::OutOfBounds`]. A region that is not a backlog
    /// of these sizes is left unchanged, with [`Error::NotABacklog`], [`Error::Layout`], [`Error::Version`]
    /// or [`Error::Corrupt`]. `flash` is dropped.
    pub fn open<S: Spec<Backend = B>>(
        &'static self,
        pool: &'static Executor<S>,
        flash: F,
        start: u32,
    ) -> Result<(), Error<F::Error>>
    where
        Executor<S>: TimerQueue,
    {
        let kind = RunnerKind {
            is_task: false,
            run: Self::run_request,
            notify: Self::submit_item,
        };
        block_on(self.open_store(self.lock()?, pool, kind, flash, start))
    }

    /// Like [`open`](Self::open), but no request runs until a task awaits
    /// [`run_requests`](Self::run_requests). `pool` provides the timers and the failure handler.
    pub async fn open_async<S: Spec<Backend = B>>(
        &'static self,
        pool: &'static Executor<S>,
        flash: F,
        start: u32,
    ) -> Result<(), Error<F::Error>>
    where
        Executor<S>: TimerQueue,
    {
        let kind = RunnerKind {
            is_task: true,
            run: Runner::signal_task,
            notify: Runner::signal_task,
        };
        self.open_store(self.lock_async().await?, pool, kind, flash, start)
            .await
    }

    /// It is not inlined, so that its temporaries leave the stack before the log is mounted.
    #[inline(never)]
    fn create_store<S: Spec<Backend = B>>(
        &'static self,
        access: &mut Access<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>,
        pool: &'static Executor<S>,
        kind: RunnerKind<B, Self>,
        flash: F,
        start: u32,
    ) -> Result<(), Error<F::Error>> {
        let shared = access.get_shared();
        if let MountState::Open(_) = shared.store {
            return Err(Error::AlreadyOpen);
        }
        let owner = (ptr::from_ref(pool).addr(), kind.is_task);
        if shared.owner.0 == 0 {
            shared.owner = owner;
            _ = self.runners.bind(core::array::from_fn(|index| {
                let runner = Runner::new(self, index, &kind, |cause| {
                    HooksOf::<S>::call_handler(&Failure::new(
                        HooksOf::<S>::CALLER.get_worker_id(),
                        cause,
                    ));
                });
                Work::with_raw_queue(pool, runner, kind.run)
            }));
        }
        (shared.owner == owner).ok_or(Error::OtherPool)?;
        Log::<R, F, PAGES, HISTORY, BYTES>::is_in_bounds(&flash, start)
            .ok_or(Error::OutOfBounds)?;
        shared.store = MountState::Open(Store::new(flash, start, pool));
        Ok(())
    }

    async fn open_store<S: Spec<Backend = B>>(
        &'static self,
        mut access: Access<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>,
        pool: &'static Executor<S>,
        kind: RunnerKind<B, Self>,
        flash: F,
        start: u32,
    ) -> Result<(), Error<F::Error>> {
        self.create_store(&mut access, pool, kind, flash, start)?;
        access.is_opening = true;
        let opened = async { access.get_store()?.open().await }.await;
        access.is_opening = opened.is_err();
        access.finish_operation(opened)
    }

    /// Stops starting requests, and returns the flash. It need not be called before a reset.
    ///
    /// # Errors
    /// [`Error::Busy`] while a handler runs, so pause the pool first or shut it down.
    pub fn close(&'static self) -> Result<F, Error<F::Error>> {
        block_on(self.lock()?.close_store())
    }

    /// The async variant of [`close`](Self::close).
    pub async fn close_async(&'static self) -> Result<F, Error<F::Error>> {
        self.lock_async().await?.close_store().await
    }
}

impl<B, R, F, const PAGES: usize, const RUNNERS: usize, const HISTORY: usize, const BYTES: usize>
    fmt::Debug for Backlog<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>
where
    B: Backend,
    R: Request,
    F: Flash,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backlog").finish_non_exhaustive()
    }
}
