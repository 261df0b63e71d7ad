//! Eight work items, each submitted to run now. There is one worker, as for the peers.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use firmware_bench::pool::{LayeredPool, run_benchmarks};
use firmware_bench::{assert_or_exit, create_job, harness};
use staticpool::{Work, layer::Timers};

static POOL: LayeredPool<Timers<0>, 1> = LayeredPool::new();
static ITEMS: [Work<AtomicU32>; 8] = [const { Work::with(&POOL, AtomicU32::new(0), run_item) }; 8];

fn run_item(item: &Work<AtomicU32>) {
    create_job(item.data().load(Relaxed))();
}

#[inline(never)]
fn submit_job(number: u32) {
    let item = &ITEMS[number as usize % 8];
    item.data().store(number, Relaxed);
    assert_or_exit(item.submit().is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| run_benchmarks(&POOL, submit_job))
}
