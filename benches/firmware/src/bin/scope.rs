//! Jobs spawned in a scope, which ends when they have run.

#![no_std]
#![no_main]

use firmware_bench::pool::{BenchConfig, BenchPool, Driver, count_job_words};
use firmware_bench::{Submit, create_job, harness};
use staticpool::Forks;

static POOL: BenchPool<BenchConfig, { count_job_words(1) }, Forks<8>> = BenchPool::new();

struct ScopeSubmit;

impl Submit for ScopeSubmit {
    const IS_INTERRUPT_SAFE: bool = false;

    #[inline(never)]
    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        POOL.scope(|scope| (|number| scope.spawn(create_job(number))).submit::<JOBS>(first_number));
    }
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        POOL.start_workers();
        harness::run_benchmarks(ScopeSubmit, || ());
    })
}
