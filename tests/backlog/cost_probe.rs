//! Measures the cost of a backlog of a given length. The tests and the benchmark share this module.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use staticpool::backlog::{Backlog, Flash, Id, Request};
use staticpool::{Config, Failure, NoForks, Pool, backend::Stepped, layer::Timers, policy::ABORT};

use crate::mock_flash::{MockFlash, OperationCounts};

pub const PAGES: usize = 1024;

/// A 16-byte request, which fails unless it is all zeros.
#[derive(Default, Serialize, Deserialize)]
pub struct Reading([u8; 16]);

impl Request for Reading {
    const RETRIES: u8 = 0;
    type Error = ();

    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        (self.0 == [0; 16]).ok_or(())
    }
}

struct SilentConfig;

impl Config for SilentConfig {
    fn on_failure(_: &Failure<'_>) {}
}

pub struct CostProbe<F: Flash> {
    pool: Pool<Stepped, 1, 1, ABORT, SilentConfig, 3, NoForks, Timers<1>>,
    backlog: Backlog<Stepped, Reading, F, PAGES>,
}

impl<F: Flash> CostProbe<F> {
    /// Opens a backlog on `flash`, and returns it with the time that opening took.
    pub fn open(flash: F) -> (&'static Self, Duration) {
        let (pool, backlog) = (Pool::new(), Backlog::new());
        let probe: &Self = Box::leak(Box::new(Self { pool, backlog }));
        let start_time = Instant::now();
        probe.backlog.open(&probe.pool, flash, 0).unwrap();
        (probe, start_time.elapsed())
    }

    pub fn store_requests(&'static self, count: usize) {
        (0..count).for_each(|_| _ = self.backlog.submit(Reading::default()).unwrap());
    }

    /// Alternately stores and runs `count` requests, so that the backlog's length is constant.
    pub fn cycle_requests(&'static self, count: usize) {
        for _ in 0..count {
            self.store_requests(1);
            assert!(self.pool.poll_one());
        }
    }

    pub fn count_waiting(&'static self) -> usize {
        self.backlog.counts().unwrap().waiting
    }
}

/// The number of requests that are measured.
pub const SAMPLE_SIZE: usize = 5_000;

pub struct Cost {
    /// The operations for `SAMPLE_SIZE` requests, from submission to success.
    pub requests: OperationCounts,
    /// The flash after a reset. Its counts cover only `open`.
    pub reopened: MockFlash<4096>,
}

pub fn measure_cost(waiting_count: usize, failed_count: usize) -> Cost {
    let flash = MockFlash::create_erased(PAGES);
    let (probe, _) = CostProbe::open(flash.clone());
    for _ in 0..failed_count {
        probe.backlog.submit(Reading([1; 16])).unwrap();
        assert!(probe.pool.poll_one());
    }
    probe.store_requests(waiting_count);
    flash.lock_state().operations = OperationCounts::default();
    probe.cycle_requests(SAMPLE_SIZE);
    let requests = flash.lock_state().operations;

    let reopened = flash.copy_after_reset();
    assert_eq!(
        CostProbe::open(reopened.clone()).0.count_waiting(),
        waiting_count
    );
    Cost { requests, reopened }
}
