//! Code that only some programs need.
//!
//! The workers of a plain pool only run queued closures and park, until the program uses a lane on
//! that pool, or pauses, resizes, shuts down or waits for it. So they reach all other code through a
//! pointer that those calls set, and the linker drops that code from a program that makes none.

use core::ptr;

use portable_atomic::{AtomicPtr, Ordering::Relaxed};

use super::Executor;
use crate::spec::Spec;
use crate::util::storage::ConstInit;

pub(super) struct SlowPath<S: Spec> {
    dispatch: fn(&'static Executor<S>),
    /// Continues a worker's loop. With threads it takes the worker index. Otherwise it takes the
    /// poll's limit, and returns the number of jobs that ran.
    pub run_worker: fn(&'static Executor<S>, usize) -> usize,
}

/// Null, or points to a `'static` table.
pub(super) struct SlowPathPointer<S: Spec>(AtomicPtr<SlowPath<S>>);

impl<S: Spec> ConstInit for SlowPathPointer<S> {
    const INIT: Self = Self(AtomicPtr::new(ptr::null_mut()));
}

impl<S: Spec> Executor<S> {
    const SLOW_PATH: &'static SlowPath<S> = &SlowPath {
        dispatch: Self::dispatch,
        run_worker: |pool, argument| {
            if S::HAS_THREADS {
                pool.run_thread::<true>(argument);
                0
            } else {
                pool.run_poll::<true>(argument, true)
            }
        },
    };

    /// Must precede any critical section after which workers need the slow path.
    #[inline(always)]
    pub(crate) fn enable_slow_path(&self) {
        if S::HAS_OPTIONAL_SLOW_PATH {
            // Relaxed: that critical section orders the store.
            self.slow_path
                .0
                .store(ptr::from_ref(Self::SLOW_PATH).cast_mut(), Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn get_slow_path(&self) -> Option<&'static SlowPath<S>> {
        // SAFETY: the pointer is null, or `enable_slow_path` has stored it.
        unsafe { self.slow_path.0.load(Relaxed).as_ref() }
    }

    /// Dispatches, unless the pool is still plain and so has no effects to apply.
    #[inline]
    pub(super) fn request_dispatch(&'static self) {
        if !S::HAS_OPTIONAL_SLOW_PATH {
            self.dispatch();
        } else if let Some(slow_path) = self.get_slow_path() {
            (slow_path.dispatch)(self);
        }
    }
}
