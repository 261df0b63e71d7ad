//! A pool's statistics.

use core::time::Duration;

/// One consistent snapshot of a pool. Running totals wrap at `usize::MAX`.
///
/// Every accepted job is counted in exactly one state: `accepted == queued + held + active +
/// completed + evicted + withdrawn`. Forks are not in these counts, except that a worker that runs
/// one is `active`.
///
/// ```
/// # use staticpool::{Pool, backend::Polled};
/// static POOL: Pool<Polled, 1, 4> = Pool::new();
/// POOL.execute(|| ()).unwrap();
/// POOL.execute(|| ()).unwrap();
/// POOL.poll_one();
/// let stats = POOL.stats();
/// assert_eq!((stats.accepted, stats.completed, stats.queued), (2, 1, 1));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Stats {
    /// Workers that have started and not exited.
    pub workers: usize,
    /// Workers that have a job assigned.
    pub active: usize,
    /// Jobs in the queue.
    pub queued: usize,
    /// Jobs that wait outside the queue: urgent and delayed closures, work items and lanes.
    pub held: usize,
    /// Submitters that are waiting for free capacity.
    pub blocked: usize,
    /// The current number of core workers.
    pub core: usize,
    /// The current maximum number of workers.
    pub max: usize,
    /// The highest value of `workers` so far.
    pub peak_workers: usize,
    /// The highest value of `active` so far.
    pub peak_active: usize,
    /// The highest value of `queued` so far.
    pub peak_queued: usize,
    /// Jobs that were queued, held or handed off to a worker.
    pub accepted: usize,
    /// Accepted jobs that have ended, failed ones included.
    pub completed: usize,
    /// Jobs that returned an error or panicked, on a worker or on the caller. A scoped job's panic
    /// propagates to the scope's owner instead.
    pub failed: usize,
    /// Submissions that were rejected.
    pub rejected: usize,
    /// Jobs that their submitter ran because the pool was full, or that a worker ran inside another
    /// job to join them.
    pub ran_on_caller: usize,
    /// New jobs that were dropped because the pool was full.
    pub discarded: usize,
    /// Accepted jobs that were dropped to free a queue slot for newer ones.
    pub evicted: usize,
    /// Accepted jobs that were taken out of the queue: returned, removed, cancelled, or run by a
    /// worker inside another job.
    pub withdrawn: usize,
    /// Jobs that were forked or spawned in a scope.
    pub forked: usize,
    /// Forked jobs that a worker stole from a deque that it does not own.
    pub steals: usize,
    /// The total duration of all completed waits for capacity.
    pub time_blocked: Duration,
}
