//! A reference to any pool.

use core::mem::{self, ManuallyDrop};
use core::{fmt, time::Duration};

use crate::error::{Admission, Reason, Rejected};
use crate::executor::{Executor, SubmitResult};
use crate::failure::JobError;
use crate::job::{Fallible, Job, Task};
use crate::spec::{JobOf, Spec};
use crate::stats::Stats;
use crate::util::storage::{Capacity, Count};

impl<S: Spec<Words = Count<WORDS>>, const WORDS: usize> Executor<S> {
    /// Returns a small `Copy` reference that hides the pool's parameters. See [`Submitter`].
    pub const fn submitter(&'static self) -> Submitter<WORDS> {
        Submitter(self)
    }
}

/// A job that is passed by reference, and still belongs to its owner if it is rejected. That costs
/// less in a dynamic call than returning it.
struct BorrowedJob<'a, W: Capacity>(&'a mut ManuallyDrop<Job<W>>);

impl<W: Capacity> BorrowedJob<'_, W> {
    /// # Safety
    /// A job that `submit` rejects must be the one that it was given.
    #[inline(always)]
    unsafe fn submit_with(
        self,
        submit: impl FnOnce(Job<W>) -> SubmitResult<Job<W>>,
    ) -> Result<Admission, Reason> {
        // SAFETY: the owner uses its copy only if this one is forgotten.
        let job = unsafe { ManuallyDrop::take(self.0) };
        submit(job).map_err(|rejected| rejected.map(mem::forget).reason)
    }
}

/// # Safety
/// Each method must return the result of [`BorrowedJob::submit_with`].
unsafe trait DynSubmit<W: Capacity>: Sync {
    fn execute_job(&'static self, job: BorrowedJob<'_, W>) -> Result<Admission, Reason>;

    /// Ignores the policy, and waits only if there is a `timeout`.
    fn try_execute_job(
        &'static self,
        job: BorrowedJob<'_, W>,
        timeout: Option<&Duration>,
    ) -> Result<Admission, Reason>;

    fn get_stats(&self) -> Stats;
}

// SAFETY: both methods end in `submit_with`.
unsafe impl<S: Spec> DynSubmit<S::Words> for Executor<S> {
    fn execute_job(&'static self, job: BorrowedJob<'_, S::Words>) -> Result<Admission, Reason> {
        // SAFETY: see `SubmitResult`, and `Config::on_full` for the custom policy.
        unsafe { job.submit_with(|job| self.execute_task(job)) }
    }

    fn try_execute_job(
        &'static self,
        job: BorrowedJob<'_, S::Words>,
        timeout: Option<&Duration>,
    ) -> Result<Admission, Reason> {
        let submit = |job: JobOf<S>| {
            self.submit_task_within(job, timeout.copied())
                .map_err(|rejected| self.record_rejection(rejected))
        };
        // SAFETY: see `SubmitResult`.
        unsafe { job.submit_with(submit) }
    }

    fn get_stats(&self) -> Stats {
        self.stats()
    }
}

/// Submits to a pool whose backend, sizes, policy and config the holder need not know.
///
/// It is two words, and comes from [`Pool::submitter`](crate::Executor::submitter). Only the size of a
/// job's captures stays in its type, so that a job that is too large is still a compile error.
/// Each method blocks, fails and behaves in an interrupt as the pool's method of the same name does.
///
/// ```
/// use staticpool::{Pool, Submitter, backend::Polled};
///
/// struct Uart {
///     work: Submitter,
/// }
///
/// static POOL: Pool<Polled, 1, 8> = Pool::new();
/// static UART: Uart = Uart { work: POOL.submitter() };
///
/// UART.work.execute(|| { /* parse a line */ }).unwrap();
/// assert_eq!(POOL.poll(), 1);
/// ```
#[derive(Clone, Copy)]
pub struct Submitter<const WORDS: usize = 3>(&'static dyn DynSubmit<Count<WORDS>>);

impl<const WORDS: usize> Submitter<WORDS> {
    /// See [`Pool::execute`](crate::Executor::execute).
    #[inline]
    pub fn execute<F>(self, job: F) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        Self::submit_borrowed(job, |job| self.0.execute_job(job))
    }

    /// See [`Pool::execute_fallible`](crate::Executor::execute_fallible).
    #[inline]
    pub fn execute_fallible<F, E>(self, job: F) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce() -> Result<(), E> + Send + 'static,
        E: JobError,
    {
        Self::submit_borrowed(Fallible(job), |job| self.0.execute_job(job))
            .map_err(|rejected| rejected.map(|job| job.0))
    }

    /// See [`Pool::try_execute`](crate::Executor::try_execute).
    #[inline]
    pub fn try_execute<J: Task>(self, job: J) -> Result<Admission, Rejected<J>> {
        Self::submit_borrowed(job, |job| self.0.try_execute_job(job, None))
    }

    /// See [`Pool::execute_timeout`](crate::Executor::execute_timeout). A full polled pool cannot wait,
    /// and returns [`Reason::WouldDeadlock`](crate::Reason::WouldDeadlock).
    #[inline]
    pub fn execute_timeout<J: Task>(
        self,
        job: J,
        timeout: Duration,
    ) -> Result<Admission, Rejected<J>> {
        Self::submit_borrowed(job, |job| self.0.try_execute_job(job, Some(&timeout)))
    }

    /// See [`Pool::stats`](crate::Executor::stats).
    pub fn stats(self) -> Stats {
        self.0.get_stats()
    }

    #[inline]
    fn submit_borrowed<J: Task>(
        job: J,
        submit: impl FnOnce(BorrowedJob<'_, Count<WORDS>>) -> Result<Admission, Reason>,
    ) -> Result<Admission, Rejected<J>> {
        let submit = |job| {
            let mut job = ManuallyDrop::new(job);
            submit(BorrowedJob(&mut job)).map_err(|reason| Rejected {
                job: ManuallyDrop::into_inner(job),
                reason,
            })
        };
        // SAFETY: this rejects the job that it was given.
        unsafe { Job::with_erased(job, submit) }
    }
}

impl<const WORDS: usize> fmt::Debug for Submitter<WORDS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Submitter").field(&self.stats()).finish()
    }
}
