//! Time on a pool's clock. The core computes in the clock's ticks, and converts only at the API.

use core::ops::{Add, Sub};
use core::{hint::cold_path, num::NonZeroU32, time::Duration};

use crate::util::storage::ConstInit;

const NANOS_PER_SECOND: u32 = 1_000_000_000;

/// The tick that never comes. Conversions and sums saturate to it.
pub(crate) const NEVER: u64 = u64::MAX;

/// A time on a pool's clock, in nanoseconds since an arbitrary start. It lasts for 584 years, and
/// its arithmetic saturates.
///
/// ```
/// use core::time::Duration;
/// use staticpool::Instant;
///
/// let later = Instant::START + Duration::from_millis(5);
/// assert_eq!(later - Instant::START, Duration::from_millis(5));
/// assert_eq!(Instant::START - later, Duration::ZERO);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Instant(u64);

impl Instant {
    /// When the clock started.
    pub const START: Self = Self(0);

    /// The time this many nanoseconds after the start.
    #[inline]
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// The nanoseconds since the start.
    #[inline]
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// The time since the start.
    #[inline]
    pub const fn since_start(self) -> Duration {
        Duration::from_nanos(self.0)
    }
}

/// Saturates.
#[inline]
pub(crate) const fn to_nanos(duration: Duration) -> u64 {
    let whole = duration.as_secs().saturating_mul(NANOS_PER_SECOND as u64);
    whole.saturating_add(duration.subsec_nanos() as u64)
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(to_nanos(duration)))
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// The frequency of a clock, in ticks per second.
#[derive(Clone, Copy, Debug)]
pub struct TickRate(pub(crate) NonZeroU32);

impl TickRate {
    /// Converts exactly, and with no 64-bit division. A duration of 2³² seconds (136 years) or more
    /// is [`NEVER`].
    #[inline(always)]
    pub(crate) fn to_ticks(self, duration: Duration) -> ExactTicks {
        let Ok(seconds) = u32::try_from(duration.as_secs()) else {
            cold_path();
            return ExactTicks::from_whole(NEVER);
        };
        let part = ExactTicks::from_fraction(duration.subsec_nanos(), self.0.get());
        let whole = u64::from(seconds) * u64::from(self.0.get()) + part.whole;
        ExactTicks { whole, ..part }
    }

    /// Returns the first tick that does not begin before `instant`.
    #[inline]
    pub(crate) fn to_ticks_ceil(self, instant: Instant) -> u64 {
        self.to_ticks(instant.since_start()).round_up()
    }

    /// Converts a number of ticks, rounding down and saturating.
    #[inline]
    pub(crate) fn to_nanos(self, ticks: u64) -> u64 {
        let (rate, second) = (u64::from(self.0.get()), u64::from(NANOS_PER_SECOND));
        match NANOS_PER_SECOND % self.0 {
            0 => ticks.saturating_mul((NANOS_PER_SECOND / self.0).into()),
            _ => {
                ((ticks / rate).saturating_mul(second)).saturating_add(ticks % rate * second / rate)
            }
        }
    }

    /// Returns the time at which `tick` begins, rounded down.
    #[inline]
    pub(crate) fn to_instant(self, tick: u64) -> Instant {
        Instant(self.to_nanos(tick))
    }

    #[inline]
    pub(crate) fn to_duration(self, ticks: u64) -> Duration {
        Duration::from_nanos(self.to_nanos(ticks))
    }
}

/// A reading of a clock.
#[derive(Clone, Copy)]
pub struct Now {
    pub(crate) tick: u64,
    pub(crate) rate: TickRate,
}

impl Now {
    /// Substitutes for a reading that a pool with no rate limit and no monitor can skip. Every
    /// deadline but [`NEVER`] appears to be due at this time.
    pub(crate) const UNREAD: Self = Self {
        tick: NEVER - 1,
        rate: TickRate(NonZeroU32::MIN),
    };
}

/// The end of a delay.
#[derive(Clone, Copy)]
pub enum Deadline {
    /// The delay is zero, and the clock reads this tick.
    Immediate(u64),
    /// This tick.
    Absolute(u64),
    /// This many ticks after the clock's next valid base tick, since its count lags at present.
    Relative(u64),
}

/// A time or duration in ticks, with a fraction that makes every `Duration` exact. Sums of periods
/// therefore do not drift: 10 ms is 327.68 ticks at 32,768 Hz.  `NEVER` has no fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExactTicks {
    pub(crate) whole: u64,
    /// In billionths of a tick.
    pub(crate) fraction: u32,
}

impl ConstInit for ExactTicks {
    const INIT: Self = Self::from_whole(0);
}

impl ExactTicks {
    pub(crate) const fn from_whole(whole: u64) -> Self {
        Self { whole, fraction: 0 }
    }

    /// Returns `factor` times `fraction` billionths of a tick. `fraction` must be below a billion.
    #[inline]
    fn from_fraction(fraction: u32, factor: u32) -> Self {
        const RECIPROCAL: u64 = (1 << 61) / NANOS_PER_SECOND as u64;
        let product = u64::from(fraction) * u64::from(factor);
        // The estimate is at most 3 below the quotient, so the remainder fits in 32 bits.
        let estimate = (((product >> 30) * RECIPROCAL) >> 31) as u32;
        let remainder = (product as u32).wrapping_sub(estimate.wrapping_mul(NANOS_PER_SECOND));
        Self {
            whole: (estimate + remainder / NANOS_PER_SECOND).into(),
            fraction: remainder % NANOS_PER_SECOND,
        }
    }

    #[inline]
    pub(crate) fn round_up(self) -> u64 {
        self.whole + u64::from(self.fraction != 0)
    }

    /// Saturates.
    pub(crate) fn add_exact(self, other: Self) -> Self {
        match self.whole.checked_add(other.whole) {
            Some(whole) if whole < NEVER - 1 => self.add_bounded(other),
            _ => Self::from_whole(NEVER),
        }
    }

    /// The sum must be below [`NEVER`].
    #[inline(always)]
    pub(crate) fn add_bounded(self, other: Self) -> Self {
        let (whole, fraction) = (self.whole + other.whole, self.fraction + other.fraction);
        match fraction.checked_sub(NANOS_PER_SECOND) {
            Some(fraction) => Self {
                whole: whole + 1,
                fraction,
            },
            None => Self { whole, fraction },
        }
    }

    /// The product must be below [`NEVER`].
    #[inline(always)]
    pub(crate) fn multiply(self, factor: u32) -> Self {
        Self::from_fraction(self.fraction, factor)
            .add_bounded(Self::from_whole(self.whole * u64::from(factor)))
    }

    /// Returns `self - other`, rounded up to a whole tick, or zero if `other` is greater.
    #[inline]
    pub(crate) fn subtract_and_round_up(self, other: Self) -> u64 {
        let carry = u64::from(self.fraction > other.fraction);
        (self.whole + carry).saturating_sub(other.whole)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CASE_COUNT: usize = if cfg!(miri) { 50 } else { 200_000 };

    fn choose_rate(random: &mut fastrand::Rng) -> TickRate {
        let rates = [
            1,
            1000,
            32_768,
            48_000_000,
            NANOS_PER_SECOND,
            u32::MAX,
            random.u32(1..),
        ];
        TickRate(NonZeroU32::new(rates[random.usize(..rates.len())]).unwrap())
    }

    fn to_billionths(ticks: ExactTicks) -> u128 {
        assert!(ticks.fraction < NANOS_PER_SECOND);
        u128::from(ticks.whole) * u128::from(NANOS_PER_SECOND) + u128::from(ticks.fraction)
    }

    #[test]
    fn duration_converts_exactly() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..CASE_COUNT {
            let rate = choose_rate(&mut random);
            let nanos = [random.u32(..NANOS_PER_SECOND), NANOS_PER_SECOND - 1][random.usize(..2)];
            let duration = Duration::new(random.u64(..1 << 31), nanos);
            let expected = duration.as_nanos() * u128::from(rate.0.get());
            assert_eq!(to_billionths(rate.to_ticks(duration)), expected);
        }
    }

    #[test]
    fn sums_and_multiples_do_not_drift() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..CASE_COUNT / 50 {
            let period =
                choose_rate(&mut random).to_ticks(Duration::from_nanos(random.u64(..1 << 34)));
            let mut sum = ExactTicks::INIT;
            for count in 1..50 {
                let previous = sum;
                sum = sum.add_exact(period);
                assert_eq!(
                    to_billionths(sum),
                    to_billionths(period) * u128::from(count)
                );
                assert_eq!(period.multiply(count), sum);
                assert_eq!(sum.subtract_and_round_up(previous), period.round_up());
            }
        }
    }

    #[test]
    fn tick_survives_round_trip_through_instant() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..CASE_COUNT {
            let rate = choose_rate(&mut random);
            if rate.0.get() <= NANOS_PER_SECOND {
                let tick = random.u64(..u64::from(rate.0.get()) << 31);
                assert_eq!(rate.to_ticks_ceil(rate.to_instant(tick)), tick);
            }
        }
    }

    #[test]
    fn maximum_duration_converts_to_never() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..50 {
            assert_eq!(
                choose_rate(&mut random).to_ticks(Duration::MAX).round_up(),
                NEVER
            );
        }
    }
}
