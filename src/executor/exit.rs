//! Finishes accepted jobs when the process exits.
//!
//! All pools pass through each [`Phase`] together, since their jobs may submit to each other. Every
//! wait has a timeout that only a finite number of jobs can extend, so neither a blocked job nor an
//! endless producer prevents the exit.

use core::{cell::Cell, mem, ptr, time::Duration};
use std::sync::{Mutex, PoisonError};
use std::{process, thread, time::Instant, vec::Vec};

use portable_atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use super::Executor;
use crate::config::Config;
use crate::failure::{Cause, Failure};
use crate::spec::{HooksOf, Spec};

use crate::time::NEVER;
use crate::util::list::List;
use crate::util::storage::ConstInit;
use crate::util::sync::IS_LOOM;

/// The pools that spawn threads and have been used.
static POOLS: Mutex<Vec<&'static dyn ExitingPool>> = Mutex::new(Vec::new());

/// The process whose pools are in [`POOLS`], or zero before the exit handler is registered. It is written
/// under that lock. A forked child inherits the handler, but none of the threads of its parent's pools.
static PROCESS_ID: AtomicU32 = AtomicU32::new(0);

std::thread_local! {
    /// The address of the pool whose termination waits for this thread.
    static TERMINATING_POOL: Cell<usize> = const { Cell::new(0) };
}

const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Whether a pool is in [`POOLS`].
pub(super) struct Registration(AtomicBool);

impl ConstInit for Registration {
    const INIT: Self = Self(AtomicBool::new(false));
}

impl<S: Spec> Executor<S> {
    /// Records whether termination waits for the calling thread, which is not a worker. That is a
    /// thread that has left its worker slot, or that emits the last event.
    pub(super) fn set_delays_termination(&self, delays_termination: bool) {
        // The threads of a loom model share their thread-local values.
        if S::SPAWNS_THREADS && !IS_LOOM {
            TERMINATING_POOL.set(ptr::from_ref(self).addr() * usize::from(delays_termination));
        }
    }

    pub(super) fn delays_termination(&self) -> bool {
        TERMINATING_POOL.get() == ptr::from_ref(self).addr()
    }

    #[inline]
    pub(super) fn register_for_exit(&'static self) {
        // Neither loom nor Miri runs exit handlers.
        let is_needed = S::SPAWNS_THREADS && !IS_LOOM && !cfg!(miri);
        if is_needed && !self.exit_registration.0.load(Relaxed) {
            let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
            let process_id = process::id();
            match PROCESS_ID.swap(process_id, Relaxed) {
                // SAFETY: `drain_pools` is a valid handler until the process ends.
                0 => _ = unsafe { libc::atexit(drain_pools) },
                previous_id if previous_id != process_id => pools.clear(),
                _ => {}
            }
            if !self.exit_registration.0.swap(true, Relaxed) {
                pools.push(self);
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Until the pools are idle. They still accept jobs.
    Draining,
    /// The pools are shut down, and run the delayed jobs that are due within the timeout.
    ShutDown,
    /// The other delayed jobs are removed, and the threads end.
    Terminating,
}

struct JobCounts {
    running: usize,
    waiting: usize,
    completed: usize,
    started_forks: usize,
}

trait ExitingPool: Sync {
    /// Returns `Config::EXIT_TIMEOUT`, or zero if the exiting thread belongs to the pool.
    fn get_timeout(&self) -> Duration;

    /// Returns the number of jobs that this has removed.
    fn begin_phase(&'static self, phase: Phase) -> usize;

    /// Returns whether `phase` has anything left that can happen within `timeout`.
    fn is_busy(&self, phase: Phase, timeout: Duration) -> bool;

    fn count_jobs(&self) -> JobCounts;

    fn report_unfinished(&self, removed_count: usize);
}

impl<S: Spec> ExitingPool for Executor<S> {
    fn get_timeout(&self) -> Duration {
        if self.get_worker_index().is_some() || self.delays_termination() {
            Duration::ZERO
        } else {
            S::Config::EXIT_TIMEOUT
        }
    }

    fn begin_phase(&'static self, phase: Phase) -> usize {
        let mut removed = List::INIT;
        self.close_pool(
            phase == Phase::Draining,
            (phase == Phase::Terminating).then_some(&mut removed),
        );
        removed.len()
    }

    fn is_busy(&self, phase: Phase, timeout: Duration) -> bool {
        let now = self.platform.read_clock();
        let includes_delayed = phase != Phase::Draining;
        let tick =
            self.lock_scheduler(|scheduler| scheduler.get_next_activity(includes_delayed, now));
        // A manual clock has no timeout, and does not advance any more.
        let remaining = self
            .platform
            .get_timeout(tick)
            .map(|ticks| now.rate.to_duration(ticks));
        tick <= now.tick
            || remaining.is_some_and(|remaining| remaining < timeout)
            || phase == Phase::Terminating && tick == NEVER && !self.is_terminated()
    }

    fn count_jobs(&self) -> JobCounts {
        let stats = self.stats();
        let count_forks = |index| self.lock_deque(index, |deque| deque.unscoped_count);
        let fork_count: usize = (0..S::WORKERS).filter_map(count_forks).sum();
        JobCounts {
            running: stats.active,
            waiting: self.lock_scheduler(|scheduler| scheduler.count_waiting_jobs()) + fork_count,
            completed: stats.completed,
            started_forks: stats.forked.wrapping_sub(fork_count),
        }
    }

    fn report_unfinished(&self, removed_count: usize) {
        let counts = self.count_jobs();
        // The job that has called `process::exit` is not a failure.
        let running_count = counts
            .running
            .saturating_sub(self.get_worker_index().is_some().into());
        let waiting_count = counts.waiting + removed_count;
        if running_count + waiting_count > 0 {
            let cause = Cause::Unfinished {
                running_count,
                waiting_count,
            };
            let worker = HooksOf::<S>::CALLER.get_worker_id();
            HooksOf::<S>::call_handler(&Failure::new(worker, cause));
        }
    }
}

/// The wait for one pool.
struct Drain {
    pool: &'static dyn ExitingPool,
    counts: JobCounts,
    /// How many of the jobs from before the exit are left.
    backlog_count: usize,
    removed_count: usize,
    /// When the pool was last idle or made progress.
    progress_time: Instant,
}

impl Drain {
    fn new(pool: &'static dyn ExitingPool, phase: Phase) -> Self {
        let (removed_count, counts) = (pool.begin_phase(phase), pool.count_jobs());
        Self {
            pool,
            backlog_count: counts.running + counts.waiting,
            counts,
            removed_count,
            progress_time: Instant::now(),
        }
    }

    /// Returns whether to keep waiting. `backlog_time` is when any pool's backlog last shrank.
    fn poll_progress(&mut self, phase: Phase, backlog_time: &mut Instant) -> bool {
        let timeout = self.pool.get_timeout();
        let is_busy = self
            .pool
            .is_busy(phase, timeout.saturating_sub(self.progress_time.elapsed()));
        let previous = mem::replace(&mut self.counts, self.pool.count_jobs());
        // No phase rejects forks, so they are progress only within the backlog.
        let fork_count = self
            .counts
            .started_forks
            .wrapping_sub(previous.started_forks)
            .cast_signed()
            .max(0);
        let new_count = self.counts.completed.wrapping_sub(previous.completed)
            + fork_count.cast_unsigned().min(self.backlog_count);
        if new_count > 0 || !is_busy {
            self.progress_time = Instant::now();
        }
        if new_count > 0 && self.backlog_count > 0 {
            self.backlog_count = self.backlog_count.saturating_sub(new_count);
            *backlog_time = self.progress_time;
        }
        (is_busy || new_count > 0)
            && self.progress_time.elapsed() < timeout
            && (phase != Phase::Draining || backlog_time.elapsed() < timeout)
    }
}

extern "C" fn drain_pools() {
    if PROCESS_ID.load(Relaxed) != process::id() {
        return;
    }
    let mut drains: Vec<Drain> = Vec::new();
    let mut backlog_time = Instant::now();
    for phase in [Phase::Draining, Phase::ShutDown, Phase::Terminating] {
        for drain in &mut drains {
            drain.removed_count += drain.pool.begin_phase(phase);
        }
        loop {
            // A job may use a pool for the first time.
            let pools =
                POOLS.lock().unwrap_or_else(PoisonError::into_inner)[drains.len()..].to_vec();
            drains.extend(pools.iter().map(|&pool| Drain::new(pool, phase)));
            let mut is_busy = !pools.is_empty();
            for drain in &mut drains {
                is_busy |= drain.poll_progress(phase, &mut backlog_time);
            }
            if !is_busy {
                break;
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
    for drain in drains {
        drain.pool.report_unfinished(drain.removed_count);
    }
}
