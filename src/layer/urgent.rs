//! Jobs that start before the queued ones.

use super::LayerStorage;
use crate::util::fifo::Fifo;
use crate::util::storage::{Absent, Capacity, ConstInit, Count};

/// `N` slots for jobs from [`execute_urgent`](crate::Executor::execute_urgent).
///
/// So that ordinary jobs make progress, one of them starts after every 8 urgent ones, or after
/// every `N` if that is more.
#[derive(Debug)]
pub struct Urgent<const N: usize>;

impl<const N: usize> LayerStorage for Urgent<N> {
    const CHECK: () = assert!(N > 0, "`Urgent` must hold a job: set its N to 1 or more");

    type Urgent = Count<N>;
    type Timers = Absent;
    type Reservations = Absent;
    type Monitor = Absent;
    type RateLimit = Absent;
}

pub struct UrgentQueue<C: Capacity, T> {
    /// Consecutive urgent starts while an ordinary job was runnable.
    consecutive_count: usize,
    pub jobs: Fifo<C, T>,
}

impl<C: Capacity, T> ConstInit for UrgentQueue<C, T> {
    const INIT: Self = Self {
        consecutive_count: 0,
        jobs: Fifo::INIT,
    };
}

impl<C: Capacity, T> UrgentQueue<C, T> {
    /// Returns whether an ordinary job can start without a call of [`pop_job`](Self::pop_job).
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty() && self.consecutive_count == 0
    }

    /// Returns the job to start next, unless that must be an ordinary one.
    #[inline(always)]
    pub fn pop_job(&mut self, has_ordinary_job: impl FnOnce() -> bool) -> Option<T> {
        let has_budget = self.consecutive_count < C::COUNT.max(8);
        match (!self.jobs.is_empty()).then(has_ordinary_job) {
            Some(true) if has_budget => self.consecutive_count += 1,
            Some(false) => self.consecutive_count = 0,
            _ => {
                self.consecutive_count = 0;
                return None;
            }
        }
        self.jobs.pop()
    }
}
