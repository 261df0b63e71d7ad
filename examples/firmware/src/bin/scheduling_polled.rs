//! The layers in a main loop that sleeps until the next deadline.

#![no_std]
#![no_main]

use board::Alarm;
use firmware::scheduling::{Fixture, PoolUnderTest, record_work_start};
use firmware::uptime::{TimedChip, set_alarm};
use portable_atomic::{AtomicU32, Ordering::Relaxed};
use staticpool::backend::Polled;
use staticpool::{Lane, Pool, Work};

static POOL: PoolUnderTest<Polled<TimedChip>> = Pool::new();
static WORK: Work = Work::new(&POOL, record_work_start);
static LANE: Lane<u8, 4> = Lane::new(&POOL, 0);

static SLEEP_COUNT: AtomicU32 = AtomicU32::new(0);

fn yield_thread() {
    if POOL.poll() == 0 {
        set_alarm(POOL.next_deadline());
        POOL.sleep();
        SLEEP_COUNT.add(1, Relaxed);
    }
}

#[board::entry]
fn main() -> ! {
    Alarm(1).start_free_running();
    Alarm(0).enable(0x80, || Alarm(0).stop());
    Fixture {
        pool: &POOL,
        work: &WORK,
        lane: &LANE,
        yield_thread,
        tolerance_micros: 700,
    }
    .run();
    let sleep_count = SLEEP_COUNT.load(Relaxed);
    defmt::println!(
        "{} sleeps in {} ms",
        sleep_count,
        POOL.now().since_start().as_millis()
    );
    assert!(sleep_count < 50);
    board::exit(0)
}
