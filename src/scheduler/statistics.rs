//! The running totals, and the snapshot that is derived from them.

use core::time::Duration;

use super::{Scheduler, WorkerState};
use crate::policy::DISCARD_OLDEST;
use crate::spec::Spec;
use crate::stats::Stats;
use crate::util::storage::ConstInit;

/// Each total wraps.
#[repr(C)]
pub struct Counters {
    /// Accepted jobs that the push counts of the queues do not include.
    pub(super) accepted: usize,
    pub(super) peak_queued: usize,
    pub(super) withdrawn: usize,
    pub(super) ran_on_caller: usize,
    pub failed: usize,
    pub rejected: usize,
    /// Discarded or evicted: no policy does both.
    pub dropped: usize,
}

impl ConstInit for Counters {
    const INIT: Self = Self {
        accepted: 0,
        peak_queued: 0,
        withdrawn: 0,
        ran_on_caller: 0,
        failed: 0,
        rejected: 0,
        dropped: 0,
    };
}

impl<S: Spec> Scheduler<S> {
    /// Counts the closures that workers will take. After `shutdown_now` they belong to its iterator.
    #[inline]
    pub(super) fn count_queued(&self) -> usize {
        if self.run_state.is_stopped() {
            0
        } else {
            self.queue.len()
        }
    }

    /// Counts the accepted jobs that wait outside the queue.
    #[inline]
    pub(super) fn count_held(&self) -> usize {
        if self.run_state.is_stopped() {
            return 0;
        }
        self.count_eager() + self.count_delayed()
    }

    /// Counts every accepted job that has not started, with each job of a lane. It takes linear time.
    #[cfg(feature = "std")]
    pub fn count_waiting_jobs(&self) -> usize {
        use crate::node::flag::RUNNING;
        let ready_nodes = self.ready.iter().filter(|_| !self.run_state.is_stopped());
        let further_count: usize = ready_nodes
            .map(|node| node.count_pending_runs().saturating_sub(1))
            .sum();
        let nodes = self.running_nodes.iter().enumerate();
        let distinct_nodes = nodes.filter_map(|(index, &node)| {
            node.filter(|_| !self.running_nodes[..index].contains(&node))
        });
        let rerun_count: usize = distinct_nodes
            .filter(|node| node.has_flag(RUNNING))
            .map(|node| node.count_pending_runs())
            .sum();
        self.count_queued() + self.count_held() + further_count + rerun_count
    }

    pub fn count_active_workers(&self) -> usize {
        self.workers.count_active()
    }

    /// Returns the statistics without those of forks, and the nanoseconds for `time_blocked`, whose
    /// conversion is too slow for a critical section.
    pub fn get_stats(&self) -> (Stats, u64) {
        let counters = &self.counters;
        let evicted = if S::POLICY == DISCARD_OLDEST {
            counters.dropped
        } else {
            0
        };
        let (queued, held) = (self.count_queued(), self.count_held());
        let urgent_count = self
            .urgent
            .first()
            .map_or(0, |urgent| urgent.jobs.get_push_count());
        let accepted = counters
            .accepted
            .wrapping_add(self.queue.get_push_count())
            .wrapping_add(urgent_count);
        let running_count = self.workers.count_in_state(WorkerState::RunningJob);
        let stats = Stats {
            workers: self.workers.count_started(),
            active: self.workers.count_active(),
            queued,
            held,
            blocked: self.count_blocked(),
            core: self.get_core_size(),
            max: self.get_max_size(),
            // A polled worker exists only while it is active.
            peak_workers: self
                .workers
                .peak_started
                .max(self.workers.peak_active)
                .into(),
            peak_active: self.workers.peak_active.into(),
            peak_queued: counters.peak_queued,
            accepted,
            // Derived, so that the fast path need not count it.
            completed: [running_count, queued, held, evicted, counters.withdrawn]
                .into_iter()
                .fold(accepted, usize::wrapping_sub),
            failed: counters.failed,
            rejected: counters.rejected,
            ran_on_caller: counters.ran_on_caller,
            discarded: counters.dropped - evicted,
            evicted,
            withdrawn: counters.withdrawn,
            forked: 0,
            steals: 0,
            time_blocked: Duration::ZERO,
        };
        (
            stats,
            self.observers
                .first()
                .map_or(0, |observers| observers.blocked_nanos),
        )
    }
}
