//! How long runnable or due jobs have waited while no job has started or ended.

use core::mem;

use super::Scheduler;
use crate::backend::TickSource;
use crate::layer::rate::TokenBuckets;
use crate::spec::{ClockOf, Spec};
use crate::time::NEVER;

impl<S: Spec> Scheduler<S> {
    /// Returns the worker's latest progress, and whether it has yet to start a job that it holds.
    pub fn inspect_progress(&self, worker_index: usize) -> (u64, bool) {
        let timer = self
            .job_timers
            .first()
            .and_then(|timers| timers.workers.get(worker_index));
        let handoff_job = self
            .handoff_jobs
            .first()
            .and_then(|jobs| jobs.get(worker_index));
        (
            timer.map_or(0, |timer| timer.start_tick),
            handoff_job.is_some_and(Option::is_some),
        )
    }

    /// Returns the tick at which the current stall began, or `NEVER`. `progress_tick` is the latest
    /// of all workers.
    pub fn find_stall(&mut self, progress_tick: u64, has_handoff_job: bool) -> u64 {
        let start_tick = if has_handoff_job {
            progress_tick
        } else if self.run_state.starts_jobs() {
            let token_tick = self.rate_limits.get_token_time();
            let resume_tick = self
                .job_timers
                .first()
                .map_or(0, |timers| timers.resume_tick);
            self.get_oldest_wait()
                .max(progress_tick)
                .max(token_tick)
                .max(resume_tick)
        } else {
            NEVER
        };
        // The interrupt that ends a tickless sleep reads the tick at which the sleep began, so its
        // job seems to have waited since then. Two consecutive calls must see that wait.
        let is_confirmed = self.job_timers.first_mut().is_some_and(|timers| {
            !ClockOf::<S>::CAN_LAG
                || mem::replace(&mut timers.observed_stall_tick, start_tick) == start_tick
        });
        if is_confirmed { start_tick } else { NEVER }
    }

    /// Returns the earliest tick from which a waiting job is runnable. Zero stands for an unknown one.
    fn get_oldest_wait(&self) -> u64 {
        let Some(job_timers) = self.job_timers.first() else {
            return NEVER;
        };
        let is_heap_claimed = self
            .timers
            .first()
            .is_some_and(|timers| timers.is_heap_claimed);
        [
            (!S::HAS_THREADS && self.has_stealable_forks()).then_some(0),
            is_heap_claimed.then_some(job_timers.timer_pass_tick),
            (self.count_urgent() > 0).then_some(job_timers.urgent_tick),
            self.queue
                .front()
                .and_then(|entry| entry.enqueue_tick.first().copied()),
            self.ready
                .front()
                .map(|node| node.get_ready_tick().unwrap_or(0)),
        ]
        .into_iter()
        .flatten()
        .fold(self.get_alarm(), u64::min)
    }
}
