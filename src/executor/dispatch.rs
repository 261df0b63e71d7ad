//! The three ways to take the lock, and the application of the scheduler's effects.
//!
//! Each `body` is this crate's code, and calls only the scheduler.

use super::Executor;
use crate::backend::{Backend, Context, Poller, Threads, ThreadsOf, Wait, Worker};
use crate::error::Refused;
use crate::event::Event;
use crate::scheduler::{Effect, Effects, Scheduler, WorkerClaim};
use crate::spec::{HooksOf, Spec, TokenOf};
use crate::time::Now;
use crate::util::unwind::catch_and_report;
use crate::util::waiter::Notifier;

impl<S: Spec> Executor<S> {
    /// For any change. It dispatches afterwards, so `body` need not know whom its change affects.
    #[inline]
    pub(crate) fn update_state<R>(
        &'static self,
        body: impl FnOnce(&mut Scheduler<S>, Now) -> R,
    ) -> R {
        self.enable_slow_path();
        // A paused pool accepts jobs without creating a thread.
        #[cfg(feature = "std")]
        self.register_for_exit();
        let now = self.read_clock();
        self.apply_transition(|scheduler| (body(scheduler, now), scheduler.request_dispatch(now)))
    }

    /// For a transition of the scheduler that returns its own effects.
    #[inline(always)]
    pub(crate) fn apply_transition<R>(
        &'static self,
        body: impl FnOnce(&mut Scheduler<S>) -> (R, Effects),
    ) -> R {
        let (result, needs_dispatch) = self.lock_scheduler_then(
            body,
            #[inline(always)]
            |(result, effects)| {
                // SAFETY: this runs under the lock if the backend requires that. Only a worker's
                // own loop gets a `cancel_unpark`, which is the last operation here.
                unsafe {
                    if let Some(worker_index) = effects.unpark {
                        self.unpark_worker(worker_index);
                    }
                    if let Some(slot) = effects
                        .cancel_unpark
                        .and_then(|index| self.thread_slots.get(index))
                    {
                        ThreadsOf::<S::Backend>::cancel_unpark(slot);
                    }
                }
                (result, effects.needs_dispatch)
            },
        );
        if needs_dispatch {
            self.request_dispatch();
        }
        result
    }

    /// For a query, or a change that has no effects.
    #[inline(always)]
    pub(crate) fn lock_scheduler<R>(&self, body: impl FnOnce(&mut Scheduler<S>) -> R) -> R {
        // SAFETY: `body` does not leave the scheduler.
        unsafe { self.scheduler.with(body) }
    }

    /// Runs `notify` under the lock if the backend requires that, and otherwise after it.
    #[inline(always)]
    pub(super) fn lock_scheduler_then<R, T>(
        &self,
        body: impl FnOnce(&mut Scheduler<S>) -> R,
        notify: impl FnOnce(R) -> T,
    ) -> T {
        // SAFETY: `body` does not leave the scheduler.
        unsafe {
            self.scheduler
                .with_then(S::Backend::NOTIFIES_UNDER_LOCK, body, notify)
        }
    }

    /// Applies the scheduler's effects until there are none, with one critical section for each.
    #[inline(never)]
    pub(super) fn dispatch(&'static self) {
        let mut can_spawn = true;
        loop {
            let now = self.read_clock_if(S::TIMES_JOBS || S::HAS_TIMERS && S::HAS_WAITERS);
            let effect = self.lock_scheduler_then(
                |scheduler| scheduler.take_effect(can_spawn, now),
                // SAFETY: this runs under the lock if the backend requires that.
                |effect| unsafe {
                    match effect {
                        Some(Effect::UnparkWorker(worker_index)) => {
                            self.unpark_worker(worker_index)
                        }
                        Some(Effect::NotifyWaiter(ref notifier)) => self.notify_thread(notifier),
                        _ => {}
                    }
                    effect
                },
            );
            match effect {
                None => return,
                Some(Effect::UnparkWorker(_)) => {}
                Some(Effect::NotifyWaiter(notifier)) => wake_task(notifier),
                Some(Effect::RequestPoll) => {
                    self.platform.poller.request_poll();
                    can_spawn = false;
                }
                Some(Effect::SpawnWorker(claim)) => {
                    if S::SPAWNS_THREADS
                        && let Err(has_no_workers) = self.start_worker(claim)
                    {
                        // Accepted jobs depend on that worker. Run one here, and then try again.
                        can_spawn = has_no_workers
                            && self.platform.can_block()
                            && self.poll_internally(1) > 0;
                    }
                }
                Some(Effect::Terminate) => {
                    ThreadsOf::<S::Backend>::join_threads(&self.thread_slots, || {
                        #[cfg(feature = "std")]
                        self.set_delays_termination(true);
                        HooksOf::<S>::CALLER.emit_event(Event::Terminated);
                        #[cfg(feature = "std")]
                        self.set_delays_termination(false);
                        self.lock_scheduler(Scheduler::terminate);
                        self.platform.poller.request_poll();
                        if S::SPAWNS_THREADS {
                            self.dispatch();
                        }
                    });
                }
            }
        }
    }

    /// Notifies or starts up to `max_count` workers for jobs that have none, with one critical section
    /// for each. It does not need the slow path.
    #[inline]
    pub(crate) fn notify_workers(&'static self, max_count: usize, now: Now) {
        for _ in 0..max_count.min(if S::HAS_THREADS { S::WORKERS } else { 0 }) {
            let has_notified = self.apply_transition(|scheduler| {
                let effects = scheduler.notify_worker(now);
                (effects.unpark.is_some(), effects)
            });
            if !has_notified {
                break;
            }
        }
    }

    /// Starts a worker that has no job yet. Fails as [`create_thread`](Self::create_thread) does.
    pub(super) fn start_worker(&'static self, claim: WorkerClaim) -> Result<(), bool> {
        self.create_thread(claim)?;
        self.apply_transition(|scheduler| ((), scheduler.commit_spawn(claim)));
        Ok(())
    }

    /// If that fails, this releases the claim, and returns whether the pool is left with no worker.
    /// A dispatch must follow.
    pub(super) fn create_thread(&'static self, claim: WorkerClaim) -> Result<(), bool> {
        #[cfg(feature = "std")]
        self.register_for_exit();
        let worker = Worker::new(self, claim.worker_index);
        let create = || {
            let slot = self.thread_slots.get(claim.worker_index).ok_or(Refused)?;
            ThreadsOf::<S::Backend>::create_thread(slot, worker)
        };
        // Some invalid stack sizes make `std` panic instead of returning an error.
        if claim.needs_thread && catch_and_report(create, |_| ()) != Some(Ok(())) {
            let has_no_workers = self.lock_scheduler(|scheduler| scheduler.abort_spawn(claim));
            HooksOf::<S>::CALLER.emit_event(Event::WorkerRefused(worker.id()));
            return Err(has_no_workers);
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Threads::unpark_worker`].
    #[cfg_attr(opt_goal = "speed", inline(always))]
    pub(super) unsafe fn unpark_worker(&self, worker_index: usize) {
        self.platform.poller.request_poll();
        if let Some(slot) = self.thread_slots.get(worker_index) {
            // SAFETY: the caller guarantees that it holds the lock if the backend requires that.
            unsafe { ThreadsOf::<S::Backend>::unpark_worker(slot) };
        }
    }

    /// Notifies a waiter that is a thread. [`wake_task`] must follow, outside the lock.
    ///
    /// # Safety
    /// As for [`Wait::notify_thread`].
    pub(super) unsafe fn notify_thread(&self, notifier: &Option<Notifier<TokenOf<S>>>) {
        if let Some(Notifier::Thread(token)) = *notifier {
            // SAFETY: a waiter takes the pool's lock before it stops waiting, and the caller holds
            // that lock if the backend requires it.
            unsafe { self.platform.wait.notify_thread(token) };
        }
    }

    #[inline]
    pub(crate) fn is_in_interrupt(&self) -> bool {
        self.platform.context.is_in_interrupt()
    }
}

/// Wakes a waiter that is an async task.
#[inline]
pub(super) fn wake_task<T>(notifier: Option<Notifier<T>>) {
    if let Some(Notifier::Task(waker)) = notifier {
        catch_and_report(|| waker.wake(), |_| ());
    }
}
