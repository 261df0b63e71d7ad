//! The desktop lock.

use core::{hint::spin_loop, time::Duration};
use std::thread;

use portable_atomic::AtomicU8;

use crate::util::sync::Ordering::{Acquire, Relaxed, Release};
use crate::util::sync::{AtomicBool, wait_while_set};
use crate::util::{lock::Lock, unwind::defer};

/// A spin lock whose waiters back off longer while the holder reacquires it frequently.
///
/// It needs one atomic instruction where a mutex needs two. Also, moving the pool's state between
/// cores costs more than several jobs: while a waiter backs off, the holder processes a burst of
/// jobs with the state in its own cache.
#[derive(Debug)]
pub struct BackoffLock {
    is_held: AtomicBool,
    /// The number of acquisitions, wrapping. Relaxed: it is only a hint.
    acquisition_count: AtomicU8,
}

/// Backoff durations, in pause instructions.
const SHORT_BACKOFF_SPINS: u32 = 6;
const LONG_BACKOFF_SPINS: u32 = 96;
/// This many acquisitions during a short backoff indicate that the holder is processing a burst.
const BURST_THRESHOLD: u8 = 3;

impl BackoffLock {
    #[inline]
    fn try_lock(&self) -> bool {
        // Acquire: pairs with the store in `with`.
        !self.is_held.swap(true, Acquire)
    }

    fn back_off(&self) {
        let initial_count = self.acquisition_count.load(Relaxed);
        (0..SHORT_BACKOFF_SPINS).for_each(|_| spin_loop());
        if self
            .acquisition_count
            .load(Relaxed)
            .wrapping_sub(initial_count)
            >= BURST_THRESHOLD
        {
            (0..LONG_BACKOFF_SPINS).for_each(|_| spin_loop());
        }
    }

    #[cold]
    fn lock_contended(&self) {
        let mut attempt = 0u32;
        loop {
            wait_while_set(&self.is_held, || match attempt {
                0..16 => self.back_off(),
                // The holder has probably been preempted.
                16..32 => thread::yield_now(),
                // Yielding does not let a holder of lower priority run.
                _ => thread::sleep(Duration::from_micros(50)),
            });
            if !self.is_held.load(Relaxed) && self.try_lock() {
                return;
            }
            attempt = attempt.saturating_add(1);
        }
    }
}

// SAFETY: only the thread that changed the flag to true runs `body`, and then it clears the flag.
unsafe impl Lock for BackoffLock {
    const NEW: Self = Self {
        is_held: AtomicBool::new(false),
        acquisition_count: AtomicU8::new(0),
    };

    #[inline(always)]
    fn with<R>(&self, body: impl FnOnce() -> R) -> R {
        if !self.try_lock() {
            self.lock_contended();
        }
        self.acquisition_count.store(
            self.acquisition_count.load(Relaxed).wrapping_add(1),
            Relaxed,
        );
        // Release: pairs with the swap in `try_lock`.
        let _unlock = defer(|| self.is_held.store(false, Release));
        body()
    }
}
