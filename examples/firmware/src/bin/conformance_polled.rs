//! The conformance suite, polled by the main loop.

#![no_std]
#![no_main]

use firmware::harness::{BoardHarness, YieldThread};
use staticpool::backend::Polled;
use staticpool_conformance::{poll_current, run_polled};

struct Poll;
impl YieldThread for Poll {
    fn yield_thread() {
        poll_current();
    }
}

#[board::entry]
fn main() -> ! {
    run_polled::<BoardHarness<Polled<board::Board>, Poll>>();
    board::exit(0)
}
