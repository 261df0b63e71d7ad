//! The submitter's side of a slot.

use core::task::{Context, Poll};
use core::{convert::Infallible, fmt, pin::Pin, time::Duration};

use super::slot::state::*;
use super::slot::{Callback, CompletionListener, JobOutcome, Slot, drop_outcome};
use super::{JobId, JoinError, Status};
use crate::backend::{Backend, TickSource};
use crate::error::{Cancel, Reason, Rejected};
use crate::failure::JobError;
use crate::fork::ScopeRunner;
use crate::job::{RawTask, RunContext};
use crate::time::NEVER;

/// The claim on a job's result, from [`Pool::submit`](crate::Executor::submit). Wait for it with
/// [`join`](Self::join) or `.await`.
///
/// Dropping it detaches the job: that still runs, its slot is freed when it ends, and an error goes
/// to [`Config::on_failure`](crate::Config::on_failure).
///
/// Interrupts may call every method. Only [`join`](Self::join), [`join_timeout`](Self::join_timeout) and
/// [`cancel_and_wait`](Self::cancel_and_wait) block, and in an interrupt they fail instead.
///
/// # Panics
/// A method panics if the handle was awaited by reference, and has already returned its outcome.
pub struct Handle<'a, B: Backend, T, E: JobError = Infallible> {
    /// `None` once the handle has returned the outcome.
    slot: Option<&'a Slot<B, T, E>>,
}

impl<'a, B: Backend, T, E: JobError> Handle<'a, B, T, E> {
    pub(super) fn new(slot: &'a Slot<B, T, E>) -> Self {
        Self { slot: Some(slot) }
    }

    pub(super) fn with_scope(self, scope: &'a dyn ScopeRunner) -> Self {
        // SAFETY: the handle's lifetime is that of the reference.
        unsafe { self.get_slot().header.set_scope(scope) };
        self
    }

    pub(super) fn set_delayed(&self) {
        let header = &self.get_slot().header;
        header.lock_slot(|_| header.state.update(|state| state | DELAYED));
    }

    pub(super) fn get_slot(&self) -> &'a Slot<B, T, E> {
        self.slot
            .expect("this handle has already returned its outcome")
    }

    /// Returns an id with which other tasks and interrupts can query the [`Slots`](super::Slots)
    /// about this job.
    pub fn id(&self) -> JobId {
        self.get_slot().header.get_id()
    }

    /// Returns the job's status.
    pub fn status(&self) -> Status {
        let slot = self.get_slot();
        slot.header
            .lock_slot(|_| slot.get_status())
            .expect("a slot is not free while its handle exists")
    }

    /// Returns the progress that the job last [reported](super::Progress::report), or zero.
    pub fn progress(&self) -> u32 {
        let header = &self.get_slot().header;
        header.lock_slot(|_| header.progress.get())
    }

    /// Returns the outcome if the job has ended, and otherwise the handle. It never waits.
    ///
    /// ```
    /// # use staticpool::{Pool, backend::Polled, handle::Slots};
    /// # static POOL: Pool<Polled, 1, 4> = Pool::new();
    /// # static SLOTS: Slots<Polled, u32, 2> = Slots::new();
    /// let handle = POOL.submit(&SLOTS, |_| 42).unwrap();
    /// let handle = handle.try_join().unwrap_err();
    /// POOL.poll();
    /// assert_eq!(handle.try_join().unwrap(), Ok(42));
    /// ```
    pub fn try_join(mut self) -> Result<Result<T, JoinError<E>>, Self> {
        self.take_outcome().or(Err(self))
    }

    /// Waits for the job's outcome.
    ///
    /// A caller that would otherwise wait for itself runs the job: one of the pool's own workers,
    /// or the owner of its scope. On a polled backend it polls the pool. An interrupt gets
    /// [`JoinError::WouldDeadlock`], and so does a caller without which the job cannot start, such
    /// as the thread to which `shutdown_now` has returned it.
    ///
    /// ```
    /// # use staticpool::{Pool, backend::Polled, handle::Slots};
    /// # static POOL: Pool<Polled, 1, 4> = Pool::new();
    /// # static SLOTS: Slots<Polled, u32, 2> = Slots::new();
    /// let handle = POOL.submit(&SLOTS, |_| 42).unwrap();
    /// assert_eq!(handle.join(), Ok(42));
    /// ```
    ///
    /// # Errors
    /// A [`JoinError`] if the job has returned no value.
    #[inline]
    pub fn join(mut self) -> Result<T, JoinError<E>> {
        self.wait_for_outcome(None)
            .unwrap_or(Err(JoinError::WouldDeadlock))
    }

    /// Like [`join`](Self::join), but returns the handle if the job has not ended in time or the
    /// caller must not wait. A job that the caller runs itself always completes.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::time::Duration;
    /// # use staticpool::{Pool, Reason, backend::Stepped, handle::Slots};
    /// # static POOL: Pool<Stepped, 1, 4> = Pool::new();
    /// # static SLOTS: Slots<Stepped, u32, 2> = Slots::new();
    /// let handle = POOL.submit(&SLOTS, |_| 42).unwrap();
    /// let late = handle.join_timeout(Duration::ZERO).unwrap_err();
    /// assert_eq!(late.reason, Reason::TimedOut);
    /// assert_eq!(late.job.join(), Ok(42));
    /// # }
    /// ```
    ///
    /// # Errors
    /// The handle itself, with [`Reason::TimedOut`] or [`Reason::WouldDeadlock`].
    pub fn join_timeout(
        mut self,
        timeout: Duration,
    ) -> Result<Result<T, JoinError<E>>, Rejected<Self>> {
        const {
            assert!(
                B::Clock::IS_PRESENT,
                "a timeout needs a clock: set `Chip::CLOCK`"
            )
        };
        let deadline = self
            .get_slot()
            .header
            .get_pool()
            .get_platform()
            .get_timeout_tick(timeout);
        self.wait_for_outcome(Some(&deadline))
            .map_err(|reason| Rejected { job: self, reason })
    }

    /// Keeps a queued job from ever running, or sets a running job's cancel flag. It never waits.
    ///
    /// ```
    /// # use staticpool::{Pool, backend::Polled, handle::{Cancel, JoinError, Slots}};
    /// # static POOL: Pool<Polled, 1, 4> = Pool::new();
    /// # static SLOTS: Slots<Polled, u32, 2> = Slots::new();
    /// let handle = POOL.submit(&SLOTS, |_| 42).unwrap();
    /// assert_eq!(handle.cancel(), Cancel::Removed);
    /// assert!(handle.status().is_final());
    /// assert_eq!(handle.join(), Err(JoinError::Cancelled));
    /// ```
    pub fn cancel(&self) -> Cancel {
        let slot = self.get_slot();
        let header = &slot.header;
        let (cancel, listener) =
            header.lock_slot(|_| match header.state.get() & (STARTED | ENDED) {
                0 => {
                    slot.store_outcome(Err(JoinError::Cancelled));
                    (Cancel::Removed, header.take_listener())
                }
                STARTED => {
                    header.state.update(|state| state | CANCEL_REQUESTED);
                    (Cancel::AskedToStop, CompletionListener::None)
                }
                _ => (Cancel::AlreadyEnded, CompletionListener::None),
            });
        if cancel == Cancel::Removed {
            // A worker that has just taken the job finds it cancelled, and drops it.
            if header.try_run_scoped(header.read_state()).is_none() {
                header.get_pool().remove_job(header.get_address());
            }
        }
        if let CompletionListener::Task(waker) = listener {
            waker.wake();
        }
        cancel
    }

    /// [`cancel`](Self::cancel), then [`join`](Self::join). A job that ends without having read its
    /// cancel flag still returns its result. Afterwards the job's captures are dropped and its slot
    /// is free, unless `shutdown_now` or a custom policy has detached the job.
    ///
    /// # Errors
    /// As for `join`. It is [`JoinError::Cancelled`] if the cancellation took effect.
    pub fn cancel_and_wait(self) -> Result<T, JoinError<E>> {
        if self.cancel() != Cancel::AskedToStop {
            self.wait_for_drop();
        }
        self.join()
    }

    /// Waits for a worker that took the job just before it was cancelled, and has yet to drop it.
    fn wait_for_drop(&self) {
        let header = &self.get_slot().header;
        let pool = header.get_pool();
        let condition @ (mask, value) = (HAS_JOB | DETACHED, HAS_JOB);
        while header.read_state() & mask == value
            && !pool.was_stopped()
            && header
                .block_while(condition, pool.get_platform(), NEVER)
                .is_ok()
        {}
    }

    /// Returns the slot's state if the job has not ended.
    #[inline(always)]
    fn take_outcome(&mut self) -> Result<JobOutcome<T, E>, u32> {
        self.get_slot()
            .take_outcome(false)
            .inspect(|_| self.slot = None)
    }

    #[inline(always)]
    fn wait_for_outcome(&mut self, deadline: Option<&u64>) -> Result<JobOutcome<T, E>, Reason> {
        let header = &self.get_slot().header;

        let mut waited = Ok(());
        loop {
            // After a failed wait too, since an interrupt may have ended the job in the meantime.
            match self.take_outcome() {
                Ok(outcome) => return Ok(outcome),
                Err(state) => {
                    waited?;
                    waited = header.get_pool().wait_for_job(header, state, deadline);
                }
            }
        }
    }
}

impl<B: Backend, T: Send + 'static, E: JobError + Send> Handle<'static, B, T, E> {
    /// Calls `callback` once with the outcome: now if the job has ended, and otherwise in the
    /// context that ends it. That is its worker, or the context that evicts or drops it, which may
    /// be an interrupt. The callback may capture three words.
    ///
    /// ```
    /// # use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
    /// # use staticpool::{Pool, backend::Polled, handle::Slots};
    /// # static POOL: Pool<Polled, 1, 4> = Pool::new();
    /// # static SLOTS: Slots<Polled, u32, 2> = Slots::new();
    /// static RESULT: AtomicU32 = AtomicU32::new(0);
    ///
    /// let handle = POOL.submit(&SLOTS, |_| 42).unwrap();
    /// handle.on_complete(|outcome| RESULT.store(outcome.unwrap_or(0), Relaxed));
    /// POOL.poll();
    /// assert_eq!(RESULT.load(Relaxed), 42);
    /// ```
    pub fn on_complete<F>(mut self, callback: F)
    where
        F: FnOnce(Result<T, JoinError<E>>) + Send + 'static,
    {
        const {
            assert!(
                size_of::<F>() <= 3 * size_of::<usize>(),
                "a callback may capture three words: capture a reference to a static"
            );
        }
        let slot = self.get_slot();
        self.slot = None;
        let callback = Unaligned(callback);
        let callback = Callback::new(move || {
            if let Ok(outcome) = slot.take_outcome(true) {
                ({ callback }.0)(outcome);
            }
        });
        if let Err(CompletionListener::Callback(callback)) = slot
            .header
            .replace_listener((ENDED, 0), CompletionListener::Callback(callback))
        {
            callback.run(&RunContext::new(None, |_| ()));
        }
    }
}

/// Keeps a callback's alignment from padding it beyond three words.
#[repr(Rust, packed)]
struct Unaligned<F>(F);

impl<B: Backend, T, E: JobError> Future for Handle<'_, B, T, E> {
    type Output = Result<T, JoinError<E>>;

    /// Dropping the future drops the handle. To await it in a `select` and continue, await `&mut
    /// handle`.
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let header = &self.get_slot().header;
        loop {
            let state = match self.take_outcome() {
                Ok(outcome) => return Poll::Ready(outcome),
                Err(state) => state,
            };
            if header
                .replace_listener(
                    (ENDED, 0),
                    CompletionListener::Task(context.waker().clone()),
                )
                .is_ok()
            {
                // The scope's owner may be the only context that would run the job.
                header.try_run_scoped(state);
                return Poll::Pending;
            }
        }
    }
}

impl<B: Backend, T, E: JobError> Drop for Handle<'_, B, T, E> {
    #[inline]
    fn drop(&mut self) {
        #[inline(never)]
        fn detach_job<B: Backend, T, E: JobError>(slot: &Slot<B, T, E>) {
            let pool = slot.header.get_pool();
            drop_outcome(slot.take_outcome(true).ok(), pool);
        }
        self.slot.into_iter().for_each(detach_job);
    }
}

impl<B: Backend, T, E: JobError> fmt::Debug for Handle<'_, B, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle")
            .field(&self.slot.map(|slot| slot.header.get_id()))
            .finish()
    }
}
