//! loom's primitives, behind the `const` constructors that loom lacks.
//!
//! Each wrapper binds to a loom object on first use. loom counts creating an atomic or a cell as a
//! write, so those come from a supply that [`prepare`] preallocates before the model starts a
//! thread.

#![allow(missing_docs)]

use core::{cell::RefCell, ops::Deref, time::Duration};
use std::sync::{LockResult, OnceLock};
use std::vec::Vec;

pub use loom::sync::atomic::Ordering;
use loom::sync::{MutexGuard, atomic};
pub use loom::thread;

std::thread_local! {
    static ATOMICS: RefCell<Vec<atomic::AtomicUsize>> = RefCell::default();
    static CELLS: RefCell<Vec<loom::cell::UnsafeCell<()>>> = RefCell::default();
}

/// Call this first in every run of a model.
pub fn prepare() {
    ATOMICS.set((0..24).map(|_| Default::default()).collect());
    CELLS.set((0..8).map(|_| Default::default()).collect());
}

macro_rules! loom_thread_local {
    (#[$doc:meta] static $name:ident: $type:ty = const $value:block;) => {
        loom::thread_local!(static $name: $type = $value);
    };
}
pub(crate) use loom_thread_local as thread_local;

pub struct AccessTracker(OnceLock<loom::cell::UnsafeCell<()>>);

impl AccessTracker {
    #[expect(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn record_access(&self) {
        self.get_cell().with_mut(|_| ());
    }

    pub fn record_read(&self) {
        self.get_cell().with(|_| ());
    }

    fn get_cell(&self) -> &loom::cell::UnsafeCell<()> {
        self.0.get_or_init(|| {
            CELLS
                .with_borrow_mut(Vec::pop)
                .expect("`prepare` preallocated too few cells")
        })
    }
}

#[derive(Debug)]
pub struct AtomicUsize(OnceLock<atomic::AtomicUsize>);

impl AtomicUsize {
    pub const fn new(value: usize) -> Self {
        assert!(value == 0);
        Self(OnceLock::new())
    }
}

impl Deref for AtomicUsize {
    type Target = atomic::AtomicUsize;

    fn deref(&self) -> &Self::Target {
        let take = || {
            ATOMICS
                .with_borrow_mut(Vec::pop)
                .expect("`prepare` preallocated too few atomics")
        };
        self.0.get_or_init(take)
    }
}

#[derive(Debug)]
pub struct AtomicBool {
    value: AtomicUsize,
    /// Not tracked by loom: the threads that wait for the flag to clear, or `None` if it is clear.
    waiters: std::sync::Mutex<Option<Vec<thread::Thread>>>,
}

impl AtomicBool {
    pub const fn new(value: bool) -> Self {
        let waiters = std::sync::Mutex::new(None);
        Self {
            value: AtomicUsize::new(value as usize),
            waiters,
        }
    }

    /// Never stale, since a stale value would only cause another attempt.
    pub fn load(&self, order: Ordering) -> bool {
        self.value.fetch_or(0, order) != 0
    }

    pub fn swap(&self, value: bool, order: Ordering) -> bool {
        let previous = self.value.swap(value.into(), order) != 0;
        self.update_waiters(value);
        previous
    }

    /// A swap, because loom lets a later swap read past a plain store.
    pub fn store(&self, value: bool, order: Ordering) {
        self.swap(value, order);
    }

    fn update_waiters(&self, value: bool) {
        let mut waiters = self.waiters.lock().unwrap();
        match value {
            true => _ = waiters.get_or_insert_default(),
            false => waiters
                .take()
                .iter()
                .flatten()
                .for_each(thread::Thread::unpark),
        }
    }
}

/// Blocks until `flag` is cleared. Failed attempts have no effect, and would make the model
/// unbounded.
pub fn wait_while_set(flag: &AtomicBool, _pause: impl FnOnce()) {
    let current_thread = thread::current();
    let is_set = flag
        .waiters
        .lock()
        .unwrap()
        .as_mut()
        .map(|threads| threads.push(current_thread))
        .is_some();
    match is_set {
        true => thread::park(),
        false => thread::yield_now(),
    }
}

pub const IS_LOOM: bool = true;

#[derive(Debug)]
pub struct Mutex<T>(OnceLock<loom::sync::Mutex<T>>);

impl Mutex<()> {
    pub const fn new((): ()) -> Self {
        Self(OnceLock::new())
    }

    pub fn lock(&self) -> LockResult<MutexGuard<'_, ()>> {
        self.0.get_or_init(Default::default).lock()
    }
}

#[derive(Debug)]
pub struct Condvar(OnceLock<loom::sync::Condvar>);

impl Condvar {
    #[expect(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn wait<'a>(&self, guard: MutexGuard<'a, ()>) -> LockResult<MutexGuard<'a, ()>> {
        self.0.get_or_init(Default::default).wait(guard)
    }

    /// The timeout expires when loom next schedules the thread.
    pub fn wait_timeout(&self, guard: MutexGuard<'_, ()>, _: Duration) -> impl Sized {
        drop(guard);
        thread::yield_now();
        std::boxed::Box::new(())
    }

    pub fn notify_all(&self) {
        self.0.get_or_init(Default::default).notify_all();
    }
}
