//! The clock and the calling context of a bare-metal chip.

use core::{marker::PhantomData, num::NonZeroU32};

use portable_atomic::{AtomicU32, Ordering::Relaxed};

use super::{Context, Counter, Native, TickSource};
use crate::util::{storage::ConstInit, unwind::defer};

/// The hardware capabilities that [`Polled`](super::Polled) can use. Using a missing one is a
/// compile error. [`Counter`] has an example.
pub trait Chip: 'static {
    /// A number for the interrupt handler that is running, or zero outside one. A handler's number
    /// must differ from those of the handlers that it can interrupt. `CALLER_RUNS` and forks need
    /// it.
    const INTERRUPT: Option<fn() -> u16> = Native::INTERRUPT;
    /// The time source. Timers, rate limits and timeouts need it.
    const CLOCK: Option<fn() -> &'static Counter> = None;

    /// Sleeps until an interrupt, unless `is_needed` returns `true`. An interrupt that occurs after
    /// the call of `is_needed` must still end the sleep. Call it directly to sleep on several
    /// pools.
    #[inline]
    fn sleep_unless(is_needed: impl FnOnce() -> bool) {
        Native::sleep_unless(is_needed);
    }
}

/// The [`TickSource`] of [`Chip::CLOCK`].
#[derive(Debug)]
pub struct ChipClock<H>(PhantomData<fn() -> H>);

impl<H> ConstInit for ChipClock<H> {
    const INIT: Self = Self(PhantomData);
}

impl<H: Chip> TickSource for ChipClock<H> {
    const IS_PRESENT: bool = H::CLOCK.is_some();
    const CAN_LAG: bool = false;

    #[inline(always)]
    fn get_rate(&self) -> NonZeroU32 {
        H::CLOCK.map_or(NonZeroU32::MIN, |get_counter| get_counter().rate.0)
    }

    #[inline(always)]
    fn read_ticks(&self) -> u64 {
        H::CLOCK.map_or(0, |get_counter| get_counter().read_ticks())
    }

    #[inline]
    fn read_base_tick(&self) -> Option<u64> {
        Some(self.read_ticks().wrapping_add(1))
    }

    fn count_ticks_until(&self, deadline: u64) -> Option<u64> {
        Some(deadline.saturating_sub(self.read_ticks()))
    }
}

/// The [`Context`] of one core, whose interrupts [`Chip::INTERRUPT`] identifies.
#[derive(Debug)]
pub struct ChipContext<H> {
    /// The innermost worker on the core's stack: its interrupt number in the upper half, and its
    /// index plus one in the lower. Relaxed: contexts on one stack nest, and each restores the
    /// value.
    current_worker: AtomicU32,
    chip: PhantomData<fn() -> H>,
}

impl<H> ConstInit for ChipContext<H> {
    const INIT: Self = Self {
        current_worker: AtomicU32::new(0),
        chip: PhantomData,
    };
}

impl<H: Chip> ChipContext<H> {
    #[inline]
    fn get_interrupt_number() -> u32 {
        H::INTERRUPT.map_or(0, |get_number| get_number().into())
    }
}

impl<H: Chip> Context for ChipContext<H> {
    const DETECTS_INTERRUPTS: bool = H::INTERRUPT.is_some();

    #[inline]
    fn is_in_interrupt(&self) -> bool {
        Self::get_interrupt_number() != 0
    }

    #[inline]
    fn get_worker_index<T>(&self, _: &[T]) -> Option<usize> {
        let current_worker = self.current_worker.load(Relaxed);
        let worker_index = usize::from(current_worker as u16).checked_sub(1)?;
        (current_worker >> 16 == Self::get_interrupt_number()).then_some(worker_index)
    }

    #[inline]
    fn run_as_worker<R>(&self, worker_index: usize, body: impl FnOnce() -> R) -> R {
        let outer_worker = self.current_worker.load(Relaxed);
        let worker = Self::get_interrupt_number() << 16 | (worker_index as u32 + 1);
        self.current_worker.store(worker, Relaxed);
        let _restore = defer(|| self.current_worker.store(outer_worker, Relaxed));
        body()
    }
}
