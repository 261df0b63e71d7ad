//! Timeouts as work items.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::{hint::black_box, time::Duration};

use firmware_bench::assert_or_exit;
use firmware_bench::timeouts::{self, MAX_COUNT, TICK_RATE, run_timeout};
use staticpool::backend::{Chip, Counter, Polled};
use staticpool::{DefaultConfig, NoForks, Pool, Work, layer::Timers, policy::ABORT};

static UPTIME: Counter = Counter::new(timeouts::read_ticks, TICK_RATE, 24);

struct Board;

impl Chip for Board {
    const CLOCK: Option<fn() -> &'static Counter> = Some(|| &UPTIME);
}

static POOL: Pool<Polled<Board>, 1, 8, ABORT, DefaultConfig, 3, NoForks, Timers<0>> = Pool::new();
static ITEMS: [Work<AtomicU32>; MAX_COUNT] = [const {
    Work::with(&POOL, AtomicU32::new(0), |item| {
        run_timeout(item.data().load(Relaxed))
    })
}; _];

#[inline(never)]
fn reschedule_item(index: usize, millis: u32) {
    ITEMS[index].data().store(index as u32, Relaxed);
    assert_or_exit(
        ITEMS[index]
            .reschedule(Duration::from_millis(millis.into()))
            .is_ok(),
    );
}

#[inline(never)]
fn service_items() {
    POOL.poll();
    black_box(
        POOL.next_deadline()
            .map(|deadline| UPTIME.ticks_until(deadline)),
    );
}

#[board::entry]
fn main() -> ! {
    timeouts::run_benchmarks(reschedule_item, service_items);
    board::exit(0)
}
