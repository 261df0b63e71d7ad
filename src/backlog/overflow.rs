//! Overflow mode, which stores only the requests that the pool rejects.

use super::runner::get_outcome;
use super::store::Outcome as AttemptOutcome;
use super::{Backlog, Flash, Id, Rejected, Request};
use crate::backend::Backend;
use crate::job::{Outcome, RawTask, RunContext, Task};
use crate::submitter::Submitter;
use crate::util::unwind::{catch, drop_panic_payload, resume};

/// Where [`Backlog::execute_or_store`] has put a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Placed {
    /// The pool accepted the request as an ordinary job. It has no id, and a reset loses it, as does dropping
    /// the result of `shutdown_now`.
    InPool,
    /// It is on the flash, and is run at least once.
    Stored(Id),
}

/// A request as a job. Unlike a closure, it gives access to the request after a rejection.
struct VolatileRequest<T: 'static, R> {
    backlog: &'static T,
    request: R,
}

impl<B, R, F, const PAGES: usize, const RUNNERS: usize, const HISTORY: usize, const BYTES: usize>
    Backlog<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>
where
    B: Backend,
    R: Request,
    F: Flash,
{
    /// Submits `request` to `pool` if that has free capacity, and otherwise [stores](Self::submit)
    /// it.
    ///
    /// This avoids flash wear while the pool has capacity. A request in the pool is never evicted, and
    /// is stored unless it succeeds. It does not wait for requests that are stored already. The request and
    /// one more word must fit in the pool's `WORDS`.
    ///
    /// # Errors
    /// As for [`submit`](Self::submit). So in an interrupt, a request that the pool rejects is
    /// returned.
    pub fn execute_or_store<const WORDS: usize>(
        &'static self,
        pool: Submitter<WORDS>,
        request: R,
    ) -> Result<Placed, Rejected<R, F::Error>> {
        let backlog = self;
        match pool.try_execute(VolatileRequest { backlog, request }) {
            Ok(_) => Ok(Placed::InPool),
            Err(rejected) => self.submit(rejected.job.request).map(Placed::Stored),
        }
    }
}

impl<B, R, F, const PAGES: usize, const RUNNERS: usize, const HISTORY: usize, const BYTES: usize>
    Task for VolatileRequest<Backlog<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>, R>
where
    B: Backend,
    R: Request,
    F: Flash,
{
}

// SAFETY: the type is `'static`.
unsafe impl<
    B,
    R,
    F,
    const PAGES: usize,
    const RUNNERS: usize,
    const HISTORY: usize,
    const BYTES: usize,
> RawTask for VolatileRequest<Backlog<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>, R>
where
    B: Backend,
    R: Request,
    F: Flash,
{
    const IS_EVICTABLE: bool = false;

    fn run(self, context: &RunContext) -> Outcome {
        let result = catch(|| Some(self.request.run(None)));
        let outcome = get_outcome::<R>(&result);
        if outcome == AttemptOutcome::Succeeded {
            return Outcome::Succeeded;
        }
        // A job can fail only once, so two errors are reported as a pair.
        match (
            result,
            self.backlog.store_request(&self.request, Some(outcome)),
        ) {
            (Ok(Some(Err(error))), Ok(_)) if outcome == AttemptOutcome::Failed => {
                context.report_error(error)
            }
            (Ok(Some(Err(error))), Err(store_error)) => context.report_error((error, store_error)),
            (Ok(_), _) => Outcome::Succeeded,
            (Err(panic), Ok(_)) => resume(panic),
            (Err(panic), Err(store_error)) => {
                drop_panic_payload(panic);
                context.report_error(store_error)
            }
        }
    }
}
