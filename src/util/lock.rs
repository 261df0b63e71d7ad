//! A backend's lock, and the data that it protects.

use core::cell::UnsafeCell;

use super::{storage::ConstInit, sync::AccessTracker};

/// Mutual exclusion for a few dozen instructions at a time. It may be re-entrant.
///
/// # Safety
/// While `with` runs its closure, no other thread, core or interrupt may run one on the same lock,
/// and each closure must see all that earlier ones wrote. `with` must not unwind unless its closure
/// does.
pub unsafe trait Lock: Sync + Sized {
    /// An unlocked lock.
    const NEW: Self;

    /// Runs `body` with the lock held.
    fn with<R>(&self, body: impl FnOnce() -> R) -> R;
}

/// A lock may be re-entrant, as critical sections are, so holding it is not exclusive access by
/// itself. Only this crate's code runs while the data is borrowed, and that never re-enters.
#[repr(C)] // The lock shares a cache line with the start of the data.
pub struct Locked<L, T> {
    lock: L,
    tracker: AccessTracker,
    data: UnsafeCell<T>,
}

// SAFETY: `data` is accessed only under the lock, which excludes other contexts.
unsafe impl<L: Lock, T: Send> Sync for Locked<L, T> {}

impl<L: Lock, T: ConstInit> ConstInit for Locked<L, T> {
    const INIT: Self = Self::new(T::INIT);
}

impl<L: Lock, T> Locked<L, T> {
    pub const fn new(data: T) -> Self {
        Self {
            lock: L::NEW,
            tracker: AccessTracker::new(),
            data: UnsafeCell::new(data),
        }
    }

    /// # Safety
    /// `body` must not lock this cell again.
    #[inline(always)]
    pub unsafe fn with<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: the caller guarantees that `body` does not re-enter.
        unsafe { self.with_then(false, body, |result| result) }
    }

    /// Like [`with`](Self::with), and passes the result to `then`, which runs before the lock is
    /// released if `is_under_lock`. The data is no longer borrowed by then, so `then` may re-enter.
    ///
    /// # Safety
    /// As for `with`.
    #[inline(always)]
    pub unsafe fn with_then<R, S>(
        &self,
        is_under_lock: bool,
        body: impl FnOnce(&mut T) -> R,
        then: impl FnOnce(R) -> S,
    ) -> S {
        // SAFETY: both calls hold the lock, and the caller guarantees that `body` does not re-enter.
        unsafe {
            if is_under_lock {
                self.lock.with(
                    #[inline(always)]
                    || then(self.borrow(body)),
                )
            } else {
                then(self.lock.with(
                    #[inline(always)]
                    || self.borrow(body),
                ))
            }
        }
    }

    /// # Safety
    /// The caller must hold the lock, and must not have borrowed the data already.
    #[inline(always)]
    unsafe fn borrow<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        self.tracker.record_access();
        // SAFETY: the caller guarantees exclusive access.
        body(unsafe { &mut *self.data.get() })
    }
}
