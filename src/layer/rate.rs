//! Token buckets, each stored as the time at which it is full.

use core::time::Duration;

use super::LayerStorage;
use crate::error::SettingError;
use crate::time::{ExactTicks, Now, TickRate, to_nanos};
use crate::util::storage::{Absent, Capacity, ConstInit, Count};

/// This is 34 years, and keeps the sums of ticks from overflowing.
const MAX_REFILL_MILLIS: u64 = 1 << 40;

/// Lets `STARTS` jobs start in `MILLIS` milliseconds, evenly spaced, across all workers. After an
/// idle interval, `BURST` may start together. Refilling a burst may take up to 34 years.
///
/// Each job takes a token, and waits for it in the queue. Urgent jobs get the next token, and a job
/// that would run on its caller is rejected if none is spare. Forks are exempt. A pool may have
/// several limits, such as one for a second and one for an hour.
///
/// ```
/// # #[cfg(feature = "std")] {
/// # use core::time::Duration;
/// # use staticpool::{DefaultConfig, NoForks, Pool, backend::Stepped, layer::RateLimit};
/// # use staticpool::policy::ABORT;
/// type Limit = RateLimit<1, 3000>;
/// static POOL: Pool<Stepped, 1, 4, ABORT, DefaultConfig, 3, NoForks, Limit> = Pool::new();
/// POOL.execute(|| ()).unwrap();
/// POOL.execute(|| ()).unwrap();
/// assert_eq!(POOL.poll(), 1);
/// POOL.advance(Duration::from_secs(3));
/// assert_eq!(POOL.poll(), 1);
/// # }
/// ```
#[derive(Debug)]
pub struct RateLimit<const STARTS: u32, const MILLIS: u32, const BURST: u32 = 1> {
    bucket: Bucket,
}

impl<const STARTS: u32, const MILLIS: u32, const BURST: u32> LayerStorage
    for RateLimit<STARTS, MILLIS, BURST>
{
    const CHECK: () = {
        assert!(
            STARTS > 0 && MILLIS > 0 && BURST > 0,
            "a `RateLimit` has a zero: set STARTS, MILLIS and BURST to 1 or more"
        );
        assert!(
            MILLIS as u64 * BURST as u64 / STARTS as u64 <= MAX_REFILL_MILLIS,
            "a `RateLimit` takes over 34 years to refill its burst: lower MILLIS or BURST"
        );
    };

    type Urgent = Absent;
    type Timers = Absent;
    type Reservations = Absent;
    type Monitor = Absent;
    type RateLimit = Self;
}

/// All the rate limits of a pool. Each job that starts takes a token from each.
pub trait TokenBuckets: ConstInit + Send + 'static {
    const IS_ADJUSTABLE: bool = false;

    /// `Absent` if there is no limit.
    type Presence: Capacity;

    /// Returns the first tick at which a job may start.
    fn get_token_time(&self) -> u64;

    fn consume_token(&mut self, now: Now);

    /// Returns whether a job may start now, after `preceding_count` others.
    fn has_token(&self, now: Now, preceding_count: usize) -> bool;

    /// Replaces the settings of the adjustable buckets.
    fn set_rate(&mut self, _: Rate, _: Now) {}
}

/// The settings of one bucket.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    token_interval: ExactTicks,
    burst: u32,
}

impl Rate {
    /// Validates settings from run time.
    pub(crate) fn from_settings(
        start_count: u32,
        period: Duration,
        burst: u32,
        tick_rate: TickRate,
    ) -> Result<Self, SettingError> {
        (start_count > 0 && !period.is_zero() && burst > 0).ok_or(SettingError::Zero)?;
        let nanos = to_nanos(period).div_ceil(start_count.into());
        let refill_nanos = nanos.saturating_mul(burst.into());
        (period < Duration::from_nanos(u64::MAX) && refill_nanos / 1_000_000 <= MAX_REFILL_MILLIS)
            .ok_or(SettingError::RefillTooLong)?;
        Ok(Self {
            token_interval: tick_rate.to_ticks(Duration::from_nanos(nanos)),
            burst,
        })
    }

    #[inline(always)]
    fn get_burst_tolerance(self, preceding_count: u32) -> ExactTicks {
        self.token_interval
            .multiply(self.burst - 1 - preceding_count)
    }
}

#[derive(Debug)]
struct Bucket {
    /// When it will hold a whole burst of tokens again.
    full_time: ExactTicks,
    /// The first tick at which it holds a token. It is derived from `full_time` when that changes,
    /// since the scheduler needs it several times for each job.
    token_tick: u64,
}

impl Bucket {
    const FULL: Self = Self {
        full_time: ExactTicks::INIT,
        token_tick: 0,
    };

    #[inline(always)]
    fn set_full_time(&mut self, full_time: ExactTicks, rate: Rate) {
        self.full_time = full_time;
        self.token_tick = full_time.subtract_and_round_up(rate.get_burst_tolerance(0));
    }

    #[inline(always)]
    fn consume_token(&mut self, rate: Rate, tick: u64) {
        let start_time = if self.full_time.whole < tick {
            ExactTicks::from_whole(tick)
        } else {
            self.full_time
        };
        self.set_full_time(start_time.add_bounded(rate.token_interval), rate);
    }

    #[inline(always)]
    fn has_token(
        &self,
        get_rate: impl FnOnce() -> Rate,
        tick: u64,
        preceding_count: usize,
    ) -> bool {
        self.token_tick <= tick
            && (preceding_count == 0 || self.has_further_token(get_rate, tick, preceding_count))
    }

    #[inline(never)]
    fn has_further_token(
        &self,
        get_rate: impl FnOnce() -> Rate,
        tick: u64,
        preceding_count: usize,
    ) -> bool {
        let rate = get_rate();
        u32::try_from(preceding_count).is_ok_and(|count| {
            count < rate.burst
                && self
                    .full_time
                    .subtract_and_round_up(rate.get_burst_tolerance(count))
                    <= tick
        })
    }
}

impl<const STARTS: u32, const MILLIS: u32, const BURST: u32> RateLimit<STARTS, MILLIS, BURST> {
    #[inline(always)]
    fn get_rate(tick_rate: TickRate) -> Rate {
        let interval =
            const { Duration::from_nanos((MILLIS as u64 * 1_000_000).div_ceil(STARTS as u64)) };
        Rate {
            token_interval: tick_rate.to_ticks(interval),
            burst: BURST,
        }
    }
}

impl<const STARTS: u32, const MILLIS: u32, const BURST: u32> ConstInit
    for RateLimit<STARTS, MILLIS, BURST>
{
    const INIT: Self = Self {
        bucket: Bucket::FULL,
    };
}

impl<const STARTS: u32, const MILLIS: u32, const BURST: u32> TokenBuckets
    for RateLimit<STARTS, MILLIS, BURST>
{
    type Presence = Count<1>;

    #[inline]
    fn get_token_time(&self) -> u64 {
        self.bucket.token_tick
    }

    #[inline(always)]
    fn consume_token(&mut self, now: Now) {
        self.bucket
            .consume_token(Self::get_rate(now.rate), now.tick);
    }

    #[inline(always)]
    fn has_token(&self, now: Now, preceding_count: usize) -> bool {
        self.bucket
            .has_token(|| Self::get_rate(now.rate), now.tick, preceding_count)
    }
}

/// A [`RateLimit`] whose settings [`set_rate_limit`](crate::Executor::set_rate_limit) can replace.
#[derive(Debug)]
pub struct AdjustableRateLimit<const STARTS: u32, const MILLIS: u32, const BURST: u32 = 1> {
    bucket: Bucket,
    /// A burst of zero selects the parameters.
    rate: Rate,
}

impl<const STARTS: u32, const MILLIS: u32, const BURST: u32>
    AdjustableRateLimit<STARTS, MILLIS, BURST>
{
    #[inline]
    fn get_rate(&self, tick_rate: TickRate) -> Rate {
        if self.rate.burst > 0 {
            self.rate
        } else {
            RateLimit::<STARTS, MILLIS, BURST>::get_rate(tick_rate)
        }
    }
}

impl<const STARTS: u32, const MILLIS: u32, const BURST: u32> LayerStorage
    for AdjustableRateLimit<STARTS, MILLIS, BURST>
{
    const CHECK: () = RateLimit::<STARTS, MILLIS, BURST>::CHECK;

    type Urgent = Absent;
    type Timers = Absent;
    type Reservations = Absent;
    type Monitor = Absent;
    type RateLimit = Self;
}

impl<const STARTS: u32, const MILLIS: u32, const BURST: u32> ConstInit
    for AdjustableRateLimit<STARTS, MILLIS, BURST>
{
    const INIT: Self = Self {
        bucket: Bucket::FULL,
        rate: Rate {
            token_interval: ExactTicks::INIT,
            burst: 0,
        },
    };
}

impl<const STARTS: u32, const MILLIS: u32, const BURST: u32> TokenBuckets
    for AdjustableRateLimit<STARTS, MILLIS, BURST>
{
    const IS_ADJUSTABLE: bool = true;

    type Presence = Count<1>;

    #[inline]
    fn get_token_time(&self) -> u64 {
        self.bucket.token_tick
    }

    #[inline]
    fn consume_token(&mut self, now: Now) {
        self.bucket.consume_token(self.get_rate(now.rate), now.tick);
    }

    #[inline(always)]
    fn has_token(&self, now: Now, preceding_count: usize) -> bool {
        self.bucket
            .has_token(|| self.get_rate(now.rate), now.tick, preceding_count)
    }

    fn set_rate(&mut self, rate: Rate, now: Now) {
        let empty_time =
            ExactTicks::from_whole(now.tick).add_bounded(rate.token_interval.multiply(rate.burst));
        self.bucket
            .set_full_time(self.bucket.full_time.min(empty_time), rate);
        self.rate = rate;
    }
}

impl TokenBuckets for Absent {
    type Presence = Self;

    #[inline(always)]
    fn get_token_time(&self) -> u64 {
        0
    }

    #[inline(always)]
    fn consume_token(&mut self, _: Now) {}

    #[inline(always)]
    fn has_token(&self, _: Now, _: usize) -> bool {
        true
    }
}

impl<A: TokenBuckets, B: TokenBuckets> ConstInit for (A, B) {
    const INIT: Self = (A::INIT, B::INIT);
}

impl<A: TokenBuckets, B: TokenBuckets> TokenBuckets for (A, B) {
    const IS_ADJUSTABLE: bool = A::IS_ADJUSTABLE || B::IS_ADJUSTABLE;

    type Presence = <A::Presence as Capacity>::Or<B::Presence>;

    fn set_rate(&mut self, rate: Rate, now: Now) {
        self.0.set_rate(rate, now);
        self.1.set_rate(rate, now);
    }

    #[inline(always)]
    fn get_token_time(&self) -> u64 {
        self.0.get_token_time().max(self.1.get_token_time())
    }

    #[inline(always)]
    fn consume_token(&mut self, now: Now) {
        self.0.consume_token(now);
        self.1.consume_token(now);
    }

    #[inline(always)]
    fn has_token(&self, now: Now, preceding_count: usize) -> bool {
        self.0.has_token(now, preceding_count) && self.1.has_token(now, preceding_count)
    }
}
