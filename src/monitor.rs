//! The queries of a pool that has a [`Monitor`](crate::layer::Monitor).

use crate::event::RunningJob;
use crate::executor::Executor;
use crate::layer::monitor::{JobTimers, RunSample};
use crate::scheduler::Scheduler;
use crate::spec::{HooksOf, Spec};
use crate::timing::{Activity, Timing};

impl<S: Spec> Executor<S> {
    /// Returns the activity of the worker with index `slot`, or `None` if there is no such worker
    /// slot. The pool needs a [`Monitor`](crate::layer::Monitor).
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use staticpool::{Activity, DefaultConfig, NoForks, Pool, backend::Stepped};
    /// # use staticpool::{layer::Monitor, policy::ABORT};
    /// static POOL: Pool<Stepped, 1, 4, ABORT, DefaultConfig, 3, NoForks, Monitor> = Pool::new();
    /// POOL.execute(|| {
    ///     POOL.label("the modem");
    ///     let Some(Activity::Running(job)) = POOL.activity(0) else { panic!() };
    ///     assert_eq!(job.label, Some("the modem"));
    /// })
    /// .unwrap();
    /// assert_eq!((POOL.poll(), POOL.stats().failed), (1, 0));
    /// # }
    /// ```
    pub fn activity(&self, slot: usize) -> Option<Activity> {
        const { Self::check_monitor() };
        let now = self.read_job_clock();
        let timer = self.lock_job_timers(|job_timers| job_timers.workers.get(slot).copied())?;
        let job = self.describe_run(timer.get_sample(slot, now.tick));
        Some(if timer.is_running {
            Activity::Running(job)
        } else {
            Activity::Idle {
                elapsed: job.elapsed,
            }
        })
    }

    /// Checks that no job has run for longer than the [`Monitor`](crate::layer::Monitor)'s limit, and
    /// that the pool has not stalled for longer. Call it before you feed the watchdog, from a context
    /// that a stuck job cannot block.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// use core::time::Duration;
    /// use staticpool::{DefaultConfig, NoForks, Pool};
    /// use staticpool::{backend::Stepped, layer::Monitor, policy::ABORT};
    ///
    /// static POOL: Pool<Stepped, 1, 8, ABORT, DefaultConfig, 3, NoForks, Monitor<50>> =
    ///     Pool::new();
    ///
    /// POOL.execute(|| {
    ///     POOL.label("the modem");
    ///     POOL.advance(Duration::from_millis(80));
    /// })
    /// .unwrap();
    /// POOL.poll();
    ///
    /// let overrun = POOL.supervise().unwrap_err();
    /// assert_eq!(overrun.to_string(), "pool-0 has spent 80ms on the modem");
    /// assert!(POOL.supervise().is_ok());
    /// # }
    /// ```
    ///
    /// # Errors
    /// The first of these that applies:
    /// - The job that is furthest past the limit, for as long as one is running.
    /// - Once, the last job that overran and ended between two calls.
    /// - A [stall](RunningJob::is_stall), for as long as runnable or due jobs wait and no job starts or
    ///   ends. The time of a pause, and of a wait for the rate limit, does not count. On FreeRTOS, two
    ///   consecutive calls must see the wait.
    pub fn supervise(&self) -> Result<(), RunningJob> {
        const { Self::check_monitor() };
        let mut longest: Option<RunSample> = None;
        for worker_index in 0..S::WORKERS {
            let now = self.read_job_clock();
            let limit = Scheduler::<S>::get_run_limit(now);
            if let Some((sample, is_new)) = self.lock_job_timers(|job_timers| {
                job_timers.check_overrun(worker_index, now.tick, limit)
            }) {
                if is_new {
                    self.report_overrun(sample);
                }
                longest = longest
                    .filter(|longest| longest.elapsed_ticks >= sample.elapsed_ticks)
                    .or(Some(sample));
            }
        }
        let overrun = longest.or_else(|| self.lock_job_timers(JobTimers::take_unreported_overrun));
        overrun.map_or_else(
            || self.check_stall(),
            |sample| Err(self.describe_run(sample)),
        )
    }

    fn check_stall(&self) -> Result<(), RunningJob> {
        let now = self.read_job_clock();
        self.correct_alarm(now);
        let (mut progress_tick, mut has_handoff_job) = (0, false);
        for worker_index in 0..S::WORKERS {
            let progress =
                self.lock_scheduler(|scheduler| scheduler.inspect_progress(worker_index));
            progress_tick = progress_tick.max(progress.0);
            has_handoff_job |= progress.1;
        }
        let start_tick =
            self.lock_scheduler(|scheduler| scheduler.find_stall(progress_tick, has_handoff_job));
        let elapsed_ticks = now.tick.saturating_sub(start_tick);
        (elapsed_ticks <= Scheduler::<S>::get_run_limit(now)).ok_or_else(|| RunningJob {
            worker: HooksOf::<S>::CALLER.get_worker_id(),
            label: None,
            elapsed: now.rate.to_duration(elapsed_ticks),
        })
    }

    /// Returns how long jobs have waited and run so far. The pool needs a
    /// [`Monitor`](crate::layer::Monitor).
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// use core::time::Duration;
    /// use staticpool::{DefaultConfig, NoForks, Pool};
    /// use staticpool::{backend::Stepped, layer::Monitor, policy::ABORT};
    ///
    /// static POOL: Pool<Stepped, 1, 8, ABORT, DefaultConfig, 3, NoForks, Monitor> = Pool::new();
    ///
    /// for _ in 0..3 {
    ///     POOL.execute(|| POOL.advance(Duration::from_millis(4))).unwrap();
    /// }
    /// POOL.poll();
    /// assert_eq!(POOL.timing().runs.mean(), Duration::from_millis(4));
    /// assert_eq!(POOL.timing().waits.longest(), Duration::from_millis(8));
    /// # }
    /// ```
    pub fn timing(&self) -> Timing {
        const { Self::check_monitor() };
        let totals = self.lock_job_timers(|job_timers| {
            Some((job_timers.waits, job_timers.runs, job_timers.overrun_count))
        });
        let (waits, runs, overruns) = totals.unwrap_or_default();
        let rate = self.platform.get_rate();
        Timing {
            waits: waits.convert_to_nanos(rate),
            runs: runs.convert_to_nanos(rate),
            overruns,
        }
    }

    /// Labels the calling job, until it ends or sets another label. Outside a job, and in a pool
    /// with no [`Monitor`](crate::layer::Monitor), this does nothing. See
    /// [`activity`](Self::activity) for an example.
    #[inline]
    pub fn label(&self, label: &'static str) {
        if S::HAS_MONITOR
            && let Some(worker_index) = self.get_worker_index()
        {
            self.lock_job_timers(|job_timers| {
                let timer = job_timers
                    .workers
                    .get_mut(worker_index)
                    .filter(|timer| timer.is_running)?;
                timer.label.replace(label)
            });
        }
    }

    #[inline(always)]
    fn lock_job_timers<R>(
        &self,
        body: impl FnOnce(&mut JobTimers<S::Workers>) -> Option<R>,
    ) -> Option<R> {
        self.lock_scheduler(|scheduler| scheduler.job_timers.first_mut().and_then(body))
    }

    const fn check_monitor() {
        assert!(
            S::HAS_MONITOR,
            "this pool does not time its jobs: add `Monitor` to its parameter L, or `monitor: LIMIT_MILLIS` to its `pool!`"
        );
    }
}
