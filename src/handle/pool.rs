//! A pool as a handle sees it, with its type erased.

use super::slot::state::*;
use super::slot::{CompletionListener, SlotHeader};
use crate::backend::{Backend, Platform, Wait};
use crate::error::{Reason, Unrun};
use crate::executor::{Executor, JoinProgress};
use crate::failure::JobError;

use crate::spec::{HooksOf, Spec, WaitOf};
use crate::time::NEVER;
use crate::util::unwind::defer;

pub(super) trait HandlePool<B: Backend>: Sync {
    fn get_platform(&self) -> &Platform<B>;

    /// Runs a job or blocks, for a caller that waits until `deadline` for a job that is in `state`.
    fn wait_for_job(
        &'static self,
        slot: &SlotHeader<B>,
        state: u32,
        deadline: Option<&u64>,
    ) -> Result<(), Reason>;

    /// Drops the job with this id, if it is queued.
    fn remove_job(&'static self, id: usize);

    /// Returns whether `shutdown_now` has been called.
    fn was_stopped(&self) -> bool;

    fn report_unobserved_error(&self, error: &dyn JobError);
}

impl<S: Spec> HandlePool<S::Backend> for Executor<S> {
    fn get_platform(&self) -> &Platform<S::Backend> {
        &self.platform
    }

    fn wait_for_job(
        &'static self,
        slot: &SlotHeader<S::Backend>,
        state: u32,
        deadline: Option<&u64>,
    ) -> Result<(), Reason> {
        (!self.is_in_interrupt()).ok_or(Reason::WouldDeadlock)?;
        deadline
            .is_none_or(|&deadline| !self.platform.has_passed(deadline))
            .ok_or(Reason::TimedOut)?;
        let progress = if state & STARTED != 0 {
            let runs_on_caller = self
                .get_worker_index()
                .is_some_and(|index| index + 1 == (state >> WORKER_SHIFT) as usize);
            if runs_on_caller {
                JoinProgress::WouldDeadlock
            } else {
                JoinProgress::MustBlock
            }
        } else if let Some(has_run) = slot.try_run_scoped(state) {
            if has_run {
                JoinProgress::RanJob
            } else {
                JoinProgress::MustBlock
            }
        } else {
            match self.try_poll_for_waiter() {
                JoinProgress::WouldDeadlock if state & (DETACHED | DELAYED) == 0 => {
                    self.try_run_inline(slot.get_address())
                }
                progress => progress,
            }
        };
        let deadline = deadline.copied().unwrap_or(NEVER);
        // After `shutdown_now`, only the holder of the unstarted jobs can end one of them.
        let waits_for_caller = || {
            WaitOf::<S>::IS_PRESENT
                && deadline == NEVER
                && state & STARTED == 0
                && self.is_held_by_caller(slot.get_address(), state & FETCHED != 0)
        };
        match progress {
            JoinProgress::RanJob => Ok(()),
            JoinProgress::MustBlock if waits_for_caller() => Err(Reason::WouldDeadlock),
            JoinProgress::MustBlock => slot.block_while((ENDED, 0), &self.platform, deadline),
            JoinProgress::WouldDeadlock => Err(Reason::WouldDeadlock),
        }
    }

    fn remove_job(&'static self, id: usize) {
        let job = self.withdraw_queued(id, false).ok().flatten();
        if let Some(job) = job.or_else(|| self.withdraw_delayed(id)) {
            self.drop_job(job, Unrun::Removed);
        }
    }

    fn was_stopped(&self) -> bool {
        self.lock_scheduler(|scheduler| scheduler.was_stopped)
    }

    fn report_unobserved_error(&self, error: &dyn JobError) {
        HooksOf::<S>::new(self.get_worker_index()).report_unobserved_error(error);
    }
}

impl<S: Spec> Executor<S> {
    /// Runs the queued job with this id out of order, for a worker that waits for it.
    #[cold]
    fn try_run_inline(&'static self, id: usize) -> JoinProgress {
        match self.withdraw_queued(id, true) {
            Ok(Some(job)) => {
                self.record_outcome(HooksOf::<S>::new(self.get_worker_index()).run_job(job));
                JoinProgress::RanJob
            }
            // Another worker has just taken it.
            Ok(None) => JoinProgress::MustBlock,
            Err(_) => JoinProgress::WouldDeadlock,
        }
    }
}

impl<B: Backend> SlotHeader<B> {
    /// Blocks once, if the state matches `condition` as in `replace_listener`.
    #[inline]
    pub fn block_while(
        &self,
        condition: (u32, u32),
        platform: &'static Platform<B>,
        deadline: u64,
    ) -> Result<(), Reason> {
        let token = platform.prepare_wait().ok_or(Reason::WouldDeadlock)?;
        // The token precedes the reading, so that a step of a manual clock is not missed.
        if !platform.has_passed(deadline)
            && self
                .replace_listener(condition, CompletionListener::Thread(token))
                .is_ok()
        {
            // Such a backend must not notify a thread that has stopped waiting.
            let _clear = defer(|| {
                if B::NOTIFIES_UNDER_LOCK {
                    self.clear_listener()
                }
            });
            platform.block_until(token, deadline);
        }
        Ok(())
    }
}
