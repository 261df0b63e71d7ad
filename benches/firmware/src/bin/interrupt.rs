//! A plain pool whose worker is a spare interrupt.

#![no_std]
#![no_main]

use firmware_bench::device::{self, MaskedSubmit};
use firmware_bench::pool::{BenchConfig, count_job_words};
use firmware_bench::{assert_or_exit, create_job, harness};
use staticpool::{Pool, backend::Interrupt, policy::ABORT};

const IRQ: u16 = device::Interrupt::SWI0 as u16;

static POOL: Pool<Interrupt<IRQ>, 1, 8, ABORT, BenchConfig, { count_job_words(0) }> = Pool::new();

// SAFETY: this is the handler that the vector table names.
#[unsafe(export_name = "SWI0")]
extern "C" fn on_interrupt() {
    POOL.poll();
}

#[inline(never)]
fn submit_job(number: u32) {
    assert_or_exit(POOL.execute(create_job(number)).is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        // SAFETY: no lock depends on the priority or the enable bit of this interrupt.
        unsafe { POOL.enable_interrupt() };
        harness::run_benchmarks(MaskedSubmit(submit_job), || ());
    })
}
