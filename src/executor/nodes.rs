//! A pool as the queue of lanes and work items.

use core::time::Duration;

use super::Executor;
use crate::backend::Wait;
use crate::error::{Cancel, Reason, Rejected};
use crate::node::{
    Access, Listeners, Node, NodeRef, PushFunction, RawImmediateQueue, RawLaneQueue, RawTimerQueue,
    Scheduled, TimerQueue, TimerRef, WorkQueue,
};
use crate::scheduler::{Effects, Scheduler, SubmitContext};
use crate::spec::{Spec, TimerSlots, WaitOf};
use crate::time::{Deadline, NEVER, Now};
use crate::util::storage::{Capacity, Present};

/// What a caller that waits for a job has achieved by trying to run it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JoinProgress {
    /// It has run a job, possibly that one.
    RanJob,
    /// Another context will run the job, if any does.
    MustBlock,
    /// The caller is a worker, or has preempted one on the same stack.
    WouldDeadlock,
}

impl<S: Spec> Executor<S> {
    /// Polls for one job on behalf of a caller that waits, unless that is a worker already: another
    /// job might wait for the caller's own.
    #[inline]
    pub(crate) fn try_poll_for_waiter(&'static self) -> JoinProgress {
        let is_worker = || {
            self.get_worker_index().is_some()
                || !WaitOf::<S>::IS_PRESENT
                    && self.lock_scheduler(|scheduler| scheduler.count_active_workers() > 0)
        };
        // The only slot of a pool is in use if the caller is a worker, so that poll does nothing.
        if !S::HAS_THREADS && (S::WORKERS == 1 || !is_worker()) && self.poll_internally(1) > 0 {
            JoinProgress::RanJob
        } else if is_worker() {
            JoinProgress::WouldDeadlock
        } else {
            JoinProgress::MustBlock
        }
    }

    /// Waits until `is_done`, which is called under the lock. A polled pool runs jobs meanwhile.
    #[inline]
    pub(super) fn wait_for_node(
        &'static self,
        node: TimerRef,
        deadline: u64,
        is_done: impl Fn(&mut Scheduler<S>) -> bool,
    ) -> Result<(), Reason> {
        if WaitOf::<S>::IS_PRESENT && deadline == NEVER {
            let thread_id = self.platform.wait.get_thread_id();
            let is_held = self
                .lock_scheduler(|scheduler| scheduler.is_node_held_by(node.as_node(), thread_id));
            (!is_held).ok_or(Reason::WouldDeadlock)?;
        }
        if S::HAS_THREADS {
            let reason = if self.prepare_wait().is_some() {
                Reason::TimedOut
            } else {
                Reason::WouldDeadlock
            };
            return self
                .wait_with_deadline(deadline, |scheduler, _| is_done(scheduler))
                .ok_or(reason);
        }
        let mut error = None;
        while !self.lock_scheduler(&is_done) {
            error.map_or(Ok(()), Err)?;
            let progress = (!self.is_in_interrupt()).then(|| self.try_poll_for_waiter());
            // A caller that can block is on one of several cores, and another core has the item.
            let can_continue = progress == Some(JoinProgress::RanJob)
                || progress == Some(JoinProgress::MustBlock) && self.platform.can_block();
            error = match can_continue {
                true => self
                    .platform
                    .has_passed(deadline)
                    .then_some(Reason::TimedOut),
                false => Some(Reason::WouldDeadlock),
            };
        }
        Ok(())
    }

    /// The general way to submit a work item. `edit` changes its inputs under the lock.
    #[cold]
    #[inline(never)]
    fn schedule_work(
        &'static self,
        node: TimerRef,
        is_periodic: bool,
        edit: &mut dyn FnMut(&mut Listeners) -> bool,
    ) -> Result<Scheduled, Reason> {
        self.submit_node(|scheduler, context| {
            scheduler.schedule_work(node, is_periodic, &mut *edit, context)
        })
    }

    #[inline(always)]
    fn submit_node<R>(
        &'static self,
        mut attempt: impl FnMut(&mut Scheduler<S>, &mut SubmitContext) -> Result<(R, Effects), Reason>,
    ) -> Result<R, Reason> {
        const {
            assert!(
                S::Words::COUNT >= 2,
                "`shutdown_now` returns a lane or a work item as a job of two words: raise the pool's WORDS parameter"
            );
        }
        self.enable_slow_path();
        let result = self.run_admission(
            (),
            #[inline(always)]
            |scheduler, job, context| {
                attempt(scheduler, context).map_err(|reason| Rejected { job, reason })
            },
        );
        result.map_err(|rejected| self.record_rejection(rejected).reason)
    }
}

impl<S: Spec> WorkQueue for Executor<S> {}

#[diagnostic::do_not_recommend]
impl<S: Spec> TimerQueue for Executor<S> where TimerSlots<S>: Present {}

impl<S: Spec> RawImmediateQueue for Executor<S> {
    fn submit_immediate(&'static self, node: NodeRef) -> Result<Scheduled, Reason> {
        self.submit_node(
            #[inline(always)]
            |scheduler, context| scheduler.submit_immediate(node, context),
        )
    }

    fn cancel_immediate(&'static self, node: NodeRef) -> Cancel {
        self.update_state(|scheduler, _| scheduler.cancel_immediate(node))
    }

    fn read_flags(&self, node: &Node) -> usize {
        self.lock_scheduler(|_| node.state.get())
    }
}

impl<S: Spec> RawLaneQueue for Executor<S> {
    unsafe fn submit_to_lane(
        &'static self,
        node: NodeRef,
        job: *const (),
        push_job: PushFunction,
    ) -> Result<(), Reason> {
        // SAFETY: the caller guarantees that this call is sound under the lock.
        let push_job = || unsafe { push_job(node, job) };
        self.submit_node(
            #[inline(always)]
            |scheduler, context| scheduler.submit_to_lane(node, push_job, context),
        )
    }

    fn count_pending_runs(&self, node: &Node) -> usize {
        self.lock_scheduler(|_| node.count_pending_runs())
    }
}

impl<S: Spec> RawTimerQueue for Executor<S> {
    #[cfg_attr(feature = "ffi", inline(always))] // The C API also calls it directly.
    fn submit_work(&'static self, node: TimerRef) -> Result<Scheduled, Reason> {
        const {
            assert!(
                S::HAS_TIMERS,
                "this pool has no timers: add `Timers<N>` to its parameter L"
            )
        };
        let now = self.read_job_clock();
        let is_submitted = self.apply_transition(
            #[inline(always)]
            |scheduler| scheduler.try_submit_idle(node, now),
        );
        if is_submitted {
            return Ok(Scheduled::New);
        }
        self.schedule_work(node, false, &mut move |_| {
            node.set_due();
            true
        })
    }

    fn delay_work(
        &'static self,
        node: TimerRef,
        delay: &Duration,
        replaces: bool,
    ) -> Result<Scheduled, Reason> {
        let deadline = self.platform.get_deadline(*delay);
        if let Deadline::Absolute(tick) = deadline {
            let now = self.read_job_clock();
            let scheduled = self.apply_transition(
                #[inline(always)]
                |scheduler| scheduler.try_arm_one_shot(node, tick, replaces, now),
            );
            if let Some(scheduled) = scheduled {
                return Ok(scheduled);
            }
        }
        self.schedule_work(node, false, &mut move |_| {
            if replaces {
                node.replace_next_run(deadline);
            } else {
                node.add_one_shot(deadline);
            }
            true
        })
    }

    fn access_work(
        &'static self,
        node: TimerRef,
        access: Access,
        body: &mut dyn FnMut(&mut Listeners) -> bool,
    ) -> Result<Scheduled, Reason> {
        match access {
            Access::Read => {
                _ = self.lock_scheduler(|scheduler| scheduler.listeners.first_mut().map(body))
            }
            Access::Update => {
                let now = self.read_job_clock();
                self.apply_transition(|scheduler| {
                    scheduler.listeners.first_mut().map(body);
                    scheduler.place_node(node, now);
                    ((), Effects::dispatch_if(true))
                });
            }
            Access::Submit | Access::SubmitPeriodic => {
                return self.schedule_work(node, access == Access::SubmitPeriodic, body);
            }
        }
        Ok(Scheduled::Coalesced)
    }

    fn read_time(&self) -> Now {
        self.platform.read_clock()
    }

    fn read_clock(&self, delay: &Duration) -> (Now, Deadline) {
        (self.read_time(), self.platform.get_deadline(*delay))
    }

    fn wait_for_work(
        &'static self,
        node: TimerRef,
        timeout: &Duration,
        is_done: &dyn Fn() -> bool,
    ) -> Result<(), Reason> {
        let deadline = self.platform.get_timeout_tick(*timeout);
        self.wait_for_node(node, deadline, |_| is_done())
    }
}
