//! The claim on an async task's output.

use core::task::{Context, Poll, Waker};
use core::{fmt, marker::PhantomData, pin::Pin, time::Duration};

use portable_atomic::Ordering::{Relaxed, Release};

use super::header::status::*;
use super::header::{Operation, RawAsyncTask, TaskHeader};
use crate::error::{Cancel, Reason, Rejected};
use crate::handle::JoinError;

/// The claim on the output of an [`AsyncTask`](super::AsyncTask). Wait for it with
/// [`join`](Self::join) or `.await`. Dropping it detaches the task, which continues.
///
/// Only `join` and `join_timeout` block. In an interrupt they fail if the task has not ended.
pub struct TaskHandle<T> {
    /// `None` once the handle has returned the outcome.
    task: Option<&'static RawAsyncTask>,
    output: PhantomData<T>,
}

impl<T> Unpin for TaskHandle<T> {}

impl<T> TaskHandle<T> {
    /// # Safety
    /// The task must have just been started, with a future whose output is a `T`.
    pub(super) unsafe fn new(task: &'static RawAsyncTask) -> Self {
        Self {
            task: Some(task),
            output: PhantomData,
        }
    }

    fn get_task(&self) -> &'static RawAsyncTask {
        self.task
            .expect("this handle has already returned its outcome")
    }

    /// Returns whether the task has ended, in any way.
    pub fn is_finished(&self) -> bool {
        let task = self.get_task();
        task.read_node(|_| !is_live(task))
    }

    /// Makes a worker drop the future instead of polling it again. The task then ends as
    /// [`JoinError::Cancelled`], unless a poll in progress completes it.
    pub fn cancel(&self) -> Cancel {
        let task = self.get_task();
        task.update_node(|node| {
            if !is_live(task) {
                return Cancel::AlreadyEnded;
            }
            let status = &task.data().status;
            // Release: a run that reads this value must still acquire the future.
            status.store(status.load(Relaxed) | CANCEL_REQUESTED, Release);
            node.set_due();
            Cancel::AskedToStop
        })
    }

    /// Returns the outcome if the task has ended, and otherwise the handle.
    pub fn try_join(mut self) -> Result<Result<T, JoinError>, Self> {
        self.take_outcome(None).ok_or(self)
    }

    /// Waits for the outcome. On a polled backend it polls the pool.
    ///
    /// # Errors
    /// [`JoinError::Cancelled`] or [`JoinError::Panicked`]. [`JoinError::WouldDeadlock`] in an
    /// interrupt, in the pool's own worker, or if a polled pool has nothing to run.
    pub fn join(self) -> Result<T, JoinError> {
        self.join_timeout(Duration::MAX)
            .unwrap_or(Err(JoinError::WouldDeadlock))
    }

    /// Like [`join`](Self::join), but returns the handle if the task has not ended within `timeout`, or
    /// the caller must not wait.
    ///
    /// # Errors
    /// The handle itself, with [`Reason::TimedOut`] or [`Reason::WouldDeadlock`].
    pub fn join_timeout(
        mut self,
        timeout: Duration,
    ) -> Result<Result<T, JoinError>, Rejected<Self>> {
        let task = self.get_task();
        let waited = task.wait_until(timeout, &|| !is_live(task));
        self.take_outcome(None).ok_or_else(|| Rejected {
            job: self,
            reason: waited.err().unwrap_or(Reason::WouldDeadlock),
        })
    }

    /// If the task has not ended, `waker` replaces the one to wake when it does.
    fn take_outcome(&mut self, mut waker: Option<Waker>) -> Option<Result<T, JoinError>> {
        let task = self.get_task();
        let header = task.data();
        let (status, _previous_waker) = task.read_node(|_| {
            (
                header.status.load(Relaxed),
                header.join_waker.replace(waker.take_if(|_| is_live(task))),
            )
        });
        if status & LIVE != 0 {
            return None;
        }
        self.task = None;
        let mut output: Option<T> = None;
        // SAFETY: the task has ended, so its handle owns the storage, and the output is a `T`.
        unsafe { header.apply_operation(Operation::TakeOutput((&raw mut output).cast())) };
        TaskHeader::release_storage(task);
        let error = if status & PANICKED != 0 {
            JoinError::Panicked
        } else {
            JoinError::Cancelled
        };
        Some(output.ok_or(error))
    }
}

/// The pool's lock must be held.
fn is_live(task: &RawAsyncTask) -> bool {
    task.data().status.load(Relaxed) & LIVE != 0
}

impl<T> Future for TaskHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.take_outcome(Some(context.waker().clone()))
            .map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> Drop for TaskHandle<T> {
    fn drop(&mut self) {
        let Some(task) = self.task else { return };
        let header = task.data();
        let (is_live, _waker) = task.read_node(|_| {
            // Release: as in `cancel`.
            header
                .status
                .store(header.status.load(Relaxed) & !HAS_HANDLE, Release);
            (is_live(task), header.join_waker.take())
        });
        if !is_live {
            // SAFETY: the task had ended, so its handle owns the storage.
            unsafe { TaskHeader::discard_output(task) };
        }
    }
}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle").finish_non_exhaustive()
    }
}
