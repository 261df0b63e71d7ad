//! The event count on which desktop threads block.

use core::time::Duration;
use std::sync::PoisonError;

use super::spin_wait;
use crate::util::sync::{AtomicUsize, Condvar, Mutex, Ordering::Relaxed};

/// The number of notifications, in steps of [`EPOCH_STEP`].
pub(super) type Epoch = usize;

/// Set while a thread may be blocked on the condition variable.
const HAS_WAITER: usize = 1;
const EPOCH_STEP: usize = 2;

/// Counts notifications, and lets threads wait for the next one.
///
/// An event count carries no data, so all its accesses are relaxed: a notified thread takes the
/// pool's lock to read the new state. The epoch and `HAS_WAITER` share a word, so either the
/// notifier observes the flag or the waiter observes the new epoch.
#[derive(Debug)]
#[repr(align(64))]
pub(super) struct EventCount {
    word: AtomicUsize,
    mutex: Mutex<()>,
    condvar: Condvar,
}

impl EventCount {
    pub const fn new() -> Self {
        Self {
            word: AtomicUsize::new(0),
            mutex: Mutex::new(()),
            condvar: Condvar::new(),
        }
    }

    pub fn get_epoch(&self) -> Epoch {
        self.word.load(Relaxed) & !HAS_WAITER
    }

    pub fn has_waiter(&self) -> bool {
        self.word.load(Relaxed) & HAS_WAITER != 0
    }

    #[inline]
    pub fn notify_all(&self) {
        if self.word.fetch_add(EPOCH_STEP, Relaxed) & HAS_WAITER != 0 {
            self.wake_waiters();
        }
    }

    #[cold]
    fn wake_waiters(&self) {
        // A waiter holds the mutex from setting the flag until it blocks on the condition variable.
        let guard = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        self.word.fetch_and(!HAS_WAITER, Relaxed);
        drop(guard);
        self.condvar.notify_all();
        spin_wait::extend_next_spin();
    }

    /// Waits until the epoch differs from `observed_epoch` or `timeout` expires, and returns the
    /// current epoch. It may return early.
    pub fn wait(&self, observed_epoch: Epoch, timeout: Option<Duration>) -> Epoch {
        if timeout == Some(Duration::ZERO) {
            return self.get_epoch();
        }
        if let Some(epoch) = spin_wait::spin_until(|| {
            Some(self.get_epoch()).filter(|&epoch| epoch != observed_epoch)
        }) {
            return epoch;
        }
        let guard = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        let flagged = observed_epoch | HAS_WAITER;
        let (Ok(word) | Err(word)) =
            self.word
                .compare_exchange(observed_epoch, flagged, Relaxed, Relaxed);
        if word & !HAS_WAITER != observed_epoch {
            return word & !HAS_WAITER;
        }
        match timeout {
            Some(timeout) => drop(self.condvar.wait_timeout(guard, timeout)),
            None => drop(self.condvar.wait(guard)),
        }
        self.get_epoch()
    }
}
