//! The system clock, and a manual clock for tests.

use core::{num::NonZeroU32, time::Duration};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::backend::TickSource;
use crate::time::{NEVER, to_nanos};
use crate::util::storage::ConstInit;

/// The clock of a [`Std`](super::Std) pool: [`SystemClock`] or [`ManualClock`].
pub trait Clock: Sync + Sized + 'static {
    /// The clock of a new pool.
    const NEW: Self;
    /// Whether the clock advances in real time.
    const IS_REAL: bool;

    /// The time since an arbitrary start.
    fn now(&self) -> Duration;

    /// Returns how long to block until `deadline`, or `None` if the clock reaches it only by being
    /// advanced manually.
    fn real_time_until(&self, deadline: Duration) -> Option<Duration> {
        let remaining = deadline.saturating_sub(self.now());
        (Self::IS_REAL || remaining.is_zero()).then_some(remaining)
    }
}

/// The system's monotonic clock.
#[derive(Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    const NEW: Self = Self;
    const IS_REAL: bool = true;

    fn now(&self) -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed()
    }
}

/// A clock that advances only when a test calls the pool's `advance`. Each pool has its own.
///
/// Keep-alive and every timeout, that of `await_termination` included, follow this clock.
///
/// ```
/// # #[cfg(feature = "std")] {
/// # use staticpool::{Config, Pool, backend::{ManualClock, Std}, policy::ABORT};
/// struct Shrinking;
/// impl Config for Shrinking {
///     const CORE_TIMEOUT: bool = true;
/// }
///
/// static POOL: Pool<Std<ManualClock>, 1, 4, ABORT, Shrinking> = Pool::new();
/// assert_eq!(POOL.prestart(), 1);
/// POOL.advance(Shrinking::KEEP_ALIVE);
/// assert_eq!(POOL.stats().workers, 0);
/// # }
/// ```
#[derive(Debug)]
pub struct ManualClock(Mutex<ManualTime>);

#[derive(Debug)]
enum ManualTime {
    Own(Duration),
    /// That of a `Simulation`.
    Shared(Arc<ManualClock>),
}

impl ManualClock {
    pub(crate) fn advance(&self, duration: Duration) {
        match &mut *self.lock_time() {
            ManualTime::Own(now) => *now = now.saturating_add(duration),
            ManualTime::Shared(clock) => clock.advance(duration),
        }
    }

    /// Follows `clock`, after advancing that to this clock's time. Returns false if it follows one already.
    pub(crate) fn link_to(&self, clock: &Arc<Self>) -> bool {
        let mut time = self.lock_time();
        let ManualTime::Own(now) = *time else {
            return false;
        };
        clock.advance(now.saturating_sub(clock.now()));
        *time = ManualTime::Shared(clock.clone());
        true
    }

    pub(crate) fn unlink(&self) {
        let now = self.now();
        *self.lock_time() = ManualTime::Own(now);
    }

    fn lock_time(&self) -> MutexGuard<'_, ManualTime> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clock for ManualClock {
    const NEW: Self = Self(Mutex::new(ManualTime::Own(Duration::ZERO)));
    const IS_REAL: bool = false;

    fn now(&self) -> Duration {
        match &*self.lock_time() {
            ManualTime::Own(now) => *now,
            ManualTime::Shared(clock) => clock.now(),
        }
    }
}

/// A [`Clock`] whose ticks are nanoseconds.
pub struct NanoClock<K>(pub(crate) K);

impl<K: Clock> ConstInit for NanoClock<K> {
    const INIT: Self = Self(K::NEW);
}

impl<K: Clock> TickSource for NanoClock<K> {
    const CAN_LAG: bool = false;

    #[inline]
    fn get_rate(&self) -> NonZeroU32 {
        const { NonZeroU32::new(1_000_000_000).unwrap() }
    }

    /// A manual clock can be advanced by `Duration::MAX`, and must stay far below `NEVER`.
    #[inline]
    fn read_ticks(&self) -> u64 {
        to_nanos(self.0.now()).min(NEVER / 2)
    }

    #[inline]
    fn read_base_tick(&self) -> Option<u64> {
        Some(self.read_ticks())
    }

    fn count_ticks_until(&self, deadline: u64) -> Option<u64> {
        self.0
            .real_time_until(Duration::from_nanos(deadline))
            .map(to_nanos)
    }
}
