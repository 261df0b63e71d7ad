//! The benchmarks in a main loop.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use staticpool::backend::{Chip, Counter, Polled};

use crate::{Submit, run_benchmark};

pub type Backend = Polled;
pub type TimedBackend = Polled<Clocked>;
pub const WORKERS: usize = 1;
pub const PRIORITY: Option<u8> = None;
/// The bytes of a worker's slot that hold a stack or kernel data.
pub const EXCLUDED_BYTES: usize = 0;

#[inline(always)]
pub fn run_main(main: fn()) -> ! {
    main();
    board::exit(0)
}

/// `drain` runs the jobs that have been submitted.
#[inline(always)]
pub fn run_benchmarks(mut jobs: impl Submit, drain: impl Fn()) {
    run_benchmark::<1>("one at a time", |first_number| {
        jobs.submit::<1>(first_number);
        drain();
    });
    run_benchmark::<8>("burst", |first_number| {
        jobs.submit::<8>(first_number);
        drain();
    });
}

/// Emulates a timer register. It counts milliseconds, and changes only in [`advance_clock`].
static TICKS: AtomicU32 = AtomicU32::new(0);

#[inline]
pub fn read_ticks() -> u64 {
    TICKS.load(Relaxed).into()
}

/// Expires any timeout of up to a millisecond.
#[inline]
pub fn advance_clock() {
    TICKS.store(TICKS.load(Relaxed) + 2, Relaxed);
}

pub struct Clocked;

static UPTIME: Counter = Counter::new(read_ticks, 1000, 32);

impl Chip for Clocked {
    const CLOCK: Option<fn() -> &'static Counter> = Some(|| &UPTIME);
}
