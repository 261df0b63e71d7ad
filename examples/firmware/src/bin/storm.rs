//! An interrupt storm on the polled backend, under each policy that it supports, and on work items.

#![no_std]
#![no_main]

use core::time::Duration;

use firmware::work_storm::{Counts, Fixture, ITEM_COUNT, Items, run_item, run_work_storm};
use portable_atomic::{AtomicU32, Ordering::Relaxed};
use staticpool::backend::{Chip, Counter, Polled};
use staticpool::{DefaultConfig, NoForks, Pool, Work, layer::Timers, policy::ABORT};

/// The storm uses both hardware timers, so each poll is one tick.
static POLL_COUNT: AtomicU32 = AtomicU32::new(0);
static CLOCK: Counter = Counter::new(|| POLL_COUNT.load(Relaxed).into(), 1000, 32);

struct PollCountingChip;

impl Chip for PollCountingChip {
    const CLOCK: Option<fn() -> &'static Counter> = Some(|| &CLOCK);
}

static WORK_POOL: Pool<
    Polled<PollCountingChip>,
    1,
    1,
    ABORT,
    DefaultConfig,
    3,
    NoForks,
    Timers<0>,
> = Pool::new();
static ITEMS: Items = [const { Work::with(&WORK_POOL, Counts::ZERO, run_item) }; ITEM_COUNT];

struct PolledFixture;

impl Fixture for PolledFixture {
    const ITEMS: &'static Items = &ITEMS;
    const DELAY_STEP: Duration = Duration::from_millis(1);

    fn run_workers() {
        POLL_COUNT.add(1, Relaxed);
        WORK_POOL.poll();
    }
}

#[board::entry]
fn main() -> ! {
    firmware::storm_each!(
        Polled,
        1,
        [ABORT, CALLER_RUNS, DISCARD, DISCARD_OLDEST, CUSTOM],
        |POOL| _ = POOL.poll()
    );
    run_work_storm::<PolledFixture>();
    board::exit(0)
}
