//! Callers that wait: submitters for capacity, and observers for a condition.

use core::mem;

use super::{AdmitResult, RunState, Scheduler, SubmitContext, WorkerState};
use crate::error::{Reason, Rejected};
use crate::spec::{JobOf, Spec, TokenOf};
use crate::time::Now;
use crate::util::list::{List, Ref};
use crate::util::storage::ConstInit;
use crate::util::waiter::{Notifier, ObserverList, Waiter, WaiterState};

type WaiterRef<S> = Ref<Waiter<TokenOf<S>>>;

/// Free capacity is granted to submitters in FIFO order. A thread with a grant delays the next
/// grant until it has submitted. A task may not be polled for a long time, so it delays no other.
pub struct Submitters<S: Spec> {
    waiting: List<Waiter<TokenOf<S>>>,
    granted_count: u32,
}

impl<S: Spec> ConstInit for Submitters<S> {
    const INIT: Self = Self {
        waiting: List::INIT,
        granted_count: 0,
    };
}

/// A state of the pool that can pass before a waiting thread runs, and so is counted.
#[derive(Clone, Copy)]
pub enum WaitCondition {
    Idle,
    Paused,
}

/// The threads that wait for a condition, a work item or termination.
pub struct Observers<S: Spec> {
    threads: ObserverList<TokenOf<S>>,
    /// The sum of all waits for capacity, in nanoseconds.
    pub blocked_nanos: u64,
}

impl<S: Spec> ConstInit for Observers<S> {
    const INIT: Self = Self {
        threads: ConstInit::INIT,
        blocked_nanos: 0,
    };
}

/// For each [`WaitCondition`]: how often it was met while it was watched, wrapping.
pub struct Epochs {
    counts: [u32; 2],
    is_watched: [bool; 2],
}

impl ConstInit for Epochs {
    const INIT: Self = Self {
        counts: [0; _],
        is_watched: [false; _],
    };
}

impl<S: Spec> Scheduler<S> {
    #[inline(always)]
    pub fn count_blocked(&self) -> usize {
        if S::HAS_WAITERS {
            self.submitters.waiting.len() + self.submitters.granted_count as usize
        } else {
            0
        }
    }

    /// An attempt by a submitter that waits. After `Full` it is in the wait queue, and after any
    /// error [`remove_submitter`](Self::remove_submitter) must precede the waiter's drop.
    pub fn admit_waiter(
        &mut self,
        waiter: WaiterRef<S>,
        job: JobOf<S>,
        is_timed_out: bool,
        context: &mut SubmitContext,
    ) -> AdmitResult<JobOf<S>> {
        if waiter.state.get() == WaiterState::Unlinked {
            waiter.state.set(WaiterState::Linked);
            self.submitters.waiting.push_back(waiter);
        }
        let is_first = self.submitters.waiting.front() == Some(waiter);
        // Spare capacity is no reason to overtake a thread, unless the alternative is a timeout.
        let preceding_count = match waiter.state.get() {
            WaiterState::Interrupted => {
                return Err(Rejected {
                    job,
                    reason: Reason::Interrupted,
                });
            }
            WaiterState::Granted => 0,
            _ if context.spawned_worker.is_some() => 0,
            _ if is_first && (is_timed_out || !self.has_granted_thread) => {
                self.submitters.granted_count as usize
            }
            _ if is_timed_out => self.count_blocked() - 1,
            _ => usize::MAX,
        };
        let mut result = self.admit_after(preceding_count, job, context);
        match &mut result {
            // In the same critical section, or the waiter would still claim the slot that it has used.
            Ok(_) => self.remove_submitter(waiter),
            Err(Rejected {
                reason: reason @ Reason::Full,
                ..
            }) if is_timed_out => *reason = Reason::TimedOut,
            Err(Rejected {
                reason: Reason::Full,
                ..
            }) if waiter.state.get() == WaiterState::Granted => {
                self.remove_submitter(waiter);
                waiter.state.set(WaiterState::Linked);
                self.submitters.waiting.push_front(waiter);
            }
            Err(_) => {}
        }
        self.disable_fast_push();
        self.update_pop_limit();
        result
    }

    /// Does nothing if `waiter` has no claim. A dispatch must follow.
    pub fn remove_submitter(&mut self, waiter: WaiterRef<S>) {
        match waiter.state.replace(WaiterState::Unlinked) {
            WaiterState::Linked => self.submitters.waiting.remove(waiter),
            WaiterState::Granted => {
                self.submitters.granted_count -= 1;
                self.has_granted_thread &= waiter.is_task;
            }
            WaiterState::Unlinked | WaiterState::Interrupted => {}
        }
    }

    pub fn add_blocked_time(&mut self, nanos: u64) {
        if let Some(observers) = self.observers.first_mut() {
            observers.blocked_nanos = observers.blocked_nanos.saturating_add(nanos);
        }
    }

    /// Ends the oldest wait for capacity, and returns how to notify that submitter.
    pub fn interrupt_submitter(&mut self) -> Option<Option<Notifier<TokenOf<S>>>> {
        let waiter = self.submitters.waiting.pop_front()?;
        waiter.state.set(WaiterState::Interrupted);
        Some(waiter.notifier.take())
    }

    /// Returns the queue length down to which no submitter needs a notification.
    #[inline]
    pub(super) fn get_pop_limit_for_submitters(&self) -> usize {
        match self.submitters.waiting.front() {
            Some(_) if !S::HAS_WAITERS || self.has_granted_thread => 0,
            Some(first) if first.defers_wake.get() => self.get_queue_limit() / 2 + 1,
            Some(_) => usize::MAX,
            None => 0,
        }
    }

    #[inline]
    fn has_ready_submitter(&self, now: Now) -> bool {
        S::HAS_WAITERS
            && self.submitters.waiting.front().is_some_and(|first| {
                !self.run_state.accepts_jobs()
                    || !self.has_granted_thread
                        && (!first.defers_wake.get()
                            || self.queue.len() <= self.get_queue_limit() / 2)
                        && self.get_free_capacity(now) > self.submitters.granted_count as usize
            })
    }

    #[cfg_attr(opt_goal = "speed", inline(always))]
    pub(super) fn has_ready_waiter(&self, now: Now) -> bool {
        // A polled pool dispatches wherever it notifies its observers.
        self.observers
            .first()
            .zip(self.listeners.first())
            .is_some_and(|(observers, listeners)| {
                observers.threads.has_unnotified() || listeners.tasks.has_unnotified()
            })
            || self.has_ready_submitter(now)
    }

    /// Unlinks a waiter that must be notified, and returns how to do that.
    #[inline]
    pub(super) fn pop_ready_waiter(&mut self, now: Now) -> Option<Option<Notifier<TokenOf<S>>>> {
        if self.has_ready_submitter(now) {
            let waiter = self.submitters.waiting.pop_front()?;
            waiter.state.set(WaiterState::Granted);
            self.submitters.granted_count += 1;
            self.has_granted_thread |= !waiter.is_task;
            return Some(waiter.notifier.take());
        }
        if let notifier @ Some(_) = self
            .observers
            .first_mut()
            .and_then(|observers| observers.threads.pop_unnotified())
        {
            return notifier;
        }
        Some(match self.listeners.first_mut()?.tasks.pop_unnotified()? {
            Some(Notifier::Task(waker)) => Some(Notifier::Task(waker)),
            Some(Notifier::Thread(())) | None => None,
        })
    }

    /// Links or unlinks a thread that waits for a condition, a work item or termination.
    pub fn set_observer(&mut self, waiter: WaiterRef<S>, token: Option<TokenOf<S>>) {
        if let Some(observers) = self.observers.first_mut() {
            // It is a thread, so there is no waker to drop.
            mem::forget(waiter.notifier.replace(token.map(Notifier::Thread)));
            observers.threads.set_linked(waiter, token.is_some());
        }
    }

    #[inline]
    pub fn has_observers(&self) -> bool {
        self.observers
            .iter()
            .any(|observers| !observers.threads.is_empty())
            || self
                .listeners
                .iter()
                .any(|listeners| !listeners.tasks.is_empty())
    }

    /// Returns whether a task waits for the dispatch at the end of a poll.
    #[inline]
    pub(super) fn has_unnotified_task(&self) -> bool {
        S::HAS_WAITERS
            && self
                .listeners
                .iter()
                .any(|listeners| listeners.tasks.has_unnotified())
            && self.has_observers()
    }

    /// A dispatch must follow.
    #[inline]
    pub(super) fn notify_observers(&mut self) {
        self.observers
            .iter_mut()
            .for_each(|observers| observers.threads.record_event());
        self.listeners
            .iter_mut()
            .for_each(|listeners| listeners.tasks.record_event());
    }

    /// Returns a number that changes when `condition` is next met.
    pub fn watch_condition(&mut self, condition: WaitCondition) -> u32 {
        self.epochs.first_mut().map_or(0, |epochs| {
            epochs.is_watched[condition as usize] = true;
            epochs.counts[condition as usize]
        })
    }

    /// Must be called in every critical section that can make a condition true.
    #[inline]
    pub fn observe_conditions(&mut self, now: Now) {
        if S::HAS_WAITERS
            && self
                .epochs
                .iter()
                .any(|epochs| epochs.is_watched != [false; _])
        {
            self.record_met_conditions(now);
        }
    }

    #[cold]
    fn record_met_conditions(&mut self, now: Now) {
        for condition in [WaitCondition::Idle, WaitCondition::Paused] {
            if self.is_condition_met(condition, now)
                && let Some(epochs) = self.epochs.first_mut()
                && mem::take(&mut epochs.is_watched[condition as usize])
            {
                let count = &mut epochs.counts[condition as usize];
                *count = count.wrapping_add(1);
                self.notify_observers();
            }
        }
    }

    #[inline]
    pub fn is_condition_met(&self, condition: WaitCondition, now: Now) -> bool {
        self.is_quiescent()
            && match condition {
                WaitCondition::Idle => self.count_runnable() == 0 && !self.has_due_timer(now),
                WaitCondition::Paused => self.run_state >= RunState::Paused,
            }
    }

    /// Returns whether no job is running. A thread empties its own deque before it becomes idle, but
    /// `poll_one` can leave forks.
    #[inline]
    pub(super) fn is_quiescent(&self) -> bool {
        self.workers.count_active() + self.workers.count_in_state(WorkerState::Starting) == 0
            && (S::HAS_THREADS || !self.has_stealable_forks())
    }
}
