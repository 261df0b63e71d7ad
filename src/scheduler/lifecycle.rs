//! Pausing, resizing and shutting down.

use core::hint::cold_path;

use super::{Effects, Scheduler, WorkerState};
use crate::node::{NodeKind, NodeRef, flag};
use crate::spec::{JobOf, Spec, ThreadIdOf};
use crate::time::Now;

/// The values make each predicate one comparison, and a new pool zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(i8)]
pub enum RunState {
    /// After `shutdown`: accepted jobs still run.
    Draining = -1,
    Running = 0,
    Paused,
    /// After `shutdown_now`.
    Stopped,
    /// The last worker has exited, and the last event is being emitted.
    Tidying,
    Terminated,
}

impl RunState {
    #[inline(always)]
    pub fn accepts_jobs(self) -> bool {
        matches!(self, Self::Running | Self::Paused)
    }

    #[inline(always)]
    pub fn starts_jobs(self) -> bool {
        self <= Self::Running
    }

    #[inline(always)]
    pub fn is_stopped(self) -> bool {
        self >= Self::Stopped
    }
}

/// A job that a shutdown returns.
pub enum UnstartedJob<S: Spec> {
    Closure(JobOf<S>),
    Node(NodeRef),
}

impl<S: Spec> Scheduler<S> {
    pub fn get_run_state(&self) -> RunState {
        self.run_state
    }

    /// Pauses or resumes the pool, unless it is closing.
    pub fn set_paused(&mut self, is_paused: bool, now: Now) {
        if !self.is_closing {
            if let (RunState::Paused, Some(job_timers)) =
                (self.run_state, self.job_timers.first_mut())
            {
                job_timers.resume_tick = now.tick;
            }
            self.run_state = if is_paused {
                RunState::Paused
            } else {
                RunState::Running
            };
        }
    }

    /// Ends a pause permanently. Unless the pool still `accepts_jobs`, this shuts it down.
    pub fn close_pool(&mut self, accepts_jobs: bool, takes_delayed: bool, now: Now) {
        if let Some(timers) = self.timers.first_mut() {
            timers.is_taken |= takes_delayed;
        }
        self.set_paused(false, now);
        self.is_closing = true;
        if !accepts_jobs && self.run_state.accepts_jobs() {
            self.run_state = RunState::Draining;
        }
    }

    /// Returns the number of jobs that the caller now owns, for [`Self::pop_unstarted`].
    pub fn stop_pool(&mut self) -> usize {
        let unstarted_count = self.count_queued() + self.count_held();
        self.counters.withdrawn = self.counters.withdrawn.wrapping_add(unstarted_count);
        (self.was_stopped, self.is_closing) = (true, true);
        self.run_state = self.run_state.max(RunState::Stopped);
        if let Some(timers) = self.timers.first_mut() {
            timers.clear_alarm();
        }
        unstarted_count
    }

    /// Returns the urgent jobs, then the runnable ones in their order, then the delayed ones.
    pub fn pop_unstarted(&mut self) -> Option<UnstartedJob<S>> {
        if let Some(job) = self.urgent.first_mut().and_then(|urgent| urgent.jobs.pop()) {
            return Some(UnstartedJob::Closure(job));
        }
        let node = match self.get_next_node() {
            Some(node) if !node.has_flag(flag::CONTINUED) => self.ready.pop_front()?,
            _ => match self.queue.pop() {
                Some(entry) => return Some(UnstartedJob::Closure(entry.job)),
                None => self.timers.first_mut()?.delayed.pop_front()?,
            },
        };
        self.detach_node(node)
    }

    /// For a node that has just left its list, and now belongs to the caller of a shutdown.
    pub fn detach_node(&mut self, node: NodeRef) -> Option<UnstartedJob<S>> {
        if node.kind == NodeKind::DelayedClosure {
            return self
                .timers
                .first_mut()?
                .take_closure(node)
                .map(UnstartedJob::Closure);
        }
        node.clear_flags(flag::READY | flag::DELAYED | flag::ARMED);
        node.is_detached.set(true);
        Some(UnstartedJob::Node(node))
    }

    /// Returns whether the pool is shut down and no job is left for an idle worker.
    #[inline]
    pub(super) fn is_drained(&self) -> bool {
        !self.run_state.accepts_jobs()
            && self.count_runnable() + self.count_held() == 0
            && (!S::HAS_FORKS || self.is_quiescent())
    }

    /// Returns whether the last run of `node` that is due waits for a call from `thread_id`.
    pub fn is_node_held_by(&self, node: NodeRef, thread_id: ThreadIdOf<S>) -> bool {
        (self.run_state.is_stopped() || node.has_flag(flag::RETURNED))
            && self.unstarted_holder == thread_id
            && node.is_due()
            && !node.has_flag(flag::CONTINUED | flag::RESUBMITTED)
            && (!node.has_flag(flag::RUNNING) || node.has_flag(flag::DELAYED | flag::RETURNED))
    }

    pub fn terminate(&mut self) {
        self.run_state = RunState::Terminated;
        self.notify_observers();
    }

    #[inline]
    pub(super) fn get_core_size(&self) -> usize {
        usize::from(self.core_size) ^ S::DEFAULT_CORE_SIZE
    }

    #[inline]
    pub(super) fn get_max_size(&self) -> usize {
        if S::WORKERS == 1 {
            1
        } else {
            usize::from(self.max_size) ^ S::WORKERS
        }
    }

    #[inline(always)]
    pub(super) fn exceeds_max_size(&self) -> bool {
        self.exceeds_size(self.get_max_size())
    }

    /// Returns whether the pool has more than `size` workers. It counts them only if it can have.
    #[inline(always)]
    pub(super) fn exceeds_size(&self, size: usize) -> bool {
        size != S::WORKERS && {
            cold_path();
            self.workers.count_workers() > size
        }
    }

    /// [`review_worker`](Self::review_worker) must follow for each worker.
    pub fn set_sizes(&mut self, core_size: usize, max_size: usize) {
        self.core_size = (core_size ^ S::DEFAULT_CORE_SIZE) as u16;
        self.max_size = (max_size ^ S::WORKERS) as u16;
    }

    /// Makes a thread read the state again, and stops it if it is free and above the maximum size.
    pub fn review_worker(&mut self, worker_index: usize) -> Effects {
        let state = self.workers.get_state(worker_index);
        if matches!(state, WorkerState::Idle | WorkerState::Notified) && self.exceeds_max_size() {
            self.workers.set_state(worker_index, WorkerState::Stopping);
        }
        Effects::unpark(worker_index)
    }
}
