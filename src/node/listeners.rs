//! The async tasks that wait for a pool, and the nodes that must run once more when it shuts down.

use core::{cell::Cell, future::poll_fn, mem, task::Poll};

use portable_atomic::AtomicBool;

use super::TimerRef;
use crate::util::list::Ref;
use crate::util::storage::ConstInit;
use crate::util::unwind::defer;
use crate::util::waiter::{Notifier, ObserverList, Waiter};

/// The part of a pool's state that does not depend on its type. It is protected by the pool's lock.
pub struct Listeners {
    pub tasks: ObserverList<()>,
    /// Hooks are static, and are never unlinked.
    first_hook: Option<&'static ShutdownHook>,
    is_shutting_down: bool,
}

impl ConstInit for Listeners {
    const INIT: Self = Self {
        tasks: ConstInit::INIT,
        first_hook: None,
        is_shutting_down: false,
    };
}

impl Listeners {
    /// Links `hook` for `node`, unless it is linked. Returns false if a shutdown has begun.
    pub fn register_hook(&mut self, hook: &'static ShutdownHook, node: TimerRef) -> bool {
        if !self.is_shutting_down && hook.node.replace(Some(node)).is_none() {
            hook.next.set(self.first_hook.replace(hook));
        }
        !self.is_shutting_down
    }

    /// Rejects further hooks, and returns the first.
    pub fn begin_shutdown(&mut self) -> Option<&'static ShutdownHook> {
        self.is_shutting_down = true;
        self.first_hook
    }
}

/// Makes a node due before the pool shuts down, though it is in none of the pool's lists.
pub struct ShutdownHook {
    pub next: Cell<Option<&'static Self>>,
    /// `Some` once the hook is linked.
    pub node: Cell<Option<TimerRef>>,
    pub needs_run: Cell<bool>,
    /// Set before the node becomes due.
    pub is_triggered: AtomicBool,
}

// SAFETY: the cells are accessed only under the lock of the node's pool.
unsafe impl Sync for ShutdownHook {}

impl ShutdownHook {
    pub const fn new() -> Self {
        Self {
            next: Cell::new(None),
            node: Cell::new(None),
            needs_run: Cell::new(false),
            is_triggered: AtomicBool::new(false),
        }
    }
}

/// Awaits a condition whose changes notify the pool's observers.
///
/// # Safety
/// `lock` must call its argument with the pool's listeners under the pool's lock, and must not panic
/// before that. `check` must do the same, also with whether the condition holds, but may panic.
pub async unsafe fn await_condition(
    lock: impl Fn(&mut dyn FnMut(&mut Listeners)),
    check: impl Fn(&mut dyn FnMut(&mut Listeners, bool)),
) {
    let waiter = Waiter::new(true);
    // SAFETY: the waiter is stored in a pinned future, which cannot be moved or freed without dropping
    // the guard first.
    let waiter = unsafe { Ref::new(&waiter) };
    let _unlink = defer(|| lock(&mut |listeners| listeners.tasks.set_linked(waiter, false)));
    poll_fn(|context| {
        // The previous waker is dropped outside the lock.
        let mut notifier = Some(Notifier::Task(context.waker().clone()));
        let mut poll = Poll::Pending;
        check(&mut |listeners, is_met| {
            listeners.tasks.set_linked(waiter, !is_met);
            let previous = waiter.notifier.replace(notifier.take());
            mem::forget(mem::replace(&mut notifier, previous));
            poll = if is_met {
                Poll::Ready(())
            } else {
                Poll::Pending
            };
        });
        poll
    })
    .await;
}
