//! The layers on a spare interrupt, which the alarm pends.

#![no_std]
#![no_main]

use board::Alarm;
use firmware::scheduling::{Fixture, PoolUnderTest, record_work_start};
use firmware::uptime::{TimedChip, set_alarm};
use staticpool::backend::Interrupt;
use staticpool::{Lane, Pool, Work};

static POOL: PoolUnderTest<Interrupt<IRQ, TimedChip>> = Pool::new();
static WORK: Work = Work::new(&POOL, record_work_start);
static LANE: Lane<u8, 4> = Lane::new(&POOL, 0);

const IRQ: u16 = board::SPARE[0];

#[board::entry]
fn main() -> ! {
    Alarm(1).start_free_running();
    Alarm(0).enable(0x80, || {
        Alarm(0).stop();
        board::pend(IRQ);
    });
    board::set_handler(IRQ, || {
        POOL.poll();
        set_alarm(POOL.next_deadline());
    });
    // SAFETY: no lock depends on the priority or the enable bit of this interrupt.
    unsafe { POOL.enable_interrupt() };
    let yield_thread = core::hint::spin_loop;
    Fixture {
        pool: &POOL,
        work: &WORK,
        lane: &LANE,
        yield_thread,
        tolerance_micros: 700,
    }
    .run();
    board::exit(0)
}
