//! The worker handle and settings that a backend receives.

use core::fmt;

use crate::event::WorkerId;

pub(crate) trait DynWorkerLoop: Sync {
    fn get_settings(&self) -> WorkerSettings;

    fn run_worker(&'static self, worker_index: usize);
}

/// The worker settings from a pool's [`Config`](crate::Config).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct WorkerSettings {
    /// [`Config::NAME`](crate::Config::NAME).
    pub name: &'static str,
    /// [`Config::STACK_SIZE`](crate::Config::STACK_SIZE).
    pub stack_size: Option<usize>,
    /// [`Config::PRIORITY`](crate::Config::PRIORITY).
    pub priority: Option<u8>,
    /// [`Config::AFFINITY`](crate::Config::AFFINITY).
    #[cfg(feature = "freertos-smp")]
    pub affinity: &'static [u32],
}

/// A worker for a backend to start.
#[derive(Clone, Copy)]
pub struct Worker {
    pool: &'static dyn DynWorkerLoop,
    worker_index: usize,
}

impl Worker {
    pub(crate) fn new(pool: &'static dyn DynWorkerLoop, worker_index: usize) -> Self {
        Self { pool, worker_index }
    }

    /// Returns the worker index.
    pub fn slot(self) -> usize {
        self.worker_index
    }

    /// Returns the worker's id, which displays as the name for its thread.
    pub fn id(self) -> WorkerId {
        WorkerId {
            pool: self.settings().name,
            slot: Some(self.worker_index),
        }
    }

    /// Returns the settings for the worker's thread.
    pub fn settings(self) -> WorkerSettings {
        self.pool.get_settings()
    }

    /// Runs jobs until the worker exits. If the pool does not need the worker, this returns
    /// immediately. Only one thread at a time may run it, or the pool's job accounting becomes
    /// incorrect.
    pub fn run(self) {
        self.pool.run_worker(self.worker_index);
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Worker({})", self.id())
    }
}
