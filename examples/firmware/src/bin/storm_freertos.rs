//! An interrupt storm on FreeRTOS, under every policy and on work items, while workers start and exit.

#![no_std]
#![no_main]

use core::time::Duration;

use firmware::storm::Storm;
use firmware::work_storm::{Counts, Fixture, ITEM_COUNT, Items, run_item, run_work_storm};
use staticpool::{NoForks, Pool, Work, backend::FreeRtos, layer::Timers, policy::ABORT};

static WORK_POOL: Pool<FreeRtos, 2, 1, ABORT, Storm, 3, NoForks, Timers<0>> = Pool::new();
static ITEMS: Items = [const { Work::with(&WORK_POOL, Counts::ZERO, run_item) }; ITEM_COUNT];

struct KernelFixture;

impl Fixture for KernelFixture {
    const ITEMS: &'static Items = &ITEMS;
    const DELAY_STEP: Duration = Duration::from_micros(200);

    fn run_workers() {
        kernel::yield_now();
    }
}

#[board::entry]
fn main() -> ! {
    kernel::run(1, || {
        firmware::storm_each!(
            FreeRtos,
            2,
            [ABORT, CALLER_RUNS, DISCARD, DISCARD_OLDEST, BLOCK, CUSTOM],
            |POOL| kernel::yield_now()
        );
        WORK_POOL.start().unwrap();
        run_work_storm::<KernelFixture>();
    })
}
