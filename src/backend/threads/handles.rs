//! Joins worker threads, so that termination follows their thread-local destructors.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, vec::Vec};

use crate::util::sync::{IS_LOOM, thread};

/// The threads of one worker slot that nothing is joining yet, oldest first.
pub struct ThreadHandles(Mutex<Vec<thread::JoinHandle<()>>>);

impl ThreadHandles {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// The new thread joins the slot's previous one after `body`, since a thread-local destructor of
    /// that one may wait for the pool.
    pub fn spawn_thread(
        &'static self,
        builder: thread::Builder,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        if IS_LOOM {
            // A model has no spare thread for the join.
            return builder.spawn(body).map(drop);
        }
        // The lock is held until the new thread's own handle is the last.
        let mut handles = self.lock_handles();
        handles.push(builder.spawn(move || {
            let mut handles = self.lock_handles();
            let previous = (handles.len() > 1).then(|| handles.remove(0));
            drop(handles);
            body();
            _ = previous.map(thread::JoinHandle::join);
        })?);
        Ok(())
    }

    fn lock_handles(&self) -> MutexGuard<'_, Vec<thread::JoinHandle<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Calls `finish` when every thread has been joined. The caller may be one of them, so a new thread
/// does that. If it cannot be spawned, termination does not wait.
pub fn join_in_background(
    slots: impl Iterator<Item = &'static ThreadHandles> + Clone + Send + 'static,
    finish: impl FnOnce() + Copy + Send + 'static,
) {
    let has_threads = slots.clone().any(|slot| !slot.lock_handles().is_empty());
    let join_threads = move || {
        let handles = slots.flat_map(|slot| core::mem::take(&mut *slot.lock_handles()));
        handles.for_each(|handle| _ = handle.join());
        finish();
    };
    if !has_threads || thread::Builder::new().spawn(join_threads).is_err() {
        finish();
    }
}
