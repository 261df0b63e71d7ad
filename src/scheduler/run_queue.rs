//! Which job starts next: an urgent one, or else the older of the first closure and the first node.

use core::{hint::cold_path, mem::MaybeUninit};

use super::{RunState, Scheduler};
use crate::error::Reason;
use crate::job::{RawTask, StashedJob};
use crate::layer::forks::OwnForks;
use crate::layer::monitor::count_ticks_between;
use crate::layer::rate::TokenBuckets;
use crate::node::{NodeKind, NodeRef, NodeRun, flag};
use crate::spec::{HasMonitor, JobOf, Spec};
use crate::time::Now;
use crate::util::fifo::Search;
use crate::util::increment_counter;
use crate::util::storage::{ConstInit, Optional};

pub struct QueueEntry<S: Spec> {
    pub job: JobOf<S>,
    pub(super) enqueue_tick: Optional<HasMonitor<S>, u64>,
}

/// What a worker runs next.
pub enum Runnable {
    /// A closure that has been stashed with the worker's [`JobBuffer`].
    Closure(StashedJob),
    Node(NodeRun),
    /// The forks in the worker's own deque.
    OwnForks,
    /// A search of the other deques, which the worker must complete, and then its own forks.
    Steal {
        includes_external: bool,
    },
}

/// A worker's storage for its next closure.
pub type JobBuffer<S> = MaybeUninit<JobOf<S>>;

impl<S: Spec> Scheduler<S> {
    #[inline(always)]
    pub(super) fn create_entry(job: JobOf<S>, now: Now) -> QueueEntry<S> {
        let mut enqueue_tick = Optional::<HasMonitor<S>, u64>::INIT;
        enqueue_tick.fill(now.tick);
        QueueEntry { job, enqueue_tick }
    }

    #[inline(always)]
    pub(super) fn start_entry(&mut self, entry: QueueEntry<S>, now: Now) -> JobOf<S> {
        self.record_start(entry.enqueue_tick.first().copied(), now);
        entry.job
    }

    #[inline(always)]
    fn record_start(&mut self, ready_tick: Option<u64>, now: Now) {
        self.rate_limits.consume_token(now);
        if let (Some(job_timers), Some(ready_tick)) = (self.job_timers.first_mut(), ready_tick) {
            job_timers
                .waits
                .record_ticks(count_ticks_between(ready_tick, now.tick));
        }
    }

    /// Takes the next job for a worker, and returns whether that took the slow path.
    ///
    /// Without `SLOW_PATH` only the fast path is compiled, which is all that a pool needs until the
    /// executor enables its slow path.
    #[cfg_attr(not(opt_goal = "none"), inline(always))]
    pub(super) fn take_next<const SLOW_PATH: bool>(
        &mut self,
        buffer: &mut JobBuffer<S>,
        own_forks: OwnForks,
        now: Now,
    ) -> (Option<Runnable>, bool) {
        if own_forks == OwnForks::BeforeQueue {
            // The node that has just run may be ready again, and then needs another worker.
            return (Some(Runnable::OwnForks), !self.ready.is_empty());
        }

        let split_entry = |entry: QueueEntry<S>| {
            (
                Runnable::Closure(entry.job.stash(buffer)),
                entry.enqueue_tick,
            )
        };
        if self.rate_limits.has_token(now, 0)
            && let Some((runnable, enqueue_tick)) = self.queue.pop_fast(split_entry)
        {
            self.record_start(enqueue_tick.first().copied(), now);
            return (Some(runnable), false);
        }
        (
            SLOW_PATH
                .then(
                    #[inline(always)]
                    || self.take_slow_path(buffer, own_forks, now),
                )
                .flatten(),
            SLOW_PATH,
        )
    }

    #[cfg_attr(opt_goal = "speed", inline(always))]
    fn take_slow_path(
        &mut self,
        buffer: &mut JobBuffer<S>,
        own_forks: OwnForks,
        now: Now,
    ) -> Option<Runnable> {
        // A worker above the maximum size finishes its own forks, and takes nothing else.
        let is_excess_worker = self.exceeds_max_size();
        if !is_excess_worker && self.rate_limits.has_token(now, 0) {
            if self.run_state.starts_jobs() {
                if let runnable @ Some(_) = self.take_submitted(buffer, now) {
                    return runnable;
                }
            } else if let Some(node) = self.get_continued_node() {
                cold_path();
                self.ready.remove(node);
                increment_counter(&mut self.counters.accepted);
                self.record_start(None, now);
                return Some(Runnable::Node(node.begin_run()));
            }
        }
        if own_forks == OwnForks::AfterQueue {
            return Some(Runnable::OwnForks);
        }
        (!is_excess_worker && self.has_stealable_forks()).then(|| Runnable::Steal {
            includes_external: self.begin_fork_search(),
        })
    }

    #[inline(always)]
    fn take_submitted(&mut self, buffer: &mut JobBuffer<S>, now: Now) -> Option<Runnable> {
        let has_ordinary_job = || !self.queue.is_empty() || !self.ready.is_empty();
        if let Some(job) = self
            .urgent
            .first_mut()
            .and_then(|urgent| urgent.pop_job(has_ordinary_job))
        {
            self.record_start(None, now);
            return Some(Runnable::Closure(job.stash(buffer)));
        }
        if let Some(node) = self.get_next_node() {
            self.ready.pop_front();
            return self.start_node(buffer, node, now);
        }
        let entry = self.queue.pop()?;
        self.update_pop_limit();
        Some(Runnable::Closure(
            self.start_entry(entry, now).stash(buffer),
        ))
    }

    /// Returns the first ready node, unless a queued closure is older. A node's sequence is the
    /// position of the first closure that was pushed after it.
    #[inline(always)]
    pub(super) fn get_next_node(&self) -> Option<NodeRef> {
        self.ready
            .front()
            .filter(|&node| self.count_newer_closures(node) >= self.queue.len())
    }

    #[inline(always)]
    fn count_newer_closures(&self, node: NodeRef) -> usize {
        self.queue
            .get_push_count()
            .wrapping_sub(node.sequence.get())
    }

    #[inline(always)]
    fn start_node(
        &mut self,
        buffer: &mut JobBuffer<S>,
        node: NodeRef,
        now: Now,
    ) -> Option<Runnable> {
        self.record_start(node.get_ready_tick().filter(|_| S::HAS_MONITOR), now);
        if let Some(timers) = self.timers.first_mut()
            && S::HAS_TIMER_SLOTS
            && node.kind == NodeKind::DelayedClosure
        {
            return timers
                .take_closure(node)
                .map(|job| Runnable::Closure(job.stash(buffer)));
        }
        if S::HAS_TIMERS && node.has_flag(flag::ANY_DEADLINE | flag::PERIOD_DUE) {
            cold_path();
            if self.timers.first().is_some_and(|timers| timers.is_taken)
                && node.kind != NodeKind::TimedLane
            {
                node.clear_flags(flag::ANY_ONE_SHOT | flag::ANY_PERIODIC);
            }
            let run = node.begin_run();
            // Its next run is then in the delayed list, where `shutdown_now` finds it.
            node.as_timer().inspect(|&node| self.place_node(node, now));
            return Some(Runnable::Node(run));
        }
        Some(Runnable::Node(node.begin_pending_run()))
    }

    /// After `shutdown_now`, the ready list belongs to its iterator, except for the nodes at its end
    /// that were running at the time and have more runs.
    #[inline]
    fn get_continued_node(&self) -> Option<NodeRef> {
        self.ready
            .back()
            .filter(|node| node.has_flag(flag::CONTINUED))
    }

    /// Returns whether a job may start once `preceding_count` others have.
    #[inline(always)]
    pub(super) fn can_start_after(&self, preceding_count: usize, now: Now) -> bool {
        self.run_state != RunState::Paused && self.rate_limits.has_token(now, preceding_count)
    }

    #[inline]
    pub(super) fn count_urgent(&self) -> usize {
        self.urgent.first().map_or(0, |urgent| urgent.jobs.len())
    }

    /// Returns whether an urgent job needs only a worker.
    #[inline(always)]
    pub fn can_start_urgent(&self, now: Now) -> bool {
        self.count_urgent() > 0
            && self.run_state.starts_jobs()
            && self.rate_limits.has_token(now, 0)
    }

    /// Counts the jobs for which a pool starts workers above core: urgent jobs and ready nodes.
    #[inline]
    pub(super) fn count_eager(&self) -> usize {
        self.count_urgent() + self.ready.len()
    }

    /// Counts the jobs that need only a worker, and permission to start.
    #[inline]
    pub fn count_runnable(&self) -> usize {
        if self.run_state.is_stopped() {
            return self.get_continued_node().is_some().into();
        }
        self.queue.len() + self.count_eager()
    }

    #[inline(always)]
    pub(super) fn disable_fast_pop(&mut self) {
        self.queue.set_pop_limit(usize::MAX);
    }

    /// Enables the fast path down to the length at which taking a closure needs no decision.
    #[inline]
    pub(super) fn update_pop_limit(&mut self) {
        let is_enabled = self.run_state.starts_jobs()
            && !self.exceeds_max_size()
            && self.ready.is_empty()
            && self.urgent.first().is_none_or(|urgent| urgent.is_idle());
        self.queue.set_pop_limit(if is_enabled {
            self.get_pop_limit_for_submitters()
        } else {
            usize::MAX
        });
    }

    /// One step of a search for the queued closure with `id`. If `start_time` is given, the closure
    /// is taken only if it may start then, and the caller must run it.
    ///
    /// The removal itself takes time for each older closure and node.
    pub fn withdraw_queued(
        &mut self,
        search: &mut Search,
        id: usize,
        start_time: Option<Now>,
    ) -> Result<Option<JobOf<S>>, Reason> {
        (!self.run_state.is_stopped()).ok_or(Reason::ShutDown)?;
        let Some(index) = self
            .queue
            .search_step(search, self.counters.withdrawn, |entry| {
                entry.job.matches_id(id)
            })
        else {
            return Ok(None);
        };
        if let Some(now) = start_time {
            self.can_start_after(0, now).ok_or(Reason::WouldDeadlock)?;
            self.rate_limits.consume_token(now);
            increment_counter(&mut self.counters.ran_on_caller);
        }
        // The positions of the older closures increase, so the nodes between them follow.
        let min_newer_count = self.queue.len() - index;
        for node in self
            .ready
            .iter()
            .take_while(|&node| index > 0 && self.count_newer_closures(node) >= min_newer_count)
        {
            node.sequence.update(|sequence| sequence.wrapping_add(1));
        }
        increment_counter(&mut self.counters.withdrawn);
        Ok(self.queue.remove(index).map(|entry| entry.job))
    }

    /// One step of a search for the queued closure with `id`, which returns whether it has found that.
    pub fn find_queued(&self, search: &mut Search, id: usize) -> bool {
        let is_match = |entry: &QueueEntry<S>| entry.job.matches_id(id);
        self.queue
            .search_step(search, self.counters.withdrawn, is_match)
            .is_some()
    }

    /// Like [`withdraw_queued`](Self::withdraw_queued), for an urgent closure.
    pub fn withdraw_urgent(
        &mut self,
        search: &mut Search,
        id: usize,
    ) -> Result<Option<JobOf<S>>, Reason> {
        let urgent = self
            .urgent
            .first_mut()
            .filter(|_| !self.run_state.is_stopped());
        let jobs = &mut urgent.ok_or(Reason::ShutDown)?.jobs;
        let index = jobs.search_step(search, self.counters.withdrawn, |job| job.matches_id(id));
        Ok(index.and_then(|index| {
            increment_counter(&mut self.counters.withdrawn);
            jobs.remove(index)
        }))
    }

    /// Records that a deque has a fork. The scheduler does not track the deques' lengths.
    pub fn signal_forks(
        &mut self,
        in_worker_deque: bool,
        in_external_deque: bool,
        now: Now,
    ) -> super::Effects {
        self.has_worker_forks |= in_worker_deque;
        self.has_external_forks |= in_external_deque;
        self.notify_worker(now)
    }

    /// A pause or `shutdown_now` leaves the scopes of external threads to their owners. After
    /// `shutdown_now`, a worker's deque has forks to steal only while a scope is open on it.
    #[inline]
    pub(super) fn has_stealable_forks(&self) -> bool {
        S::HAS_FORKS
            && (self.has_worker_forks
                && (!self.run_state.is_stopped() || self.workers.count_active() > 0)
                || self.has_external_forks && self.run_state.starts_jobs())
    }

    /// The caller must search the deques, and signal those that have forks left. Returns whether
    /// that includes the external deque.
    #[inline]
    pub fn begin_fork_search(&mut self) -> bool {
        self.has_worker_forks = false;
        self.has_external_forks &= !self.run_state.starts_jobs();
        self.run_state.starts_jobs()
    }
}
