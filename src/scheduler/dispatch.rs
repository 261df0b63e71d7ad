//! Which workers and waiters must be notified, and which worker waits for the next deadline.
//!
//! [`Scheduler::take_effect`] depends only on the current state, not on what has changed. So after
//! any change it is enough to call it until it returns `None`, and no notification is lost.

use super::{RunState, Scheduler, WorkerClaim, WorkerState};
use crate::layer::rate::TokenBuckets;
use crate::spec::{Spec, TokenOf};
use crate::time::{NEVER, Now};
use crate::util::waiter::Notifier;

/// What the executor must do after a change.
#[derive(Clone, Copy)]
pub struct Effects {
    /// The worker to unpark. In a polled pool, this requests a poll.
    pub unpark: Option<usize>,
    pub cancel_unpark: Option<usize>,
    /// Whether [`Scheduler::take_effect`] may have more.
    pub needs_dispatch: bool,
}

impl Effects {
    pub const NONE: Self = Self {
        unpark: None,
        cancel_unpark: None,
        needs_dispatch: false,
    };

    #[inline(always)]
    pub const fn unpark(worker_index: usize) -> Self {
        Self {
            unpark: Some(worker_index),
            ..Self::NONE
        }
    }

    #[inline(always)]
    pub const fn dispatch_if(needs_dispatch: bool) -> Self {
        Self {
            needs_dispatch,
            ..Self::NONE
        }
    }
}

/// One step of a dispatch.
pub enum Effect<T> {
    UnparkWorker(usize),
    SpawnWorker(WorkerClaim),
    /// It is requested once: `can_spawn` must be false afterwards.
    RequestPoll,
    NotifyWaiter(Option<Notifier<T>>),
    /// Emit the last event, and then call [`Scheduler::terminate`].
    Terminate,
}

/// How to get another worker.
#[derive(PartialEq, Eq)]
enum Wakeup {
    NotifyIdle,
    Spawn,
}

impl<S: Spec> Scheduler<S> {
    /// Completes a change that may affect any decision. The fast paths stay disabled until their
    /// limits are recomputed.
    #[inline]
    pub fn request_dispatch(&mut self, now: Now) -> Effects {
        self.disable_fast_push();
        self.disable_fast_pop();
        self.observe_conditions(now);
        Effects::dispatch_if(true)
    }

    pub fn take_effect(&mut self, can_spawn: bool, now: Now) -> Option<Effect<TokenOf<S>>> {
        if S::HAS_THREADS {
            let wakeup = self.select_wakeup(now);
            if (wakeup == Some(Wakeup::NotifyIdle) || self.is_drained())
                && let Some(worker_index) = self.notify_free_worker().unpark
            {
                return Some(Effect::UnparkWorker(worker_index));
            }
            if let Some(worker_index) = self.find_unneeded_owner(now) {
                self.workers.set_state(worker_index, WorkerState::Notified);
                return Some(Effect::UnparkWorker(worker_index));
            }
            if wakeup == Some(Wakeup::Spawn)
                && can_spawn
                && let Some(claim) = self.claim_worker()
            {
                return Some(if S::SPAWNS_THREADS {
                    Effect::SpawnWorker(claim)
                } else {
                    self.commit_spawn(claim);
                    Effect::UnparkWorker(claim.worker_index)
                });
            }
        } else if can_spawn && (self.has_job_for_poll(now) || self.has_unowned_deadline(now)) {
            return Some(Effect::RequestPoll);
        }
        self.observe_conditions(now);
        if let Some(notifier) = self.pop_ready_waiter(now) {
            return Some(Effect::NotifyWaiter(notifier));
        }
        if self.run_state < RunState::Tidying
            && self.is_drained()
            && self.workers.count_in_state(WorkerState::Unused) == S::WORKERS
        {
            self.run_state = RunState::Tidying;
            return Some(Effect::Terminate);
        }

        self.update_pop_limit();
        None
    }

    /// A quick test of whether a change has any effects.
    #[cfg_attr(opt_goal = "speed", inline(always))]
    pub(super) fn needs_dispatch(&self, now: Now) -> bool {
        (S::HAS_THREADS && (self.select_wakeup(now).is_some() || self.is_drained()))
            || self.has_ready_waiter(now)
    }

    /// [`needs_dispatch`](Self::needs_dispatch) for a worker that has just taken a job.
    #[inline(always)]
    pub(super) fn needs_dispatch_after_take(&self, now: Now) -> bool {
        if S::WORKERS == 1 {
            self.has_ready_waiter(now)
        } else {
            self.needs_dispatch(now)
        }
    }

    /// Notifies an idle worker, or requests a poll, for a job that may start at once.
    #[inline(always)]
    pub(super) fn notify_free_worker(&mut self) -> Effects {
        let unpark = if S::HAS_THREADS {
            let idle_worker = self.find_idle_worker();
            idle_worker.inspect(|&worker_index| {
                self.workers.set_state(worker_index, WorkerState::Notified)
            })
        } else {
            self.find_poll_worker()
        };
        Effects {
            unpark,
            ..Effects::NONE
        }
    }

    /// For a job, this prefers a worker that does not own the deadline, since the owner would have to
    /// wake a successor.
    #[inline(always)]
    fn find_idle_worker(&self) -> Option<usize> {
        let first_index = self.workers.find_in_state(WorkerState::Idle)?;
        if S::WORKERS > 1
            && self.get_deadline_owner() == Some(first_index)
            && self.count_runnable() > 0
        {
            let second_index = self
                .workers
                .find_next_in_state(Some(first_index), WorkerState::Idle);
            return second_index.or(Some(first_index));
        }
        Some(first_index)
    }

    /// Notifies or starts a worker, if one is needed after a new job or deadline.
    #[cfg_attr(not(opt_goal = "none"), inline(always))]
    pub fn notify_worker(&mut self, now: Now) -> Effects {
        if !S::HAS_THREADS {
            return self.notify_free_worker();
        }
        match self.select_wakeup(now) {
            Some(Wakeup::NotifyIdle) => self.notify_free_worker(),
            Some(Wakeup::Spawn) if S::SPAWNS_THREADS => Effects::dispatch_if(true),
            Some(Wakeup::Spawn) => Effects {
                unpark: self.start_preallocated_worker(),
                ..Effects::NONE
            },
            None => Effects::NONE,
        }
    }

    /// Returns the index of the worker to unpark.
    #[cold]
    fn start_preallocated_worker(&mut self) -> Option<usize> {
        let claim = self.claim_worker()?;
        self.commit_spawn(claim).unpark
    }

    #[cfg_attr(opt_goal = "speed", inline(always))]
    fn select_wakeup(&self, now: Now) -> Option<Wakeup> {
        let has_idle_worker = self.workers.count_in_state(WorkerState::Idle) > 0;
        if !has_idle_worker
            && (self.workers.is_full() || self.workers.count_workers() >= self.get_max_size())
        {
            return None;
        }
        self.select_available_wakeup(has_idle_worker, now)
    }

    /// For a pool that has an idle worker, or may start one.
    #[inline]
    fn select_available_wakeup(&self, has_idle_worker: bool, now: Now) -> Option<Wakeup> {
        let notified_count = self.workers.count_in_state(WorkerState::Notified);
        let needs_owner = || notified_count == 0 && self.has_unowned_deadline(now);
        if !self.has_job_for_worker(notified_count, now) && !needs_owner() {
            return None;
        }
        if has_idle_worker {
            return Some(Wakeup::NotifyIdle);
        }
        // Queued closures start only core workers, as in the JDK. No other job or timer waits for a
        // running job to end while a slot is unused.
        let coming_count = notified_count + self.workers.count_in_state(WorkerState::Starting);
        let has_core_job = self.needs_core_worker()
            && (coming_count == notified_count || self.has_job_for_worker(coming_count, now));
        let has_eager_job = self.count_eager() > coming_count
            && (coming_count == 0 || self.can_start_after(coming_count, now));
        let has_timer = coming_count == 0 && self.get_alarm() != NEVER;
        (has_core_job || self.run_state.starts_jobs() && (has_eager_job || has_timer))
            .then_some(Wakeup::Spawn)
    }

    /// Returns whether a job is left once `notified_count` workers have taken theirs.
    #[inline]
    pub(super) fn has_job_for_worker(&self, notified_count: usize, now: Now) -> bool {
        notified_count
            .checked_sub(self.has_stealable_forks().into())
            .is_none_or(|preceding_count| {
                self.count_runnable() > preceding_count
                    && self.can_start_after(preceding_count, now)
            })
    }

    #[inline]
    fn has_job_for_poll(&self, now: Now) -> bool {
        self.has_job_for_worker(0, now) && self.find_poll_worker().is_some()
    }

    /// Returns whether a poll would find a job, a timer to expire or a terminated pool, or whether
    /// the poller's alarm is too late.
    #[inline]
    pub fn needs_poll(&self, now: Now) -> bool {
        self.has_job_for_poll(now)
            || self.get_alarm() <= now.tick
            || self.has_unowned_deadline(now)
            || self.run_state == RunState::Terminated
            || self.has_unnotified_task()
    }

    /// Returns the tick for which a poller sets its alarm, and records that it does.
    #[inline]
    pub fn arm_deadline(&mut self, now: Now) -> u64 {
        let deadline = self.get_deadline(now);
        if let Some(armed_deadline) = self.armed_deadline.first_mut() {
            armed_deadline.inverted_tick = !deadline;
        }
        if self.has_job_for_poll(now) || self.has_unnotified_task() {
            now.tick
        } else {
            deadline
        }
    }

    /// Returns the timers' alarm. It is `NEVER` while a context has the heap, since that context
    /// notifies the others when it is done.
    #[inline(always)]
    pub(super) fn get_alarm(&self) -> u64 {
        let timers = self.timers.first().filter(|timers| !timers.is_heap_claimed);
        timers.map_or(NEVER, |timers| timers.get_alarm())
    }

    /// Returns the first tick at which there is something to do with no other cause.
    #[inline]
    fn get_deadline(&self, now: Now) -> u64 {
        let token_time = self.rate_limits.get_token_time();
        if token_time > now.tick && self.count_runnable() > 0 {
            return token_time.min(self.get_alarm());
        }
        self.get_alarm()
    }

    /// Returns the first tick at which a job runs or may start, or `NEVER`.
    #[cfg(feature = "std")]
    pub fn get_next_activity(&self, includes_delayed: bool, now: Now) -> u64 {
        if !self.is_quiescent() || self.has_due_timer(now) {
            now.tick
        } else if self.count_runnable() > 0 {
            self.rate_limits.get_token_time()
        } else if includes_delayed {
            self.get_alarm()
        } else {
            NEVER
        }
    }

    /// Returns the worker that parks until the armed deadline.
    #[inline]
    pub(super) fn get_deadline_owner(&self) -> Option<usize> {
        let worker_index = usize::from(self.armed_deadline.first()?.owner_number).checked_sub(1)?;
        (self.workers.get_state(worker_index) == WorkerState::Idle).then_some(worker_index)
    }

    /// Returns whether there is a deadline by which no worker or poller will wake.
    #[inline]
    pub(super) fn has_unowned_deadline(&self, now: Now) -> bool {
        self.find_unowned_deadline(now).is_some()
    }

    #[inline(always)]
    fn find_unowned_deadline(&self, now: Now) -> Option<u64> {
        let armed_deadline = self.armed_deadline.first()?;
        let deadline = Some(self.get_deadline(now)).filter(|&deadline| deadline != NEVER)?;
        let is_armed = !S::HAS_THREADS || self.get_deadline_owner().is_some();
        (!is_armed || deadline < !armed_deadline.inverted_tick).then_some(deadline)
    }

    /// Makes an idle worker the owner of the deadline, if that has none. Returns the deadline then,
    /// and the owner of a later one that the worker replaces.
    #[inline(always)]
    pub(super) fn claim_deadline(
        &mut self,
        worker_index: usize,
        now: Now,
    ) -> Option<(u64, Option<usize>)> {
        let deadline = self.find_unowned_deadline(now)?;
        let previous_owner = self.get_deadline_owner();
        let armed_deadline = self.armed_deadline.first_mut()?;
        armed_deadline.inverted_tick = !deadline;
        armed_deadline.owner_number = worker_index as u16 + 1;
        Some((deadline, previous_owner))
    }

    #[inline]
    pub(super) fn release_deadline(&mut self, worker_index: usize) {
        if let Some(armed_deadline) = self.armed_deadline.first_mut()
            && usize::from(armed_deadline.owner_number) == worker_index + 1
        {
            armed_deadline.owner_number = 0;
        }
    }

    /// Returns an owner whose deadline is gone, if only that deadline kept it from expiring.
    #[inline]
    fn find_unneeded_owner(&self, now: Now) -> Option<usize> {
        self.get_deadline_owner()
            .filter(|_| self.can_expire() && self.get_deadline(now) == NEVER)
    }
}
