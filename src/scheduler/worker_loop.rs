//! A worker's transitions between idle and running.

use core::time::Duration;

use super::{Effects, JobBuffer, RunState, Runnable, Scheduler, WorkerState};
use crate::backend::{Threads, ThreadsOf};
use crate::config::Config;
use crate::layer::LayerStorage;
use crate::layer::forks::OwnForks;
use crate::layer::monitor::RunSample;
use crate::spec::Spec;
use crate::time::{NEVER, Now};

/// What a thread does when it has no job.
#[derive(Clone, Copy)]
pub enum IdleAction {
    Park {
        /// The deadline that this worker owns, or `NEVER`.
        deadline: u64,
        /// Whether the worker exits if it stays idle for the keep-alive.
        can_expire: bool,
    },
    Exit,
}

impl IdleAction {
    const PARK: Self = Self::Park {
        deadline: NEVER,
        can_expire: false,
    };
}

/// A worker's next job, if there is one.
type Taken = (Option<Runnable>, Effects);

impl<S: Spec> Scheduler<S> {
    /// Takes the next job for a worker that is running already.
    #[cfg_attr(not(opt_goal = "none"), inline(always))]
    pub fn continue_worker<const SLOW_PATH: bool>(
        &mut self,
        buffer: &mut JobBuffer<S>,
        worker_index: usize,
        own_forks: OwnForks,
        now: Now,
    ) -> Taken {
        let (runnable, took_slow_path) = self.take_next::<SLOW_PATH>(buffer, own_forks, now);
        let Some(runnable) = runnable else {
            return (None, Effects::NONE);
        };
        if S::HAS_FORKS {
            self.mark_running(worker_index, &runnable);
        }
        self.record_job_start(worker_index, &runnable, now);
        (
            Some(runnable),
            Effects::dispatch_if(took_slow_path && self.needs_dispatch_after_take(now)),
        )
    }

    /// Takes a job for a worker that has none.
    #[cfg_attr(not(opt_goal = "none"), inline(always))]
    fn activate_worker<const SLOW_PATH: bool>(
        &mut self,
        buffer: &mut JobBuffer<S>,
        worker_index: usize,
        now: Now,
    ) -> Taken {
        let (Some(runnable), _) = self.take_next::<SLOW_PATH>(buffer, OwnForks::None, now) else {
            return (None, Effects::NONE);
        };
        self.mark_running(worker_index, &runnable);
        self.record_job_start(worker_index, &runnable, now);
        (
            Some(runnable),
            Effects::dispatch_if(SLOW_PATH && self.needs_dispatch_after_take(now)),
        )
    }

    #[inline(always)]
    fn mark_running(&mut self, worker_index: usize, runnable: &Runnable) {
        match runnable {
            Runnable::Closure(_) | Runnable::Node(_) => self
                .workers
                .set_state(worker_index, WorkerState::RunningJob),
            _ => self
                .workers
                .set_state(worker_index, WorkerState::RunningFork),
        }
    }

    /// Takes a job for a thread that has just started or woken, or says what it does instead.
    #[cfg_attr(not(opt_goal = "none"), inline(always))]
    pub fn wake_thread<const SLOW_PATH: bool>(
        &mut self,
        buffer: &mut JobBuffer<S>,
        worker_index: usize,
        now: Now,
    ) -> Result<Taken, IdleAction> {
        self.release_deadline(worker_index);
        match self.workers.get_state(worker_index) {
            WorkerState::Unused | WorkerState::Stopping => return Err(IdleAction::Exit),
            WorkerState::Starting if S::SPAWNS_THREADS => return Err(IdleAction::PARK),
            WorkerState::RunningJob => {
                let handoff_job = self
                    .handoff_jobs
                    .first_mut()
                    .and_then(|jobs| jobs.get_mut(worker_index)?.take());
                if let Some(runnable) = handoff_job.map(|job| Runnable::Closure(job.stash(buffer)))
                {
                    self.record_job_start(worker_index, &runnable, now);
                    return Ok((Some(runnable), Effects::NONE));
                }
            }
            _ => {}
        }
        Ok(self.activate_worker::<SLOW_PATH>(buffer, worker_index, now))
    }

    /// For a thread that has found no job in this critical section. `is_expired` means that it has
    /// been idle for the keep-alive.
    #[inline(always)]
    pub fn mark_idle<const SLOW_PATH: bool>(
        &mut self,
        worker_index: usize,
        is_expired: bool,
        now: Now,
    ) -> (IdleAction, Effects) {
        self.workers.set_state(worker_index, WorkerState::Idle);
        if !SLOW_PATH {
            return (IdleAction::PARK, self.cancel_notification());
        }
        self.select_idle_action(worker_index, is_expired, now)
    }

    #[cfg_attr(opt_goal = "speed", inline(always))]
    fn select_idle_action(
        &mut self,
        worker_index: usize,
        is_expired: bool,
        now: Now,
    ) -> (IdleAction, Effects) {
        let (deadline, previous_owner) = self
            .claim_deadline(worker_index, now)
            .unwrap_or((NEVER, None));
        let can_expire = self.can_expire() && deadline == NEVER;
        self.observe_conditions(now);
        if self.exceeds_max_size() || self.is_drained() || (can_expire && is_expired) {
            self.workers.set_state(worker_index, WorkerState::Stopping);
            self.disable_fast_push();
            return (IdleAction::Exit, Effects::dispatch_if(true));
        }
        // This worker has found no job and the deadline has an owner, so no other worker is needed.
        let effects = Effects::dispatch_if(self.has_ready_waiter(now));
        // An owner parks with no keep-alive, so one that this worker replaces must park again.
        let unpark = previous_owner.filter(|_| self.can_expire());
        (
            IdleAction::Park {
                deadline,
                can_expire,
            },
            Effects { unpark, ..effects },
        )
    }

    /// For a worker on the slow path that is about to park, in a critical section of its own.
    #[inline]
    pub fn cancel_needless_notification(&mut self, worker_index: usize, now: Now) -> Effects {
        let is_needless = self.workers.count_in_state(WorkerState::Notified) > 0
            && self.workers.get_state(worker_index) == WorkerState::Idle
            && self.run_state == RunState::Running
            && !self.can_expire()
            && !self.exceeds_max_size()
            && self.count_runnable() == 0
            && !self.has_stealable_forks()
            && !self.has_unowned_deadline(now);
        if is_needless {
            self.cancel_notification()
        } else {
            Effects::NONE
        }
    }

    /// Marks a worker as idle that was notified for a job which another has taken since.
    #[inline(always)]
    fn cancel_notification(&mut self) -> Effects {
        let can_cancel = ThreadsOf::<S::Backend>::CANCELS_UNPARK && S::WORKERS > 1;
        let cancel_unpark = can_cancel
            .then(|| self.workers.find_in_state(WorkerState::Notified))
            .flatten();
        cancel_unpark
            .inspect(|&worker_index| self.workers.set_state(worker_index, WorkerState::Idle));
        Effects {
            cancel_unpark,
            ..Effects::NONE
        }
    }

    #[inline]
    pub(super) fn can_expire(&self) -> bool {
        self.exceeds_size(self.get_core_size()) || S::Config::CORE_TIMEOUT
    }

    /// Returns whether the slot's thread has a worker to run. If not, the slot becomes unused.
    pub fn should_keep_running(&mut self, worker_index: usize) -> bool {
        if self.workers.get_state(worker_index) == WorkerState::Stopping {
            self.workers.set_state(worker_index, WorkerState::Unused);
        }
        self.workers.get_state(worker_index) != WorkerState::Unused
    }

    /// Returns the slot in which a poll would run.
    #[inline(always)]
    pub(super) fn find_poll_worker(&self) -> Option<usize> {
        if S::WORKERS > 1 && self.workers.count_workers() >= self.get_max_size() {
            return None;
        }
        self.workers.find_in_state(WorkerState::Unused)
    }

    /// Makes a poll a worker, if there is a job and a slot for it, and stores the slot's index.
    #[cfg_attr(not(opt_goal = "none"), inline(always))]
    pub fn begin_poll<const SLOW_PATH: bool>(
        &mut self,
        buffer: &mut JobBuffer<S>,
        worker_index: &mut usize,
        now: Now,
    ) -> Taken {
        let Some(index) = self.find_poll_worker() else {
            return (None, Effects::NONE);
        };
        *worker_index = index;
        self.activate_worker::<SLOW_PATH>(buffer, index, now)
    }

    /// Returns whether a poll may continue with a timer that has become due. It may the first time,
    /// which sets `first_position`, and until the closures that were queued by then have started.
    pub fn can_extend_poll(&self, first_position: &mut Option<usize>) -> bool {
        let push_count = self.queue.get_push_count();
        let Some(first_position) = *first_position else {
            *first_position = Some(push_count);
            return true;
        };
        push_count.wrapping_sub(first_position) < self.queue.len()
    }

    /// Frees the slot of a poll. If it `is_incomplete`, jobs may be left.
    #[inline(always)]
    pub fn end_poll(&mut self, worker_index: usize, is_incomplete: bool, now: Now) -> Effects {
        self.workers.set_state(worker_index, WorkerState::Unused);
        if S::HAS_THREADS {
            self.disable_fast_push();
        }
        let unpark = (!S::HAS_THREADS
            && is_incomplete
            && (self.has_job_for_worker(0, now) || self.is_alarm_due(now)))
        .then_some(worker_index);
        Effects {
            unpark,
            ..Effects::NONE
        }
    }

    #[inline(always)]
    fn record_job_start(&mut self, worker_index: usize, runnable: &Runnable, now: Now) {
        #[cfg(feature = "std")]
        if let (Runnable::Node(run), Some(node)) =
            (runnable, self.running_nodes.get_mut(worker_index))
        {
            *node = Some(run.node);
        }
        if let (Some(job_timers), Runnable::Closure(_) | Runnable::Node(_)) =
            (self.job_timers.first_mut(), runnable)
        {
            job_timers.start_timer(worker_index, now.tick);
        }
    }

    /// Returns an overrun that the caller must report.
    #[inline(always)]
    pub fn stop_job_timer(&mut self, worker_index: usize, now: Now) -> Option<RunSample> {
        self.job_timers
            .first_mut()?
            .stop_timer(worker_index, now.tick, Self::get_run_limit(now))
    }

    /// Returns the number of ticks above which a job has overrun.
    #[inline(always)]
    pub fn get_run_limit(now: Now) -> u64 {
        match S::Layers::RUN_LIMIT_MILLIS {
            u64::MAX => NEVER,
            millis => now.rate.to_ticks(Duration::from_millis(millis)).whole,
        }
    }

    /// Returns whether the worker is running a job, or is idle and `is_parked`, or does not exist.
    #[cfg(feature = "std")]
    pub fn is_worker_quiescent(&self, worker_index: usize, is_parked: bool) -> bool {
        match self.workers.get_state(worker_index) {
            WorkerState::Unused | WorkerState::RunningJob | WorkerState::RunningFork => true,
            WorkerState::Idle => is_parked,
            WorkerState::Notified | WorkerState::Starting | WorkerState::Stopping => false,
        }
    }
}
