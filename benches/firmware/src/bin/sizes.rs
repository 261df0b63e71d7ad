//! Splits the RAM of a plain pool into what a queued job, a worker and the pool take, and prints the
//! size of an immediate item.

#![no_std]
#![no_main]

use firmware_bench::harness::{Backend, EXCLUDED_BYTES, WORKERS};
use firmware_bench::{pool::BenchConfig, print_result};
use staticpool::{ImmediateWork, Pool, policy::ABORT};

const fn get_pool_size<const WORKERS: usize, const QUEUE: usize>() -> usize {
    size_of::<Pool<Backend, WORKERS, QUEUE, ABORT, BenchConfig>>()
}

const BASE: usize = get_pool_size::<WORKERS, 8>();
const JOB: usize = (get_pool_size::<WORKERS, { 8 + 4088 }>() - BASE).div_ceil(4088);
const WORKER: usize = (get_pool_size::<{ WORKERS + 32 }, 8>() - BASE).div_ceil(32);

#[board::entry]
fn main() -> ! {
    print_result("queued job", JOB as u32);
    print_result("worker", (WORKER - EXCLUDED_BYTES) as u32);
    print_result("pool", (BASE - 8 * JOB - WORKERS * WORKER) as u32);
    print_result("immediate item", size_of::<ImmediateWork>() as u32);
    board::exit(0)
}
