//! An element of a wait queue. It is stored on a thread's stack, or in a future.

use core::{cell::Cell, task::Waker};

use super::list::{Linked, Links, List, Ref};
use super::storage::ConstInit;

/// How to wake a waiter. `T` is the backend's wait token.
pub enum Notifier<T> {
    Thread(T),
    Task(Waker),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WaiterState {
    Unlinked,
    /// It is in a wait queue.
    Linked,
    /// A submitter that has left the queue to use a free slot, which is kept for it.
    Granted,
    /// A submitter whose wait `interrupt_blocked` has ended.
    Interrupted,
}

pub struct Waiter<T> {
    links: Links<Self>,
    pub state: Cell<WaiterState>,
    /// The context that takes it must use it.
    pub notifier: Cell<Option<Notifier<T>>>,
    pub is_task: bool,
    /// The thread will wake soon by itself, so only a half-empty queue is worth a notification.
    pub defers_wake: Cell<bool>,
}

// SAFETY: while other contexts can reach a waiter, its cells are accessed only under its queue's lock.
unsafe impl<T: Send> Sync for Waiter<T> {}
// SAFETY: as for `Sync`, and everything that it owns is `Send`.
unsafe impl<T: Send> Send for Waiter<T> {}

impl<T> Linked for Waiter<T> {
    fn get_links(&self) -> &Links<Self> {
        &self.links
    }
}

impl<T> Waiter<T> {
    pub fn new(is_task: bool) -> Self {
        Self {
            links: Links::INIT,
            state: Cell::new(WaiterState::Unlinked),
            notifier: Cell::new(None),
            is_task,
            defers_wake: Cell::new(false),
        }
    }
}

/// Waiters that are all notified of each event, one at a time, and then check their own conditions.
pub struct ObserverList<T> {
    waiting: List<Waiter<T>>,
    /// How many at the front of the list have yet to be notified of the latest event.
    unnotified_count: usize,
}

impl<T> ConstInit for ObserverList<T> {
    const INIT: Self = Self {
        waiting: List::INIT,
        unnotified_count: 0,
    };
}

impl<T> ObserverList<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    #[inline]
    pub fn has_unnotified(&self) -> bool {
        self.unnotified_count > 0
    }

    pub fn set_linked(&mut self, waiter: Ref<Waiter<T>>, is_linked: bool) {
        let state = if is_linked {
            WaiterState::Linked
        } else {
            WaiterState::Unlinked
        };
        match (waiter.state.replace(state), is_linked) {
            (WaiterState::Unlinked, true) => self.waiting.push_back(waiter),
            (WaiterState::Linked, false) => self.waiting.remove(waiter),
            _ => {}
        }
    }

    #[inline]
    pub fn record_event(&mut self) {
        self.unnotified_count = self.waiting.len();
    }

    /// Unlinks a waiter that must be notified, and returns how to do that.
    #[inline]
    pub fn pop_unnotified(&mut self) -> Option<Option<Notifier<T>>> {
        self.unnotified_count = self.unnotified_count.min(self.waiting.len());
        self.unnotified_count = self.unnotified_count.checked_sub(1)?;
        let waiter = self.waiting.pop_front()?;
        waiter.state.set(WaiterState::Unlinked);
        Some(waiter.notifier.take())
    }
}
