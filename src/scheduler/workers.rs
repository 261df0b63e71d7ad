//! The state of each worker slot.

use crate::spec::{HasThreads, Spec};
use crate::util::storage::{Array, ConstInit, Optional};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum WorkerState {
    /// The slot has no worker.
    Unused = 0,
    /// Has exited, but its thread still uses the slot.
    Stopping,
    /// Parked, or about to park.
    Idle,
    /// Unparked, or about to be, and will search for a job.
    Notified,

    /// Claimed by a context that is creating its thread.
    Starting,
    /// Holds a submitted job.
    RunningJob,
    /// Runs forks, or searches the deques for one.
    RunningFork,
}

impl WorkerState {
    #[inline(always)]
    fn is_worker(&self) -> bool {
        *self as u8 > Self::Stopping as u8
    }
}

impl ConstInit for WorkerState {
    const INIT: Self = Self::Unused;
}

/// Each count and mask is stored relative to that of a table of unused slots.
#[repr(C)]
pub struct WorkerTable<S: Spec> {
    pub peak_active: u16,
    pub peak_started: u16,
    states: Array<S::Workers, WorkerState>,
    state_counts: [u16; 7],
    /// For the states up to `Notified`: a bit for each of the first 32 workers.
    state_masks: Optional<HasThreads<S>, [u32; 4]>,
}

impl<S: Spec> ConstInit for WorkerTable<S> {
    const INIT: Self = Self {
        peak_active: 0,
        peak_started: 0,
        states: Array::INIT,
        state_counts: [0; _],
        state_masks: Array::INIT,
    };
}

impl<S: Spec> WorkerTable<S> {
    /// Reading so few states costs less than maintaining the counts and masks.
    const IS_SMALL: bool = S::WORKERS <= 2;

    #[inline(always)]
    pub fn get_state(&self, worker_index: usize) -> WorkerState {
        self.states
            .get(worker_index)
            .copied()
            .unwrap_or(WorkerState::Unused)
    }

    #[inline(always)]
    pub fn count_in_state(&self, state: WorkerState) -> usize {
        use WorkerState::*;
        match state {
            RunningFork if !S::HAS_FORKS => 0,
            Starting if !S::SPAWNS_THREADS => 0,
            Idle | Notified | Stopping if !S::HAS_THREADS => 0,
            _ if Self::IS_SMALL => self.states.iter().filter(|&&other| other == state).count(),
            Unused => self.state_counts[0].wrapping_add(S::WORKERS as u16).into(),
            _ => self.state_counts[state as usize].into(),
        }
    }

    /// Counts the workers to which the core and maximum sizes apply.
    #[inline]
    pub fn count_workers(&self) -> usize {
        if Self::IS_SMALL {
            return self.states.iter().filter(|state| state.is_worker()).count();
        }
        S::WORKERS
            - self.count_in_state(WorkerState::Unused)
            - self.count_in_state(WorkerState::Stopping)
    }

    /// Returns whether every slot has a worker. In a small table that costs less than counting them.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        if Self::IS_SMALL {
            return self.states.iter().all(WorkerState::is_worker);
        }
        self.count_workers() == S::WORKERS
    }

    /// Counts the workers whose threads exist.
    #[inline]
    pub fn count_started(&self) -> usize {
        self.count_workers() - self.count_in_state(WorkerState::Starting)
    }

    #[inline]
    pub fn count_active(&self) -> usize {
        self.count_in_state(WorkerState::RunningJob) + self.count_in_state(WorkerState::RunningFork)
    }

    /// Counts the started workers that could take a job.
    #[inline]
    pub fn count_free(&self) -> usize {
        self.count_in_state(WorkerState::Idle) + self.count_in_state(WorkerState::Notified)
    }

    /// Returns the lowest index in `state`, so that workers with high indices stay idle and expire.
    #[inline(always)]
    pub fn find_in_state(&self, state: WorkerState) -> Option<usize> {
        self.find_next_in_state(None, state)
    }

    /// Returns the lowest index in `state`, or the second lowest if `lowest_index` is given.
    #[inline(always)]
    pub fn find_next_in_state(
        &self,
        lowest_index: Option<usize>,
        state: WorkerState,
    ) -> Option<usize> {
        let mut first_index = lowest_index.map_or(0, |index| index + 1);
        if !Self::IS_SMALL {
            if self.count_in_state(state) == usize::from(lowest_index.is_some()) {
                return None;
            }
            if let Some(&mask) = self
                .state_masks
                .first()
                .and_then(|masks| masks.get(state as usize))
            {
                let mask = if state == WorkerState::Unused {
                    !mask
                } else {
                    mask
                };
                let mask = mask & u32::MAX.unbounded_shl(first_index as u32);
                first_index = first_index.max(mask.trailing_zeros() as usize);
                if S::WORKERS <= 32 {
                    return Some(first_index);
                }
            }
        }
        (first_index..S::WORKERS).find(|&index| self.get_state(index) == state)
    }

    #[inline(always)]
    pub fn set_state(&mut self, worker_index: usize, state: WorkerState) {
        let Some(stored_state) = self.states.get_mut(worker_index) else {
            return;
        };
        let previous_state = core::mem::replace(stored_state, state);
        if !Self::IS_SMALL {
            self.update_index(worker_index, previous_state, -1);
            self.update_index(worker_index, state, 1);
        }
        if matches!(state, WorkerState::RunningJob | WorkerState::RunningFork) {
            if S::WORKERS == 1 {
                self.peak_active = 1;
            } else if usize::from(self.peak_active) < S::WORKERS {
                self.peak_active = self.peak_active.max(self.count_active() as u16);
            }
        }
    }

    #[inline(always)]
    fn update_index(&mut self, worker_index: usize, state: WorkerState, change: i16) {
        let count = &mut self.state_counts[state as usize];
        *count = count.wrapping_add_signed(change);
        if let Some(mask) = self
            .state_masks
            .first_mut()
            .and_then(|masks| masks.get_mut(state as usize))
        {
            *mask ^= 1u32.unbounded_shl(worker_index as u32);
        }
    }
}
