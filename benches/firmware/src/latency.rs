//! The latency from an interrupt's submission to the start of its urgent job, while the executor
//! updates and expires 240 timers.

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use board::Alarm;

use crate::job::{is_sum_complete, verify_sum};
use crate::timeouts::{MAX_COUNT, generate_random_byte};
use crate::{emit_marker, harness, print_result};

/// From the start of one urgent job to the next interrupt. A tick is 40 instructions.
const INTERRUPT_DELAY_TICKS: u32 = 10;
const INTERRUPT_SOURCE: Alarm = Alarm(0);
const MAX_DELAY_MILLIS: u32 = 8;

static SPAN_COUNT: AtomicU32 = AtomicU32::new(0);
static IS_FINISHED: AtomicBool = AtomicBool::new(false);

pub trait TimerService {
    /// Makes the timer at `index` call [`run_timeout`](crate::timeouts::run_timeout) after `millis`.
    fn reschedule_timer(index: usize, millis: u32);

    /// Submits [`run_urgent_job`], from an interrupt.
    fn submit_urgent_job();

    /// Runs everything that is due.
    fn run_due_jobs();
}

/// Ends a span. The interrupt repeats until every timer has run, so it samples each phase of that.
#[inline(always)]
pub fn run_urgent_job() {
    emit_marker();
    SPAN_COUNT.store(SPAN_COUNT.load(Relaxed) + 1, Relaxed);
    if is_sum_complete(MAX_COUNT as u32) {
        IS_FINISHED.store(true, Relaxed);
    } else {
        INTERRUPT_SOURCE.set(INTERRUPT_DELAY_TICKS);
    }
}

/// At the first interrupt, every timer is armed, has been rescheduled since the executor last ran, and
/// is due.
pub fn run_benchmark<T: TimerService>() {
    let mut random_state = 1;
    let mut reschedule_timers = || {
        for index in 0..MAX_COUNT {
            let millis = generate_random_byte(&mut random_state) % MAX_DELAY_MILLIS + 1;
            T::reschedule_timer(index, millis);
        }
    };
    reschedule_timers();
    T::run_due_jobs();
    reschedule_timers();
    (0..=MAX_DELAY_MILLIS / 2).for_each(|_| harness::advance_clock());

    INTERRUPT_SOURCE.enable(0x80, || {
        INTERRUPT_SOURCE.stop();
        emit_marker();
        T::submit_urgent_job();
    });
    INTERRUPT_SOURCE.set(INTERRUPT_DELAY_TICKS);
    while !IS_FINISHED.load(Relaxed) {
        T::run_due_jobs();
    }
    verify_sum(MAX_COUNT as u32);
    (0..SPAN_COUNT.load(Relaxed)).for_each(|_| print_result("urgent job, 240 timers", 1));
}
