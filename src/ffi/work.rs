//! The functions of a work item.

use core::ffi::c_void;

use super::item::{Item, staticpool_work_t};
use super::pool::staticpool_t;
use super::status::{staticpool_status_t, store_optional, store_output, to_status};
use super::{Callback, staticpool_function_t, to_duration};
use crate::error::Cancel;
use crate::work::WorkState;

/// What a work item is doing. No state shows that it may be freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum staticpool_work_state_t {
    /// No run is pending or in progress.
    STATICPOOL_WORK_IDLE = 0,
    /// The next run is not due yet.
    STATICPOOL_WORK_DELAYED = 1,
    /// A run is due, and has not started.
    STATICPOOL_WORK_QUEUED = 2,
    /// The handler is running. Another run may be pending.
    STATICPOOL_WORK_RUNNING = 3,
}

/// The effect of `staticpool_work_cancel`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum staticpool_cancel_t {
    /// No run was pending or in progress.
    STATICPOOL_CANCEL_ALREADY_ENDED = 0,
    /// A run was pending, and will not start.
    STATICPOOL_CANCEL_REMOVED = 1,
    /// The handler is running, and its cancel flag is set.
    STATICPOOL_CANCEL_ASKED_TO_STOP = 2,
}

/// # Safety
/// As for [`Item::from_pointer`].
#[inline(always)]
unsafe fn call_with_item<T>(
    work: *const staticpool_work_t,
    body: impl FnOnce(&'static Item) -> Result<T, staticpool_status_t>,
) -> staticpool_status_t {
    // SAFETY: the caller guarantees it.
    to_status(|| body(unsafe { Item::from_pointer(work) }?))
}

/// Makes `work` an idle item of `pool`, each run of which calls `handler` with `argument`. An idle item
/// may be initialized again, also for another pool. It never blocks, and an interrupt may call it.
///
/// # Errors
/// `STATICPOOL_NO_TIMERS`, or `STATICPOOL_IN_USE` if the item is pending or running, or its pool
/// cannot release it without a wait. The item is then unchanged.
///
/// # Safety
/// `work` must be null, zeroed, a copy of an item, or an item that no other task or core is passing to a
/// function. `pool` must be null or an exported pool. `argument` must be valid for `handler` during
/// each run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_work_init(
    work: *mut staticpool_work_t,
    pool: *const staticpool_t,
    handler: staticpool_function_t,
    argument: *mut c_void,
) -> staticpool_status_t {
    // SAFETY: the caller guarantees all three.
    to_status(|| unsafe {
        let pool = staticpool_t::from_pointer(pool)?;
        Item::initialize(work, pool, Callback::new(handler, argument)?)
    })
}

/// Makes a run due now. That coalesces with a pending one-shot run, and a running item runs once more.
/// It never blocks, and an interrupt may call it.
///
/// # Errors
/// `STATICPOOL_UNINITIALIZED`, `STATICPOOL_CANCELLED`, `STATICPOOL_SHUT_DOWN` or `STATICPOOL_NO_WORKER`.
///
/// # Safety
/// `work` must be null, zeroed, an item or a copy of one. See `staticpool_work_t` for its lifetime.
#[inline(never)] // The benchmark calls it as C does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_work_submit(
    work: *mut staticpool_work_t,
) -> staticpool_status_t {
    // SAFETY: the caller guarantees it.
    match unsafe { Item::load_with_pool(work) } {
        Ok((item, pool)) => pool.submit_item(item.work.get_node()),
        Err(status) => status,
    }
}

/// Schedules a run in `delay_ms` milliseconds, or keeps a pending one-shot run that is earlier.
/// It never blocks, and an interrupt may call it.
///
/// # Errors
/// As for `staticpool_work_submit`.
///
/// # Safety
/// As for `staticpool_work_submit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_work_submit_after(
    work: *mut staticpool_work_t,
    delay_ms: u32,
) -> staticpool_status_t {
    // SAFETY: the caller guarantees it.
    unsafe {
        call_with_item(work, |item| {
            Ok(item.work.submit_after(to_duration(delay_ms))?)
        })
    }
}

/// Replaces the pending run with one in `delay_ms` milliseconds. A periodic schedule continues from
/// there. It never blocks, and an interrupt may call it.
///
/// # Errors
/// As for `staticpool_work_submit`.
///
/// # Safety
/// As for `staticpool_work_submit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_work_reschedule(
    work: *mut staticpool_work_t,
    delay_ms: u32,
) -> staticpool_status_t {
    // SAFETY: the caller guarantees it.
    unsafe {
        call_with_item(work, |item| {
            Ok(item.work.reschedule(to_duration(delay_ms))?)
        })
    }
}

/// Schedules a run in `delay_ms` milliseconds, and one at each multiple of `period_ms` after it. A late
/// run coalesces with the periods that have passed. This replaces any other periodic schedule.
/// It never blocks, and an interrupt may call it.
///
/// # Errors
/// As for `staticpool_work_submit`.
///
/// # Safety
/// As for `staticpool_work_submit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_work_submit_at_fixed_rate(
    work: *mut staticpool_work_t,
    delay_ms: u32,
    period_ms: u32,
) -> staticpool_status_t {
    let (delay, period) = (to_duration(delay_ms), to_duration(period_ms));
    // SAFETY: the caller guarantees it.
    unsafe {
        call_with_item(work, |item| {
            Ok(item.work.submit_at_fixed_rate(delay, period)?)
        })
    }
}

/// Schedules a run in `delay_ms` milliseconds, and one `gap_ms` after the end of each run. This
/// replaces any other periodic schedule. It never blocks, and an interrupt may call it.
///
/// # Errors
/// As for `staticpool_work_submit`.
///
/// # Safety
/// As for `staticpool_work_submit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_work_submit_with_fixed_delay(
    work: *mut staticpool_work_t,
    delay_ms: u32,
    gap_ms: u32,
) -> staticpool_status_t {
    let (delay, gap) = (to_duration(delay_ms), to_duration(gap_ms));
    // SAFETY: the caller guarantees it.
    unsafe {
        call_with_item(work, |item| {
            Ok(item.work.submit_with_fixed_delay(delay, gap)?)
        })
    }
}

/// Cancels every pending run, sets the cancel flag of a running item, and stores the effect in
/// `result`, unless that is null. The item can be submitted again at once, but **must not be freed**.
/// It never blocks, and an interrupt may call it.
///
/// # Errors
/// `STATICPOOL_UNINITIALIZED`.
///
/// # Safety
/// As for `staticpool_work_submit`, and `result` must be null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_work_cancel(
    work: *mut staticpool_work_t,
    result: *mut staticpool_cancel_t,
) -> staticpool_status_t {
    use staticpool_cancel_t::*;
    let cancel = |item: &'static Item| match item.work.cancel() {
        Cancel::AlreadyEnded => STATICPOOL_CANCEL_ALREADY_ENDED,
        Cancel::Removed => STATICPOOL_CANCEL_REMOVED,
        Cancel::AskedToStop => STATICPOOL_CANCEL_ASKED_TO_STOP,
    };
    // SAFETY: the caller guarantees both pointers.
    unsafe { call_with_item(work, |item| store_optional(result, || Ok(cancel(item)))) }
}

/// Cancels the item, and blocks for up to `timeout_ms` milliseconds until a run in progress has ended
/// and the pool no longer points to the item. Until that run ends, submissions are rejected.
///
/// After `STATICPOOL_OK` the item may be freed, unless another context has submitted it again. An
/// interrupt or a job may call it, and succeeds if there is nothing to wait for.
///
/// # Errors
/// `STATICPOOL_UNINITIALIZED`, `STATICPOOL_TIMED_OUT`, `STATICPOOL_WOULD_DEADLOCK`, or
/// `STATICPOOL_SHUT_DOWN` while the item is among the unstarted jobs that a shutdown has returned to
/// Rust code. The item is cancelled all the same, but must not be freed.
///
/// # Safety
/// As for `staticpool_work_submit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_work_cancel_and_wait(
    work: *mut staticpool_work_t,
    timeout_ms: u32,
) -> staticpool_status_t {
    let wait = |item: &'static Item| {
        item.wait_for_release(to_duration(timeout_ms), &item.work.watch_cancelled_run())
    };
    // SAFETY: the caller guarantees it.
    unsafe { call_with_item(work, wait) }
}

/// Makes a pending one-shot run due now, and blocks for up to `timeout_ms` milliseconds until every run
/// that is due or in progress has ended. On a polled pool it runs jobs meanwhile.
///
/// After `STATICPOOL_OK` the item may be freed, unless it is periodic or has been submitted again. An
/// interrupt or a job may call it, and succeeds if there is nothing to wait for.
///
/// # Errors
/// Those of `staticpool_work_cancel_and_wait`.
///
/// # Safety
/// As for `staticpool_work_submit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_work_flush(
    work: *mut staticpool_work_t,
    timeout_ms: u32,
) -> staticpool_status_t {
    let wait = |item: &'static Item| {
        item.wait_for_release(to_duration(timeout_ms), &item.work.watch_expedited_runs())
    };
    // SAFETY: the caller guarantees it.
    unsafe { call_with_item(work, wait) }
}

/// Stores the item's state in `state`. It never blocks, and an interrupt may call it.
///
/// # Errors
/// `STATICPOOL_UNINITIALIZED`.
///
/// # Safety
/// As for `staticpool_work_submit`, and `state` must be null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_work_get_state(
    work: *const staticpool_work_t,
    state: *mut staticpool_work_state_t,
) -> staticpool_status_t {
    use staticpool_work_state_t::*;
    let get_state = |item: &'static Item| match item.work.get_state() {
        WorkState::Idle => STATICPOOL_WORK_IDLE,
        WorkState::Delayed => STATICPOOL_WORK_DELAYED,
        WorkState::Queued => STATICPOOL_WORK_QUEUED,
        WorkState::Running => STATICPOOL_WORK_RUNNING,
    };
    // SAFETY: the caller guarantees both pointers.
    unsafe { call_with_item(work, |item| store_output(state, || Ok(get_state(item)))) }
}

/// Stores in `is_cancelled` whether the run in progress has been asked to stop.
/// It never blocks, and an interrupt may call it.
///
/// # Errors
/// `STATICPOOL_UNINITIALIZED`.
///
/// # Safety
/// As for `staticpool_work_submit`, and `is_cancelled` must be null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn staticpool_work_is_cancelled(
    work: *const staticpool_work_t,
    is_cancelled: *mut bool,
) -> staticpool_status_t {
    // SAFETY: the caller guarantees both pointers.
    unsafe {
        call_with_item(work, |item| {
            store_output(is_cancelled, || Ok(item.work.is_cancelled()))
        })
    }
}
