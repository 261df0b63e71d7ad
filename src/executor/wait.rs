//! Threads and tasks that wait for the pool: for capacity, for idleness, or for termination.

use core::{future::poll_fn, task::Poll, time::Duration};

use super::dispatch::wake_task;
use super::{Executor, SubmitResult};
use crate::backend::{TickSource, Wait};
use crate::error::{Admission, Reason, Rejected};
use crate::event::Event;
use crate::job::{Job, Task};
use crate::node::{Listeners, await_condition};
use crate::scheduler::{RunState, Scheduler, WaitCondition};
use crate::spec::{HooksOf, JobOf, Spec, TokenOf, WaitOf};
use crate::time::{NEVER, Now, to_nanos};
use crate::util::list::Ref;
use crate::util::unwind::defer;
use crate::util::waiter::{Notifier, Waiter};

impl<S: Spec> Executor<S> {
    /// Waits until no job is running or runnable, and returns whether that happened within `timeout`.
    ///
    /// Like the other waits, this returns immediately in an interrupt or in the pool's own worker.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::time::Duration;
    /// # use staticpool::{Pool, backend::Std};
    /// static POOL: Pool<Std, 1, 4> = Pool::new();
    /// POOL.execute(|| ()).unwrap();
    /// assert!(POOL.await_idle(Duration::MAX));
    /// POOL.pause();
    /// assert!(POOL.await_paused(Duration::MAX));
    /// POOL.shutdown();
    /// assert!(POOL.await_termination(Duration::MAX));
    /// # }
    /// ```
    #[must_use]
    pub fn await_idle(&'static self, timeout: Duration) -> bool {
        self.wait_for_condition(WaitCondition::Idle, timeout)
    }

    /// Awaits an instant at which no job is running or runnable. An async task of this pool may await it,
    /// since it is not running while it waits. A polled pool needs [`Timers`](crate::layer::Timers) and
    /// [`Config::ASYNC`](crate::Config::ASYNC).
    pub async fn await_idle_async(&'static self) {
        const {
            assert!(
                S::HAS_THREADS || S::HAS_TIMERS && S::HAS_WAITERS,
                "to await a polled pool, add `Timers<0>` to its parameter L and set `Config::ASYNC` to true"
            );
        }
        self.enable_slow_path();
        let first_epoch =
            self.lock_scheduler(|scheduler| scheduler.watch_condition(WaitCondition::Idle));
        let lock = |body: &mut dyn FnMut(&mut Listeners)| {
            self.lock_scheduler(|scheduler| scheduler.listeners.iter_mut().for_each(body));
        };
        let check = |body: &mut dyn FnMut(&mut Listeners, bool)| {
            let now = self.read_clock();
            self.lock_scheduler(|scheduler| {
                let is_met = scheduler.is_condition_met(WaitCondition::Idle, now)
                    || scheduler.watch_condition(WaitCondition::Idle) != first_epoch;
                scheduler
                    .listeners
                    .iter_mut()
                    .for_each(|listeners| body(listeners, is_met));
            });
        };
        // SAFETY: `lock` only takes the lock, and the pool has listeners as asserted.
        unsafe { await_condition(lock, check).await };
    }

    /// Waits until the pool is [paused](Self::pause) and its last running job has ended, and
    /// returns whether that happened in time. See [`await_idle`](Self::await_idle).
    #[must_use]
    pub fn await_paused(&'static self, timeout: Duration) -> bool {
        self.wait_for_condition(WaitCondition::Paused, timeout)
    }

    /// Waits until the pool is shut down and its last worker has stopped, and returns whether that
    /// happened in time. See [`await_idle`](Self::await_idle).
    pub fn await_termination(&'static self, timeout: Duration) -> bool {
        const { Self::check_can_wait() };
        #[cfg(feature = "std")]
        if self.delays_termination() {
            return false;
        }
        self.wait_until(timeout, |scheduler, _| {
            scheduler.get_run_state() == RunState::Terminated
        })
    }

    /// Rejects the job of every submitter that is now waiting for capacity, with
    /// [`Reason::Interrupted`]. Returns how many there were.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::time::Duration;
    /// # use staticpool::{Pool, Reason, backend::Std};
    /// static POOL: Pool<Std, 1, 1> = Pool::new();
    /// POOL.pause();
    /// POOL.execute(|| ()).unwrap();
    /// let producer = std::thread::spawn(|| POOL.execute_timeout(|| (), Duration::MAX));
    /// while POOL.interrupt_blocked() == 0 {
    ///     std::thread::yield_now();
    /// }
    /// assert_eq!(producer.join().unwrap().unwrap_err().reason, Reason::Interrupted);
    /// # }
    /// ```
    pub fn interrupt_blocked(&'static self) -> usize {
        let interrupt_oldest = || {
            self.lock_scheduler_then(Scheduler::interrupt_submitter, |notifier| {
                // SAFETY: this runs under the lock if the backend requires that.
                notifier.inspect(|notifier| unsafe { self.notify_thread(notifier) })
            })
        };
        let blocked_count = self.lock_scheduler(|scheduler| scheduler.count_blocked());
        let interrupted_count = (0..blocked_count)
            .map_while(|_| interrupt_oldest().map(wake_task))
            .count();
        self.update_state(|_, _| interrupted_count)
    }

    /// Submits a job, and awaits capacity if the pool is full, whatever the policy. Tasks share the
    /// wait queue with blocked threads. A polled pool needs
    /// [`Config::ASYNC`](crate::Config::ASYNC).
    ///
    /// It is cancel-safe: if the future is dropped before it is ready, the job has not been
    /// submitted and is dropped with it, and its claim passes to the next waiter. A leaked future
    /// retains one queue slot permanently.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use staticpool::{Pool, backend::Std};
    /// static POOL: Pool<Std, 1, 1> = Pool::new();
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// for _ in 0..10 {
    ///     POOL.execute_async(|| ()).await.unwrap();
    /// }
    /// assert_eq!(POOL.stats().accepted, 10);
    /// # });
    /// # }
    /// ```
    ///
    /// # Errors
    /// The job itself, with [`Reason::ShutDown`], [`Reason::NoWorker`] or [`Reason::Interrupted`].
    pub async fn execute_async<J: Task>(&'static self, job: J) -> Result<Admission, Rejected<J>> {
        const {
            assert!(
                S::HAS_WAITERS,
                "to await capacity in a polled pool, set `Config::ASYNC` to true"
            )
        };
        let result = match self.try_submit_task(job) {
            Err(Rejected {
                job,
                reason: Reason::Full,
            }) => self.await_capacity(job).await,
            result => result,
        };
        result.map_err(|rejected| self.record_rejection(rejected))
    }

    pub(super) const fn check_can_wait() {
        assert!(
            S::HAS_THREADS,
            "a polled backend cannot block: call `poll`, and use `try_execute`, `is_idle` or \
             `is_terminated`"
        );
    }

    /// Returns a token for the caller, if it may wait for this pool's workers.
    pub(super) fn prepare_wait(&'static self) -> Option<TokenOf<S>> {
        (S::HAS_THREADS && self.get_worker_index().is_none())
            .then(|| self.platform.prepare_wait())?
    }

    fn wait_for_condition(&'static self, condition: WaitCondition, timeout: Duration) -> bool {
        const { Self::check_can_wait() };
        let mut first_epoch = None;
        self.wait_until(timeout, |scheduler, now| {
            scheduler.is_condition_met(condition, now) || {
                let epoch = scheduler.watch_condition(condition);
                *first_epoch.get_or_insert(epoch) != epoch
            }
        })
    }

    /// Returns whether `is_done` became true within `timeout`. It is called under the lock, and only
    /// once if the caller may not wait.
    pub(super) fn wait_until(
        &'static self,
        timeout: Duration,
        is_done: impl FnMut(&mut Scheduler<S>, Now) -> bool,
    ) -> bool {
        self.wait_with_deadline(self.platform.get_timeout_tick(timeout), is_done)
    }

    /// [`wait_until`](Self::wait_until), with the tick at which the wait times out.
    pub(super) fn wait_with_deadline(
        &'static self,
        deadline: u64,
        mut is_done: impl FnMut(&mut Scheduler<S>, Now) -> bool,
    ) -> bool {
        self.enable_slow_path();
        let waiter = Waiter::new(false);
        // SAFETY: the waiter is unlinked before it is dropped: by the last check, or by the guard.
        let waiter = unsafe { Ref::new(&waiter) };
        let unwinding =
            defer(|| self.lock_scheduler(|scheduler| scheduler.set_observer(waiter, None)));
        loop {
            // The token precedes the reading, so that a step of a manual clock is not missed.
            let token = self
                .prepare_wait()
                .filter(|_| !self.platform.has_passed(deadline));
            let now = self.read_clock();
            let is_done = self.lock_scheduler(|scheduler| {
                let is_done = is_done(scheduler, now);
                scheduler.set_observer(waiter, token.filter(|_| !is_done));
                is_done
            });
            match token {
                Some(token) if !is_done => self.platform.block_until(token, deadline),
                _ => {
                    core::mem::forget(unwinding);
                    return is_done;
                }
            }
        }
    }

    /// Blocks the caller until the pool accepts `job`, or rejects it with a reason other than `Full`.
    #[cold]
    pub(super) fn wait_for_capacity(
        &'static self,
        mut job: JobOf<S>,
        timeout: Option<Duration>,
    ) -> SubmitResult<JobOf<S>> {
        let Some(mut token) = self.prepare_wait() else {
            return Err(Rejected {
                job,
                reason: Reason::WouldDeadlock,
            });
        };
        let start = self.platform.read_clock();
        let deadline = timeout.map_or(NEVER, |timeout| self.platform.get_timeout_tick(timeout));
        let batch_deadline = start.tick.saturating_add(WaitOf::<S>::WAKE_BATCH_TICKS);
        let waiter = Waiter::new(false);
        // SAFETY: the guard is dropped before the waiter, also during unwinding.
        let (waiter, guard) = unsafe { self.register_submitter(&waiter) };
        let (result, tick) = loop {
            // The token precedes the reading, so that a step of a manual clock is not missed.
            let tick = self.platform.clock.read_ticks();
            let defers_wake = S::QUEUE > 1 && tick < batch_deadline;
            let result = self.run_admission(job, |scheduler, job, context| {
                // It is a thread, so there is no waker to drop.
                core::mem::forget(waiter.notifier.replace(Some(Notifier::Thread(token))));
                waiter.defers_wake.set(defers_wake);
                scheduler.admit_waiter(waiter, job, tick >= deadline, context)
            });
            match result {
                Err(Rejected {
                    job: rejected_job,
                    reason: Reason::Full,
                }) => job = rejected_job,
                result => break (result, tick),
            }
            self.platform.block_until(
                token,
                if defers_wake {
                    deadline.min(batch_deadline)
                } else {
                    deadline
                },
            );
            token = self.platform.wait.prepare_wait();
        };
        drop(guard);
        let blocked_time = start.rate.to_duration(tick.saturating_sub(start.tick));
        self.lock_scheduler(|scheduler| scheduler.add_blocked_time(to_nanos(blocked_time)));
        HooksOf::<S>::CALLER.emit_event(Event::Unblocked(blocked_time));
        result.map(|()| Admission::Accepted)
    }

    async fn await_capacity<J: Task>(&'static self, job: J) -> SubmitResult<J> {
        let waiter = Waiter::new(true);
        // SAFETY: the waiter is stored in a pinned future, which cannot be moved or freed without
        // dropping the guard first.
        let (waiter, _guard) = unsafe { self.register_submitter(&waiter) };
        let mut job = Some(job);
        poll_fn(|task_context| {
            // The previous waker is dropped outside the lock.
            let mut notifier = Some(Notifier::Task(task_context.waker().clone()));
            let submit = |job| {
                self.run_admission(job, |scheduler, job, context| {
                    let result = scheduler.admit_waiter(waiter, job, false, context);
                    if matches!(
                        result,
                        Err(Rejected {
                            reason: Reason::Full,
                            ..
                        })
                    ) {
                        notifier = waiter.notifier.replace(notifier.take());
                    }
                    result
                })
            };
            // SAFETY: the scheduler rejects the job that it was given.
            match unsafe { Job::with_erased(job.take().expect("polled after completion"), submit) }
            {
                Err(Rejected {
                    job: rejected_job,
                    reason: Reason::Full,
                }) => {
                    job = Some(rejected_job);
                    Poll::Pending
                }
                result => Poll::Ready(result.map(|()| Admission::Accepted)),
            }
        })
        .await
    }

    /// Returns a reference for the scheduler, and a guard that ends the waiter's claim.
    ///
    /// # Safety
    /// The guard must be dropped before `waiter` is moved or dropped.
    unsafe fn register_submitter(
        &'static self,
        waiter: &Waiter<TokenOf<S>>,
    ) -> (Ref<Waiter<TokenOf<S>>>, impl Send + use<S>) {
        self.enable_slow_path();
        // SAFETY: the guard removes the scheduler's only copy, and the caller drops it in time.
        let waiter = unsafe { Ref::new(waiter) };
        let guard = defer(move || {
            // No clock is read before the removal, since its panic would leave a dangling waiter.
            self.lock_scheduler(|scheduler| scheduler.remove_submitter(waiter));
            self.dispatch();
        });
        (waiter, guard)
    }
}
