//! The settings that can change at run time. A dispatch must follow each change.

use core::time::Duration;

use super::Scheduler;
use crate::config::Config;
use crate::layer::rate::{Rate, TokenBuckets};
use crate::spec::Spec;
use crate::time::Now;

impl<S: Spec> Scheduler<S> {
    #[inline(always)]
    pub(super) fn get_queue_limit(&self) -> usize {
        S::QUEUE - self.disabled_slot_count
    }

    pub fn set_queue_limit(&mut self, limit: usize) {
        self.disabled_slot_count = S::QUEUE - limit;
    }

    pub fn get_keep_alive(&self) -> Duration {
        let (default, [seconds, nanos]) = (
            S::Config::KEEP_ALIVE,
            self.keep_alive.first().copied().unwrap_or_default(),
        );
        Duration::new(
            default.as_secs() ^ seconds,
            (default.subsec_nanos() ^ nanos as u32).min(999_999_999),
        )
    }

    pub fn set_keep_alive(&mut self, keep_alive: Duration) {
        let default = S::Config::KEEP_ALIVE;
        self.keep_alive.fill([
            default.as_secs() ^ keep_alive.as_secs(),
            (default.subsec_nanos() ^ keep_alive.subsec_nanos()).into(),
        ]);
    }

    pub fn set_rate_limit(&mut self, rate: Rate, now: Now) {
        self.rate_limits.set_rate(rate, now);
    }
}
