//! The native primitives.

#[cfg(feature = "std")]
pub use desktop::*;
pub use portable_atomic::{AtomicUsize, Ordering};

/// Accompanies data that must never be accessed concurrently, so that loom can verify that.
pub struct AccessTracker;

impl AccessTracker {
    pub const fn new() -> Self {
        Self
    }

    #[inline(always)]
    pub fn record_access(&self) {}

    /// For an access that may overlap with other reads.
    #[inline(always)]
    pub fn record_read(&self) {}
}

#[cfg(feature = "std")]
mod desktop {
    pub use std::sync::{Condvar, Mutex};
    pub use std::{thread, thread_local};

    pub use portable_atomic::AtomicBool;

    pub const IS_LOOM: bool = false;

    /// Calls `pause` once. The caller must then check `_flag` again.
    pub fn wait_while_set(_flag: &AtomicBool, pause: impl FnOnce()) {
        pause();
    }
}
