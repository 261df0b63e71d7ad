//! Eight work items with state, which are bound at run time. There is one worker.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use firmware_bench::pool::{LayeredPool, run_benchmarks};
use firmware_bench::{assert_or_exit, create_job, harness};
use staticpool::{BindCell, Next, Stateful, Work, layer::Timers};

static POOL: LayeredPool<Timers<0>, 1> = LayeredPool::new();
static NUMBERS: [AtomicU32; 8] = [const { AtomicU32::new(0) }; 8];
static ITEMS: [BindCell<Work<Stateful<&AtomicU32>>>; 8] = [const { BindCell::new() }; 8];

#[inline(never)]
fn submit_job(number: u32) {
    NUMBERS[number as usize % 8].store(number, Relaxed);
    assert_or_exit(ITEMS[number as usize % 8].submit().is_ok());
}

#[board::entry]
fn main() -> ! {
    for (cell, number) in ITEMS.iter().zip(&NUMBERS) {
        let item = Work::with_state(&POOL, number, |number| {
            create_job(number.load(Relaxed))();
            Ok(Next::Done)
        });
        assert_or_exit(cell.bind(item).is_ok());
    }
    harness::run_main(|| run_benchmarks(&POOL, submit_job))
}
