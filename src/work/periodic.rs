//! Periodic schedules. Only a program that starts one links this code.

use core::{cell::Cell, time::Duration};

use super::Work;
use crate::error::Rejected;
use crate::job::{Outcome, RunContext};
use crate::node::flag::{AWAITS_RUN_END, PERIOD_DUE};
use crate::node::{Access, NodeRef, Scheduled};
use crate::time::ExactTicks;
use crate::util::unwind::defer;

#[derive(Clone, Copy, PartialEq)]
pub enum Period {
    FixedRate(Duration),
    FixedDelay(Duration),
}

/// A [`Period`] without its padding, and the item's progress through the schedule.
pub struct PeriodicState {
    seconds: Cell<u64>,
    /// With [`FIXED_DELAY`] set for that kind of period.
    nanos: Cell<u32>,
    pub missed_count: Cell<usize>,
}

const FIXED_DELAY: u32 = 1 << 31;

// SAFETY: the cells are accessed only under the lock of the item's pool.
unsafe impl Sync for PeriodicState {}

impl PeriodicState {
    pub const fn new() -> Self {
        Self {
            seconds: Cell::new(0),
            nanos: Cell::new(0),
            missed_count: Cell::new(0),
        }
    }

    fn set_period(&self, period: Period) {
        let (duration, kind) = match period {
            Period::FixedRate(duration) => (duration, 0),
            Period::FixedDelay(duration) => (duration, FIXED_DELAY),
        };
        self.seconds.set(duration.as_secs());
        self.nanos.set(duration.subsec_nanos() | kind);
    }

    fn get_period(&self) -> Period {
        let nanos = (self.nanos.get() & !FIXED_DELAY).min(999_999_999);
        let duration = Duration::new(self.seconds.get(), nanos);
        match self.nanos.get() & FIXED_DELAY {
            0 => Period::FixedRate(duration),
            _ => Period::FixedDelay(duration),
        }
    }
}

impl<T: Sync> Work<T> {
    pub(super) fn schedule_periodic(
        &'static self,
        delay: Duration,
        period: Period,
    ) -> Result<Scheduled, Rejected<&'static Self>> {
        let (_, deadline) = self.queue.read_clock(&delay);
        self.attach_item(self.queue.access_work(
            self.get_node(),
            Access::SubmitPeriodic,
            &mut |_| {
                self.periodic.set_period(period);
                self.node.set_periodic(deadline);
                // SAFETY: the function is instantiated for this type.
                unsafe { self.node.set_run_function(Self::run_periodic) };
                true
            },
        ))
    }

    /// # Safety
    /// As for `RunFunction`.
    unsafe fn run_periodic(node: NodeRef, context: Option<&RunContext>) -> Outcome {
        // SAFETY: the caller guarantees the node's type.
        let work = unsafe { Self::from_node(node) };
        let gap = work.advance_schedule();
        // A panic of the handler does not end the schedule.
        let _continue = defer(|| gap.into_iter().for_each(|gap| work.continue_after(gap)));
        // SAFETY: the caller guarantees the node's type.
        unsafe { (work.run_once)(node, context) }
    }

    /// Lets the run that is starting coalesce with every deadline that has passed. Returns the fixed
    /// delay that must follow it, if any.
    fn advance_schedule(&'static self) -> Option<Duration> {
        let now = self.read_time();
        let read_due = || {
            (self.node.is_period_due(now.tick))
                .then(|| (self.node.get_periodic_time(), self.periodic.get_period()))
        };
        loop {
            // Catching up takes too long for a critical section, so it is computed on a snapshot.
            let due = self.read_node(|_| read_due());
            let next = match due {
                Some((time, Period::FixedRate(period))) => {
                    Some(find_next_period(time, now.rate.to_ticks(period), now.tick))
                }
                _ => None,
            };
            let is_current = self.update_node(|node| {
                if read_due() != due {
                    return false;
                }
                node.cancel_one_shot_until(now.tick);
                if let Some((time, missed_count)) = next {
                    node.set_periodic_time(time);
                    self.periodic
                        .missed_count
                        .update(|count| count.wrapping_add(missed_count));
                } else if due.is_some() {
                    node.set_flags(AWAITS_RUN_END);
                }
                node.clear_flags(if due.is_some() { PERIOD_DUE } else { 0 });
                true
            });
            match due {
                _ if !is_current => {}
                Some((_, Period::FixedDelay(gap))) => return Some(gap),
                _ => return None,
            }
        }
    }

    /// Sets the next deadline of a fixed delay, unless the schedule has changed during the run.
    fn continue_after(&'static self, gap: Duration) {
        let (_, deadline) = self.queue.read_clock(&gap);
        self.update_node(|node| {
            if node.has_flag(AWAITS_RUN_END) {
                node.set_periodic(deadline);
                // A zero delay goes through the timers too, so that a poll can end.
                node.clear_flags(PERIOD_DUE);
            }
        });
    }
}

/// Returns the first time after `tick` that is a whole number of periods after `due_time`, and the
/// number of periods between the two that get no run. It doubles its step, and does not divide.
fn find_next_period(due_time: ExactTicks, period: ExactTicks, tick: u64) -> (ExactTicks, usize) {
    let now = ExactTicks::from_whole(tick);
    if period == ExactTicks::from_whole(0) {
        return (now, 0);
    }
    let (mut next_time, mut missed_count) = (due_time.add_exact(period), 0usize);
    while next_time <= now {
        let (mut step, mut step_count) = (period, 1usize);
        while next_time.add_exact(step.add_exact(step)) <= now {
            (step, step_count) = (step.add_exact(step), step_count.wrapping_mul(2));
        }
        (next_time, missed_count) = (
            next_time.add_exact(step),
            missed_count.wrapping_add(step_count),
        );
    }
    (next_time, missed_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn next_period_matches_division() {
        const BILLION: u128 = 1_000_000_000;
        let to_ticks = |billionths: u128| ExactTicks {
            whole: (billionths / BILLION) as u64,
            fraction: (billionths % BILLION) as u32,
        };
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..if cfg!(miri) { 20 } else { 20_000 } {
            let (due_time, period_bits, late_bits) =
                (random.u128(..1 << 60), random.u32(1..50), random.u32(1..30));
            let period = random.u128(1..1 << period_bits);
            let tick = due_time.div_ceil(BILLION) + random.u128(..1 << late_bits);
            let missed_count = (tick * BILLION - due_time) / period;
            let expected = (
                to_ticks(due_time + (missed_count + 1) * period),
                missed_count as usize,
            );
            assert_eq!(
                find_next_period(to_ticks(due_time), to_ticks(period), tick as u64),
                expected
            );
        }
    }
}
