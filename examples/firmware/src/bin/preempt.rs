//! With no RTOS and one stack, an urgent pool preempts a slow one.

#![no_std]
#![no_main]

use portable_atomic::{AtomicU32, Ordering::SeqCst};
use staticpool::{Config, Pool, backend::Interrupt, policy::ABORT};

struct Priority<const LEVEL: u8>;
impl<const LEVEL: u8> Config for Priority<LEVEL> {
    const PRIORITY: Option<u8> = Some(LEVEL);
}

const SLOW_IRQ: u16 = board::SPARE[0];
const URGENT_IRQ: u16 = board::SPARE[1];

static SLOW_POOL: Pool<Interrupt<SLOW_IRQ>, 1, 4, ABORT, Priority<0xC0>> = Pool::new();
static URGENT_POOL: Pool<Interrupt<URGENT_IRQ>, 1, 4, ABORT, Priority<0x40>> = Pool::new();

/// A decimal digit for each step so far.
static TRACE: AtomicU32 = AtomicU32::new(0);

fn record_step(digit: u32) {
    TRACE.store(TRACE.load(SeqCst) * 10 + digit, SeqCst);
}

fn urgent_job() {
    SLOW_POOL.execute(|| record_step(4)).unwrap();
    record_step(2);
}

fn slow_job() {
    record_step(1);
    board::start_timer(500, || {
        if URGENT_POOL.stats().accepted == 0 {
            URGENT_POOL.execute(urgent_job).unwrap();
        }
    });
    while URGENT_POOL.stats().completed == 0 {}
    record_step(3);
}

#[board::entry]
fn main() -> ! {
    board::set_handler(SLOW_IRQ, || _ = SLOW_POOL.poll());
    board::set_handler(URGENT_IRQ, || _ = URGENT_POOL.poll());
    // A job stays queued until the interrupt is enabled.
    SLOW_POOL.execute(slow_job).unwrap();
    assert!(SLOW_POOL.start().is_err());
    // SAFETY: no lock depends on the priority or the enable bit of this interrupt.
    unsafe { URGENT_POOL.enable_interrupt() };
    URGENT_POOL.start().unwrap();
    assert_eq!(TRACE.load(SeqCst), 0);
    assert!(
        cortex_m::Peripherals::take().is_some(),
        "the pool has taken the core peripherals"
    );
    // SAFETY: no lock depends on the priority or the enable bit of this interrupt.
    unsafe { SLOW_POOL.enable_interrupt() };
    // The two priorities share a register.
    assert!(SLOW_POOL.start().is_ok() && URGENT_POOL.start().is_ok());
    while !SLOW_POOL.is_idle() {}
    defmt::println!("the steps ran in the order {}", TRACE.load(SeqCst));
    assert_eq!(TRACE.load(SeqCst), 1234);
    board::exit(0)
}
