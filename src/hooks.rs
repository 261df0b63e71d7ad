//! Calls into users' code: jobs, hooks and destructors. None of it runs under a lock, and a panic
//! in any of it is caught here.

use core::marker::PhantomData;

use crate::backend::Backend;
use crate::config::Config;
use crate::error::Unrun;
use crate::event::{Event, WorkerId};
use crate::failure::{Cause, Failure, JobError};
use crate::job::{Outcome, RawTask, RunContext};
use crate::util::unwind::{Panic, catch, catch_and_report};

/// Runs users' code on behalf of one worker, or of a caller of the pool.
pub(crate) struct Hooks<C, B> {
    context: RunContext,
    config: PhantomData<fn() -> (C, B)>,
}

impl<C: Config, B: Backend> Hooks<C, B> {
    pub const CALLER: Self = Self::new(None);

    #[inline]
    pub const fn new(worker_index: Option<usize>) -> Self {
        Self {
            context: RunContext::new(worker_index, Self::handle_failure),
            config: PhantomData,
        }
    }

    #[inline]
    pub fn get_worker_id(&self) -> WorkerId {
        WorkerId {
            pool: C::NAME,
            slot: self.context.get_worker_index(),
        }
    }

    #[inline]
    pub fn emit_event(&self, event: Event) {
        catch_and_report(
            || {
                log_event(C::NAME, event);
                C::on_event(event);
            },
            |payload| self.context.report_failure(Cause::HookPanicked(payload)),
        );
    }

    /// Runs `job` between its two events.
    #[inline(always)]
    pub fn run_job(&self, job: impl RawTask) -> Outcome {
        let worker = self.get_worker_id();
        self.emit_event(Event::JobStarting(worker));
        let outcome = self.context.catch_job_panic(
            #[inline(always)]
            || job.run(&self.context),
        );
        if outcome != Outcome::Reported {
            let failed = outcome == Outcome::Failed;
            self.emit_event(Event::JobEnded { worker, failed });
        }
        outcome
    }

    /// Runs a scoped job between its two events, and returns its panic for the scope's owner.
    #[inline]
    pub fn run_scoped_job(&self, job: impl RawTask) -> Option<Panic> {
        let worker = self.get_worker_id();
        self.emit_event(Event::JobStarting(worker));
        let result = catch(|| job.run(&self.context));
        let failed = !matches!(result, Ok(Outcome::Succeeded));
        self.emit_event(Event::JobEnded { worker, failed });
        result.err()
    }

    pub fn drop_job(&self, job: impl RawTask, reason: Unrun) {
        self.context
            .catch_drop_panic(|| job.drop_with_reason(reason));
    }

    /// Passes the failure handler an error whose job has already been counted as failed.
    pub fn report_unobserved_error(&self, error: &dyn JobError) {
        Self::call_handler(&Failure::new(self.get_worker_id(), Cause::Error(error)));
    }

    /// Emits a failed job's last event too, since that must precede the handler, and the error or
    /// payload exists only during this call.
    fn handle_failure(mut failure: Failure<'_>) {
        failure.worker.pool = C::NAME;
        let worker = failure.worker;
        if let Cause::Error(_) | Cause::JobPanicked(_) = failure.cause {
            let failed = true;
            Self::new(worker.slot).emit_event(Event::JobEnded { worker, failed });
        }
        Self::call_handler(&failure);
    }

    #[inline]
    pub fn call_handler(failure: &Failure<'_>) {
        // The process's panic hook has printed a panic of the handler, and there is no other handler.
        let _has_returned = catch_and_report(|| C::on_failure(failure), |_| ()).is_some();
        #[cfg(feature = "std")]
        if B::PROPAGATES_PANICS {
            let is_panic = !matches!(failure.cause, Cause::Error(_));
            let prefix = if _has_returned {
                ""
            } else {
                "`on_failure` panicked for "
            };
            if !_has_returned || is_panic && failure.is_unhandled.get() {
                let message = UNHANDLED_PANIC
                    .take()
                    .unwrap_or_else(|| std::format!("{prefix}{failure}"));
                UNHANDLED_PANIC.set(Some(message));
            }
        }
    }

    /// Panics if a panic on this thread was not handled. The pool's state must be consistent.
    #[inline(always)]
    pub fn propagate_panic() {
        #[cfg(feature = "std")]
        if B::PROPAGATES_PANICS
            && !std::thread::panicking()
            && let Some(message) = UNHANDLED_PANIC.take()
        {
            panic!("{message}");
        }
    }
}

#[cfg(feature = "std")]
std::thread_local! {
    /// The first failure that [`Hooks::propagate_panic`] has yet to raise.
    static UNHANDLED_PANIC: core::cell::Cell<Option<std::string::String>> = const { core::cell::Cell::new(None) };
}

/// Compiles to nothing without the `defmt` and `log` features.
#[inline]
fn log_event(pool_name: &'static str, event: Event) {
    macro_rules! log_at {
        ($level:ident) => {{
            // On a desktop, `defmt` would fail to link without a logger.
            #[cfg(all(feature = "defmt", target_os = "none"))]
            defmt::$level!("{=str}: {}", pool_name, event);
            #[cfg(feature = "log")]
            log::$level!(target: "staticpool", "{pool_name}: {event:?}");
            let _ = pool_name;
        }};
    }
    match event {
        Event::Rejected(_)
        | Event::Discarded
        | Event::Evicted
        | Event::Overran(_)
        | Event::WorkerRefused(_)
        | Event::JobEnded { failed: true, .. } => log_at!(warn),
        Event::WorkerStarted(_) | Event::WorkerStopped(_) | Event::Terminated => log_at!(debug),
        Event::JobStarting(_) | Event::JobEnded { .. } | Event::Stole(_) | Event::Unblocked(_) => {}
    }
}
