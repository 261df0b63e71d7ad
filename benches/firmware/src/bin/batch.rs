//! The jobs of each round are one batch.

#![no_std]
#![no_main]

use firmware_bench::pool::{LayeredPool, run_benchmarks};
use firmware_bench::{Submit, assert_or_exit, create_job, harness};
use staticpool::layer::Reservations;

static POOL: LayeredPool<Reservations> = LayeredPool::new();

struct BatchSubmit;

impl Submit for BatchSubmit {
    #[inline(never)]
    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        let jobs = (0..JOBS as u32).map(|index| create_job(first_number + index));
        assert_or_exit(POOL.execute_batch(jobs).is_ok());
    }
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, BatchSubmit))
}
