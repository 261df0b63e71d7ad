//! One interrupt submits one job, at every offset around the moment when a core of a `MultiCore`
//! pool goes to sleep. If the sleep missed the job, the watchdog timer would fail the run.

#![no_std]
#![no_main]

use board::{Alarm, Board, Irq};
use cortex_m::peripheral::NVIC;
use staticpool::Pool;
use staticpool::backend::{Cores, MultiCore};

const SUBMIT_TIMER: Alarm = Alarm(0);
const WATCHDOG_TIMER: Alarm = Alarm(1);
const OFFSET_COUNT: u32 = 2000;

static POOL: Pool<MultiCore<Board>, 2, 1> = Pool::new();

fn submit_at_every_offset() {
    SUBMIT_TIMER.enable(0x80, || {
        SUBMIT_TIMER.stop();
        POOL.execute(|| ()).unwrap();
    });
    WATCHDOG_TIMER.enable(0x80, || {
        panic!("core {} slept with a job queued", Board::current())
    });
    for offset in 1..=OFFSET_COUNT {
        // Consume any signal of the previous round, which would end the sleep early.
        Board::signal(Board::current());
        Board::wait();

        WATCHDOG_TIMER.set(100_000);
        SUBMIT_TIMER.set(offset);
        if POOL.poll() == 0 {
            POOL.sleep();
            assert_eq!(POOL.poll(), 1);
        }
    }
    WATCHDOG_TIMER.stop();
}

#[board::entry]
fn main() -> ! {
    submit_at_every_offset();
    // The timers are wired to both cores, so the second starts with the first one's last interrupt
    // pending.
    for timer in [SUBMIT_TIMER, WATCHDOG_TIMER] {
        NVIC::mask(Irq(timer.get_irq()));
    }
    board::start_second_core(|| {
        NVIC::unpend(Irq(SUBMIT_TIMER.get_irq()));
        submit_at_every_offset();
        assert_eq!(POOL.stats().completed, (2 * OFFSET_COUNT) as _);
        defmt::println!("{} jobs on each core, none missed", OFFSET_COUNT);
        board::exit(0)
    });
    loop {
        Board::wait();
    }
}
