//! Plain pools of many sizes, each from its start to its shutdown.

#![no_std]
#![no_main]

use firmware_bench::harness::{self, Backend, WORKERS};
use firmware_bench::pool::{BenchConfig, Driver};
use firmware_bench::{Submit, assert_or_exit, create_job, measure_span};
use staticpool::{Pool, policy::ABORT};

type Plain<const WORKERS: usize, const QUEUE: usize> =
    Pool<Backend, WORKERS, QUEUE, ABORT, BenchConfig>;

#[inline(never)]
fn submit_job<const WORKERS: usize, const QUEUE: usize>(
    pool: &'static Plain<WORKERS, QUEUE>,
    number: u32,
) -> bool {
    pool.execute(create_job(number)).is_ok()
}

/// The full queue gives the cost of a job. Every span counts for the time with interrupts masked.
#[inline(never)]
fn measure_lifecycle<const WORKERS: usize, const QUEUE: usize>(
    name: &str,
    pool: &'static Plain<WORKERS, QUEUE>,
) {
    pool.start_workers();
    measure_span(name, 1, || {
        assert_or_exit(submit_job(pool, 1));
        pool.drain();
    });
    measure_span(name, QUEUE as u32, || {
        (|number| assert_or_exit(submit_job(pool, number))).submit::<QUEUE>(1);
        pool.drain();
    });
    measure_span(name, 0, || {
        pool.pause();
        (|number| assert_or_exit(submit_job(pool, number))).submit::<QUEUE>(1);
        assert_or_exit(!submit_job(pool, 0) && pool.stats().queued == QUEUE);
        pool.resume();
        assert_or_exit(pool.shutdown_now().count() == QUEUE);
        pool.drain();
    });
}

macro_rules! measure_lifecycle {
    ($name:literal, $workers:expr, $queue:literal) => {{
        static POOL: Plain<$workers, $queue> = Pool::new();
        measure_lifecycle($name, &POOL);
    }};
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        measure_lifecycle!("capacity 1", WORKERS, 1);
        measure_lifecycle!("capacity 7", WORKERS, 7);
        measure_lifecycle!("capacity 64", WORKERS, 64);
        measure_lifecycle!("capacity 255", WORKERS, 255);
        measure_lifecycle!("capacity 4096", WORKERS, 4096);
        measure_lifecycle!("1 worker", 1, 32);
        measure_lifecycle!("5 workers", 5, 32);
        measure_lifecycle!("32 workers", 32, 32);
    })
}
