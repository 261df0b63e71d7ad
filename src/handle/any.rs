//! The first success of several jobs.

use core::fmt;

use super::slot::CompletionListener;
use super::slot::state::{ENDED, STARTED};
use super::{Handle, JoinError, Progress, Slots};
use crate::error::Reason;
use crate::executor::Executor;
use crate::failure::JobError;
use crate::spec::Spec;
use crate::time::NEVER;
use crate::util::unwind::defer;

/// Why [`invoke_any`](Executor::invoke_any) has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum InvokeError<E> {
    /// The pool rejected a job, or the caller must not wait.
    Rejected(Reason),
    /// No job succeeded. This is the error of the last that was observed to end.
    AllFailed(JoinError<E>),
}

impl<E: fmt::Debug> fmt::Display for InvokeError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(reason) => reason.fmt(f),
            Self::AllFailed(error) => write!(f, "no job succeeded, and {error}"),
        }
    }
}

impl<E: fmt::Debug> core::error::Error for InvokeError<E> {}

type Handles<S, T, E> = [Option<Handle<'static, <S as crate::spec::Settings>::Backend, T, E>>];

impl<S: Spec> Executor<S> {
    /// Submits all `jobs`, waits for the first that succeeds, and cancels the others. It does not wait
    /// for those to stop. A worker or the main loop runs the jobs itself, in order, as in
    /// [`Handle::join`].
    ///
    /// ```
    /// # use staticpool::{Pool, backend::Polled, handle::{Progress, Slots}};
    /// static POOL: Pool<Polled, 1, 4> = Pool::new();
    /// static SLOTS: Slots<Polled, u8, 3, &str> = Slots::new();
    ///
    /// let probes = [0x40, 0x41, 0x42].map(|address| {
    ///     move |_: &Progress| if address > 0x40 { Ok(address) } else { Err("no acknowledge") }
    /// });
    /// assert_eq!(POOL.invoke_any(&SLOTS, probes), Ok(0x41));
    /// assert_eq!(POOL.poll(), 0);
    /// ```
    ///
    /// # Errors
    /// See [`InvokeError`]. After a rejection, the other jobs are cancelled or dropped.
    pub fn invoke_any<
        T: Send + 'static,
        E: JobError + Send,
        J,
        const N: usize,
        const COUNT: usize,
    >(
        &'static self,
        slots: &'static Slots<S::Backend, T, N, E>,
        jobs: [J; COUNT],
    ) -> Result<T, InvokeError<E>>
    where
        J: FnOnce(&Progress<'_>) -> Result<T, E> + Send + 'static,
    {
        const {
            assert!(
                0 < COUNT && COUNT <= N,
                "`invoke_any` takes from 1 to N jobs: raise the N of its `Slots`"
            )
        };
        let mut handles = core::mem::DropGuard::new([const { None }; COUNT], |handles| {
            handles
                .iter()
                .flatten()
                .for_each(|handle: &Handle<_, _, _>| _ = handle.cancel());
        });
        for (handle, job) in handles.iter_mut().zip(jobs) {
            let submitted = self.submit_fallible(slots, job);
            *handle = Some(submitted.map_err(|rejected| InvokeError::Rejected(rejected.reason))?);
        }
        let mut last_error = JoinError::Cancelled;
        loop {
            for handle in handles.iter_mut() {
                match handle.take().map(Handle::try_join) {
                    Some(Ok(Ok(value))) => return Ok(value),
                    Some(Ok(Err(error))) => last_error = error,
                    Some(Err(pending)) => *handle = Some(pending),
                    None => {}
                }
            }
            if handles.iter().all(Option::is_none) {
                return Err(InvokeError::AllFailed(last_error));
            }
            self.wait_for_any(&*handles)
                .map_err(InvokeError::Rejected)?;
        }
    }

    /// Runs a job that has not started if the caller must, and otherwise blocks until one may have ended.
    fn wait_for_any<T, E: JobError>(
        &'static self,
        handles: &Handles<S, T, E>,
    ) -> Result<(), Reason> {
        let headers = || {
            handles
                .iter()
                .flatten()
                .map(|handle| &handle.get_slot().header)
        };
        if !S::HAS_THREADS || self.get_worker_index().is_some() {
            let mut states = headers().map(|header| (header, header.read_state()));
            if let Some((header, state)) = states.find(|(_, state)| state & STARTED == 0) {
                return header.get_pool().wait_for_job(header, state, None);
            }
        }
        let token = self.platform.prepare_wait().ok_or(Reason::WouldDeadlock)?;
        // A backend must not notify a thread that has stopped waiting.
        let _clear = defer(|| headers().for_each(|header| header.clear_listener()));
        if headers().all(|header| {
            header
                .replace_listener((ENDED, 0), CompletionListener::Thread(token))
                .is_ok()
        }) {
            self.platform.block_until(token, NEVER);
        }
        Ok(())
    }
}
