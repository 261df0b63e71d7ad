//! The conformance suite, where jobs run only if the pool wakes the second core.

#![no_std]
#![no_main]

use firmware::harness::{BoardHarness, YieldThread};
use staticpool::backend::MultiCore;
use staticpool_conformance::{poll_current, run_polled, sleep_on_current};

struct Wait;
impl YieldThread for Wait {
    fn yield_thread() {
        (0..2000).for_each(|iteration| _ = core::hint::black_box(iteration));
    }
}

#[board::entry]
fn main() -> ! {
    board::start_second_core(|| {
        loop {
            poll_current();
            sleep_on_current();
        }
    });
    run_polled::<BoardHarness<MultiCore<board::Board>, Wait>>();
    board::exit(0)
}
