//! The list of a thread's joins, and the choice of which to share.

use core::{cell::Cell, iter, ptr};

use portable_atomic::{AtomicUsize, Ordering::Relaxed};

use super::JoinFrame;
use crate::backend::Backend;
use crate::executor::Executor;
use crate::spec::Spec;
use crate::util::{list::Ref, storage::Capacity, sync::thread_local};

/// A frame of any pool. It starts with the address of that.
type AnyFrame = Ref<*const ()>;

thread_local! {
    /// The thread's innermost join.
    static NEWEST_FRAME: Cell<Option<AnyFrame>> = const { Cell::new(None) };
}

#[repr(C)]
pub struct Link<S: Spec> {
    pub pool: &'static Executor<S>,
    /// The enclosing join of this thread.
    outer: Option<AnyFrame>,
    /// That of the thread's deque.
    deque_length: &'static AtomicUsize,
    /// The nested joins that have ended without sharing, which the statistics count as forks.
    private_count: Cell<usize>,
    is_returned: Cell<bool>,
}

impl<S: Spec> Link<S> {
    const IS_LAZY: bool = S::Backend::HAS_THREAD_LOCALS;

    #[inline(always)]
    pub fn new(pool: &'static Executor<S>) -> Self {
        let outer = if Self::IS_LAZY {
            NEWEST_FRAME.with(Cell::get)
        } else {
            None
        };
        let deque_length = match find_frame(pool, outer) {
            Some(older) => older.link.deque_length,
            None => pool.get_deque_length(get_deque_index(pool)),
        };
        Self {
            pool,
            outer,
            deque_length,
            private_count: Cell::new(0),
            is_returned: Cell::new(false),
        }
    }

    /// Returns whether the deque has returned the second closure, which then stays private.
    #[inline(always)]
    pub fn is_returned(&self) -> bool {
        self.is_returned.get()
    }

    /// Returns whether the deque probably has a free slot, and fewer forks than there are workers.
    #[inline(always)]
    fn needs_fork(&self) -> bool {
        self.deque_length.load(Relaxed) < S::WORKERS.min(S::Forks::COUNT)
    }
}

/// Returns `frame` if it is a join of `pool`. It must be linked, and the result is valid while it is.
#[inline(always)]
fn find_frame<'a, S: Spec>(
    pool: &Executor<S>,
    frame: Option<AnyFrame>,
) -> Option<Ref<JoinFrame<'a, S>>> {
    // SAFETY: the address identifies the pool, and so the frame's type but for its lifetime.
    frame
        .filter(|frame| ptr::addr_eq(**frame, pool))
        .map(|frame| unsafe { frame.cast() })
}

fn get_deque_index<S: Spec>(pool: &Executor<S>) -> usize {
    pool.get_worker_index().unwrap_or(S::WORKERS)
}

impl<S: Spec> JoinFrame<'_, S> {
    /// # Safety
    /// The frame must be unlinked before it is dropped or moved, and after each newer frame.
    #[inline(always)]
    pub(super) unsafe fn link_frame(&self) {
        if Link::<S>::IS_LAZY {
            // SAFETY: the caller guarantees that the frame outlives its links, and it starts with `pool`.
            NEWEST_FRAME.with(|newest| newest.set(Some(unsafe { Ref::new(self).cast() })));
        }
    }

    /// Returns the enclosing join, unless that is of another pool.
    #[inline(always)]
    fn get_older(&self) -> Option<Ref<Self>> {
        find_frame(self.link.pool, self.link.outer)
    }

    #[inline(always)]
    pub(super) fn unlink_frame(&self) {
        if !Link::<S>::IS_LAZY {
            return;
        }
        NEWEST_FRAME.with(|newest| newest.set(self.link.outer));
        let is_private = self.scope.get().is_none();
        let private_count = self
            .link
            .private_count
            .get()
            .wrapping_add(is_private.into());
        match self.get_older() {
            Some(older) => {
                older
                    .link
                    .private_count
                    .update(|count| count.wrapping_add(private_count));
                // Only a shared frame has a scope to wait for, so a panic here skips no wait.
                if is_private && self.link.needs_fork() {
                    older.share_oldest();
                }
            }
            None if private_count > 0 => self.add_to_statistics(private_count),
            None => {}
        }
    }

    #[inline(never)]
    fn add_to_statistics(&self, private_count: usize) {
        self.link
            .pool
            .lock_deque(get_deque_index(self.link.pool), |deque| {
                deque.fork_count = deque.fork_count.wrapping_add(private_count);
            });
    }

    #[inline(always)]
    pub(super) fn share_if_needed(&self) {
        if !Link::<S>::IS_LAZY {
            self.spawn_second();
        } else if self.link.needs_fork() {
            self.share_oldest();
        }
    }

    /// It never runs the closure, since the first may be running on this thread and hold a lock.
    fn share_second(&self) {
        let (scope, job) = self.create_scope();
        self.link.is_returned.set(!scope.try_push_job(job));
    }

    #[cold]
    fn share_oldest(&self) {
        while self.scope.get().is_none() && self.link.needs_fork() {
            let older_frames = iter::successors(self.get_older(), |frame| frame.get_older());
            match older_frames
                .take_while(|frame| frame.scope.get().is_none())
                .last()
            {
                Some(oldest) => oldest.share_second(),
                None => self.share_second(),
            }
        }
    }
}
