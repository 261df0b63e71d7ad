//! The layers in an Embassy task, on an embassy-time driver that ticks at 32,768 Hz.

#![no_std]
#![no_main]

use core::{cell::RefCell, task::Waker};

use board::Alarm;
use critical_section::{CriticalSection, Mutex};
use embassy_executor::InterruptExecutor;
use embassy_time_driver::{Driver, TICK_HZ, time_driver_impl};
use embassy_time_queue_utils::Queue;
use firmware::scheduling::{Fixture, PoolUnderTest, record_work_start};
use staticpool::backend::Embassy;
use staticpool::{Lane, Pool, Work};

static POOL: PoolUnderTest<Embassy> = Pool::new();
static WORK: Work = Work::new(&POOL, record_work_start);
static LANE: Lane<u8, 4> = Lane::new(&POOL, 0);

static EXECUTOR: InterruptExecutor = InterruptExecutor::new();

#[embassy_executor::task]
async fn run_worker() {
    POOL.run().await;
    board::exit(0)
}

/// Replaces the time driver of a real chip's crate.
struct Timers(Mutex<RefCell<Queue>>);

time_driver_impl!(static TIMERS: Timers = Timers(Mutex::new(RefCell::new(Queue::new()))));

impl Timers {
    fn wake_due(&self, section: CriticalSection<'_>) {
        let now = self.now();
        match self.0.borrow_ref_mut(section).next_expiration(now) {
            u64::MAX => Alarm(0).stop(),
            next => Alarm(0).set(((next - now) * u64::from(Alarm::HERTZ)).div_ceil(TICK_HZ) as u32),
        }
    }
}

impl Driver for Timers {
    fn now(&self) -> u64 {
        u64::from(Alarm(1).read_count()) * TICK_HZ / u64::from(Alarm::HERTZ)
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        critical_section::with(|section| {
            self.0.borrow_ref_mut(section).schedule_wake(at, waker);
            self.wake_due(section);
        });
    }
}

#[board::entry]
fn main() -> ! {
    const IRQ: u16 = board::SPARE[0];
    Alarm(1).start_free_running();
    Alarm(0).enable(0x80, || {
        critical_section::with(|section| TIMERS.wake_due(section))
    });
    // SAFETY: this is the executor's own interrupt.
    board::enable(IRQ, 0xC0, || unsafe { EXECUTOR.on_interrupt() });
    EXECUTOR.start(board::Irq(IRQ)).spawn(run_worker().unwrap());
    let yield_thread = core::hint::spin_loop;
    Fixture {
        pool: &POOL,
        work: &WORK,
        lane: &LANE,
        yield_thread,
        tolerance_micros: 1000,
    }
    .run();
    POOL.shutdown();
    panic!("the pool's task did not end")
}
