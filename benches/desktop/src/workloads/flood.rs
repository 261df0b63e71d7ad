//! Producers submit jobs as fast as they can. The result is nanoseconds per job.

use std::time::{Duration, Instant};
use std::{hint::black_box, thread};

use super::Workload;
use crate::{Implementation, checksum};

/// Tiny jobs that capture `WORDS` words of eight bytes.
#[derive(Clone, Copy)]
pub struct Flood<const WORDS: usize = 2> {
    pub producers: u64,
}

impl<const WORDS: usize> Workload for Flood<WORDS> {
    fn measure_sample(self, pool: &'static impl Implementation, count: u64) -> f64 {
        let produce = || {
            pool.submit_many(count, || {
                let captures = [black_box(1u64); WORDS];
                move || checksum::add_amount(captures.iter().sum())
            });
        };
        let flood = || {
            thread::scope(|scope| {
                (1..self.producers).for_each(|_| drop(scope.spawn(produce)));
                produce();
            });
        };
        let jobs = count * self.producers;
        checksum::time_until(jobs * WORDS as u64, flood) / jobs as f64
    }

    fn get_jdk_arguments(self) -> Option<String> {
        (WORDS <= 3).then(|| format!("flood {} {WORDS}", self.producers))
    }
}

/// Jobs that each keep a worker busy for this long.
#[derive(Clone, Copy)]
pub struct CpuBound(pub Duration);

impl Workload for CpuBound {
    fn measure_sample(self, pool: &'static impl Implementation, count: u64) -> f64 {
        let job = move || {
            let start_time = Instant::now();
            while start_time.elapsed() < self.0 {}
            checksum::add_amount(1);
        };
        checksum::time_until(count, || pool.submit_many(count, || job)) / count as f64
    }

    fn get_jdk_arguments(self) -> Option<String> {
        Some(format!("busy {}", self.0.as_nanos()))
    }
}
