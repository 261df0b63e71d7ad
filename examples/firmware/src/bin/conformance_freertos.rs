//! The conformance suite and the JDK's traces, on FreeRTOS with its checks on.

#![no_std]
#![no_main]

use firmware::harness::{BoardHarness, YieldThread};
use staticpool::backend::FreeRtos;
use staticpool_conformance::run_threaded;

struct Delay;
impl YieldThread for Delay {
    fn yield_thread() {
        kernel::delay(1);
    }
}

#[board::entry]
fn main() -> ! {
    kernel::run(1, run_threaded::<BoardHarness<FreeRtos<3072>, Delay>>)
}
