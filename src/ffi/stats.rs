//! A pool's statistics, in a layout for C.

use super::pool::staticpool_t;
use super::status::{staticpool_status_t, store_output, to_status};
use crate::stats::Stats;
use crate::time::to_nanos;

/// The number of `size_t` members of `staticpool_stats_t`.
pub const STATICPOOL_STATS_COUNTERS: usize = 20;

/// One consistent snapshot of a pool, with the fields of Rust's `Stats`. Totals wrap at `SIZE_MAX`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct staticpool_stats_t {
    /// Started workers.
    pub workers: usize,
    /// Workers with a job.
    pub active: usize,
    /// Calls in the queue.
    pub queued: usize,
    /// Waiting jobs outside the queue, such as work items.
    pub held: usize,
    /// Callers that wait for capacity.
    pub blocked: usize,
    /// The core size.
    pub core: usize,
    /// The maximum size.
    pub max: usize,
    /// The peak of `workers`.
    pub peak_workers: usize,
    /// The peak of `active`.
    pub peak_active: usize,
    /// The peak of `queued`.
    pub peak_queued: usize,
    /// Accepted jobs. Each run of a work item is one.
    pub accepted: usize,
    /// Accepted jobs that have ended.
    pub completed: usize,
    /// Rust jobs that have returned an error or panicked.
    pub failed: usize,
    /// Rejected submissions.
    pub rejected: usize,
    /// Jobs that their submitter has run.
    pub ran_on_caller: usize,
    /// New jobs that the policy has dropped.
    pub discarded: usize,
    /// Accepted jobs that the policy has dropped.
    pub evicted: usize,
    /// Accepted jobs that were cancelled, removed or returned.
    pub withdrawn: usize,
    /// Jobs that Rust code has forked.
    pub forked: usize,
    /// Forked jobs that were stolen.
    pub steals: usize,
    /// The total duration of the completed waits for capacity, in nanoseconds.
    pub time_blocked_ns: u64,
}

// The header asserts the same.
const _: () = assert!(
    size_of::<staticpool_stats_t>() == STATICPOOL_STATS_COUNTERS * size_of::<usize>() + 8
        && align_of::<staticpool_stats_t>() == align_of::<u64>()
);

impl From<Stats> for staticpool_stats_t {
    fn from(stats: Stats) -> Self {
        // The pattern has no `..`, so a new field of `Stats` is a compile error here.
        macro_rules! convert_fields {
            ($($counter:ident)*) => {{
                let Stats { $($counter,)* time_blocked } = stats;
                Self { $($counter,)* time_blocked_ns: to_nanos(time_blocked) }
            }};
        }
        convert_fields!(
            workers active queued held blocked core max peak_workers peak_active peak_queued accepted
            completed failed rejected ran_on_caller discarded evicted withdrawn forked steals
        )
    }
}

/// Stores the pool's statistics in `stats`. It never blocks, and an interrupt may call it.
///
/// # Errors
/// Only those for an invalid pointer.
///
/// # Safety
/// `pool` must be null or an exported pool, and `stats` null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_get_stats(
    pool: *const staticpool_t,
    stats: *mut staticpool_stats_t,
) -> staticpool_status_t {
    // SAFETY: the caller guarantees both pointers.
    to_status(|| unsafe {
        let executor = staticpool_t::from_pointer(pool)?.executor;
        store_output(stats, || Ok(executor.get_stats().into()))
    })
}
