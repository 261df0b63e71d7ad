//! A backend for testing firmware logic under `cargo test`.

use core::{cell::Cell, time::Duration};

use super::threads::{BackoffLock, NanoClock};
use super::{
    Backend, Chip, ChipContext, ManualBackend, ManualClock, NoWait, Platform, Polled, Polling,
};
use crate::util::unwind::defer;

std::thread_local! {
    /// The nesting depth of simulated interrupts.
    static INTERRUPT_DEPTH: Cell<u16> = const { Cell::new(0) };
}

/// Replaces [`Polled`](super::Polled) in tests: no job runs until the test polls, time advances
/// only when it calls `advance`, and no `critical-section` implementation is needed.
///
/// A panic in a job, hook or destructor would stop the chip, so here it fails the test, unless the
/// pool has its own [`Config::on_failure`](crate::Config::on_failure).
///
/// ```
/// use staticpool::{Pool, backend::Stepped, policy::CALLER_RUNS};
///
/// type Backend = Stepped; // `Polled` in the firmware
/// static POOL: Pool<Backend, 1, 1, CALLER_RUNS> = Pool::new();
///
/// Stepped::interrupt(|| {
///     assert!(POOL.execute(|| ()).is_ok());
///     assert!(POOL.execute(|| ()).is_err()); // an interrupt never runs the job
/// });
/// assert!(POOL.poll_one());
/// ```
#[derive(Debug)]
pub struct Stepped;

impl Stepped {
    /// Runs `handler` as if it were an interrupt, for every `Stepped` pool that it calls.
    pub fn interrupt<R>(handler: impl FnOnce() -> R) -> R {
        let outer_depth = INTERRUPT_DEPTH.replace(INTERRUPT_DEPTH.get() + 1);
        let _restore = defer(|| INTERRUPT_DEPTH.set(outer_depth));
        handler()
    }
}

pub struct SimulatedChip;

impl Chip for SimulatedChip {
    const INTERRUPT: Option<fn() -> u16> = Some(|| INTERRUPT_DEPTH.get());

    fn sleep_unless(_: impl FnOnce() -> bool) {}
}

// SAFETY: it has no threads, and nothing waits.
unsafe impl Backend for Stepped {
    const NOTIFIES_UNDER_LOCK: bool = false;
    const PROPAGATES_PANICS: bool = true;

    type Lock = BackoffLock;
    type Clock = NanoClock<ManualClock>;
    type Context = ChipContext<SimulatedChip>;
    type Workers = Polling<Polled<SimulatedChip>>;
    type Wait = NoWait;
}

impl ManualBackend for Stepped {
    fn advance_clock(platform: &Platform<Self>, duration: Duration) {
        platform.clock.0.advance(duration);
    }

    fn is_parked((): &()) -> bool {
        true
    }
}
