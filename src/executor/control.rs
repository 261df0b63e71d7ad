//! Starting, resizing and pausing a pool, and removing jobs.

use super::Executor;
use crate::backend::{DynWorkerLoop, Poller, Threads, ThreadsOf, Worker};
use crate::error::{Reason, Refused, ResizeError, Unrun};
use crate::scheduler::{Effects, RunState, Scheduler, WaitCondition};
use crate::spec::{HooksOf, JobOf, Spec, TimerSlots};
use crate::time::Now;
use crate::util::fifo::Search;
use crate::util::storage::Capacity;

impl<S: Spec> Executor<S> {
    /// Initializes the backend: FreeRTOS creates its tasks, and `Interrupt` verifies that its
    /// interrupt is enabled. The other backends ignore this call. A second call changes nothing.
    ///
    /// ```
    /// # use staticpool::{Pool, backend::Polled};
    /// static POOL: Pool<Polled, 1, 4> = Pool::new();
    /// assert_eq!(POOL.start(), Ok(()));
    /// assert_eq!(POOL.stack_unused(0), None); // a polled worker has no stack of its own
    /// ```
    ///
    /// # Errors
    /// If the system rejects the config's priority, stack size or affinity, or cannot create a task in
    /// this context, such as an interrupt. Until this succeeds, a FreeRTOS pool rejects closures with
    /// [`NoWorker`](crate::Reason::NoWorker), and its work items and lanes wait. `Interrupt` fails if its
    /// interrupt is disabled, or has another priority than a `Config::PRIORITY` that is set.
    pub fn start(&'static self) -> Result<(), Refused> {
        self.platform.poller.start_poller(self.get_settings())?;
        if S::HAS_THREADS && !S::SPAWNS_THREADS {
            for (worker_index, slot) in self.thread_slots.iter().enumerate() {
                ThreadsOf::<S::Backend>::create_thread(slot, Worker::new(self, worker_index))?;
            }
            // Work items and lanes may have jobs already.
            self.apply_transition(|scheduler| {
                scheduler.is_started = true;
                ((), Effects::dispatch_if(true))
            });
            // So may reserved slots, which do not enable the slow path.
            if S::HAS_RESERVATIONS {
                self.notify_workers(S::WORKERS, self.read_job_clock());
            }
        }
        Ok(())
    }

    /// Returns the bytes of this worker slot's stack that have never been used, if the backend
    /// measures that. Of the backends in this crate, only `FreeRtos` does.
    pub fn stack_unused(&self, slot: usize) -> Option<usize> {
        ThreadsOf::<S::Backend>::get_unused_stack(self.thread_slots.get(slot)?)
    }

    /// Sets the numbers of core and maximum workers.
    ///
    /// Raising `core` starts workers for queued jobs only. Lowering it lets workers expire after
    /// the keep-alive. Raising `max` starts none. Lowering it stops idle workers immediately, and
    /// busy ones after their job.
    ///
    /// ```
    /// # use staticpool::{Pool, ResizeError, backend::Polled};
    /// static POOL: Pool<Polled, 4, 4> = Pool::new();
    /// POOL.resize(1, 2).unwrap();
    /// assert_eq!((POOL.stats().core, POOL.stats().max), (1, 2));
    /// assert_eq!(POOL.resize(1, 5), Err(ResizeError::MaxAboveSlots));
    /// ```
    ///
    /// # Errors
    /// A [`ResizeError`], unless `max` is from 1 to `WORKERS` and `core` is at most `max`. Nothing changes.
    pub fn resize(&'static self, core: usize, max: usize) -> Result<(), ResizeError> {
        (max > 0).ok_or(ResizeError::NoWorkers)?;
        (max <= S::WORKERS).ok_or(ResizeError::MaxAboveSlots)?;
        (core <= max).ok_or(ResizeError::CoreAboveMax)?;
        self.update_state(|scheduler, _| scheduler.set_sizes(core, max));
        self.review_workers();
        Ok(())
    }

    /// Makes every thread read the state and the clock again.
    pub(super) fn review_workers(&'static self) {
        for worker_index in (0..S::WORKERS).rev().filter(|_| S::HAS_THREADS) {
            self.apply_transition(|scheduler| ((), scheduler.review_worker(worker_index)));
        }
        self.update_state(|_, _| ());
    }

    /// Starts the core workers ahead of their first jobs, and returns how many started.
    ///
    /// A polled backend has none to start.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use staticpool::{Pool, backend::Std};
    /// static POOL: Pool<Std, 2, 4> = Pool::new();
    /// assert_eq!(POOL.prestart(), 2);
    /// assert_eq!(POOL.stats().workers, 2);
    /// # }
    /// ```
    pub fn prestart(&'static self) -> usize {
        let start_core_worker = || {
            let claim = self.apply_transition(|scheduler| match scheduler.claim_core_worker() {
                Some(claim) if !S::SPAWNS_THREADS => (Some(claim), scheduler.commit_spawn(claim)),
                claim => (claim, Effects::NONE),
            });
            claim.is_some_and(|claim| !S::SPAWNS_THREADS || self.start_worker(claim).is_ok())
        };
        let started_count = (0..S::WORKERS)
            .take_while(|_| S::HAS_THREADS && start_core_worker())
            .count();
        self.request_dispatch();
        started_count
    }

    /// Stops workers from taking jobs. Running jobs continue, and new ones are queued.
    ///
    /// Shutting down ends a pause, and a pool that is shut down cannot be paused.
    ///
    /// ```
    /// # use staticpool::{Pool, backend::Polled};
    /// static POOL: Pool<Polled, 1, 4> = Pool::new();
    /// POOL.pause();
    /// POOL.execute(|| ()).unwrap();
    /// assert!(POOL.is_paused() && POOL.poll() == 0);
    /// POOL.resume();
    /// assert!(POOL.poll() == 1 && POOL.is_idle());
    /// ```
    pub fn pause(&'static self) {
        self.update_state(|scheduler, now| scheduler.set_paused(true, now));
    }

    /// Ends a [`pause`](Self::pause).
    pub fn resume(&'static self) {
        self.update_state(|scheduler, now| scheduler.set_paused(false, now));
    }

    /// Returns whether the pool is [paused](Self::pause).
    pub fn is_paused(&self) -> bool {
        self.lock_scheduler(|scheduler| scheduler.get_run_state() == RunState::Paused)
    }

    /// Returns whether no job is running or runnable. Delayed jobs that are not due do not count.
    pub fn is_idle(&self) -> bool {
        let now = self.read_clock();
        self.correct_alarm(now);
        self.lock_scheduler(|scheduler| scheduler.is_condition_met(WaitCondition::Idle, now))
    }

    /// The alarm may be early. A thread corrects it at that time, but a poller only when it polls.
    pub(crate) fn correct_alarm(&self, now: Now) {
        if S::HAS_TIMERS
            && !S::HAS_THREADS
            && self.lock_scheduler(|scheduler| scheduler.is_alarm_due(now))
        {
            self.expire_timers(now);
            // The claim on the heap has hidden the deadline from the poller and from submitters.
            self.platform.poller.request_poll();
        }
    }

    /// Drops the first waiting [`Tracked`](crate::Tracked) job with this id, whether it is queued,
    /// urgent or delayed, and returns whether there was one. Its slot is free at once. `Tracked` has
    /// an example. Unlike `cancel` on a handle or a work item, this never affects a job that has
    /// started.
    ///
    /// The search releases the lock after each job. The removal holds it while it moves the older
    /// jobs of the same queue.
    pub fn remove(&'static self, id: usize) -> bool {
        let job = (self.withdraw_queued(id, false).ok().flatten())
            .or_else(|| {
                self.withdraw_job(|scheduler, search| scheduler.withdraw_urgent(search, id))
                    .ok()?
            })
            .or_else(|| self.withdraw_delayed(id));
        job.map(|job| self.drop_job(job, Unrun::Removed)).is_some()
    }

    /// Drops a job on behalf of the pool's caller.
    #[inline]
    pub(crate) fn drop_job(&self, job: JobOf<S>, reason: Unrun) {
        HooksOf::<S>::CALLER.drop_job(job, reason);
        HooksOf::<S>::propagate_panic();
    }

    /// Takes the queued closure with this id. If the caller `will_run` it, that fails unless a job may
    /// start.
    #[inline(never)]
    pub(crate) fn withdraw_queued(
        &'static self,
        id: usize,
        will_run: bool,
    ) -> Result<Option<JobOf<S>>, Reason> {
        let start_time = will_run.then(|| self.read_job_clock());
        self.withdraw_job(|scheduler, search| scheduler.withdraw_queued(search, id, start_time))
    }

    /// Repeats `step` until it finds a job or fails, or the search is finished.
    #[inline]
    fn withdraw_job(
        &'static self,
        step: impl Fn(&mut Scheduler<S>, &mut Search) -> Result<Option<JobOf<S>>, Reason>,
    ) -> Result<Option<JobOf<S>>, Reason> {
        let mut search = Search::default();
        while !search.is_finished {
            if let Some(job) = self.lock_scheduler(|scheduler| step(scheduler, &mut search))? {
                self.request_dispatch();
                return Ok(Some(job));
            }
        }
        Ok(None)
    }

    pub(crate) fn withdraw_delayed(&'static self, id: usize) -> Option<JobOf<S>> {
        if !S::HAS_TIMER_SLOTS {
            return None;
        }
        loop {
            let inspect = |index| {
                Some((
                    self.lock_scheduler(|scheduler| scheduler.inspect_delayed(index, id))?,
                    index,
                ))
            };
            let (_, index) = (0..TimerSlots::<S>::COUNT).filter_map(inspect).min()?;
            if let job @ Some(_) =
                self.update_state(|scheduler, now| scheduler.withdraw_delayed(index, id, now))
            {
                return job;
            }
        }
    }
}
