//! The settings that can change at run time. Interrupts may call each, and none blocks.

use core::time::Duration;

use super::Executor;
use crate::error::SettingError;
use crate::layer::rate::{Rate, TokenBuckets};
use crate::policy::DISCARD_OLDEST;
use crate::spec::{RateLimits, Spec};

impl<S: Spec> Executor<S> {
    /// Replaces [`Config::KEEP_ALIVE`](crate::Config::KEEP_ALIVE). Idle workers count it from now.
    pub fn set_keep_alive(&'static self, keep_alive: Duration) {
        const {
            assert!(
                S::HAS_THREADS,
                "a polled pool has no idle workers: remove the call to `set_keep_alive`"
            )
        };
        self.update_state(|scheduler, _| scheduler.set_keep_alive(keep_alive));
        self.review_workers();
    }

    /// Limits the queue to `limit` closures. Those that are queued or reserved above it stay.
    ///
    /// ```
    /// # use staticpool::{Pool, SettingError, backend::Polled};
    /// static POOL: Pool<Polled, 1, 8> = Pool::new();
    /// POOL.set_queue_limit(1).unwrap();
    /// assert!(POOL.execute(|| ()).is_ok() && POOL.execute(|| ()).is_err());
    /// assert_eq!(POOL.set_queue_limit(9), Err(SettingError::AboveQueueCapacity));
    /// ```
    ///
    /// # Errors
    /// If `limit` is above `QUEUE`, or is zero in a pool whose `QUEUE` could not be. Nothing changes.
    pub fn set_queue_limit(&'static self, limit: usize) -> Result<(), SettingError> {
        let needs_queue = !S::HAS_THREADS
            || S::POLICY == DISCARD_OLDEST
            || S::HAS_RATE_LIMIT
            || S::HAS_RESERVATIONS;
        (limit <= S::QUEUE).ok_or(SettingError::AboveQueueCapacity)?;
        (limit > 0 || !needs_queue).ok_or(SettingError::Zero)?;
        self.update_state(|scheduler, _| scheduler.set_queue_limit(limit));
        Ok(())
    }

    /// Lets `start_count` jobs start in each `period`, and `burst` together. The pool needs an
    /// [`AdjustableRateLimit`](crate::layer::AdjustableRateLimit). A wait for the next token that is in
    /// progress lasts at most one new interval.
    ///
    /// # Errors
    /// If a value is zero, or refilling the burst would take over 34 years. Nothing changes.
    pub fn set_rate_limit(
        &'static self,
        start_count: u32,
        period: Duration,
        burst: u32,
    ) -> Result<(), SettingError> {
        const {
            assert!(
                RateLimits::<S>::IS_ADJUSTABLE,
                "this pool's rate is constant: add `AdjustableRateLimit` to its parameter L, or `adjustable_rate_limit: (STARTS, MILLIS)` to its `pool!`"
            );
        }
        let rate = Rate::from_settings(start_count, period, burst, self.platform.get_rate())?;
        self.update_state(|scheduler, now| scheduler.set_rate_limit(rate, now));
        Ok(())
    }
}
