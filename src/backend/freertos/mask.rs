//! The lock of a FreeRTOS pool.

use crate::util::lock::Lock;

cfg_select! {
    freertos_inline_lock => {
        use super::basepri::{raise_mask as lock, restore_mask as unlock};
    }
    _ => {
        use super::shim::{staticpool_lock as lock, staticpool_unlock as unlock};
    }
}

/// Saves, raises and restores the kernel's interrupt mask, so it works in tasks, in interrupts and
/// before the scheduler starts, and does not mask interrupts above the kernel's priority. With SMP
/// it also holds the kernel's spinlock for interrupts.
#[derive(Debug)]
pub struct KernelMask;

// SAFETY: the mask excludes task switches and every interrupt that may use the pool. The shim's
// function excludes other cores with the spinlock, and aborts a thread that the POSIX simulator does
// not schedule. The inline mask links only with a single-core kernel, and is the port's own, or else
// `Pool::start` fails. Locking and unlocking are barriers for the compiler.
unsafe impl Lock for KernelMask {
    const NEW: Self = Self;

    #[inline(always)]
    fn with<R>(&self, body: impl FnOnce() -> R) -> R {
        // SAFETY: the lock nests, and `unlock` gets the result.
        let previous = unsafe { lock() };
        let result = body();
        // SAFETY: as above.
        unsafe { unlock(previous) };
        result
    }
}
