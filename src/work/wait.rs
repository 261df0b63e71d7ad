//! Waiting for the runs of a work item.

use core::time::Duration;

use super::Work;
use crate::error::Reason;
use crate::node::flag::*;
use crate::node::{Access, Listeners, TimerNode, await_condition};

impl<T: Sync> Work<T> {
    /// [`cancel`](Self::cancel), then waits until a run in progress has ended. Until then the item
    /// cannot be submitted, not even by itself.
    ///
    /// # Errors
    /// As for [`flush`](Self::flush). It is cancelled all the same.
    pub fn cancel_and_wait(&'static self, timeout: Duration) -> Result<(), Reason> {
        self.wait_until(timeout, &self.watch_cancelled_run())
    }

    /// Makes a pending one-shot run due now, and waits until every run that is due or in progress
    /// has ended. Any number of threads may wait. On a polled backend it polls the pool.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::time::Duration;
    /// # use staticpool::{DefaultConfig, NoForks, Pool, Work, backend::Stepped, layer::Timers};
    /// # use staticpool::policy::ABORT;
    /// # static POOL: Pool<Stepped, 1, 4, ABORT, DefaultConfig, 3, NoForks, Timers<1>> =
    /// #     Pool::new();
    /// # static WORK: Work = Work::new(&POOL, |_| ());
    /// WORK.submit_after(Duration::from_secs(9)).unwrap();
    /// assert_eq!(WORK.flush(Duration::MAX), Ok(()));
    /// assert!(!WORK.is_pending() && !WORK.is_running());
    /// # }
    /// ```
    ///
    /// # Errors
    /// [`Reason::TimedOut`], or [`Reason::WouldDeadlock`] if it would have to wait in an interrupt,
    /// in one of the pool's own workers, or in the thread to which a shutdown has returned the
    /// item.
    pub fn flush(&'static self, timeout: Duration) -> Result<(), Reason> {
        self.wait_until(timeout, &self.watch_expedited_runs())
    }

    /// [`cancel_and_wait`](Self::cancel_and_wait) for an async task, of any executor. It cancels at its
    /// first poll.
    pub async fn cancel_and_wait_async(&'static self) {
        self.await_until(self.watch_cancelled_run()).await;
    }

    /// [`flush`](Self::flush) for an async task, of any executor. It does not poll the pool.
    pub async fn flush_async(&'static self) {
        self.await_until(self.watch_expedited_runs()).await;
    }

    /// `is_done` is called under the lock, and may change only when the item is `WATCHED` and changes.
    pub(crate) fn wait_until(
        &'static self,
        timeout: Duration,
        is_done: &dyn Fn() -> bool,
    ) -> Result<(), Reason> {
        self.queue.wait_for_work(self.get_node(), &timeout, is_done)
    }

    async fn await_until(&'static self, is_done: impl Fn() -> bool) {
        let lock = |body: &mut dyn FnMut(&mut Listeners)| self.access_node(Access::Read, body);
        // SAFETY: a read only takes the lock.
        unsafe {
            await_condition(lock, |body| {
                lock(&mut |listeners| body(listeners, is_done()))
            })
            .await
        };
    }

    pub(crate) fn watch_cancelled_run(&'static self) -> impl Fn() -> bool {
        self.watch_runs(|node| _ = node.cancel_runs(CANCELED | CANCELING))
    }

    pub(crate) fn watch_expedited_runs(&'static self) -> impl Fn() -> bool {
        let now = self.read_time();
        self.watch_runs(move |node| {
            node.expire_deadlines(now.tick);
            if node.has_flag(ANY_ONE_SHOT) {
                node.set_due();
            }
        })
    }

    /// Applies `edit`. Returns a test, for use under the lock, of whether the runs that are then due or in
    /// progress have ended.
    fn watch_runs(&'static self, edit: impl Fn(&TimerNode)) -> impl Fn() -> bool {
        let (first_progress, run_count) = self.update_node(|node| {
            edit(node);
            node.set_flags(WATCHED);
            (
                node.progress_count.get(),
                u32::from(node.has_flag(RUNNING)) + u32::from(node.is_due()),
            )
        });
        move || self.node.progress_count.get().wrapping_sub(first_progress) >= run_count
    }
}
