//! An exported pool, and the functions that take one.

use core::{ffi::c_void, fmt, time::Duration};

use super::status::staticpool_status_t::{self, *};
use super::status::{check_pointer, store_optional, to_status};
use super::{Callback, staticpool_function_t};
use crate::error::{Admission, Reason, Refused};
use crate::executor::Executor;
use crate::node::{RawTimerQueue, TimerRef};
use crate::scheduler::NodeUse;
use crate::spec::Spec;
use crate::stats::Stats;

/// A pool that Rust has exported with `export_pool!`.
pub struct staticpool_t {
    pub(super) executor: &'static dyn DynPool,
    /// `None` for a pool without timers.
    pub(super) work_pool: Option<&'static dyn DynWorkPool>,
}

impl staticpool_t {
    /// Erases the type of `pool`, for a `static` whose address Rust passes to C.
    /// [`export_pool!`](crate::export_pool) also gives that a symbol.
    pub const fn new<S: Spec>(pool: &'static Executor<S>) -> Self {
        Self {
            executor: pool,
            work_pool: if S::HAS_TIMERS { Some(pool) } else { None },
        }
    }

    /// # Safety
    /// `pool` must be null, or point to a `static`.
    pub(super) unsafe fn from_pointer(
        pool: *const Self,
    ) -> Result<&'static Self, staticpool_status_t> {
        // SAFETY: the caller guarantees it.
        Ok(unsafe { check_pointer(pool)?.as_ref() })
    }
}

impl fmt::Debug for staticpool_t {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("staticpool_t").finish_non_exhaustive()
    }
}

pub(super) trait DynPool: Sync {
    fn start_workers(&'static self) -> Result<(), Refused>;

    /// Returns `None` for a pool with threads.
    fn poll_jobs(&'static self) -> Option<usize>;

    fn execute_callback(&'static self, callback: Callback) -> Result<Admission, Reason>;

    fn get_stats(&self) -> Stats;
}

impl<S: Spec> DynPool for Executor<S> {
    fn start_workers(&'static self) -> Result<(), Refused> {
        self.start()
    }

    fn poll_jobs(&'static self) -> Option<usize> {
        // Selected in a constant, since `poll` does not compile for a pool with threads.
        let poll: Option<fn(&'static Self) -> usize> = const {
            if S::HAS_THREADS {
                None
            } else {
                Some(Self::poll)
            }
        };
        poll.map(|poll| poll(self))
    }

    fn execute_callback(&'static self, callback: Callback) -> Result<Admission, Reason> {
        let result = self.execute(move || callback.call_function());
        result.map_err(|rejected| rejected.reason)
    }

    fn get_stats(&self) -> Stats {
        self.stats()
    }
}

/// What an item that is not `static` needs. It is separate from `RawTimerQueue`, so that a program
/// without the C API does not link it.
pub(super) trait DynWorkPool: Sync {
    fn get_queue(&'static self) -> &'static dyn RawTimerQueue;

    /// `RawTimerQueue::submit_work`, with a result that lets the C function end in a tail call.
    fn submit_item(&'static self, node: TimerRef) -> staticpool_status_t;

    fn try_release_work(&'static self, node: TimerRef) -> bool;

    fn release_work(
        &'static self,
        node: TimerRef,
        timeout: Duration,
        is_done: &dyn Fn() -> bool,
    ) -> Result<(), Reason>;
}

impl<S: Spec> DynWorkPool for Executor<S> {
    fn get_queue(&'static self) -> &'static dyn RawTimerQueue {
        self
    }

    fn submit_item(&'static self, node: TimerRef) -> staticpool_status_t {
        to_status(|| Ok(self.submit_work(node)?))
    }

    fn try_release_work(&'static self, node: TimerRef) -> bool {
        self.try_release_node(node) == NodeUse::Released
    }

    fn release_work(
        &'static self,
        node: TimerRef,
        timeout: Duration,
        is_done: &dyn Fn() -> bool,
    ) -> Result<(), Reason> {
        self.wait_for_release(node, timeout, is_done)
    }
}

/// Starts the pool, before or after the scheduler. On FreeRTOS that creates its tasks, and an
/// interrupt must not call it. It never blocks, and a second call changes nothing.
///
/// # Errors
/// `STATICPOOL_NO_WORKER` if the system rejects the pool's priority or stack size, or the caller.
///
/// # Safety
/// `pool` must be null or an exported pool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_start(pool: *const staticpool_t) -> staticpool_status_t {
    to_status(|| {
        // SAFETY: the caller guarantees it.
        let pool = unsafe { staticpool_t::from_pointer(pool) }?;
        let result = pool.executor.start_workers();
        result.map_err(|Refused| STATICPOOL_NO_WORKER)
    })
}

/// Runs the jobs of a polled pool until none is runnable, and stores their number in `run_count`,
/// unless that is null. It does not wait for jobs. An interrupt that calls it runs them.
///
/// # Errors
/// `STATICPOOL_NOT_POLLED`.
///
/// # Safety
/// `pool` must be null or an exported pool, and `run_count` null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_poll(
    pool: *const staticpool_t,
    run_count: *mut usize,
) -> staticpool_status_t {
    // SAFETY: the caller guarantees both pointers.
    to_status(|| unsafe {
        let executor = staticpool_t::from_pointer(pool)?.executor;
        store_optional(run_count, || {
            executor.poll_jobs().ok_or(STATICPOOL_NOT_POLLED)
        })
    })
}

/// Submits one call of `function` with `argument`. After an error that call is never made.
///
/// If the pool is full, its policy applies: `BLOCK` blocks the caller, `CALLER_RUNS` makes the call
/// here, and `DISCARD_OLDEST` drops an accepted call. An interrupt may call this, and never blocks
/// or runs the job.
///
/// # Errors
/// `STATICPOOL_FULL`, `STATICPOOL_DISCARDED`, `STATICPOOL_SHUT_DOWN` or `STATICPOOL_NO_WORKER`. With
/// `BLOCK`, also `STATICPOOL_WOULD_DEADLOCK`, `STATICPOOL_TIMED_OUT` or `STATICPOOL_INTERRUPTED`.
///
/// # Safety
/// `pool` must be null or an exported pool. `argument` must stay valid for `function` until a worker
/// has made the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_execute(
    pool: *const staticpool_t,
    function: staticpool_function_t,
    argument: *mut c_void,
) -> staticpool_status_t {
    to_status(|| {
        // SAFETY: the caller guarantees both.
        let (pool, callback) = unsafe {
            (
                staticpool_t::from_pointer(pool)?,
                Callback::new(function, argument)?,
            )
        };
        let admission = pool.executor.execute_callback(callback)?;
        (admission != Admission::Discarded).ok_or(STATICPOOL_DISCARDED)
    })
}
