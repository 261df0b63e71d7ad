//! A backlog in a main loop, on a chip with 16 KiB of RAM and no compare-and-swap.

#![no_std]
#![no_main]

use firmware::flash::Flash;
use portable_atomic::{AtomicU32, Ordering::SeqCst};
use serde::{Deserialize, Serialize};
use static_cell::ConstStaticCell;
use staticpool::backend::{Chip, Counter, Polled};
use staticpool::backlog::{Backlog, Id, Request, Status};
use staticpool::{DefaultConfig, NoForks, Pool, layer::Timers, policy::ABORT};

const PAGE: usize = 256;
const PAGES: usize = 12;

/// No request here fails, so no retry delay needs the clock.
struct FrozenChip;
impl Chip for FrozenChip {
    const CLOCK: Option<fn() -> &'static Counter> = Some(|| &FROZEN_CLOCK);
}

static FROZEN_CLOCK: Counter = Counter::new(|| 0, 1000, 32);

static POOL: Pool<Polled<FrozenChip>, 1, 2, ABORT, DefaultConfig, 3, NoForks, Timers<1>> =
    Pool::new();
static POOL_BACKLOG: Backlog<Polled<FrozenChip>, Reading, Flash<PAGE>, PAGES, 1, 8, 8> =
    Backlog::new();
static CELLS: ConstStaticCell<[u8; PAGE * PAGES]> = ConstStaticCell::new([0xFF; PAGE * PAGES]);
static SENT_COUNT: AtomicU32 = AtomicU32::new(0);

#[derive(Serialize, Deserialize)]
struct Reading(u32);

impl Request for Reading {
    type Error = ();

    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        assert_eq!(self.0, SENT_COUNT.fetch_add(1, SeqCst));
        Ok(())
    }
}

#[board::entry]
fn main() -> ! {
    let mut flash = Flash {
        cells: CELLS.take(),
        while_erasing: || (),
    };
    for round in 0..10 {
        POOL_BACKLOG.open(&POOL, flash, 0).unwrap();
        POOL.poll();
        assert_eq!(SENT_COUNT.load(SeqCst), 30 * round);
        for index in 0..30 {
            POOL_BACKLOG.submit(Reading(30 * round + index)).unwrap();
        }
        let last = Id((30 * (round + 1)).into());
        assert_eq!(POOL_BACKLOG.status(last), Ok(Some(Status::Waiting)));
        flash = POOL_BACKLOG.close().unwrap();
    }
    defmt::println!(
        "{} readings were replayed in order",
        SENT_COUNT.load(SeqCst)
    );
    board::exit(0)
}
