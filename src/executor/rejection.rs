//! The policies: what happens to a closure for which the pool has no capacity.

use core::time::Duration;

use super::{Executor, SubmitResult};
use crate::config::Config;
use crate::error::{Admission, Reason, Rejected, Unrun};
use crate::event::Event;
use crate::job::{Job, Ownership, Task};
use crate::policy::{BLOCK, CALLER_RUNS, CUSTOM, DISCARD, FullPool};
use crate::scheduler::Effects;
use crate::spec::{HooksOf, JobOf, Spec, check_detects_interrupts};
use crate::stats::Stats;
use crate::util::increment_counter;

impl<S: Spec> Executor<S> {
    /// `DISCARD_OLDEST` is not here, since it acts under the lock.
    #[inline]
    pub(super) fn apply_policy(
        &'static self,
        Rejected { job, reason }: Rejected<JobOf<S>>,
    ) -> SubmitResult<JobOf<S>> {
        let result = match (S::POLICY, reason) {
            (CALLER_RUNS, Reason::Full | Reason::NoWorker) => self.run_on_caller(job),
            (BLOCK, Reason::Full) => self.wait_for_capacity(job, S::Config::BLOCK_TIMEOUT),
            (DISCARD, Reason::Full) => {
                HooksOf::<S>::CALLER.drop_job(job, Unrun::Discarded);
                Ok(self.record_discard())
            }
            _ => Err(Rejected { job, reason }),
        };
        result.map_err(|rejected| self.record_rejection(rejected))
    }

    #[inline]
    pub(super) fn execute_custom<J: Task>(&'static self, job: J) -> SubmitResult<J> {
        // Selected in a constant, so that other policies do not instantiate the default handler,
        // which is a compile error.
        let handler: Option<Handler<J, S>> = const {
            match S::POLICY {
                CUSTOM => Some(S::Config::on_full),
                _ => None,
            }
        };
        let result = match (self.try_submit_task(job), handler) {
            (
                Err(Rejected {
                    job,
                    reason: Reason::Full,
                }),
                Some(handler),
            ) => {
                job.set_ownership(Ownership::Detached);
                handler(job, &RejectionContext(self))
            }
            (result, _) => result,
        };
        match result {
            Ok(Admission::Discarded) => Ok(self.record_discard()),
            result => result.map_err(|rejected| self.record_rejection(rejected)),
        }
    }

    fn run_on_caller(&'static self, job: JobOf<S>) -> SubmitResult<JobOf<S>> {
        let now = self.read_job_clock();
        let permission = (!self.is_in_interrupt())
            .ok_or(Reason::Full)
            .and_then(|()| {
                // Taking a token changes the deadline of the jobs that wait for one.
                self.apply_transition(|scheduler| {
                    (
                        scheduler.start_on_caller(now),
                        Effects::dispatch_if(S::HAS_RATE_LIMIT),
                    )
                })
            });
        if let Err(reason) = permission {
            return Err(Rejected { job, reason });
        }
        self.record_outcome(HooksOf::<S>::CALLER.run_job(job));
        HooksOf::<S>::propagate_panic();
        Ok(Admission::RanOnCaller)
    }

    fn record_discard(&self) -> Admission {
        self.lock_scheduler(|scheduler| increment_counter(&mut scheduler.counters.dropped));
        HooksOf::<S>::CALLER.emit_event(Event::Discarded);
        HooksOf::<S>::propagate_panic();
        Admission::Discarded
    }

    /// Counts and reports a job that is being returned to its submitter.
    #[inline]
    pub(crate) fn record_rejection<J>(&self, rejected: Rejected<J>) -> Rejected<J> {
        self.record_reason(rejected.reason);
        rejected
    }

    #[cold]
    fn record_reason(&self, reason: Reason) {
        self.lock_scheduler(|scheduler| increment_counter(&mut scheduler.counters.rejected));
        HooksOf::<S>::CALLER.emit_event(Event::Rejected(reason));
        HooksOf::<S>::propagate_panic();
    }
}

/// A pool as its custom policy sees it.
struct RejectionContext<S: Spec>(&'static Executor<S>);

type Handler<J, S> = fn(J, &RejectionContext<S>) -> SubmitResult<J>;

/// A job is detached while a handler has it, unless the handler submits it to this pool after all.
fn reattach_job<J: Task>(job: J, submit: impl FnOnce(J) -> SubmitResult<J>) -> SubmitResult<J> {
    job.set_ownership(Ownership::Pool);
    submit(job).inspect_err(|rejected| rejected.job.set_ownership(Ownership::Detached))
}

impl<S: Spec> FullPool for RejectionContext<S> {
    fn try_execute<J: Task>(&self, job: J) -> SubmitResult<J> {
        reattach_job(job, |job| self.0.try_submit_task(job))
    }

    fn execute_timeout<J: Task>(&self, job: J, timeout: Duration) -> SubmitResult<J> {
        const { Executor::<S>::check_can_wait() };
        reattach_job(job, |job| self.0.submit_task_within(job, Some(timeout)))
    }

    fn run_on_caller<J: Task>(&self, job: J) -> SubmitResult<J> {
        const { check_detects_interrupts::<S>() };
        // SAFETY: see `SubmitResult`.
        reattach_job(job, |job| unsafe {
            Job::with_erased(job, |job| self.0.run_on_caller(job))
        })
    }

    fn keep<J: Task>(&self, job: J) -> impl FnOnce() + Send + 'static {
        into_closure::<S>(Job::new(job))
    }

    fn stats(&self) -> Stats {
        self.0.stats()
    }
}

fn into_closure<S: Spec>(job: JobOf<S>) -> impl FnOnce() + Send + 'static {
    move || {
        HooksOf::<S>::CALLER.run_job(job);
        HooksOf::<S>::propagate_panic();
    }
}
