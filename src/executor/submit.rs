//! The ways to submit a closure.

use core::time::Duration;

use super::Executor;
use crate::error::{Admission, Reason, Rejected, Unrun};
use crate::event::Event;
use crate::failure::JobError;
use crate::job::{Fallible, Job, Task};
use crate::policy::{CUSTOM, DISCARD_OLDEST};
use crate::scheduler::{AdmitResult, Effects, Scheduler, SubmitContext};
use crate::spec::{HooksOf, JobOf, Spec};

/// Every function that takes a job and returns this rejects that same job, or none.
pub(crate) type SubmitResult<J> = Result<Admission, Rejected<J>>;

impl<S: Spec> Executor<S> {
    /// Submits a job. If the pool is full, its [policy](crate::policy) decides.
    ///
    /// ```
    /// # use staticpool::{Admission, Pool, Reason, backend::Polled};
    /// static POOL: Pool<Polled, 1, 1> = Pool::new();
    /// let sample = 42;
    /// assert_eq!(POOL.execute(move || println!("{sample}")).unwrap(), Admission::Accepted);
    /// assert_eq!(POOL.execute(|| ()).unwrap_err().reason, Reason::Full);
    /// ```
    ///
    /// # Errors
    /// The job itself, with one of these reasons:
    ///
    /// | [`Reason`] | Cause |
    /// |---|---|
    /// | `Full` | The pool is full, and the policy rejects the job |
    /// | `ShutDown` | The pool is shut down |
    /// | `NoWorker` | The job needs a thread that failed to spawn, or FreeRTOS needs [`start`](Self::start) |
    /// | `WouldDeadlock`, `TimedOut`, `Interrupted` | The policy waits, and the wait failed |
    #[inline]
    pub fn execute<J>(&'static self, job: J) -> Result<Admission, Rejected<J>>
    where
        J: FnOnce() + Send + 'static,
    {
        self.execute_task(job)
    }

    /// Like [`execute`](Self::execute), for a job whose error goes to
    /// [`Config::on_failure`](crate::Config::on_failure).
    /// [`Failure`](crate::Failure) has an example.
    #[inline]
    pub fn execute_fallible<J, E>(&'static self, job: J) -> Result<Admission, Rejected<J>>
    where
        J: FnOnce() -> Result<(), E> + Send + 'static,
        E: JobError,
    {
        self.execute_task(Fallible(job))
            .map_err(|rejected| rejected.map(|job| job.0))
    }

    /// Like [`execute`](Self::execute), for any kind of [`Task`]. [`Tracked`](crate::Tracked) has
    /// an example.
    #[inline]
    pub fn execute_task<J: Task>(&'static self, job: J) -> Result<Admission, Rejected<J>> {
        if S::POLICY == CUSTOM {
            return self.execute_custom(job);
        }
        // SAFETY: see `SubmitResult`.
        unsafe { Job::with_erased(job, |job| self.submit_job(job)) }
    }

    /// Submits a job if the pool has free capacity now, whatever the policy.
    ///
    /// ```
    /// # use staticpool::{Pool, Reason, backend::Polled, policy::DISCARD_OLDEST};
    /// static POOL: Pool<Polled, 1, 1, DISCARD_OLDEST> = Pool::new();
    /// POOL.try_execute(|| ()).unwrap();
    /// assert_eq!(POOL.try_execute(|| ()).unwrap_err().reason, Reason::Full);
    /// ```
    ///
    /// # Errors
    /// The job itself, with [`Reason::Full`], [`Reason::ShutDown`] or [`Reason::NoWorker`].
    #[inline]
    pub fn try_execute<J: Task>(&'static self, job: J) -> Result<Admission, Rejected<J>> {
        self.try_submit_task(job)
            .map_err(|rejected| self.record_rejection(rejected))
    }

    /// Submits a job, and waits up to `timeout` for free capacity, whatever the policy.
    ///
    /// Waiting submitters are admitted in FIFO order. An interrupt, or one of the pool's own
    /// workers, does not wait and gets [`Reason::WouldDeadlock`].
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::time::Duration;
    /// # use staticpool::{Pool, Reason, backend::Std};
    /// static POOL: Pool<Std, 1, 1> = Pool::new();
    /// POOL.pause();
    /// POOL.execute(|| ()).unwrap();
    /// let rejected = POOL.execute_timeout(|| (), Duration::ZERO).unwrap_err();
    /// assert_eq!(rejected.reason, Reason::TimedOut);
    /// # }
    /// ```
    ///
    /// # Errors
    /// The job itself, with any reason of [`execute`](Self::execute) but `Full`.
    #[inline]
    pub fn execute_timeout<J: Task>(
        &'static self,
        job: J,
        timeout: Duration,
    ) -> Result<Admission, Rejected<J>> {
        const { Self::check_can_wait() };
        self.submit_task_within(job, Some(timeout))
            .map_err(|rejected| self.record_rejection(rejected))
    }

    /// Submits a job that starts before the queued ones, and after earlier urgent ones. If no
    /// worker is free, it starts one, up to the pool's maximum. No policy evicts it.
    ///
    /// ```
    /// use staticpool::{DefaultConfig, NoForks, Pool};
    /// use staticpool::{backend::Polled, layer::Urgent, policy::ABORT};
    ///
    /// static POOL: Pool<Polled, 1, 1, ABORT, DefaultConfig, 3, NoForks, Urgent<2>> = Pool::new();
    ///
    /// POOL.execute(|| println!("second")).unwrap();
    /// POOL.execute_urgent(|| println!("first, though the queue was full")).unwrap();
    /// assert_eq!(POOL.poll(), 2);
    /// ```
    ///
    /// # Errors
    /// The job itself, if the [`Urgent`](crate::layer::Urgent) layer is full, or with
    /// [`Reason::ShutDown`] or [`Reason::NoWorker`].
    #[inline]
    pub fn execute_urgent<J: Task>(&'static self, job: J) -> Result<Admission, Rejected<J>> {
        const {
            assert!(
                S::HAS_URGENT,
                "this pool has no slots for urgent jobs: add `Urgent<N>` to its parameter L, or `urgent: N` to its `pool!`"
            )
        };
        self.submit_to_layer(
            job,
            #[inline(always)]
            |scheduler, job, context| scheduler.admit_urgent(job, context),
        )
    }

    /// Submits a job that becomes runnable after `delay`. It needs no queue slot, and no policy evicts
    /// it. It runs even if the pool has been [shut down](Self::shutdown) by then. To be able to
    /// cancel it, submit it as [`Tracked`](crate::Tracked), or use a [`Work`](crate::Work) item.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::time::Duration;
    /// # use staticpool::{DefaultConfig, NoForks, Pool, backend::Stepped, layer::Timers};
    /// # use staticpool::policy::ABORT;
    /// static POOL: Pool<Stepped, 1, 4, ABORT, DefaultConfig, 3, NoForks, Timers<4>> = Pool::new();
    /// POOL.execute_after(Duration::from_millis(5), || println!("relay off")).unwrap();
    /// assert_eq!(POOL.poll(), 0);
    /// POOL.advance(Duration::from_millis(5));
    /// assert_eq!(POOL.poll(), 1);
    /// # }
    /// ```
    ///
    /// # Errors
    /// The job itself, if every slot of [`Timers`](crate::layer::Timers) is in use, or with
    /// [`Reason::ShutDown`] or [`Reason::NoWorker`].
    #[inline]
    pub fn execute_after<J: Task>(
        &'static self,
        delay: Duration,
        job: J,
    ) -> Result<Admission, Rejected<J>> {
        const {
            assert!(
                S::HAS_TIMER_SLOTS,
                "this pool has no slots for delayed closures: add `Timers<N>` to its parameter L, or `timers: N` to its `pool!`, with an N of 1 or more"
            );
        }
        let deadline = self.platform.get_deadline(delay);
        self.submit_to_layer(job, |scheduler, job, context| {
            scheduler.admit_delayed(&self.timer_slots, job, deadline, context)
        })
    }

    #[inline(always)]
    fn submit_to_layer<J: Task>(
        &'static self,
        job: J,
        admit: impl FnMut(&mut Scheduler<S>, JobOf<S>, &mut SubmitContext) -> AdmitResult<JobOf<S>>,
    ) -> SubmitResult<J> {
        // SAFETY: the scheduler rejects the job that it was given.
        unsafe { Job::with_erased(job, |job| self.run_admission(job, admit)) }
            .map(|()| Admission::Accepted)
            .map_err(|rejected| self.record_rejection(rejected))
    }

    /// Applies any policy but a custom one. It is compiled once for all the closures of a pool.
    #[inline]
    fn submit_job(&'static self, job: JobOf<S>) -> SubmitResult<JobOf<S>> {
        self.try_submit_job(job, S::POLICY == DISCARD_OLDEST)
            .or_else(|rejected| self.apply_policy(rejected))
    }

    #[inline]
    pub(crate) fn try_submit_task<J: Task>(&'static self, job: J) -> SubmitResult<J> {
        // SAFETY: see `SubmitResult`.
        unsafe { Job::with_erased(job, |job| self.try_submit_job(job, false)) }
    }

    /// Waits for capacity only if there is a `timeout`.
    #[inline]
    pub(crate) fn submit_task_within<J: Task>(
        &'static self,
        job: J,
        timeout: Option<Duration>,
    ) -> SubmitResult<J> {
        let submit = |job| match self.try_submit_job(job, false) {
            Err(Rejected {
                job,
                reason: Reason::Full,
            }) if timeout.is_some() => self.wait_for_capacity(job, timeout),
            result => result,
        };
        // SAFETY: see `SubmitResult`.
        unsafe { Job::with_erased(job, submit) }
    }

    /// Makes one attempt, which neither applies the policy nor counts a rejection.
    #[inline(always)]
    fn try_submit_job(&'static self, job: JobOf<S>, evict: bool) -> SubmitResult<JobOf<S>> {
        let now = self.read_clock_if(S::HAS_MONITOR || S::HAS_RATE_LIMIT && S::HAS_THREADS);
        let pushed = self.apply_transition(
            #[inline(always)]
            |scheduler| scheduler.push_job(job, now),
        );
        match pushed {
            Ok(()) => Ok(Admission::Accepted),
            Err(Rejected { job, .. }) if S::HAS_THREADS || evict => {
                self.admit_job(job, S::POLICY == DISCARD_OLDEST && evict)
            }
            Err(rejected) => Err(rejected),
        }
    }

    #[cold]
    fn admit_job(&'static self, job: JobOf<S>, evict: bool) -> SubmitResult<JobOf<S>> {
        let Some(oldest) = self.run_admission(job, |scheduler, job, context| {
            scheduler.admit_job(job, evict, context)
        })?
        else {
            return Ok(Admission::Accepted);
        };
        HooksOf::<S>::CALLER.drop_job(oldest, Unrun::Evicted);
        HooksOf::<S>::CALLER.emit_event(Event::Evicted);
        HooksOf::<S>::propagate_panic();
        Ok(Admission::EvictedOldest)
    }

    /// Makes attempts until one needs no new thread; see [`SubmitContext`]. Every submission that
    /// misses the fast path comes through here.
    #[cfg_attr(not(opt_goal = "none"), inline(always))]
    pub(super) fn run_admission<J, R>(
        &'static self,
        mut job: J,
        mut attempt: impl FnMut(&mut Scheduler<S>, J, &mut SubmitContext) -> AdmitResult<J, R>,
    ) -> Result<R, Rejected<J>> {
        let (mut can_spawn, mut spawned_worker) = (true, None);
        loop {
            let mut context = SubmitContext {
                now: self.read_job_clock(),
                can_spawn,
                requested_worker: None,
                spawned_worker,
            };
            let result = self.apply_transition(
                #[inline(always)]
                |scheduler| {
                    // In the same critical section, or the new worker could exit before the attempt.
                    spawned_worker.inspect(|&claim| _ = scheduler.commit_spawn(claim));
                    match attempt(scheduler, job, &mut context) {
                        Ok((result, effects)) => (Ok(result), effects),
                        Err(rejected) => (Err(rejected), Effects::NONE),
                    }
                },
            );
            if spawned_worker.is_some() || !can_spawn {
                // Other jobs may have been accepted while the thread was being created.
                let unpark = spawned_worker.map(|claim| claim.worker_index);
                self.apply_transition(|_| {
                    (
                        (),
                        Effects {
                            unpark,
                            ..Effects::dispatch_if(true)
                        },
                    )
                });
            }
            match (result, context.requested_worker) {
                (Err(rejected), Some(claim)) if S::SPAWNS_THREADS => {
                    can_spawn = self.create_thread(claim).is_ok();
                    (job, spawned_worker) = (rejected.job, can_spawn.then_some(claim));
                }
                (
                    Err(Rejected {
                        job,
                        reason: Reason::Full,
                    }),
                    _,
                ) if !can_spawn => {
                    return Err(Rejected {
                        job,
                        reason: Reason::NoWorker,
                    });
                }
                (result, _) => return result,
            }
        }
    }
}
