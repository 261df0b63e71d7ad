//! The porting interface. Every method is required, so an incomplete port does not compile.

use core::{marker::PhantomData, num::NonZeroU32};

use super::{Worker, WorkerSettings};
use crate::error::Refused;
use crate::util::lock::Lock;
use crate::util::storage::{Absent, Capacity, ConstInit, Count};

/// What a pool needs from a platform, as one type for each capability. Each pool has its own value
/// of each of those types. `docs/internals/porting.md` has the steps.
///
/// No method is called under the lock, unless its documentation says so. A faulty backend can stall
/// or lose jobs, but memory safety depends only on its [`Lock`] and on this:
///
/// # Safety
/// The pool must be able to call the `unsafe` methods of its [`Threads`] and [`Wait`] soundly. If they
/// rely on a lock, as those of `FreeRtos` do, that must be `Self::Lock`, and
/// [`NOTIFIES_UNDER_LOCK`](Self::NOTIFIES_UNDER_LOCK) must be true. [`HAS_THREAD_LOCALS`](Self::HAS_THREAD_LOCALS) must not be true wrongly.
///
/// # Example
///
/// ```
/// use staticpool::Pool;
/// use staticpool::backend::{Backend, ChipContext, ConstInit, CriticalSection, Native};
/// use staticpool::backend::{NoClock, NoWait, Poller, Polling, Refused, WorkerSettings};
///
/// struct BusyLoop;
///
/// // SAFETY: it has no threads, and nothing waits.
/// unsafe impl Backend for BusyLoop {
///     const NOTIFIES_UNDER_LOCK: bool = false;
///
///     type Lock = CriticalSection;
///     type Clock = NoClock;
///     type Context = ChipContext<Native>;
///     type Workers = Polling<Self>;
///     type Wait = NoWait;
/// }
///
/// impl ConstInit for BusyLoop {
///     const INIT: Self = Self;
/// }
///
/// impl Poller for BusyLoop {
///     fn start_poller(&self, _: WorkerSettings) -> Result<(), Refused> { Ok(()) }
///     fn request_poll(&self) {}
///     fn sleep_unless(&self, _: impl FnOnce() -> bool) {}
/// }
///
/// static POOL: Pool<BusyLoop, 1, 4> = Pool::new();
/// POOL.execute(|| ()).unwrap();
/// assert_eq!(POOL.poll(), 1);
/// ```
pub unsafe trait Backend: Sized + 'static {
    /// Whether [`Threads::unpark_worker`] and [`Wait::notify_thread`] are always called with the
    /// lock held, and [`Poller::request_poll`] may be. Under strict priorities, that prevents their
    /// caller from being preempted between a change and its notification.
    const NOTIFIES_UNDER_LOCK: bool;
    /// With the `std` feature: whether a panic that [`Config::on_failure`](crate::Config::on_failure)
    /// does not handle is raised again when the pool returns to its caller. It is for polled backends that
    /// simulate a chip.
    const PROPAGATES_PANICS: bool = false;

    /// With the `std` feature: whether each context that calls the pool is a thread of the operating system,
    /// which nothing interrupts. [`join`](crate::Executor::join) then keeps its state in a thread-local.
    const HAS_THREAD_LOCALS: bool = false;

    /// The pool's lock.
    type Lock: Lock;
    /// The pool's clock, or [`NoClock`].
    type Clock: TickSource;
    /// Identifies the caller.
    type Context: Context;
    /// What runs the jobs: [`Threaded`] or [`Polling`].
    type Workers: Workers;
    /// Blocks callers. A `Polling` backend may have [`NoWait`].
    type Wait: Wait;
}

/// A monotonic clock that counts ticks and does not wrap.
pub trait TickSource: ConstInit + Sync + 'static {
    /// False for [`NoClock`].
    const IS_PRESENT: bool = true;
    /// Whether [`read_base_tick`](Self::read_base_tick) can return `None`.
    const CAN_LAG: bool;

    /// Returns the number of ticks per second, which must not change.
    fn get_rate(&self) -> NonZeroU32;

    /// Returns the current tick. It must not be ahead of the true time.
    fn read_ticks(&self) -> u64;

    /// Returns the tick from which to count a delay: one that does not begin before the true time.
    /// That is the next tick, unless the clock is exact.
    ///
    /// Returns `None` if the count lags in the caller's context, as in the interrupt that ends a
    /// tickless sleep. The delay then starts when a worker gets `Some`.
    fn read_base_tick(&self) -> Option<u64>;

    /// Returns the timeout, in ticks, with which to block until `deadline`. `None` is for a manual
    /// clock, which wakes blocked threads itself.
    fn count_ticks_until(&self, deadline: u64) -> Option<u64>;
}

/// Identifies the context that calls a pool.
pub trait Context: ConstInit + Sync + 'static {
    /// Whether [`is_in_interrupt`](Self::is_in_interrupt) works.
    const DETECTS_INTERRUPTS: bool;

    /// Returns whether the caller is an interrupt handler, which must neither wait nor run a job
    /// that it submits.
    fn is_in_interrupt(&self) -> bool;

    /// Returns the index of the innermost [`run_as_worker`](Self::run_as_worker) in the calling
    /// context. An interrupt is not the worker that it has interrupted.
    ///
    /// `slots` are the pool's [`Threads::Slot`]s, for a port that finds its thread by address.
    fn get_worker_index<T>(&self, slots: &[T]) -> Option<usize>;

    /// Runs `body` as the worker with this index. A polled pool calls it only if it can fork or
    /// block, or has a monitor.
    fn run_as_worker<R>(&self, worker_index: usize, body: impl FnOnce() -> R) -> R;
}

/// Workers that are threads.
pub trait Threads: 'static {
    /// Whether [`start`](crate::Executor::start) creates every thread, so that an unpark is enough
    /// to start a worker. Otherwise the pool creates a thread each time that it starts a worker.
    const IS_PREALLOCATED: bool;
    /// Whether the pool should call [`cancel_unpark`](Self::cancel_unpark).
    const CANCELS_UNPARK: bool;
    /// The maximum of [`Config::STACK_SIZE`](crate::Config::STACK_SIZE).
    const MAX_STACK_SIZE: usize;

    /// The storage for one worker.
    type Slot: ConstInit + Sync;

    /// Creates the slot's thread. An unpark follows when the worker is needed.
    ///
    /// With [`IS_PREALLOCATED`](Self::IS_PREALLOCATED), the thread must park and call
    /// [`Worker::run`] in an endless loop, and a second call for a slot must create nothing.
    /// Otherwise it calls `run` once, and the slot's previous thread may still be exiting.
    ///
    /// # Errors
    /// If the thread cannot be created. `start` then fails, or the pool emits `Event::WorkerRefused`.
    fn create_thread(slot: &'static Self::Slot, worker: Worker) -> Result<(), Refused>;

    /// Calls `finish` once, when every thread that has returned from [`Worker::run`] has ended. The
    /// pool calls this when it terminates, possibly from such a thread. With
    /// [`IS_PREALLOCATED`](Self::IS_PREALLOCATED), it must call `finish` at once.
    fn join_threads(slots: &'static [Self::Slot], finish: impl FnOnce() + Copy + Send + 'static);

    /// Returns the bytes of the slot's stack that have never been used, if that is known.
    fn get_unused_stack(slot: &Self::Slot) -> Option<usize>;

    /// Blocks the slot's worker until it is unparked, or for `timeout` ticks. An unpark since the
    /// previous park returned counts. It may return early.
    ///
    /// # Safety
    /// The caller must be the thread in which this backend runs the slot's [`Worker`].
    unsafe fn park_worker(slot: &Self::Slot, timeout: Option<u64>);

    /// Ends the slot's current or next park. The slot may have no worker.
    ///
    /// # Safety
    /// With [`Backend::NOTIFIES_UNDER_LOCK`], the caller must hold the pool's lock.
    unsafe fn unpark_worker(slot: &Self::Slot);

    /// Reverts an unpark if the worker has not run since, which saves a switch to a worker whose
    /// job another has taken. It may do nothing, and may release the lock.
    ///
    /// # Safety
    /// The caller must be another worker's thread. With [`Backend::NOTIFIES_UNDER_LOCK`] it must
    /// hold the pool's lock, and this must be its last operation under that lock.
    unsafe fn cancel_unpark(slot: &Self::Slot);
}

/// Workers that are calls of [`poll`](crate::Executor::poll).
pub trait Poller: ConstInit + Sync + 'static {
    /// Called by [`start`](crate::Executor::start), which returns its error.
    fn start_poller(&self, settings: WorkerSettings) -> Result<(), Refused>;

    /// Reports that a poll would find a job or a terminated pool, or that the deadline has changed.
    fn request_poll(&self);

    /// Sleeps until [`request_poll`](Self::request_poll) or an interrupt, unless `is_needed`. It may
    /// return early.
    fn sleep_unless(&self, is_needed: impl FnOnce() -> bool);
}

/// Blocks threads that call the pool.
pub trait Wait: ConstInit + Sync + 'static {
    /// False for [`NoWait`].
    const IS_PRESENT: bool = true;
    /// For this many ticks, a blocked submitter is notified only once the queue is half empty,
    /// which saves a context switch for each job. After that, any free slot notifies it.
    const WAKE_BATCH_TICKS: u64;

    /// Identifies a thread that is about to block.
    type Token: Copy + Send;
    /// Identifies a thread or core. No thread has the `INIT` value, unless there is only one.
    type ThreadId: ConstInit + Copy + PartialEq + Send + Sync;

    /// Returns the id of the calling thread, or of the one that the caller has interrupted.
    fn get_thread_id(&self) -> Self::ThreadId;

    /// Returns whether the caller, if it is not an interrupt, may block now.
    fn can_block(&self) -> bool;

    /// Returns a token for the calling thread, which may block.
    fn prepare_wait(&'static self) -> Self::Token;

    /// Blocks the calling thread until it is notified, or for `timeout` ticks. A notification since
    /// `token` was created counts. It may return early.
    fn block_thread(&self, token: Self::Token, timeout: Option<u64>);

    /// Ends the thread's current or next [`block_thread`](Self::block_thread).
    ///
    /// # Safety
    /// With [`Backend::NOTIFIES_UNDER_LOCK`], the caller must hold a lock that the thread has to
    /// take before it stops waiting. Otherwise the thread may have exited already.
    unsafe fn notify_thread(&self, token: Self::Token);
}

/// [`Threaded`] or [`Polling`].
pub trait Workers: WorkerParts {}

impl<W: WorkerParts> Workers for W {}

/// Users cannot name this trait, which seals [`Workers`]. The missing part is [`Absent`].
pub trait WorkerParts: 'static {
    type HasThreads: Capacity;
    type Threads: Threads;
    type Poller: Poller;
}

/// The [`Backend::Workers`] of a backend that has the threads `T`.
#[derive(Debug)]
pub struct Threaded<T>(PhantomData<T>);

impl<T: Threads> WorkerParts for Threaded<T> {
    type HasThreads = Count<1>;
    type Threads = T;
    type Poller = Absent;
}

/// The [`Backend::Workers`] of a backend that `P` polls.
#[derive(Debug)]
pub struct Polling<P>(PhantomData<P>);

impl<P: Poller> WorkerParts for Polling<P> {
    type HasThreads = Absent;
    type Threads = Absent;
    type Poller = P;
}

impl Threads for Absent {
    const IS_PREALLOCATED: bool = true;
    const CANCELS_UNPARK: bool = false;
    const MAX_STACK_SIZE: usize = usize::MAX;

    type Slot = ();

    fn create_thread((): &(), _: Worker) -> Result<(), Refused> {
        Ok(())
    }

    fn join_threads(_: &'static [()], finish: impl FnOnce() + Copy + Send + 'static) {
        finish();
    }

    fn get_unused_stack((): &()) -> Option<usize> {
        None
    }

    unsafe fn park_worker((): &(), _: Option<u64>) {}

    unsafe fn unpark_worker((): &()) {}

    unsafe fn cancel_unpark((): &()) {}
}

impl Poller for Absent {
    fn start_poller(&self, _: WorkerSettings) -> Result<(), Refused> {
        Ok(())
    }

    fn request_poll(&self) {}

    fn sleep_unless(&self, _: impl FnOnce() -> bool) {}
}

/// The [`Backend::Clock`] of a platform that has none. A call that needs one is a compile error.
#[derive(Debug)]
pub struct NoClock;

impl ConstInit for NoClock {
    const INIT: Self = Self;
}

impl TickSource for NoClock {
    const IS_PRESENT: bool = false;
    const CAN_LAG: bool = false;

    fn get_rate(&self) -> NonZeroU32 {
        NonZeroU32::MIN
    }

    fn read_ticks(&self) -> u64 {
        0
    }

    fn read_base_tick(&self) -> Option<u64> {
        Some(0)
    }

    fn count_ticks_until(&self, _: u64) -> Option<u64> {
        None
    }
}

/// The [`Backend::Wait`] of a platform whose callers cannot block.
#[derive(Debug)]
pub struct NoWait;

impl ConstInit for NoWait {
    const INIT: Self = Self;
}

impl Wait for NoWait {
    const IS_PRESENT: bool = false;
    const WAKE_BATCH_TICKS: u64 = 0;

    type Token = ();
    type ThreadId = ();

    #[inline]
    fn get_thread_id(&self) {}

    #[inline]
    fn can_block(&self) -> bool {
        false
    }

    fn prepare_wait(&self) {}

    fn block_thread(&self, (): (), _: Option<u64>) {}

    unsafe fn notify_thread(&self, (): ()) {}
}
