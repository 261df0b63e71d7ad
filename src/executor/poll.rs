//! Running jobs from a main loop.

use core::mem::{DropGuard, MaybeUninit};

use super::Executor;
use super::worker_loop::WorkerLoop;
use crate::backend::{Context, Poller, Wait};
use crate::event::Event;
use crate::job::Outcome;
use crate::scheduler::{Effects, Scheduler};
use crate::spec::{HooksOf, Spec, WaitOf};
use crate::time::{Instant, NEVER, Now};

impl<S: Spec> Executor<S> {
    /// Runs jobs until none is runnable, and returns how many ran. For polled backends.
    ///
    /// The caller is a worker for as long as it finds jobs. If every slot is taken, as when a job
    /// polls its own one-worker pool, nothing runs. If timers keep becoming due while jobs are
    /// running, the poll returns once the closures that were queued at first have run, so that
    /// periodic work cannot starve the main loop.
    ///
    /// ```
    /// # use staticpool::{Pool, backend::Polled};
    /// static POOL: Pool<Polled, 1, 4> = Pool::new();
    /// for _ in 0..3 {
    ///     POOL.execute(|| ()).unwrap();
    /// }
    /// assert!(POOL.needs_poll());
    /// POOL.sleep(); // returns at once
    /// assert!(POOL.poll_one());
    /// assert_eq!(POOL.poll(), 2);
    /// ```
    #[inline]
    pub fn poll(&'static self) -> usize {
        const { Self::check_polled() };
        self.poll_up_to(usize::MAX, true)
    }

    /// Like [`poll`](Self::poll), but runs only the next job, and returns whether there was one.
    #[inline]
    pub fn poll_one(&'static self) -> bool {
        const { Self::check_polled() };
        self.poll_up_to(1, true) == 1
    }

    /// Sleeps until there may be a job to [`poll`](Self::poll), the pool has terminated, or any
    /// interrupt comes. A job that is submitted just before the sleep is not missed.
    #[inline]
    pub fn sleep(&'static self) {
        self.platform.poller.sleep_unless(|| self.needs_poll());
    }

    /// Returns whether a [`poll`](Self::poll) would find a job, there is a new
    /// [deadline](Self::next_deadline), or the pool has terminated.
    pub fn needs_poll(&'static self) -> bool {
        const { Self::check_polled() };
        let now = self.read_clock();
        self.lock_scheduler(|scheduler| scheduler.needs_poll(now))
    }

    /// Returns when the pool next needs a [`poll`](Self::poll), if no job is submitted. Call it
    /// after each poll, and set an alarm for that time. An earlier deadline ends
    /// [`sleep`](Self::sleep), or pends the pool's interrupt.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::time::Duration;
    /// # use staticpool::{DefaultConfig, NoForks, Pool, backend::Stepped, layer::Timers};
    /// # use staticpool::policy::ABORT;
    /// static POOL: Pool<Stepped, 1, 4, ABORT, DefaultConfig, 3, NoForks, Timers<1>> = Pool::new();
    /// assert_eq!(POOL.next_deadline(), None);
    /// POOL.execute_after(Duration::from_secs(1), || ()).unwrap();
    /// assert_eq!(POOL.next_deadline(), Some(POOL.now() + Duration::from_secs(1)));
    /// # }
    /// ```
    pub fn next_deadline(&self) -> Option<Instant> {
        let tick = self.arm_deadline()?;
        Some(self.platform.get_rate().to_instant(tick))
    }

    /// [`next_deadline`](Self::next_deadline), in ticks.
    #[inline]
    pub(super) fn arm_deadline(&self) -> Option<u64> {
        const { Self::check_polled() };
        let now = self.platform.read_clock();
        if S::HAS_TIMERS {
            self.expire_timers(now);
        }
        Some(self.lock_scheduler(|scheduler| scheduler.arm_deadline(now)))
            .filter(|&tick| tick != NEVER)
    }

    const fn check_polled() {
        assert!(
            !S::HAS_THREADS,
            "this backend runs its own workers: remove the call to `poll`, `sleep` or \
             `next_deadline`"
        );
    }

    /// A poll on behalf of a caller that waits for a job, or that substitutes for a thread.
    #[inline]
    pub(crate) fn poll_internally(&'static self, limit: usize) -> usize {
        self.poll_up_to(limit, false)
    }

    #[cfg_attr(not(opt_goal = "none"), inline(always))]
    fn poll_up_to(&'static self, limit: usize, is_main_loop: bool) -> usize {
        if !S::HAS_OPTIONAL_SLOW_PATH {
            return self.run_poll::<true>(limit, is_main_loop);
        }
        let run_count = self.run_poll::<false>(limit, is_main_loop);
        let Some(slow_path) = self.get_slow_path() else {
            return run_count;
        };
        let limit = if limit == usize::MAX {
            limit
        } else {
            limit - run_count
        };
        run_count.wrapping_add((slow_path.run_worker)(self, limit))
    }

    /// Makes the caller a worker for up to `limit` jobs, and returns how many ran.
    #[cfg_attr(opt_goal = "speed", inline(always))]
    pub(super) fn run_poll<const SLOW_PATH: bool>(
        &'static self,
        limit: usize,
        is_main_loop: bool,
    ) -> usize {
        // A main loop asks for the next deadline after each poll. Any other poll may have changed
        // that deadline without the main loop's knowledge. With threads, the caller is dispatching.
        let finish = |scheduler: &mut Scheduler<S>, now: Now| {
            if S::HAS_DEADLINES && is_main_loop {
                scheduler.arm_deadline(now);
            }
            scheduler.observe_conditions(now);
            let is_awaited = S::HAS_WAITERS && scheduler.has_observers();
            let is_shut_down = !scheduler.get_run_state().accepts_jobs();
            SLOW_PATH
                && !S::HAS_THREADS
                && (is_shut_down || is_awaited || S::HAS_DEADLINES && !is_main_loop)
        };
        let mut worker = WorkerLoop::new(0, limit);
        let mut buffer = MaybeUninit::uninit();
        let first = self.acquire_job(
            &mut worker,
            false,
            #[inline(always)]
            |scheduler, worker, _, now| {
                if limit > 0
                    && let taken @ (Some(_), _) = scheduler.begin_poll::<SLOW_PATH>(
                        &mut buffer,
                        &mut worker.worker_index,
                        now,
                    )
                {
                    return taken;
                }
                (
                    None,
                    Effects::dispatch_if(finish(scheduler, now) || limit == 0),
                )
            },
        );
        let Some(first) = first else { return 0 };
        let worker_index = if S::WORKERS == 1 {
            0
        } else {
            worker.worker_index
        };
        worker.worker_index = worker_index;
        // Those of a single worker are a constant.
        let hooks = match S::WORKERS {
            1 => const { &HooksOf::<S>::new(Some(0)) },
            _ => &HooksOf::<S>::new(Some(worker_index)),
        };
        // Without the `std` feature a panic is not caught, but it may still unwind.
        let unwinding = DropGuard::new((), |()| {
            self.record_outcome(Outcome::Failed);
            self.lock_scheduler(|scheduler| scheduler.end_poll(worker_index, false, Now::UNREAD));
        });
        self.lock_deque(worker_index, |deque| deque.poll_count += 1);
        let mut needs_dispatch = false;
        let has_context = S::HAS_FORKS || S::HAS_MONITOR || WaitOf::<S>::IS_PRESENT;
        run_in_context(
            has_context.then_some((&self.platform.context, worker_index)),
            #[inline(always)]
            || {
                #[cfg(all(panic = "unwind", not(feature = "std")))]
                // SAFETY: the scheduler has just taken `first` with `buffer`.
                let first = DropGuard::new(first, |first| unsafe {
                    self.abandon_runnable(first, &mut buffer)
                });
                hooks.emit_event(Event::WorkerStarted(hooks.get_worker_id()));
                #[cfg(all(panic = "unwind", not(feature = "std")))]
                let first = DropGuard::dismiss(first);
                self.run_jobs::<SLOW_PATH>(
                    &mut worker,
                    &mut buffer,
                    hooks,
                    first,
                    #[inline(always)]
                    |scheduler, is_incomplete, now| {
                        let effects = scheduler.end_poll(worker_index, is_incomplete, now);
                        needs_dispatch = finish(scheduler, now);
                        effects
                    },
                );
            },
        );
        self.lock_deque(worker_index, |deque| deque.poll_count -= 1);
        DropGuard::dismiss(unwinding);
        hooks.emit_event(Event::WorkerStopped(hooks.get_worker_id()));
        // The pool's last event follows that of its last worker.
        if needs_dispatch {
            self.dispatch();
        }
        HooksOf::<S>::propagate_panic();
        worker.run_count
    }
}

#[inline(always)]
fn run_in_context(worker: Option<(&impl Context, usize)>, body: impl FnOnce()) {
    match worker {
        Some((context, worker_index)) => context.run_as_worker(worker_index, body),
        None => body(),
    }
}
