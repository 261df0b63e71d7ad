//! Ending a pool.

use core::{fmt, time::Duration};

use super::{Executor, UnstartedJobs};
use crate::backend::Wait;
use crate::error::Unrun;
use crate::layer::forks::StealDeque;
use crate::node::Node;
use crate::scheduler::RunState;
use crate::spec::{HooksOf, Spec};
use crate::util::list::List;
use crate::util::storage::{ConstInit, Count};

impl<S: Spec> Executor<S> {
    /// Rejects all later submissions. Queued jobs still run, and delayed ones at their deadlines, and
    /// then the workers stop. Periodic schedules end, and jobs whose deadline is never are dropped.
    ///
    /// ```
    /// # use staticpool::{Pool, backend::Polled};
    /// static POOL: Pool<Polled, 1, 4> = Pool::new();
    /// POOL.execute(|| ()).unwrap();
    /// POOL.shutdown();
    /// assert!(POOL.is_shut_down() && !POOL.is_terminated());
    /// assert_eq!(POOL.poll(), 1);
    /// assert!(POOL.is_terminated());
    /// ```
    pub fn shutdown(&'static self) {
        self.close_pool(false, None);
    }

    /// Ends a pause and every periodic schedule, one node at a time. The nodes that are not due move
    /// to `returned`, if that is given.
    pub(super) fn close_pool(
        &'static self,
        accepts_jobs: bool,
        mut returned: Option<&mut List<Node>>,
    ) {
        if !accepts_jobs {
            self.trigger_shutdown_hooks();
        }
        let delayed_count = self.update_state(|scheduler, now| {
            scheduler.close_pool(accepts_jobs, returned.is_some(), now);
            scheduler.count_delayed()
        });
        if !S::HAS_TIMERS || delayed_count == 0 {
            return HooksOf::<S>::propagate_panic();
        }
        let now = self.read_clock();
        for _ in 0..delayed_count {
            let returned = returned.as_deref_mut();
            if let Some(job) =
                self.lock_scheduler(|scheduler| scheduler.review_delayed_node(returned, now))
            {
                HooksOf::<S>::CALLER.drop_job(job, Unrun::Abandoned);
            }
        }
        // No worker must wait for the deadline of a cancelled run.
        self.expire_timers(now);
        self.update_state(|_, _| ());
        HooksOf::<S>::propagate_panic();
    }

    /// Makes every async task due for its last poll, while the pool still has its workers.
    fn trigger_shutdown_hooks(&'static self) {
        if !S::HAS_TIMERS {
            return;
        }
        let now = self.read_clock();
        let mut next_hook =
            self.lock_scheduler(|scheduler| scheduler.listeners.first_mut()?.begin_shutdown());
        while let Some(hook) = next_hook {
            next_hook = self.lock_scheduler(|scheduler| {
                scheduler.trigger_hook(hook, now);
                hook.next.get()
            });
        }
    }

    /// Returns whether a shutdown has begun, so that a long job can end early. That includes the
    /// drain of a [`DrainGuard`] and of the process's exit, during which jobs are still accepted.
    pub fn is_shut_down(&self) -> bool {
        self.lock_scheduler(|scheduler| scheduler.is_closing)
    }

    /// Returns whether the pool is [shut down](Self::shutdown) and its last worker has stopped. On
    /// `Std`, the workers' thread-local destructors have then run.
    pub fn is_terminated(&self) -> bool {
        self.lock_scheduler(|scheduler| scheduler.get_run_state() == RunState::Terminated)
    }

    /// Returns a guard that finishes the pool's jobs when it is dropped, with no timeout.
    ///
    /// It ends every periodic schedule and a pause, sets [`is_shut_down`](Self::is_shut_down), and
    /// waits until the pool is idle, so jobs can still submit jobs. Then it shuts the pool down and
    /// waits for termination. A polled pool cannot wait, so there this is a compile error.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use staticpool::{Pool, backend::Std};
    /// static POOL: Pool<Std, 1, 4> = Pool::new();
    /// let drain = POOL.drain_on_drop();
    /// POOL.execute(|| ()).unwrap();
    /// drop(drain);
    /// assert!(POOL.is_terminated() && POOL.stats().completed == 1);
    /// # }
    /// ```
    pub fn drain_on_drop(&'static self) -> DrainGuard {
        DrainGuard(self)
    }
}

impl<S: Spec<Words = Count<WORDS>>, const WORDS: usize> Executor<S> {
    /// Rejects all later submissions, and returns the jobs that have not started: urgent jobs, then
    /// runnable ones in their order, then delayed ones and forks. Running jobs and scopes continue.
    /// So does a running [`Lane`](crate::Lane), and a running [`Work`](crate::Work) item whose next
    /// run is due.
    ///
    /// ```
    /// # use staticpool::{Pool, backend::Polled};
    /// static POOL: Pool<Polled, 1, 4> = Pool::new();
    /// POOL.execute(|| println!("runs after all")).unwrap();
    /// POOL.execute(|| println!("is dropped")).unwrap();
    /// let mut unstarted = POOL.shutdown_now();
    /// assert_eq!(unstarted.len(), 2);
    /// unstarted.next().unwrap().run();
    /// ```
    pub fn shutdown_now(&'static self) -> UnstartedJobs<S::Config, WORDS> {
        let thread_id = self.platform.wait.get_thread_id();
        self.trigger_shutdown_hooks();
        let mut stopped_count = self.update_state(|scheduler, _| {
            if !scheduler.was_stopped {
                scheduler.unstarted_holder = thread_id;
            }
            scheduler.stop_pool()
        });
        for worker_index in 0..S::WORKERS {
            stopped_count += self
                .lock_deque(worker_index, StealDeque::close_deque)
                .unwrap_or(0);
        }
        UnstartedJobs::new(self, stopped_count, List::INIT)
    }

    /// Like [`shutdown`](Self::shutdown), but returns the delayed closures and work items that are not
    /// due, so that termination does not wait for them. A periodic item is returned as one run.
    /// An item that is due runs once, which coalesces with its later runs.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::time::Duration;
    /// # use staticpool::{DefaultConfig, NoForks, Pool, backend::Stepped, layer::Timers};
    /// # use staticpool::policy::ABORT;
    /// static POOL: Pool<Stepped, 1, 4, ABORT, DefaultConfig, 3, NoForks, Timers<1>> = Pool::new();
    /// POOL.execute(|| println!("runs")).unwrap();
    /// POOL.execute_after(Duration::from_secs(3600), || println!("is returned")).unwrap();
    /// assert_eq!(POOL.shutdown_and_take_delayed().len(), 1);
    /// assert_eq!(POOL.poll(), 1);
    /// assert!(POOL.is_terminated());
    /// # }
    /// ```
    pub fn shutdown_and_take_delayed(&'static self) -> UnstartedJobs<S::Config, WORDS> {
        let thread_id = self.platform.wait.get_thread_id();
        let mut returned = List::INIT;
        self.close_pool(false, Some(&mut returned));
        if !returned.is_empty() {
            self.lock_scheduler(|scheduler| scheduler.unstarted_holder = thread_id);
        }
        UnstartedJobs::new(self, 0, returned)
    }
}

trait Drain: Sync {
    fn drain_jobs(&'static self);
}

impl<S: Spec> Drain for Executor<S> {
    fn drain_jobs(&'static self) {
        self.close_pool(true, None);
        let _ = self.await_idle(Duration::MAX);
        self.shutdown();
        self.await_termination(Duration::MAX);
    }
}

/// Finishes a pool's jobs when dropped. See [`drain_on_drop`](Executor::drain_on_drop).
///
/// Dropping it blocks. In an interrupt or one of the pool's own workers, it only shuts the pool down.
#[must_use = "bind the guard to a name such as `_drain`, or it shuts the pool down at once"]
pub struct DrainGuard(&'static dyn Drain);

impl Drop for DrainGuard {
    fn drop(&mut self) {
        self.0.drain_jobs();
    }
}

impl fmt::Debug for DrainGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DrainGuard").finish_non_exhaustive()
    }
}
