//! How a worker runs its own forks and steals those of others.
//!
//! A fork takes only its deque's lock, and signals the scheduler only if the deque is not marked as
//! signalled. A thief clears the scheduler's signal, then visits every deque, clears the mark of each
//! empty one, and signals again if any has forks left. So either a thief finds a fork, or the fork
//! finds no mark.

#[cfg(feature = "std")]
use portable_atomic::{AtomicUsize, Ordering::Relaxed};

use super::Executor;
use super::worker_loop::WorkerLoop;
use crate::event::Event;
use crate::job::Outcome;
use crate::layer::forks::{Fork, Latch, OwnForks, StealDeque};
use crate::scheduler::Scheduler;
use crate::spec::{HooksOf, JobOf, LockOf, Settings, Spec, TokenOf};
use crate::util::lock::Locked;
use crate::util::storage::{Array, ConstInit, Optional};
use crate::util::unwind::{defer, drop_panic_payload};

type DequeOf<S> = StealDeque<<S as Settings>::Forks, <S as Settings>::Words, TokenOf<S>>;
type ForkOf<S> = Fork<<S as Settings>::Words, TokenOf<S>>;

/// On the desktop, each has its own cache lines.
#[cfg_attr(feature = "std", repr(align(128)))]
struct LockedDeque<S: Spec> {
    deque: Locked<LockOf<S>, DequeOf<S>>,
    /// Its length after the latest critical section. Relaxed: it is only a hint.
    #[cfg(feature = "std")]
    length: AtomicUsize,
}

impl<S: Spec> ConstInit for LockedDeque<S> {
    const INIT: Self = Self {
        deque: Locked::INIT,
        #[cfg(feature = "std")]
        length: AtomicUsize::new(0),
    };
}

pub(super) struct Deques<S: Spec> {
    workers: Array<S::Workers, Optional<S::Forks, LockedDeque<S>>>,
    /// For scopes whose owner is not a worker. Its index is `WORKERS`.
    external: Optional<S::Forks, LockedDeque<S>>,
}

impl<S: Spec> ConstInit for Deques<S> {
    const INIT: Self = Self {
        workers: Array::INIT,
        external: Array::INIT,
    };
}

impl<S: Spec> Executor<S> {
    /// Runs `body` under the lock of a deque. Returns `None` if the pool has no deques.
    ///
    /// `body` is this crate's code, and must not take a lock, or run or drop a job.
    #[inline(always)]
    pub(crate) fn lock_deque<R>(
        &self,
        deque_index: usize,
        body: impl FnOnce(&mut DequeOf<S>) -> R,
    ) -> Option<R> {
        self.lock_deque_and_notify(deque_index, |deque| (body(deque), None))
    }

    /// Like [`lock_deque`](Self::lock_deque), and notifies the owner of a scope.
    #[inline(always)]
    pub(crate) fn lock_deque_and_notify<R>(
        &self,
        deque_index: usize,
        body: impl FnOnce(&mut DequeOf<S>) -> (R, Option<TokenOf<S>>),
    ) -> Option<R> {
        let locked = self.get_deque(deque_index)?;
        // SAFETY: `body` stays inside the deque, and a scope's owner takes this lock to stop waiting.
        Some(unsafe {
            self.platform.lock_and_notify(
                &locked.deque,
                #[inline(always)]
                |deque| {
                    let result = body(deque);
                    #[cfg(feature = "std")]
                    locked.length.store(deque.count_forks(), Relaxed);
                    result
                },
            )
        })
    }

    #[inline(always)]
    fn get_deque(&self, deque_index: usize) -> Option<&LockedDeque<S>> {
        self.deques
            .workers
            .get(deque_index)
            .unwrap_or(&self.deques.external)
            .first()
    }

    /// Returns a hint of the length of a deque. The pool must have deques.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn get_deque_length(&self, deque_index: usize) -> &AtomicUsize {
        &self
            .get_deque(deque_index)
            .expect("checked at compile time")
            .length
    }

    pub(crate) fn signal_forks(&'static self, in_worker_deque: bool, in_external_deque: bool) {
        let now = self.read_job_clock();
        self.apply_transition(|scheduler| {
            (
                (),
                scheduler.signal_forks(in_worker_deque, in_external_deque, now),
            )
        });
    }

    #[inline(always)]
    pub(super) fn check_own_forks(&'static self, worker: &WorkerLoop) -> OwnForks {
        if S::HAS_FORKS && !S::HAS_THREADS && worker.is_at_limit() {
            // The poll ends, so the signal must say exactly whether it leaves forks.
            let includes_external = self.lock_scheduler(Scheduler::begin_fork_search);
            self.search_deques(worker.worker_index, includes_external, false);
        }
        self.lock_deque(worker.worker_index, StealDeque::check_own_forks)
            .unwrap_or(OwnForks::None)
    }

    /// Runs the worker's own forks, within their budget. With `includes_external`, a search of the
    /// deques comes first.
    #[cfg_attr(not(opt_goal = "none"), inline(always))]
    pub(super) fn run_forks(
        &'static self,
        worker: &mut WorkerLoop,
        hooks: &HooksOf<S>,
        includes_external: Option<bool>,
    ) {
        if !S::HAS_FORKS {
            return;
        }
        let worker_index = worker.worker_index;
        let stolen_fork = includes_external.and_then(|includes_external| {
            let can_steal = self.lock_deque(worker_index, |deque| !deque.has_runnable_fork())?;
            self.search_deques(worker_index, includes_external, can_steal)
        });
        let mut next_fork =
            stolen_fork.inspect(|_| hooks.emit_event(Event::Stole(hooks.get_worker_id())));
        while (S::HAS_THREADS || !worker.is_at_limit())
            && let Some(fork) = next_fork
                .take()
                .or_else(|| self.lock_deque(worker_index, StealDeque::pop_within_budget)?)
        {
            let outcome = self.run_timed(worker_index, || self.run_fork(hooks, fork));
            self.record_run(worker, outcome);
        }
    }

    /// Visits every deque, and takes the first fork that it finds if it `can_steal`.
    #[cold]
    fn search_deques(
        &'static self,
        thief_index: usize,
        includes_external: bool,
        can_steal: bool,
    ) -> Option<ForkOf<S>> {
        let mut stolen_fork = None;
        let mut has_forks = [false; 2];
        let deque_count = S::WORKERS + usize::from(includes_external);
        let mut victim_index = thief_index;
        for _ in 0..deque_count {
            victim_index = if victim_index + 1 < deque_count {
                victim_index + 1
            } else {
                0
            };
            let steals = can_steal && stolen_fork.is_none();
            let fork = self.lock_deque(victim_index, |deque| {
                let fork = (steals && deque.has_runnable_fork())
                    .then(|| deque.steal_fork())
                    .flatten();
                deque.is_signalled = deque.has_runnable_fork();
                has_forks[usize::from(victim_index == S::WORKERS)] |= deque.is_signalled;
                fork
            });
            stolen_fork = stolen_fork.or(fork.flatten());
        }
        if has_forks != [false; 2] {
            self.signal_forks(has_forks[0], has_forks[1]);
        }
        stolen_fork
    }

    #[inline(always)]
    fn run_fork(&self, hooks: &HooksOf<S>, Fork { job, latch }: ForkOf<S>) -> Outcome {
        let Some(latch) = latch else {
            return hooks.run_job(job);
        };
        // The scope lasts until `running_count` is decremented and the lock is released.
        let _finish = defer(|| {
            self.lock_deque_and_notify(latch.deque_index, |_| {
                latch.running_count.update(|count| count - 1);
                ((), latch.owner_token.take())
            });
        });
        self.run_scoped_job(hooks, job, &latch);
        Outcome::Succeeded
    }

    /// Runs a job in a context that its scope is already waiting for.
    #[inline]
    pub(crate) fn run_scoped_job(
        &self,
        hooks: &HooksOf<S>,
        job: JobOf<S>,
        latch: &Latch<TokenOf<S>>,
    ) {
        if let Some(panic) = hooks.run_scoped_job(job) {
            let later_panic = self.lock_deque(latch.deque_index, |_| latch.record_panic(panic));
            later_panic
                .flatten()
                .into_iter()
                .for_each(drop_panic_payload);
        }
    }

    /// Runs a fork under the worker's job timer.
    #[inline(always)]
    fn run_timed(&self, worker_index: usize, run: impl FnOnce() -> Outcome) -> Outcome {
        if !S::HAS_MONITOR {
            return run();
        }
        let start_tick = self.read_job_clock().tick;
        self.lock_scheduler(|scheduler| {
            scheduler
                .job_timers
                .iter_mut()
                .for_each(|job_timers| job_timers.start_timer(worker_index, start_tick));
        });
        let outcome = run();
        let now = self.read_job_clock();
        if let Some(overrun) =
            self.lock_scheduler(|scheduler| scheduler.stop_job_timer(worker_index, now))
        {
            self.report_overrun(overrun);
        }
        outcome
    }
}
