//! The timers that measure each worker's job. All times are in ticks.

use core::{hint::cold_path, mem};

use super::LayerStorage;
use crate::timing::Spans;
use crate::util::increment_counter;
use crate::util::storage::{Absent, Array, Capacity, ConstInit, Count};

/// Times every job's wait and run, for [`activity`](crate::Executor::activity),
/// [`supervise`](crate::Executor::supervise) and [`timing`](crate::Executor::timing).
///
/// A job that runs for more than `LIMIT_MILLIS` milliseconds has overrun, and a pool whose jobs
/// wait that long without progress has stalled. By default there is no limit.
#[derive(Debug)]
pub struct Monitor<const LIMIT_MILLIS: u64 = { u64::MAX }>;

impl<const LIMIT_MILLIS: u64> LayerStorage for Monitor<LIMIT_MILLIS> {
    const RUN_LIMIT_MILLIS: u64 = LIMIT_MILLIS;

    type Urgent = Absent;
    type Timers = Absent;
    type Reservations = Absent;
    type Monitor = Count<1>;
    type RateLimit = Absent;
}

/// Measures one worker's job, or its time without one.
#[derive(Clone, Copy)]
pub struct JobTimer {
    /// When the worker's job was assigned or started, or when its last one ended.
    pub start_tick: u64,
    pub label: Option<&'static str>,
    pub is_running: bool,
    /// Whether this job has been counted as an overrun.
    has_overrun: bool,
}

impl ConstInit for JobTimer {
    const INIT: Self = Self {
        start_tick: 0,
        label: None,
        is_running: false,
        has_overrun: false,
    };
}

impl JobTimer {
    #[inline(always)]
    pub fn get_sample(&self, worker_index: usize, tick: u64) -> RunSample {
        RunSample {
            worker_index,
            label: self.label,
            elapsed_ticks: count_ticks_between(self.start_tick, tick),
        }
    }
}

/// Callers read the clock before they take the lock, so `end_tick` may precede `start_tick`.
#[inline(always)]
pub fn count_ticks_between(start_tick: u64, end_tick: u64) -> u64 {
    let ticks = end_tick.wrapping_sub(start_tick);
    if ticks.cast_signed() < 0 {
        cold_path();
        return 0;
    }
    ticks
}

/// A job, and how long it has run.
#[derive(Clone, Copy)]
pub struct RunSample {
    pub worker_index: usize,
    pub label: Option<&'static str>,
    pub elapsed_ticks: u64,
}

pub struct JobTimers<Workers: Capacity> {
    pub workers: Array<Workers, JobTimer>,
    pub waits: Spans,
    pub runs: Spans,
    pub overrun_count: usize,
    /// When the pool was last resumed.
    pub resume_tick: u64,
    /// When a context last began a pass over the timers.
    pub timer_pass_tick: u64,
    /// When the urgent queue last became non-empty.
    pub urgent_tick: u64,
    /// The start of the stall that the previous supervision has seen.
    pub observed_stall_tick: u64,
    /// With `has_unreported_overrun`: an overrun that ended before any supervisor saw it. An
    /// `Option` would not be all zero bytes.
    unreported_overrun: RunSample,
    has_unreported_overrun: bool,
}

impl<Workers: Capacity> ConstInit for JobTimers<Workers> {
    const INIT: Self = Self {
        workers: Array::INIT,
        waits: Spans::NONE,
        runs: Spans::NONE,
        overrun_count: 0,
        resume_tick: 0,
        timer_pass_tick: 0,
        urgent_tick: 0,
        observed_stall_tick: 0,
        unreported_overrun: RunSample {
            worker_index: 0,
            label: None,
            elapsed_ticks: 0,
        },
        has_unreported_overrun: false,
    };
}

impl<Workers: Capacity> JobTimers<Workers> {
    #[inline(always)]
    pub fn start_timer(&mut self, worker_index: usize, tick: u64) {
        if let Some(timer) = self.workers.get_mut(worker_index) {
            (timer.start_tick, timer.is_running) = (tick, true);
        }
    }

    /// Ends the worker's job, if it has one. Returns an overrun that was not counted before.
    #[inline(always)]
    pub fn stop_timer(&mut self, worker_index: usize, tick: u64, limit: u64) -> Option<RunSample> {
        let timer = self
            .workers
            .get_mut(worker_index)
            .filter(|timer| timer.is_running)?;
        let sample = timer.get_sample(worker_index, tick);
        let is_new_overrun = sample.elapsed_ticks > limit && !timer.has_overrun;
        *timer = JobTimer {
            start_tick: tick,
            ..JobTimer::INIT
        };
        self.runs.record_ticks(sample.elapsed_ticks);
        is_new_overrun.then(|| {
            cold_path();
            increment_counter(&mut self.overrun_count);
            (self.unreported_overrun, self.has_unreported_overrun) = (sample, true);
            sample
        })
    }

    /// Returns the worker's job if it is past `limit`, and whether that is newly detected.
    pub fn check_overrun(
        &mut self,
        worker_index: usize,
        tick: u64,
        limit: u64,
    ) -> Option<(RunSample, bool)> {
        let timer = self
            .workers
            .get_mut(worker_index)
            .filter(|timer| timer.is_running)?;
        let sample = Some(timer.get_sample(worker_index, tick))
            .filter(|sample| sample.elapsed_ticks > limit)?;
        let is_new = !mem::replace(&mut timer.has_overrun, true);
        self.overrun_count = self.overrun_count.wrapping_add(is_new.into());
        Some((sample, is_new))
    }

    pub fn take_unreported_overrun(&mut self) -> Option<RunSample> {
        mem::take(&mut self.has_unreported_overrun).then_some(self.unreported_overrun)
    }
}
