//! The life of a worker thread.

use core::mem::MaybeUninit;

use super::Executor;
use super::worker_loop::WorkerLoop;
use crate::backend::{Context, DynWorkerLoop, Threads, ThreadsOf, WorkerSettings};
use crate::config::Config;
use crate::event::Event;
use crate::scheduler::{Effects, IdleAction, Scheduler};
use crate::spec::{HooksOf, Spec};
use crate::time::{NEVER, Now};

impl<S: Spec> DynWorkerLoop for Executor<S> {
    fn get_settings(&self) -> WorkerSettings {
        WorkerSettings {
            name: S::Config::NAME,
            stack_size: S::Config::STACK_SIZE,
            priority: S::Config::PRIORITY,
            #[cfg(feature = "freertos-smp")]
            affinity: S::Config::AFFINITY,
        }
    }

    fn run_worker(&'static self, worker_index: usize) {
        if !S::HAS_THREADS || worker_index >= S::WORKERS {
            return;
        }
        let hooks = HooksOf::<S>::new(Some(worker_index));
        // A slot that is claimed again while its worker exits reuses the thread.
        while self.lock_scheduler(|scheduler| scheduler.should_keep_running(worker_index)) {
            self.platform.context.run_as_worker(worker_index, || {
                hooks.emit_event(Event::WorkerStarted(hooks.get_worker_id()));
                if S::HAS_OPTIONAL_SLOW_PATH {
                    self.run_thread::<false>(worker_index);
                    self.get_slow_path()
                        .inspect(|slow_path| _ = (slow_path.run_worker)(self, worker_index));
                } else {
                    self.run_thread::<true>(worker_index);
                }
                hooks.emit_event(Event::WorkerStopped(hooks.get_worker_id()));
            });
        }
        self.request_dispatch();
        #[cfg(feature = "std")]
        self.set_delays_termination(true);
    }
}

impl<S: Spec> Executor<S> {
    /// Runs jobs and parks until the worker exits or, without `SLOW_PATH`, until that is enabled.
    #[inline(never)]
    pub(super) fn run_thread<const SLOW_PATH: bool>(&'static self, worker_index: usize) {
        let Some(slot) = self.thread_slots.get(worker_index) else {
            return;
        };
        let hooks = HooksOf::<S>::new(Some(worker_index));
        // When the keep-alive of the current idle interval ends, and its duration.
        let mut expiry = None;
        let mut is_expired = false;
        loop {
            let mut worker = WorkerLoop::new(worker_index, usize::MAX);
            let mut buffer = MaybeUninit::uninit();
            let mut action = IdleAction::Exit;
            let mark_idle = |scheduler: &mut Scheduler<S>, is_expired, now| {
                if !SLOW_PATH && self.get_slow_path().is_some() {
                    return (IdleAction::Exit, Effects::NONE);
                }
                scheduler.mark_idle::<SLOW_PATH>(worker_index, is_expired, now)
            };
            let first = self.acquire_job(
                &mut worker,
                false,
                #[inline(always)]
                |scheduler, _, _, now| {
                    let effects;
                    (action, effects) =
                        match scheduler.wake_thread::<SLOW_PATH>(&mut buffer, worker_index, now) {
                            Ok(taken @ (Some(_), _)) => return taken,
                            Ok(_) => mark_idle(scheduler, is_expired, now),
                            Err(action) => (action, Effects::NONE),
                        };
                    (None, effects)
                },
            );
            if let Some(first) = first {
                expiry = None;
                self.run_jobs::<SLOW_PATH>(
                    &mut worker,
                    &mut buffer,
                    &hooks,
                    first,
                    #[inline(always)]
                    |scheduler, _, now| {
                        let effects;
                        (action, effects) = mark_idle(scheduler, false, now);
                        effects
                    },
                );
            }
            let IdleAction::Park {
                deadline,
                can_expire,
            } = action
            else {
                return;
            };
            if SLOW_PATH && ThreadsOf::<S::Backend>::CANCELS_UNPARK && S::WORKERS > 1 {
                // With no runnable job, no deadline depends on the time.
                self.apply_transition(|scheduler| {
                    (
                        (),
                        scheduler.cancel_needless_notification(worker_index, Now::UNREAD),
                    )
                });
            }
            expiry = (SLOW_PATH && can_expire).then(|| {
                let keep_alive = self.lock_scheduler(|scheduler| scheduler.get_keep_alive());
                let unchanged = expiry.filter(|&(_, previous)| previous == keep_alive);
                unchanged
                    .unwrap_or_else(|| (self.platform.get_timeout_tick(keep_alive), keep_alive))
            });
            let deadline =
                expiry.map_or(if SLOW_PATH { deadline } else { NEVER }, |(tick, _)| tick);
            let timeout = self.platform.get_timeout(deadline);
            // SAFETY: only `Worker::run` leads here, so this is the slot's thread.
            unsafe { ThreadsOf::<S::Backend>::park_worker(slot, timeout) };
            is_expired = expiry.is_some_and(|(tick, _)| self.platform.has_passed(tick));
        }
    }
}
