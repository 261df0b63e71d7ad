//! Futures that are stored in a `static`, and polled by a pool's workers.
//!
//! An [`AsyncTask`] is a work item whose waker submits it, so each poll is one job of the pool.
//!
//! | Event | Effect on a task |
//! |---|---|
//! | A pause, or a rate limit | Its polls wait like other jobs, and no wake is lost |
//! | `await_idle`, a drain guard | It counts only while a poll is due or running |
//! | Any shutdown | It gets one last poll. If it is still pending, it is dropped and ends as cancelled |
//! | `shutdown_now` | That poll may be returned as a job. Dropping the job cancels the task |
//!
//! A task that a shutdown cancels, and that has no handle, is reported to
//! [`Config::on_failure`](crate::Config::on_failure) as the error
//! [`Reason::ShutDown`](crate::Reason::ShutDown).

mod handle;
mod header;
mod sleep;
mod stage;

use core::cell::UnsafeCell;
use core::{fmt, mem::MaybeUninit};

pub use handle::TaskHandle;
use header::{RawAsyncTask, TaskHeader};
pub use sleep::{Sleep, Timeout, sleep, sleep_until, timeout};
use stage::{Stage, apply_operation};

use crate::error::Rejected;
use crate::node::TimerQueue;
use crate::util::assertion::assert_at_least;

/// Storage for one future of up to `BYTES` bytes, on a pool that has
/// [`Timers`](crate::layer::Timers). It can be reused once its future has ended and its handle is
/// gone.
///
/// Its waker may be called from any context, and at any time: after the task has ended it only causes
/// a job that does nothing.
///
/// ```
/// # #[cfg(feature = "std")] {
/// use core::time::Duration;
/// use staticpool::{backend::Std, handle::Slots, pool, task};
///
/// pool!(static POOL: Std { workers: 2, timers: 0 });
/// static SLOTS: Slots<Std, u32, 1> = Slots::new();
/// static TASK: task::AsyncTask<512> = task::AsyncTask::new(&POOL);
///
/// let handle = TASK.spawn(async {
///     let sample = POOL.submit(&SLOTS, |_| 21).unwrap().await.unwrap();
///     task::sleep(Duration::from_millis(1)).await;
///     sample * 2
/// });
/// assert_eq!(handle.unwrap().join(), Ok(42));
/// # }
/// ```
pub struct AsyncTask<const BYTES: usize> {
    task: RawAsyncTask,
    storage: UnsafeCell<MaybeUninit<Storage<BYTES>>>,
}

/// It holds any [`Stage`] whose fields fit in `BYTES` bytes.
#[repr(C, align(8))]
struct Storage<const BYTES: usize>(u64, [u8; BYTES]);

// SAFETY: the header's status gives the storage one owner at a time, and its contents are `Send`.
unsafe impl<const BYTES: usize> Sync for AsyncTask<BYTES> {}

impl<const BYTES: usize> AsyncTask<BYTES> {
    /// Creates a task of `pool` that has no future yet.
    pub const fn new(pool: &'static dyn TimerQueue) -> Self {
        Self {
            task: TaskHeader::create_task(pool),
            storage: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    /// Stores `future`, and makes its first poll due. It never blocks, and an interrupt may call it. It
    /// is a compile error if the future or its output is larger than `BYTES`.
    ///
    /// # Errors
    /// `future` itself: with [`Reason::InUse`](crate::Reason::InUse) while the previous future or its
    /// handle exists, and otherwise with `ShutDown` or `NoWorker`.
    pub fn spawn<F>(&'static self, future: F) -> Result<TaskHandle<F::Output>, Rejected<F>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        const {
            assert_at_least(
                BYTES,
                size_of::<F>(),
                "this future is too large: raise the BYTES parameter of its `AsyncTask` to ",
            );
            assert_at_least(
                BYTES,
                size_of::<F::Output>(),
                "this future's output is too large: raise the BYTES parameter of its `AsyncTask` to ",
            );
            assert!(
                align_of::<Stage<F>>() <= 8 && size_of::<Stage<F>>() <= size_of::<Storage<BYTES>>(),
                "an `AsyncTask` aligns its future to 8 bytes: move the over-aligned value to a static"
            );
        }
        if let Err(reason) = TaskHeader::claim_storage(&self.task) {
            return Err(Rejected {
                job: future,
                reason,
            });
        }
        let stage = self.storage.get().cast::<Stage<F>>();
        // SAFETY: the claim gives this call the storage, which fits a `Stage<F>` as asserted. If the
        // start fails, the claim is still held and the future was never pinned.
        unsafe {
            Stage::initialize(stage, future);
            let Err(reason) =
                TaskHeader::start_future(&self.task, stage.cast(), apply_operation::<F>)
            else {
                return Ok(TaskHandle::new(&self.task));
            };
            let job = (*stage).take_future();
            TaskHeader::release_storage(&self.task);
            Err(Rejected { job, reason })
        }
    }
}

impl<const BYTES: usize> fmt::Debug for AsyncTask<BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncTask").finish_non_exhaustive()
    }
}
