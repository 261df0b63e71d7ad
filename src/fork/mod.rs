//! Jobs that fork jobs, and jobs that borrow.

mod inline;
mod join;
mod parallel;
mod scope;

pub use scope::Scope;
pub(crate) use scope::ScopeRunner;

use crate::config::Config;
use crate::error::{Admission, Reason, Rejected};
use crate::executor::{Executor, SubmitResult};
use crate::job::{Job, Task};
use crate::layer::forks::Fork;
use crate::spec::{HooksOf, JobOf, Spec};
use crate::util::unwind::defer;

impl<S: Spec> Executor<S> {
    /// From a running job: puts `job` in this worker's own deque, where idle workers can steal it.
    /// If the deque is full, `job` runs at once. From anywhere else, this is
    /// [`execute`](Self::execute).
    ///
    /// A fork continues the job that created it, so a pause, a layer and
    /// [`shutdown`](Self::shutdown) do not apply to it.
    ///
    /// ```
    /// # use staticpool::{DefaultConfig, Forks, Pool, backend::Polled, policy::ABORT};
    /// static POOL: Pool<Polled, 1, 4, ABORT, DefaultConfig, 3, Forks<4>> = Pool::new();
    /// fn visit(depth: u32) {
    ///     if depth > 0 {
    ///         POOL.fork(move || visit(depth - 1)).unwrap();
    ///         POOL.fork(move || visit(depth - 1)).unwrap();
    ///     }
    /// }
    ///
    /// POOL.execute(|| visit(3)).unwrap();
    /// POOL.poll();
    /// assert_eq!(POOL.stats().forked, 2 + 4 + 8);
    /// ```
    ///
    /// # Errors
    /// [`Reason::ShutDown`] after [`shutdown_now`](Self::shutdown_now), and [`Reason::Full`] if
    /// running the job at once would pass [`Config::MAX_INLINE_DEPTH`].
    #[inline]
    pub fn fork<J: Task>(&'static self, job: J) -> Result<Admission, Rejected<J>> {
        const { Self::check_forks() };
        let result = match self.get_worker_index() {
            // SAFETY: see `SubmitResult`.
            Some(worker_index) => unsafe {
                Job::with_erased(job, |job| self.push_fork(worker_index, job))
            },
            None => Err(Rejected {
                job,
                reason: Reason::NoWorker,
            }),
        };
        result.or_else(|rejected| match rejected.reason {
            Reason::NoWorker => self.execute_task(rejected.job),
            _ => Err(self.record_rejection(rejected)),
        })
    }

    const fn check_forks() {
        assert!(
            S::HAS_FORKS,
            "this pool has no deques: set its parameter F to `Forks<N>`, or add `forks: N` to its `pool!`"
        );
    }

    #[inline]
    fn push_fork(&'static self, worker_index: usize, job: JobOf<S>) -> SubmitResult<JobOf<S>> {
        let pushed = self.lock_deque(worker_index, |deque| {
            let reason = if !S::HAS_THREADS && deque.poll_count == 0 {
                Reason::NoWorker
            } else if deque.is_closed {
                Reason::ShutDown
            } else if deque.is_full() && deque.inline_depth >= S::Config::MAX_INLINE_DEPTH {
                Reason::Full
            } else {
                return Ok(deque
                    .push_fork(Fork { job, latch: None })
                    .inspect_err(|_| deque.inline_depth += 1));
            };
            Err(Rejected { job, reason })
        });
        match pushed.expect("checked at compile time")? {
            Ok(false) => {}
            Ok(true) => self.signal_forks(true, false),
            Err(job) => {
                let _return =
                    defer(|| _ = self.lock_deque(worker_index, |deque| deque.inline_depth -= 1));
                self.record_outcome(HooksOf::<S>::new(Some(worker_index)).run_job(job));
                return Ok(Admission::RanOnCaller);
            }
        }
        Ok(Admission::Accepted)
    }
}
