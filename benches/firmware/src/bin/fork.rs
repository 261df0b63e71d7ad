//! One job of each round forks the others.

#![no_std]
#![no_main]

use firmware_bench::pool::{BenchConfig, BenchPool, count_job_words, run_benchmarks};
use firmware_bench::{Submit, assert_or_exit, create_job, harness};
use staticpool::Forks;

static POOL: BenchPool<BenchConfig, { count_job_words(0) }, Forks<8>> = BenchPool::new();

#[inline(never)]
fn fork_job(number: u32) {
    assert_or_exit(POOL.fork(create_job(number)).is_ok());
}

struct ForkSubmit;

impl Submit for ForkSubmit {
    #[inline(never)]
    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        let root = move || {
            (first_number + 1..first_number + JOBS as u32).for_each(fork_job);
            create_job(first_number)();
        };
        assert_or_exit(POOL.execute(root).is_ok());
    }
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, ForkSubmit))
}
