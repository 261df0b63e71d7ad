//! A lock that may be held during an erase, since its waiters block or suspend.
//!
//! Threads acquire it in FIFO order, and so do tasks. Threads have precedence, since a thread that
//! waited behind a task might be the worker that has to poll it.
//!
//! A waiter stores its notifier in the same critical section in which it fails to acquire the lock.
//! Whoever leaves the lock free notifies the first waiter. So no notification is lost.

use core::ops::{Deref, DerefMut};
use core::task::Poll;
use core::{cell::UnsafeCell, future::poll_fn, time::Duration};

use super::Error;
use crate::backend::{Backend, Context, Platform, Wait, WaitToken};
use crate::util::list::{List, Ref};
use crate::util::waiter::{Notifier, Waiter, WaiterState};
use crate::util::{lock::Locked, storage::ConstInit, sync::AccessTracker};

type WaiterRef<B> = Ref<Waiter<WaitToken<B>>>;

struct State<B: Backend> {
    is_locked: bool,
    /// The threads, and the tasks.
    wait_queues: [List<Waiter<WaitToken<B>>>; 2],
}

impl<B: Backend> State<B> {
    fn get_first_waiter(&self) -> Option<WaiterRef<B>> {
        self.wait_queues.iter().find_map(List::front)
    }

    fn remove_waiter(&mut self, waiter: WaiterRef<B>) {
        if waiter.state.replace(WaiterState::Unlinked) == WaiterState::Linked {
            self.wait_queues[usize::from(waiter.is_task)].remove(waiter);
        }
    }
}

pub(super) struct Mutex<B: Backend, T> {
    platform: Platform<B>,
    state: Locked<B::Lock, State<B>>,
    tracker: AccessTracker,
    data: UnsafeCell<T>,
}

// SAFETY: only the holder of a guard accesses `data`, and the lock of `state` orders successive ones.
unsafe impl<B: Backend, T: Send> Sync for Mutex<B, T> {}

impl<B: Backend, T> Mutex<B, T> {
    pub const fn new(data: T) -> Self {
        Self {
            platform: Platform::INIT,
            state: Locked::new(State {
                is_locked: false,
                wait_queues: ConstInit::INIT,
            }),
            tracker: AccessTracker::new(),
            data: UnsafeCell::new(data),
        }
    }

    /// Blocks for at most `timeout`, since the holder may be preempted indefinitely. It rejects a call
    /// from an interrupt, even if the lock is free.
    pub fn lock<E>(&'static self, timeout: Duration) -> Result<Guard<B, T>, Error<E>> {
        self.reject_interrupt()?;
        // SAFETY: the closure accesses only the state.
        let is_acquired = unsafe {
            self.state.with(|state| {
                state.wait_queues[0].is_empty() && !core::mem::replace(&mut state.is_locked, true)
            })
        };
        match is_acquired {
            true => Ok(self.create_guard()),
            false if B::Wait::IS_PRESENT => self.lock_contended(timeout),
            false => Err(Error::WouldDeadlock),
        }
    }

    #[cold]
    fn lock_contended<E>(&'static self, timeout: Duration) -> Result<Guard<B, T>, Error<E>> {
        let deadline = self.platform.get_timeout_tick(timeout);
        let waiter = Waiter::new(false);
        let registration = Registration {
            mutex: self,
            waiter: &waiter,
        };
        loop {
            let token = self.platform.prepare_wait().ok_or(Error::WouldDeadlock)?;
            if let Some(guard) = registration.try_lock(Notifier::Thread(token)) {
                return Ok(guard);
            }
            if self.platform.has_passed(deadline) {
                return Err(Error::TimedOut);
            }
            self.platform.block_until(token, deadline);
        }
    }

    pub async fn lock_async<E>(&'static self) -> Result<Guard<B, T>, Error<E>> {
        self.reject_interrupt()?;
        let waiter = Waiter::new(true);
        let registration = Registration {
            mutex: self,
            waiter: &waiter,
        };
        let acquire = poll_fn(|context| {
            let guard = registration.try_lock(Notifier::Task(context.waker().clone()));
            guard.map_or(Poll::Pending, Poll::Ready)
        });
        Ok(acquire.await)
    }

    fn reject_interrupt<E>(&self) -> Result<(), Error<E>> {
        (!self.platform.context.is_in_interrupt()).ok_or(Error::InInterrupt)
    }

    fn create_guard(&'static self) -> Guard<B, T> {
        self.tracker.record_access();
        Guard(self)
    }

    /// Calls `change` under the lock, and then notifies the first waiter if the mutex is free.
    #[inline]
    fn change_and_notify(&self, change: impl FnOnce(&mut State<B>)) {
        // SAFETY: both callers' closures access only the state, and a waiter takes this lock to leave it.
        let waker = unsafe {
            self.platform.lock_and_notify(&self.state, |state| {
                change(state);
                let first = state.get_first_waiter().filter(|_| !state.is_locked);
                match first.and_then(|first| first.notifier.take()) {
                    Some(Notifier::Thread(token)) => (None, Some(token)),
                    Some(Notifier::Task(waker)) => (Some(waker), None),
                    None => (None, None),
                }
            })
        };
        waker.into_iter().for_each(core::task::Waker::wake);
    }
}

/// Unlinks its waiter when it is dropped. Both are locals of a function or of a pinned future, so that
/// happens before the waiter's memory is reused.
struct Registration<'a, B: Backend, T: 'static> {
    mutex: &'static Mutex<B, T>,
    waiter: &'a Waiter<WaitToken<B>>,
}

impl<B: Backend, T> Registration<'_, B, T> {
    fn get_waiter(&self) -> WaiterRef<B> {
        // SAFETY: `drop` unlinks the waiter, also during unwinding.
        unsafe { Ref::new(self.waiter) }
    }

    /// Enqueues the waiter, and acquires the lock if that is free and the waiter is first.
    fn try_lock(&self, notifier: Notifier<WaitToken<B>>) -> Option<Guard<B, T>> {
        let waiter = self.get_waiter();
        // SAFETY: the closure accesses only the state and the waiter. It drops no waker.
        let (is_acquired, _previous_notifier) = unsafe {
            self.mutex.state.with(|state| {
                if waiter.state.replace(WaiterState::Linked) == WaiterState::Unlinked {
                    state.wait_queues[usize::from(waiter.is_task)].push_back(waiter);
                }
                let is_acquired = !state.is_locked && state.get_first_waiter() == Some(waiter);
                if is_acquired {
                    state.is_locked = true;
                    state.remove_waiter(waiter);
                }
                (is_acquired, waiter.notifier.replace(Some(notifier)))
            })
        };
        is_acquired.then(|| self.mutex.create_guard())
    }
}

impl<B: Backend, T> Drop for Registration<'_, B, T> {
    fn drop(&mut self) {
        self.mutex
            .change_and_notify(|state| state.remove_waiter(self.get_waiter()));
    }
}

pub(super) struct Guard<B: Backend, T: 'static>(&'static Mutex<B, T>);

impl<B: Backend, T> Deref for Guard<B, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: only one guard exists at a time. Guards are private, and none is shared between threads.
        unsafe { &*self.0.data.get() }
    }
}

impl<B: Backend, T> DerefMut for Guard<B, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: only one guard exists at a time.
        unsafe { &mut *self.0.data.get() }
    }
}

impl<B: Backend, T> Drop for Guard<B, T> {
    fn drop(&mut self) {
        self.0.change_and_notify(|state| state.is_locked = false);
    }
}
