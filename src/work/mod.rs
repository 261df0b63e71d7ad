//! Reusable work items.

mod immediate;
mod periodic;
mod stateful;
mod wait;

use core::{fmt, time::Duration};

pub use immediate::ImmediateWork;
use periodic::{Period, PeriodicState};
pub use stateful::{Next, Stateful};

use crate::error::{Cancel, Reason, Rejected};
use crate::job::{Outcome, RunContext};
use crate::node::flag::*;
use crate::node::{
    Access, Listeners, NodeKind, NodeRef, RawTimerQueue, RunFunction, Scheduled, TimerNode,
    TimerQueue, TimerRef,
};
use crate::time::{Deadline, Instant, NEVER, Now};
use crate::util::list::Ref;

/// A job that can be run repeatedly: now, later or periodically. It belongs to one pool, which needs
/// the [`Timers`](crate::layer::Timers) layer.
///
/// Submitting it while it is pending adds no run. Submitting it while it runs makes it run once
/// more. It never runs on two workers at once, and never early. It has its own storage, so it needs
/// no queue or timer slot, is never rejected as full, and is never evicted. It starts after the jobs
/// that were runnable before it became due. Interrupts may call every method. Only
/// [`flush`](Self::flush) and [`cancel_and_wait`](Self::cancel_and_wait) block, and in an interrupt they fail
/// instead.
///
/// ```
/// # #[cfg(feature = "std")] {
/// use core::time::Duration;
/// use staticpool::{DefaultConfig, NoForks, Pool, Work};
/// use staticpool::{backend::Stepped, layer::Timers, policy::ABORT};
///
/// static POOL: Pool<Stepped, 1, 8, ABORT, DefaultConfig, 3, NoForks, Timers<0>> = Pool::new();
/// static DEBOUNCE: Work = Work::new(&POOL, |_| println!("the button has settled"));
///
/// for _bounce in 0..5 {
///     DEBOUNCE.reschedule(Duration::from_millis(20)).unwrap();
///     POOL.advance(Duration::from_millis(5));
///     assert_eq!(POOL.poll(), 0);
/// }
/// POOL.advance(Duration::from_millis(15));
/// assert_eq!(POOL.poll(), 1);
/// # }
/// ```
///
/// # Errors
/// Every way to submit it can fail with [`Reason::ShutDown`], [`Reason::Cancelled`] or
/// [`Reason::NoWorker`].
#[repr(C)] // A pointer to it is also a pointer to its node.
pub struct Work<T: 'static = ()> {
    node: TimerNode,
    queue: &'static dyn RawTimerQueue,
    handler: fn(&'static Self),
    /// The node's run function, which a periodic schedule wraps.
    run_once: RunFunction,
    periodic: PeriodicState,
    data: T,
}

impl Work {
    /// Creates an idle item of `pool`. `run` is given the item itself.
    pub const fn new(pool: &'static dyn TimerQueue, run: fn(&'static Self)) -> Self {
        Self::with(pool, (), run)
    }
}

impl<T: Sync> Work<T> {
    /// Creates an idle item that carries [`data`](Self::data), such as which device it is for.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
    /// # use staticpool::{DefaultConfig, NoForks, Pool, Work, backend::Stepped, layer::Timers};
    /// # use staticpool::policy::ABORT;
    /// # static POOL: Pool<Stepped, 1, 4, ABORT, DefaultConfig, 3, NoForks, Timers<1>> =
    /// #     Pool::new();
    /// static RUNS: Work<AtomicU32> = Work::with(&POOL, AtomicU32::new(0), |item| {
    ///     item.data().fetch_add(1, Relaxed);
    /// });
    ///
    /// RUNS.submit().unwrap();
    /// POOL.poll();
    /// assert_eq!(RUNS.data().load(Relaxed), 1);
    /// # }
    /// ```
    pub const fn with(pool: &'static dyn TimerQueue, data: T, run: fn(&'static Self)) -> Self {
        Self::with_raw_queue(pool, data, run)
    }

    pub(crate) const fn with_raw_queue(
        queue: &'static dyn RawTimerQueue,
        data: T,
        handler: fn(&'static Self),
    ) -> Self {
        // SAFETY: the function is instantiated for this type.
        let mut work =
            unsafe { Self::with_run_function(queue, NodeKind::Work, data, Self::run_one_shot) };
        work.handler = handler;
        work
    }

    /// # Safety
    /// `run` must be instantiated for this type, and `kind` must be that of a `TimerNode`.
    pub(crate) const unsafe fn with_run_function(
        queue: &'static dyn RawTimerQueue,
        kind: NodeKind,
        data: T,
        run: RunFunction,
    ) -> Self {
        Self {
            node: TimerNode::new(kind, Some(run)),
            queue,
            handler: |_| (),
            run_once: run,
            periodic: PeriodicState::new(),
            data,
        }
    }

    /// Returns the data that was passed to [`with`](Self::with).
    pub const fn data(&self) -> &T {
        &self.data
    }

    /// Makes a run due now.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::time::Duration;
    /// # use staticpool::{DefaultConfig, NoForks, Pool, Scheduled, Work, backend::Stepped};
    /// # use staticpool::{layer::Timers, policy::ABORT};
    /// # static POOL: Pool<Stepped, 1, 4, ABORT, DefaultConfig, 3, NoForks, Timers<1>> =
    /// #     Pool::new();
    /// # static WORK: Work = Work::new(&POOL, |_| ());
    /// assert_eq!(WORK.submit_after(Duration::from_secs(9)).unwrap(), Scheduled::New);
    /// assert_eq!(WORK.submit().unwrap(), Scheduled::Coalesced);
    /// assert_eq!(POOL.poll(), 1);
    /// assert!(!WORK.is_pending());
    /// # }
    /// ```
    #[inline]
    pub fn submit(&'static self) -> Result<Scheduled, Rejected<&'static Self>> {
        self.attach_item(self.queue.submit_work(self.get_node()))
    }

    /// Schedules a run after `delay`. It coalesces with a pending one-shot run, at the earlier
    /// deadline. A periodic schedule is not affected. See [`submit`](Self::submit).
    #[inline]
    pub fn submit_after(
        &'static self,
        delay: Duration,
    ) -> Result<Scheduled, Rejected<&'static Self>> {
        self.attach_item(self.queue.delay_work(self.get_node(), &delay, false))
    }

    /// Like [`submit_after`](Self::submit_after), for a run at `instant` on the pool's clock.
    pub fn submit_at(
        &'static self,
        instant: Instant,
    ) -> Result<Scheduled, Rejected<&'static Self>> {
        let now = self.read_time();
        let tick = now.rate.to_ticks_ceil(instant);
        let deadline = if tick <= now.tick {
            Deadline::Immediate(tick)
        } else {
            Deadline::Absolute(tick)
        };
        self.attach_item(self.submit_with(|node| node.add_one_shot(deadline)))
    }

    /// Replaces the pending run with one after `delay`. A periodic schedule continues from there.
    /// [`Work`] has an example.
    #[inline]
    pub fn reschedule(
        &'static self,
        delay: Duration,
    ) -> Result<Scheduled, Rejected<&'static Self>> {
        self.attach_item(self.queue.delay_work(self.get_node(), &delay, true))
    }

    /// Schedules a run after `delay`, and then at every whole `period` after that time, with no
    /// drift. This replaces any other periodic schedule. A late run coalesces with all the periods
    /// that have passed, and counts them as [`missed`](Self::missed). With a period of zero the
    /// item is always due.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::time::Duration;
    /// # use staticpool::{DefaultConfig, NoForks, Pool, Work, backend::Stepped, layer::Timers};
    /// # use staticpool::policy::ABORT;
    /// # static POOL: Pool<Stepped, 1, 4, ABORT, DefaultConfig, 3, NoForks, Timers<1>> =
    /// #     Pool::new();
    /// # static WORK: Work = Work::new(&POOL, |_| ());
    /// WORK.submit_at_fixed_rate(Duration::ZERO, Duration::from_secs(1)).unwrap();
    /// POOL.advance(Duration::from_secs(2));
    /// assert_eq!((POOL.poll(), WORK.missed()), (1, 2));
    /// # }
    /// ```
    pub fn submit_at_fixed_rate(
        &'static self,
        delay: Duration,
        period: Duration,
    ) -> Result<Scheduled, Rejected<&'static Self>> {
        self.schedule_periodic(delay, Period::FixedRate(period))
    }

    /// Schedules a run after `delay`, and then `gap` after the end of each run. This replaces any
    /// other periodic schedule.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::time::Duration;
    /// # use staticpool::{DefaultConfig, NoForks, Pool, Work, backend::Stepped, layer::Timers};
    /// # use staticpool::policy::ABORT;
    /// # static POOL: Pool<Stepped, 1, 4, ABORT, DefaultConfig, 3, NoForks, Timers<1>> =
    /// #     Pool::new();
    /// # static WORK: Work = Work::new(&POOL, |_| ());
    /// WORK.submit_with_fixed_delay(Duration::ZERO, Duration::from_secs(1)).unwrap();
    /// POOL.advance(Duration::from_millis(300));
    /// POOL.poll();
    /// assert_eq!(POOL.next_deadline(), Some(POOL.now() + Duration::from_secs(1)));
    /// # }
    /// ```
    pub fn submit_with_fixed_delay(
        &'static self,
        delay: Duration,
        gap: Duration,
    ) -> Result<Scheduled, Rejected<&'static Self>> {
        self.schedule_periodic(delay, Period::FixedDelay(gap))
    }

    /// Cancels every pending run, and sets a running item's [flag](Self::is_cancelled). It never
    /// waits, and the item can be submitted again immediately.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use staticpool::{DefaultConfig, NoForks, Pool, Work, backend::Stepped, handle::Cancel};
    /// # use staticpool::{layer::Timers, policy::ABORT};
    /// # static POOL: Pool<Stepped, 1, 4, ABORT, DefaultConfig, 3, NoForks, Timers<1>> =
    /// #     Pool::new();
    /// # static WORK: Work = Work::new(&POOL, |_| ());
    /// WORK.submit().unwrap();
    /// assert_eq!(WORK.cancel(), Cancel::Removed);
    /// assert_eq!(POOL.poll(), 0);
    /// # }
    /// ```
    pub fn cancel(&'static self) -> Cancel {
        self.update_node(|node| node.cancel_runs(CANCELED))
    }

    /// Returns whether the item is idle, delayed, queued or running.
    pub fn get_state(&'static self) -> WorkState {
        let now = self.read_time();
        self.read_node(|node| match WorkState::from_flags(node.state.get()) {
            WorkState::Delayed if node.get_deadline() <= now.tick => WorkState::Queued,
            state => state,
        })
    }

    /// Returns the time until the next run is due, or `None` if none is pending. It is zero for a run that
    /// is due, and `Duration::MAX` for one that never is.
    pub fn get_remaining_delay(&'static self) -> Option<Duration> {
        let now = self.read_time();
        let ticks = self.read_node(|node| {
            node.is_pending()
                .then(|| node.count_ticks_until_due(now.tick))
        })?;
        Some(if ticks == NEVER {
            Duration::MAX
        } else {
            now.rate.to_duration(ticks)
        })
    }

    /// Returns whether a run is due or scheduled.
    pub fn is_pending(&'static self) -> bool {
        self.read_node(|node| node.is_pending())
    }

    /// Returns whether it is running.
    pub fn is_running(&'static self) -> bool {
        self.read_node(|node| node.has_flag(RUNNING))
    }

    /// Returns whether the run in progress has been asked to stop.
    pub fn is_cancelled(&'static self) -> bool {
        self.read_node(|node| node.has_flag(CANCELED))
    }

    /// Returns how many periods of a fixed rate have passed without a run of their own, wrapping.
    pub fn missed(&'static self) -> usize {
        self.read_node(|_| self.periodic.missed_count.get())
    }

    #[inline(always)]
    pub(crate) fn get_node(&'static self) -> TimerRef {
        // SAFETY: the node is the first field.
        unsafe { Ref::from_static(self).cast() }
    }

    /// # Safety
    /// `node` must come from [`get_node`](Self::get_node) on this type.
    #[inline(always)]
    pub(crate) unsafe fn from_node(node: NodeRef) -> &'static Self {
        // SAFETY: the pointer was derived from a `'static` reference to the whole item.
        unsafe { node.get_pointer().cast().as_ref() }
    }

    /// # Safety
    /// As for `RunFunction`.
    unsafe fn run_one_shot(node: NodeRef, context: Option<&RunContext>) -> Outcome {
        // SAFETY: the caller guarantees the node's type.
        let work = unsafe { Self::from_node(node) };
        if context.is_some() {
            (work.handler)(work);
        }
        Outcome::Succeeded
    }

    #[inline(always)]
    fn attach_item(
        &'static self,
        result: Result<Scheduled, Reason>,
    ) -> Result<Scheduled, Rejected<&'static Self>> {
        result.map_err(|reason| Rejected { job: self, reason })
    }

    pub(crate) fn read_time(&self) -> Now {
        self.queue.read_time()
    }

    /// Returns the time, and the end of `delay`.
    pub(crate) fn read_clock(&self, delay: Duration) -> (Now, Deadline) {
        self.queue.read_clock(&delay)
    }

    /// Lets `edit` add a run, unless the pool rejects the submission.
    pub(crate) fn submit_with(
        &'static self,
        edit: impl Fn(&TimerNode),
    ) -> Result<Scheduled, Reason> {
        self.try_submit_with(&mut |node| {
            edit(node);
            true
        })
    }

    /// Like [`submit_with`](Self::submit_with). `edit` returns false to reject it as full.
    pub(crate) fn try_submit_with(
        &'static self,
        edit: &mut impl FnMut(&TimerNode) -> bool,
    ) -> Result<Scheduled, Reason> {
        self.queue
            .access_work(self.get_node(), Access::Submit, &mut |_| edit(&self.node))
    }

    /// `read` must not change the node's inputs.
    pub(crate) fn read_node<R>(&'static self, mut read: impl FnMut(&TimerNode) -> R) -> R {
        self.access_node(Access::Read, |_| read(&self.node))
    }

    pub(crate) fn update_node<R>(&'static self, mut edit: impl FnMut(&TimerNode) -> R) -> R {
        self.access_node(Access::Update, |_| edit(&self.node))
    }

    /// `access` must not be a submission.
    #[inline]
    pub(crate) fn access_node<R>(
        &'static self,
        access: Access,
        mut body: impl FnMut(&mut Listeners) -> R,
    ) -> R {
        let mut result = None;
        let _ = self
            .queue
            .access_work(self.get_node(), access, &mut |listeners| {
                result = Some(body(listeners));
                true
            });
        // SAFETY: only pools implement the trait. One with timers has listeners, and rejects only
        // submissions.
        unsafe { result.unwrap_unchecked() }
    }
}

/// What a work item is doing. A running item may also have a pending run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum WorkState {
    /// It has no pending run.
    Idle,
    /// Its next run is not due yet.
    Delayed,
    /// A run is due, and waits for a worker.
    Queued,
    /// Its handler is running.
    Running,
}

impl WorkState {
    fn from_flags(flags: usize) -> Self {
        let states = [
            (RUNNING, Self::Running),
            (ANY_PENDING | PERIOD_DUE, Self::Queued),
            (ANY_DEADLINE, Self::Delayed),
        ];
        states
            .into_iter()
            .find(|(mask, _)| flags & mask != 0)
            .map_or(Self::Idle, |(_, state)| state)
    }
}

impl<T: fmt::Debug> fmt::Debug for Work<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Work").field(&self.data).finish()
    }
}
