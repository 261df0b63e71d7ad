//! Moves nodes between the lists to match their inputs.

use core::hint::cold_path;

use portable_atomic::Ordering::Relaxed;

use super::{AdmitResult, Effects, Scheduler, SubmitContext};
use crate::backend::TickSource;
use crate::error::{Cancel, Reason, Rejected};
use crate::job::RawTask;
use crate::layer::timers::TimerSlot;
use crate::node::flag::*;
use crate::node::{Disposal, Listeners, ShutdownHook};
use crate::node::{Node, NodeKind, NodeRef, NodeRun, Scheduled, TimerNode, TimerRef};
use crate::spec::{ClockOf, JobOf, Spec};
use crate::time::{Deadline, NEVER, Now};
use crate::util::heap::Heap;
use crate::util::increment_counter;
use crate::util::list::List;

/// The state of a node that waits for one run, and nothing else.
const ARMED_ONE_SHOT: usize = DELAYED | ARMED | ONE_SHOT;

/// What the context that has claimed the timer heap has left to do.
pub struct TimerPass {
    pub heap: Heap<TimerNode>,
    /// The first of the nodes whose entries in `heap` it must update.
    pub next_change: Option<TimerRef>,
    /// It then expires the deadlines up to this tick. The tick precedes those of later changes.
    pub expiry_tick: u64,
    /// Whether an earlier claim began the pass, so that another must follow for the later changes.
    pub is_resumed: bool,
}

/// The `next_change` and the `expiry_tick` of a pass that has yielded to an urgent job.
pub(super) type SuspendedPass = (TimerRef, u64);

/// The flags that can be set only on a backend whose clock can lag.
const fn get_relative_mask<S: Spec>() -> usize {
    if ClockOf::<S>::CAN_LAG { RELATIVE } else { 0 }
}

impl<S: Spec> Scheduler<S> {
    /// Adds a run if `push_job` succeeds.
    #[inline(always)]
    pub fn submit_to_lane(
        &mut self,
        node: NodeRef,
        push_job: impl FnOnce() -> bool,
        context: &mut SubmitContext,
    ) -> Result<((), Effects), Reason> {
        self.check_accepts(context)?;
        push_job().ok_or(Reason::Full)?;
        node.state.update(|state| state + PENDING_RUN);
        if node.has_flag(READY | RUNNING) {
            return Ok(((), Effects::NONE));
        }
        self.accept_ready_node(node, context.now);
        Ok(((), self.notify_worker(context.now)))
    }

    #[inline(always)]
    pub fn submit_immediate(
        &mut self,
        node: NodeRef,
        context: &mut SubmitContext,
    ) -> Result<(Scheduled, Effects), Reason> {
        self.check_accepts(context)?;
        if node.has_flag(PENDING_RUN) {
            return Ok((Scheduled::Coalesced, Effects::NONE));
        }
        self.submit_to_lane(node, || true, context)
            .map(|((), effects)| (Scheduled::New, effects))
    }

    /// A dispatch must follow.
    pub fn cancel_immediate(&mut self, node: NodeRef) -> Cancel {
        let is_stopped = self.run_state.is_stopped();
        if node.has_flag(if is_stopped { CONTINUED } else { READY }) {
            node.clear_flags(READY | CONTINUED);
            self.ready.remove(node);
            self.counters.withdrawn = self.counters.withdrawn.wrapping_add((!is_stopped).into());
        }
        node.cancel_runs(0)
    }

    /// Makes the hook's node due for its last run, once. A dispatch must follow.
    pub fn trigger_hook(&mut self, hook: &ShutdownHook, now: Now) {
        if !hook.is_triggered.load(Relaxed) {
            hook.is_triggered.store(true, Relaxed);
            if let Some(node) = hook.node.get().filter(|_| hook.needs_run.get()) {
                node.set_due();
                self.place_node(node, now);
            }
        }
    }

    /// The fast path of making a work item due, for one that is idle.
    #[inline(always)]
    pub fn try_submit_idle(&mut self, node: TimerRef, now: Now) -> (bool, Effects) {
        if node.has_flag(!CHANGED) || !self.has_accepting_worker() {
            return (false, Effects::NONE);
        }
        node.set_flags(PENDING_RUN);
        self.accept_ready_node(node.as_node(), now);
        (true, self.notify_worker(now))
    }

    /// The fast path of scheduling a one-shot run at `deadline`, for a node that is idle or has only
    /// such a run. That run is kept if it is earlier, unless the new one `replaces` it.
    #[inline(always)]
    pub fn try_arm_one_shot(
        &mut self,
        node: TimerRef,
        deadline: u64,
        replaces: bool,
        now: Now,
    ) -> (Option<Scheduled>, Effects) {
        let (true, Some(timers)) = (self.has_accepting_worker(), self.timers.first_mut()) else {
            return (None, Effects::NONE);
        };
        let scheduled = match node.state.get() & !CHANGED {
            0 => {
                node.set_flags(ARMED_ONE_SHOT);
                timers.delayed.push_back(node.as_node());
                increment_counter(&mut self.counters.accepted);
                Scheduled::New
            }
            ARMED_ONE_SHOT if replaces || deadline < node.one_shot_deadline.get() => {
                Scheduled::Coalesced
            }
            ARMED_ONE_SHOT => return (Some(Scheduled::Coalesced), Effects::NONE),
            _ => return (None, Effects::NONE),
        };
        node.one_shot_deadline.set(deadline);
        timers.arm_node(node, deadline);
        (Some(scheduled), self.notify_for_node(node, now))
    }

    /// Lets `edit` change the inputs of `node`, unless the submission is rejected.
    #[inline(always)]
    pub fn schedule_work(
        &mut self,
        node: TimerRef,
        is_periodic: bool,
        edit: impl FnOnce(&mut Listeners) -> bool,
        context: &mut SubmitContext,
    ) -> Result<(Scheduled, Effects), Reason> {
        if is_periodic && self.is_closing {
            return Err(Reason::ShutDown);
        }
        self.check_accepts(context)?;
        (!node.has_flag(CANCELING)).ok_or(Reason::Cancelled)?;
        let scheduled = if node.is_pending() {
            Scheduled::Coalesced
        } else {
            Scheduled::New
        };
        self.listeners
            .first_mut()
            .is_some_and(edit)
            .ok_or(Reason::Full)?;
        // Postponing a run can complete a flush.
        let is_watched = node.has_flag(WATCHED);
        self.place_node(node, context.now);
        let mut effects = self.notify_for_node(node, context.now);
        effects.needs_dispatch |= is_watched;
        Ok((scheduled, effects))
    }

    #[inline(always)]
    pub fn admit_delayed(
        &mut self,
        slots: &'static [TimerSlot<S::Words>],
        job: JobOf<S>,
        deadline: Deadline,
        context: &mut SubmitContext,
    ) -> AdmitResult<JobOf<S>> {
        let node = match (self.check_accepts(context), self.timers.first_mut()) {
            (Ok(()), Some(timers)) => timers
                .store_closure(slots, job)
                .map_err(|job| (job, Reason::Full)),
            (accepts, _) => Err((job, accepts.err().unwrap_or(Reason::Full))),
        };
        let node = node.map_err(|(job, reason)| Rejected { job, reason })?;
        if let Deadline::Absolute(tick) = deadline
            && let (Some(_), effects) = self.try_arm_one_shot(node, tick, true, context.now)
        {
            return Ok(((), effects));
        }
        node.add_one_shot(deadline);
        self.place_node(node, context.now);
        Ok(((), self.notify_for_node(node, context.now)))
    }

    #[cfg_attr(opt_goal = "speed", inline(always))]
    fn notify_for_node(&mut self, node: TimerRef, now: Now) -> Effects {
        if S::HAS_THREADS {
            let effects = self.notify_worker(now);
            // Postponing a run can complete a flush, or make the pool idle.
            return Effects {
                needs_dispatch: effects.needs_dispatch || self.has_observers(),
                ..effects
            };
        }
        let unpark = (node.has_flag(READY) || self.has_unowned_deadline(now)).then_some(0);
        Effects {
            unpark,
            ..Effects::dispatch_if(S::HAS_WAITERS && self.has_observers())
        }
    }

    #[inline(always)]
    fn accept_ready_node(&mut self, node: NodeRef, now: Now) {
        increment_counter(&mut self.counters.accepted);
        self.link_ready_node(node, now);
    }

    #[cfg_attr(opt_goal = "speed", inline(always))]
    fn link_ready_node(&mut self, node: NodeRef, now: Now) {
        node.set_flags(READY);
        node.sequence.set(self.queue.get_push_count());
        if S::HAS_MONITOR && !node.has_flag(RELATIVE_ONE_SHOT) {
            node.timestamp.set(now.tick);
        }
        self.ready.push_back(node);
        self.disable_fast_pop();
    }

    /// The fast path of ending a lane's run and taking the next job, if that is the same lane's. It
    /// is for pools whose only nodes are lanes, since the test makes a work item slower.
    #[inline(always)]
    pub fn try_continue_lane(&mut self, node: NodeRef) -> Option<NodeRun> {
        let can_continue =
            !(cfg!(opt_goal = "size") || S::HAS_TIMERS || S::TIMES_JOBS || S::HAS_FORKS)
                && node.has_flag(ANY_PENDING)
                && self.run_state.starts_jobs()
                && self.queue.is_empty()
                && self.count_eager() == 0
                && !self.exceeds_max_size();
        can_continue.then(|| {
            increment_counter(&mut self.counters.accepted);
            node.state.update(|state| state + READY - RUNNING);
            node.begin_pending_run()
        })
    }

    /// Ends a worker's run of `node`. If that takes the slow path, this returns whether a dispatch must
    /// follow.
    #[cfg_attr(opt_goal = "speed", inline(always))]
    pub fn finish_node(&mut self, node: NodeRef, now: Now) -> Option<bool> {
        let state = node.state.get() - RUNNING;
        node.state.set(state);
        if state == 0 {
            return None;
        }
        if (!S::HAS_TIMERS || state & !ANY_PENDING == 0) && !self.run_state.is_stopped() {
            self.accept_ready_node(node, now);
            return None;
        }
        cold_path();
        self.end_run(node, now);
        if self.run_state.is_stopped() && node.is_due() && !node.has_flag(DELAYED | RETURNED) {
            node.set_flags(CONTINUED);
            self.link_ready_node(node, now);
        }
        Some(S::HAS_THREADS || state & WATCHED != 0)
    }

    #[cold]
    fn end_run(&mut self, node: NodeRef, now: Now) {
        node.clear_flags(RUNNING | CANCELED | CANCELING);
        if let Some(node) = node.as_timer().filter(|_| S::HAS_TIMERS) {
            self.record_progress(node, 1);
            self.cancel_endless_runs(node);
            self.place_node(node, now);
        }
    }

    /// During shutdown, cancels the runs of a work item that would delay termination indefinitely.
    #[inline]
    fn cancel_endless_runs(&mut self, node: TimerRef) {
        if self.is_closing && !node.has_flag(RETURNED) {
            let is_lane = node.kind == NodeKind::TimedLane;
            node.clear_flags(if is_lane { 0 } else { ANY_PERIODIC });
            if !self.run_state.accepts_jobs() && node.get_deadline() == NEVER {
                node.clear_flags(ONE_SHOT);
                if node.has_flag(PERIODIC) && !node.is_due() && !self.run_state.is_stopped() {
                    node.disposal.set(Disposal::DropAll);
                    node.set_due();
                }
            }
        }
    }

    /// Derives the location of a work item or delayed closure from its inputs. The functions that are
    /// named as fast paths do the same for the most common states.
    #[inline(never)]
    pub fn place_node(&mut self, timer: TimerRef, now: Now) {
        self.record_progress(timer, 0);
        let (Some(timers), node) = (self.timers.first_mut(), timer.as_node()) else {
            return;
        };
        let state = node.state.get();
        let is_ready = state & RUNNING == 0 && node.is_due();
        if self.run_state.is_stopped() || state & RETURNED != 0 {
            cold_path();
            // The node belongs to the iterator of unstarted jobs, unless it is continued.
            if state & CONTINUED != 0 && !is_ready {
                node.clear_flags(READY | CONTINUED);
                self.ready.remove(node);
            }
            return;
        }
        let location = if is_ready {
            READY
        } else if state & ANY_DEADLINE == 0 {
            0
        } else if state & RUNNING == 0 {
            DELAYED | ARMED
        } else {
            DELAYED
        };
        node.state
            .set(state & !(READY | DELAYED | ARMED) | location);
        if state & (ARMED | get_relative_mask::<S>()) != 0 {
            timers.record_change(timer);
        }
        if state & get_relative_mask::<S>() != 0 {
            timers.lower_alarm(0);
        }
        if location & ARMED != 0 {
            timers.arm_node(timer, timer.get_deadline());
        }
        let (previous_list, list) = (state & (READY | DELAYED), location & (READY | DELAYED));
        if list == previous_list {
            return;
        }
        match previous_list {
            0 => increment_counter(&mut self.counters.accepted),
            READY => self.ready.remove(node),
            _ => timers.unlink_delayed(node),
        }
        match list {
            0 => increment_counter(&mut self.counters.withdrawn),
            READY => self.link_ready_node(node, now),
            _ => timers.delayed.push_back(node),
        }
    }

    /// Reports `run_count` finished runs to the callers that wait for `node`, and whether any run is
    /// left.
    #[inline(always)]
    fn record_progress(&mut self, node: TimerRef, run_count: u32) {
        if node.has_flag(WATCHED) {
            cold_path();
            let is_complete = !node.is_due() && !node.has_flag(RUNNING);
            if is_complete {
                node.clear_flags(WATCHED);
            }
            let progress = if is_complete {
                TimerNode::MAX_OUTSTANDING_RUNS
            } else {
                run_count
            };
            node.progress_count
                .update(|count| count.wrapping_add(progress));
            self.notify_observers();
        }
    }

    /// Returns whether the timers need a pass. With [`Now::UNREAD`], whether any timer is armed.
    #[inline(always)]
    pub fn is_alarm_due(&self, now: Now) -> bool {
        self.timers
            .first()
            .is_some_and(|timers| timers.is_alarm_due(now.tick))
    }

    fn get_suspended_pass(&mut self) -> Option<&mut Option<SuspendedPass>> {
        self.suspended_pass.first_mut()?.first_mut()
    }

    /// Begins a pass over the timers, or resumes the one that was suspended.
    #[inline]
    pub fn claim_timer_heap(&mut self, now: Now) -> Option<TimerPass> {
        if let Some(job_timers) = self.job_timers.first_mut() {
            job_timers.timer_pass_tick = now.tick;
        }
        let suspended_pass = self.get_suspended_pass().and_then(|pass| *pass);
        let timers = self
            .timers
            .first_mut()
            .filter(|_| !self.run_state.is_stopped())?;
        let heap = timers.claim_heap()?;
        let (next_change, expiry_tick) = match suspended_pass {
            Some((next_change, expiry_tick)) => (Some(next_change), expiry_tick),
            None => (timers.take_changes(), now.tick),
        };
        Some(TimerPass {
            heap,
            next_change,
            expiry_tick,
            is_resumed: suspended_pass.is_some(),
        })
    }

    /// Unlinks the first node of a claimed change list. Returns the next one, and the key and
    /// sequence with which `node` belongs in the heap. `base_tick` was read after the claim.
    #[inline(always)]
    pub fn take_change(
        &mut self,
        node: TimerRef,
        base_tick: Option<u64>,
    ) -> (Option<TimerRef>, Option<(u64, usize)>) {
        let next_change = node.next_change.get();
        node.clear_flags(CHANGED);
        #[cfg(feature = "ffi")]
        self.begin_heap_update(node);
        if node.has_flag(get_relative_mask::<S>())
            && let Some(timers) = self.timers.first_mut()
        {
            // An alarm of zero shows that a relative deadline was set after the claim, and so
            // possibly after `base_tick` was read.
            if let Some(base_tick) = base_tick.filter(|_| !timers.is_alarm_due(0)) {
                node.resolve_deadlines(base_tick);
            } else {
                timers.record_change(node);
                timers.lower_alarm(0);
            }
        }
        (
            next_change,
            node.has_flag(ARMED)
                .then(|| (node.get_deadline(), node.sequence.get())),
        )
    }

    /// For a node that has left the heap because its key is not after `now`.
    #[inline(always)]
    pub fn expire_timer(&mut self, node: TimerRef, now: Now) {
        if node.state.get() == ARMED_ONE_SHOT
            && !self.run_state.is_stopped()
            && let Some(timers) = self.timers.first_mut()
        {
            // This is the fast path. The node is unchanged, so its key is its deadline.
            timers.delayed.remove(node.as_node());
            node.state.set(PENDING_RUN);
            self.link_ready_node(node.as_node(), now);
        } else if node.has_flag(ARMED) {
            cold_path();
            // A node that has been postponed since it was inserted is in the change list.
            node.expire_deadlines(now.tick);
            if node.is_due() {
                node.clear_flags(ARMED);
                self.place_node(node, now);
            }
        }
    }

    /// Ends or suspends a pass over the timers. Returns whether another context has needed the heap meanwhile.
    #[inline]
    pub fn release_timer_heap(&mut self, pass: TimerPass, now: Now) -> bool {
        let mut has_unapplied_changes = false;
        if let Some(suspended_pass) = self.get_suspended_pass() {
            *suspended_pass = pass.next_change.map(|node| (node, pass.expiry_tick));
            // A resumed pass has cleared the alarm, and has not taken the change list.
            has_unapplied_changes = suspended_pass.is_some() || pass.is_resumed;
        }
        let is_contended = self.timers.first_mut().is_some_and(|timers| {
            timers.release_heap(pass.heap);
            if has_unapplied_changes {
                // Only an alarm of zero covers a relative deadline.
                timers.lower_alarm(if ClockOf::<S>::CAN_LAG {
                    0
                } else {
                    pass.expiry_tick
                });
            }
            if self.run_state.is_stopped() {
                timers.clear_alarm();
            }
            timers.is_heap_contended
        });
        #[cfg(feature = "ffi")]
        self.end_heap_updates(is_contended);
        // An early alarm may have been all that kept the pool from being idle.
        self.observe_conditions(now);
        is_contended
    }

    /// Returns whether a timer may be due and not ready yet.
    #[inline]
    pub(super) fn has_due_timer(&self, now: Now) -> bool {
        self.is_alarm_due(now)
            || self
                .timers
                .first()
                .is_some_and(|timers| timers.is_heap_claimed)
    }

    /// Returns the number of calls of [`review_delayed_node`](Self::review_delayed_node) that visit
    /// every delayed node.
    pub fn count_delayed(&self) -> usize {
        self.timers.first().map_or(0, |timers| timers.delayed.len())
    }

    /// Moves the first delayed node to `returned`, if that is given and the node is not due.
    /// Otherwise moves it to the end of the list, and cancels its runs that would delay termination
    /// indefinitely. Returns a closure for the caller to drop.
    pub fn review_delayed_node(
        &mut self,
        returned: Option<&mut List<Node>>,
        now: Now,
    ) -> Option<JobOf<S>> {
        let timers = self
            .timers
            .first_mut()
            .filter(|_| !self.run_state.is_stopped())?;
        let node = timers.delayed.front()?;
        let timer = node.as_timer()?;
        if let Some(returned) =
            returned.filter(|_| !node.is_due() && timer.get_deadline() > now.tick)
        {
            timers.unlink_delayed(node);
            timers.record_change(timer);
            node.clear_flags(ARMED);
            node.set_flags(RETURNED);
            returned.push_back(node);
            increment_counter(&mut self.counters.withdrawn);
            return None;
        }
        timers.delayed.pop_front();
        timers.delayed.push_back(node);
        let state = node.state.get();
        self.cancel_endless_runs(timer);
        if node.state.get() == state {
            return None;
        }
        self.place_node(timer, now);
        self.timers
            .first_mut()
            .filter(|_| node.kind == NodeKind::DelayedClosure)?
            .take_closure(node)
    }

    /// Returns the start order of the closure in timer slot `index`, if it has this `id`.
    pub fn inspect_delayed(&self, index: usize, id: usize) -> Option<u64> {
        let node = self.find_delayed(index, id)?;
        Some(if node.is_due() {
            0
        } else {
            node.get_deadline()
        })
    }

    /// Takes the closure in timer slot `index`, if it has this `id`.
    pub fn withdraw_delayed(&mut self, index: usize, id: usize, now: Now) -> Option<JobOf<S>> {
        let node = self.find_delayed(index, id)?;
        node.clear_schedule();
        self.place_node(node, now);
        self.timers.first_mut()?.take_closure(node.as_node())
    }

    /// Returns whether timer slot `index` has the closure with this `id`, and a shutdown has returned it.
    pub fn is_delayed_returned(&self, index: usize, id: usize) -> bool {
        let node = self
            .timers
            .first()
            .and_then(|timers| timers.inspect_closure(index, |job| job.matches_id(id)));
        node.is_some_and(|node| self.run_state.is_stopped() || node.has_flag(RETURNED))
    }

    fn find_delayed(&self, index: usize, id: usize) -> Option<TimerRef> {
        let timers = self
            .timers
            .first()
            .filter(|_| !self.run_state.is_stopped())?;
        timers
            .inspect_closure(index, |job| job.matches_id(id))
            .filter(|node| !node.has_flag(RETURNED))
    }

    /// For the holder of a node that was returned as unstarted. Ends the holder's previous run, if
    /// it `has_run`, and begins the next. A scheduled run is due now, or is cancelled if the holder
    /// `is_dropping` the node. A worker that has the node performs that run itself.
    pub fn continue_detached(
        &mut self,
        node: NodeRef,
        has_run: bool,
        is_dropping: bool,
        now: Now,
    ) -> Option<NodeRun> {
        if has_run {
            self.end_run(node, now);
        }
        node.disposal.set(if is_dropping {
            Disposal::DropAll
        } else {
            Disposal::RunAll
        });
        if node.has_flag(ANY_DEADLINE) && (!is_dropping || node.kind == NodeKind::TimedLane) {
            node.set_due();
        }
        node.clear_flags(ANY_ONE_SHOT | ANY_PERIODIC);
        if node.is_due() && !node.has_flag(RUNNING | READY) {
            return Some(node.begin_run());
        }
        node.clear_flags(RETURNED | RESUBMITTED);
        node.is_detached.set(false);
        None
    }
}
