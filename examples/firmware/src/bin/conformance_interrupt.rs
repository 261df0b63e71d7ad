//! The conformance suite, where jobs run only if the pool pends its interrupt.

#![no_std]
#![no_main]

use firmware::harness::{BoardHarness, YieldThread};
use staticpool::backend::Interrupt;
use staticpool_conformance::{poll_current, run_polled};

const IRQ: u16 = board::SPARE[0];

struct Wait;
impl YieldThread for Wait {
    fn yield_thread() {}
}

#[board::entry]
fn main() -> ! {
    board::enable(IRQ, u8::MAX, poll_current);
    run_polled::<BoardHarness<Interrupt<IRQ>, Wait>>();
    board::exit(0)
}
