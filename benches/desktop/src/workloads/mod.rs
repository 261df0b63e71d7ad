//! The workloads.

pub mod flood;
pub mod idle;
pub mod latency;
pub mod results;
pub mod scopes;
pub mod tree;

use crate::{Implementation, row::CAPACITY};

/// A workload that any implementation can run.
pub trait Workload: Copy + 'static {
    /// The capacity of a peer's queue, where it can have one.
    const PEER_CAPACITY: Option<usize> = Some(CAPACITY);

    /// Runs about `count` iterations, checks that every job ran, and returns a measurement.
    fn measure_sample(self, pool: &'static impl Implementation, count: u64) -> f64;

    /// Returns the arguments that select the same workload in `Jdk.java`.
    fn get_jdk_arguments(self) -> Option<String> {
        None
    }
}
