//! A clock and an alarm for the Cortex-M3, from its two timers.

use board::Alarm;
use staticpool::Instant;
use staticpool::backend::{Chip, Counter};

/// Truncated to 20 bits, so that it wraps every 42 ms.
static UPTIME: Counter = Counter::new(
    || (Alarm(1).read_count() & 0xF_FFFF).into(),
    Alarm::HERTZ,
    20,
);

pub struct TimedChip;

impl Chip for TimedChip {
    const CLOCK: Option<fn() -> &'static Counter> = Some(|| &UPTIME);
}

pub fn set_alarm(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => Alarm(0).set(UPTIME.ticks_until(deadline).max(1) as u32),
        None => Alarm(0).stop(),
    }
}
