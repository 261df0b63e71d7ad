//! The staticpool under test, on the harness's backend.

use staticpool::{Config, Executor, NoForks, Pool, Spec, policy::ABORT};

use crate::harness::{self, Backend, TimedBackend, WORKERS};
use crate::{Payload, Submit};

/// `ASYNC` is [`Config::ASYNC`].
pub struct BenchConfig<const ASYNC: bool = false>;

impl<const ASYNC: bool> Config for BenchConfig<ASYNC> {
    const PRIORITY: Option<u8> = harness::PRIORITY;
    const ASYNC: bool = ASYNC;
}

/// The size of a job with a [`Payload`] and `extra` more words, but no less than the default.
pub const fn count_job_words(extra: usize) -> usize {
    let word_count = Payload::WORDS + extra;
    if word_count > 3 { word_count } else { 3 }
}

/// A pool with a queue of eight.
pub type BenchPool<
    C = BenchConfig,
    const WORDS: usize = { count_job_words(0) },
    F = NoForks,
    L = (),
> = Pool<Backend, WORKERS, 8, ABORT, C, WORDS, F, L>;

/// A pool with a layer, and a clock.
pub type LayeredPool<L, const WORKERS: usize = { harness::WORKERS }> =
    Pool<TimedBackend, WORKERS, 8, ABORT, BenchConfig, { count_job_words(0) }, NoForks, L>;

pub trait Driver {
    /// Starts the workers, and lets them park.
    fn start_workers(&'static self);
    /// Lets the workers run every job.
    fn drain(&'static self);
}

impl<S: Spec> Driver for Executor<S> {
    #[inline(always)]
    fn start_workers(&'static self) {
        #[cfg(feature = "freertos")]
        {
            crate::assert_or_exit(self.start().is_ok() && self.prestart() == S::WORKERS);
            harness::stop_tick_and_park_workers();
        }
    }

    #[inline(always)]
    fn drain(&'static self) {
        #[cfg(feature = "freertos")]
        kernel::yield_now();
        #[cfg(not(feature = "freertos"))]
        self.poll();
    }
}

/// Starts `pool`, and runs the harness's benchmarks on it.
#[inline(always)]
pub fn run_benchmarks(pool: &'static impl Driver, jobs: impl Submit) {
    pool.start_workers();
    run_on_started_pool(pool, jobs);
}

#[inline(always)]
pub fn run_on_started_pool(pool: &'static impl Driver, jobs: impl Submit) {
    #[inline(never)]
    fn drain_pool(pool: &'static impl Driver) {
        pool.drain();
    }
    harness::run_benchmarks(jobs, || drain_pool(pool));
}
