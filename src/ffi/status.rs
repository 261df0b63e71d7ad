//! Status codes, and the check of a pointer from C.

use core::ptr::NonNull;

use staticpool_status_t::*;

use crate::error::{Reason, Rejected};

/// The result of every function. Any value other than `STATICPOOL_OK` is an error, and a later
/// version may add errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(i32)]
pub enum staticpool_status_t {
    /// The call has succeeded.
    STATICPOOL_OK = 0,
    /// A required pointer is null.
    STATICPOOL_NULL_POINTER = -1,
    /// A pointer is not aligned for its type, as for a member of a packed struct.
    STATICPOOL_MISALIGNED = -2,
    /// `staticpool_work_init` has not initialized an item at this address: it is zeroed, or a copy.
    STATICPOOL_UNINITIALIZED = -3,
    /// The pool still uses the item.
    STATICPOOL_IN_USE = -4,
    /// The pool has no timers, which work items need: add `timers: 0` to its `pool!`.
    STATICPOOL_NO_TIMERS = -5,
    /// The pool runs its own workers, and cannot be polled.
    STATICPOOL_NOT_POLLED = -6,
    /// The queue is full, and no worker can take the job.
    STATICPOOL_FULL = -7,
    /// The pool was full, and its policy has dropped the job.
    STATICPOOL_DISCARDED = -8,
    /// The pool is shut down.
    STATICPOOL_SHUT_DOWN = -9,
    /// The caller would have to wait, and must not: it is an interrupt or one of the pool's own
    /// workers, or the scheduler is not running.
    STATICPOOL_WOULD_DEADLOCK = -10,
    /// The timeout has expired.
    STATICPOOL_TIMED_OUT = -11,
    /// Rust code has ended the wait for capacity, with `interrupt_blocked`.
    STATICPOOL_INTERRUPTED = -12,
    /// The pool has not been started, or the system has failed to create a worker.
    STATICPOOL_NO_WORKER = -13,
    /// A caller of `staticpool_work_cancel_and_wait` is waiting for the item's run to end.
    STATICPOOL_CANCELLED = -14,
}

impl From<Reason> for staticpool_status_t {
    #[cold]
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::Full | Reason::NoSlot => STATICPOOL_FULL,
            Reason::ShutDown => STATICPOOL_SHUT_DOWN,
            Reason::WouldDeadlock => STATICPOOL_WOULD_DEADLOCK,
            Reason::TimedOut => STATICPOOL_TIMED_OUT,
            Reason::Interrupted => STATICPOOL_INTERRUPTED,
            Reason::NoWorker => STATICPOOL_NO_WORKER,
            Reason::Cancelled => STATICPOOL_CANCELLED,
            Reason::Unbound => STATICPOOL_UNINITIALIZED,
            Reason::InUse => STATICPOOL_IN_USE,
        }
    }
}

impl<J> From<Rejected<J>> for staticpool_status_t {
    fn from(rejected: Rejected<J>) -> Self {
        rejected.reason.into()
    }
}

/// Runs the body of a C function, and discards its value.
#[inline(always)]
pub fn to_status<T>(body: impl FnOnce() -> Result<T, staticpool_status_t>) -> staticpool_status_t {
    body().err().unwrap_or(STATICPOOL_OK)
}

#[inline(always)]
pub fn check_pointer<T>(pointer: *const T) -> Result<NonNull<T>, staticpool_status_t> {
    /// Out of line, since predicated returns would cost a valid pointer six more instructions.
    #[cold]
    #[inline(never)]
    fn get_pointer_error(address: usize) -> staticpool_status_t {
        match address {
            0 => STATICPOOL_NULL_POINTER,
            _ => STATICPOOL_MISALIGNED,
        }
    }
    NonNull::new(pointer.cast_mut())
        .filter(|pointer| pointer.is_aligned())
        .ok_or_else(|| get_pointer_error(pointer.addr()))
}

/// Stores the value of `compute` in `output`. If that is not null and is misaligned, `compute` is not
/// called.
///
/// # Safety
/// `output` must be null or valid for writes.
pub unsafe fn store_optional<T>(
    output: *mut T,
    compute: impl FnOnce() -> Result<T, staticpool_status_t>,
) -> Result<(), staticpool_status_t> {
    output.is_aligned().ok_or(STATICPOOL_MISALIGNED)?;
    let value = compute()?;
    if !output.is_null() {
        // SAFETY: it is aligned, and the caller guarantees that it is valid.
        unsafe { output.write(value) };
    }
    Ok(())
}

/// Like [`store_optional`], and fails if `output` is null.
///
/// # Safety
/// As for `store_optional`.
pub unsafe fn store_output<T>(
    output: *mut T,
    compute: impl FnOnce() -> Result<T, staticpool_status_t>,
) -> Result<(), staticpool_status_t> {
    // SAFETY: the caller guarantees it.
    unsafe { store_optional(check_pointer(output)?.as_ptr(), compute) }
}
