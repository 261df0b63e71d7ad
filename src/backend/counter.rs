//! A hardware counter as a clock.

use core::{cell::UnsafeCell, fmt, num::NonZeroU32};

use super::CriticalSection;
use crate::time::{Instant, TickRate};
use crate::util::lock::Lock;

/// Adapts a wrapping counter as the clock of a [`Chip`](super::Chip). Deadlines are rounded up to
/// whole ticks, so no timer expires early.
///
/// To detect every wraparound, it must be read once per period, which an alarm set by
/// [`ticks_until`](Self::ticks_until) ensures. A wraparound that is missed while no deadline is
/// pending only makes the clock lag. No method blocks, and interrupts may call them all.
///
/// ```
/// # use core::time::Duration;
/// # use staticpool::{Pool, backend::{Chip, Counter, Polled}};
/// # fn rtc_count() -> u32 { 0 }
/// static UPTIME: Counter = Counter::new(|| rtc_count().into(), 32_768, 24);
///
/// struct Board;
/// impl Chip for Board {
///     const CLOCK: Option<fn() -> &'static Counter> = Some(|| &UPTIME);
/// }
///
/// static POOL: Pool<Polled<Board>, 1, 4> = Pool::new();
/// assert_eq!(UPTIME.ticks_until(POOL.now() + Duration::from_secs(1)), 32_768);
/// ```
pub struct Counter {
    read: fn() -> u64,
    pub(super) rate: TickRate,
    counter_mask: u64,
    /// The last reading, extended with the wraparound count in the upper bits.
    ticks: UnsafeCell<u64>,
}

// SAFETY: `ticks` is accessed only in a critical section.
unsafe impl Sync for Counter {}

impl Counter {
    /// Creates a clock for a counter of `bits` bits that increments `hertz` times per second.
    /// `read` is called in a critical section.
    ///
    /// # Panics
    /// If `hertz` is zero, or `bits` is not from 2 to 64. In a `static`, that is a compile error.
    pub const fn new(read: fn() -> u64, hertz: u32, bits: u32) -> Self {
        assert!(2 <= bits && bits <= 64, "`bits` must be from 2 to 64");
        Self {
            read,
            rate: TickRate(NonZeroU32::new(hertz).expect("`hertz` must not be zero")),
            counter_mask: u64::MAX >> (64 - bits),
            ticks: UnsafeCell::new(0),
        }
    }

    /// Returns the number of ticks for which to set an alarm, to wake at `deadline`. It is zero if
    /// that has passed, and at most half the counter's range.
    #[inline]
    pub fn ticks_until(&self, deadline: Instant) -> u64 {
        let remaining = self
            .rate
            .to_ticks_ceil(deadline)
            .saturating_sub(self.read_ticks());
        remaining.min(self.counter_mask / 2)
    }

    #[inline(always)]
    pub(super) fn read_ticks(&self) -> u64 {
        CriticalSection.with(
            #[inline(always)]
            || {
                let count = (self.read)();
                // SAFETY: this critical section excludes every other access, and the borrow ends
                // before any other code runs.
                let ticks = unsafe { &mut *self.ticks.get() };
                *ticks = ticks.wrapping_add(count.wrapping_sub(*ticks) & self.counter_mask);
                *ticks
            },
        )
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let now = self.rate.to_instant(self.read_ticks());
        f.debug_tuple("Counter").field(&now).finish()
    }
}
