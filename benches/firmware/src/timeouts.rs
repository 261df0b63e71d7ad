//! A protocol stack's timeouts: each is rescheduled twice, and then all expire.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{create_job, measure_span};

pub const MAX_COUNT: usize = 240;
pub const TICK_RATE: u32 = 32_768;

/// Emulates a 24-bit timer register.
static TICKS: AtomicU32 = AtomicU32::new(0);

#[inline]
pub fn read_ticks() -> u64 {
    TICKS.load(Relaxed).into()
}

/// What the timeout at `index` does when it expires.
#[inline(always)]
pub fn run_timeout(index: u32) {
    create_job(index + 1)();
}

/// Advances a linear congruential generator.
#[inline(always)]
pub fn generate_random_byte(state: &mut u32) -> u32 {
    *state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    *state >> 24
}

/// `reschedule` takes an index and a delay in milliseconds. `service` runs what is due, and finds
/// the next deadline.
#[inline(always)]
pub fn run_benchmarks(reschedule: impl Fn(usize, u32), service: impl Fn()) {
    let mut random_state = 1u32;
    for (name, count) in [("10 items", 10), ("60 items", 60), ("240 items", MAX_COUNT)] {
        measure_span(name, count as u32, || {
            for _ in 0..2 {
                for index in 0..count {
                    reschedule(index, generate_random_byte(&mut random_state) + 1);
                }
                service();
            }
            TICKS.store(TICKS.load(Relaxed) + TICK_RATE, Relaxed);
            service();
        });
    }
}
