//! What a [`Monitor`](crate::layer::Monitor) measures.

use core::time::Duration;

use crate::event::RunningJob;
use crate::time::TickRate;

/// What a worker is doing, from [`Pool::activity`](crate::Executor::activity).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Activity {
    /// The worker has no job, or the worker slot is unused.
    Idle {
        /// The time since its last job ended, or else since the clock started.
        elapsed: Duration,
    },
    /// The worker is running a job.
    Running(RunningJob),
}

/// How long jobs have waited and run, from [`Pool::timing`](crate::Executor::timing).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Timing {
    /// The time from enqueueing until a worker took the job, which is zero for a direct hand-off.
    /// Urgent jobs and forks are not in the queue.
    pub waits: Spans,
    /// The run time on a worker, including forks. A nested job counts as part of the outer job.
    pub runs: Spans,
    /// The number of jobs that have exceeded the time limit. It wraps on overflow.
    pub overruns: usize,
}

/// A summary of durations. [`Pool::timing`](crate::Executor::timing) has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Spans {
    count: u64,
    total: u64,
    longest: u64,
}

impl Spans {
    pub(crate) const NONE: Self = Self {
        count: 0,
        total: 0,
        longest: 0,
    };

    /// A monitor records ticks, and converts them when it is read.
    #[inline(always)]
    pub(crate) fn record_ticks(&mut self, ticks: u64) {
        self.count = self.count.wrapping_add(1);
        self.total = self.total.wrapping_add(ticks);
        if ticks > self.longest {
            core::hint::cold_path();
            self.longest = ticks;
        }
    }

    pub(crate) fn convert_to_nanos(self, rate: TickRate) -> Self {
        Self {
            count: self.count,
            total: rate.to_nanos(self.total),
            longest: rate.to_nanos(self.longest),
        }
    }

    /// Returns the number of durations.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Returns the sum of the durations.
    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.total)
    }

    /// Returns the mean duration, or zero if there are none.
    pub fn mean(&self) -> Duration {
        Duration::from_nanos(self.total.checked_div(self.count).unwrap_or(0))
    }

    /// Returns the longest duration, or zero if there are none.
    pub fn longest(&self) -> Duration {
        Duration::from_nanos(self.longest)
    }
}
