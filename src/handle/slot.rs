//! What one job and its handle share.
//!
//! Each of the two releases the slot once, and the second frees it. One lock protects all the slots
//! of a `Slots`. Values, wakers and callbacks are moved under it, but dropped and called outside it.

use core::cell::{Cell, UnsafeCell};
use core::mem::{self, MaybeUninit};
use core::{hint::cold_path, ptr, ptr::NonNull, task::Waker};

use super::pool::HandlePool;
use super::slots::FreeList;
use super::{JobId, JoinError, Status};
use crate::backend::{Backend, WaitToken};
use crate::failure::JobError;
use crate::fork::ScopeRunner;
use crate::job::{Job, RawTask, RunContext};
use crate::util::{list::Ref, lock::Locked, storage::Count};

/// The bits of a slot's state word. A free slot has none, and a queued job only the two holders.
pub(super) mod state {
    pub const HAS_JOB: u32 = 1 << 0;
    pub const HAS_HANDLE: u32 = 1 << 1;
    pub const STARTED: u32 = 1 << 2;
    /// The job has ended, or was cancelled before it started.
    pub const ENDED: u32 = 1 << 3;
    /// The slot stores an outcome.
    pub const HAS_OUTCOME: u32 = 1 << 4;
    pub const HAS_LISTENER: u32 = 1 << 5;
    pub const CANCEL_REQUESTED: u32 = 1 << 6;
    /// A custom policy or `shutdown_now` has taken the job out of its pool.
    pub const DETACHED: u32 = 1 << 7;
    /// The job belongs to a scope, which `SlotHeader::scope` refers to.
    pub const SCOPED: u32 = 1 << 8;
    /// The job is detached, and the caller of `shutdown_now` has it.
    pub const FETCHED: u32 = 1 << 9;
    /// The job was submitted with a delay, so no caller may run it early.
    pub const DELAYED: u32 = 1 << 10;
    /// The bits from here on hold the index plus one of the worker that runs the job, or zero.
    pub const WORKER_SHIFT: u32 = 16;
}

use state::*;

pub(super) type JobOutcome<T, E> = Result<T, JoinError<E>>;

/// A callback's three words of captures, and its slot.
pub(super) type Callback = Job<Count<4>>;

/// What to notify when the job ends.
#[repr(usize)]
pub(super) enum CompletionListener<T> {
    None = 0,
    Thread(T),
    Task(Waker),
    Callback(Callback),
}

pub(super) type SlotsLock<B> = Locked<<B as Backend>::Lock, FreeList>;

/// The part of a slot that does not depend on the job's result type.
pub(super) struct SlotHeader<B: Backend> {
    pub state: Cell<u32>,
    pub progress: Cell<u32>,
    pub generation: Cell<u32>,
    /// While the slot is free: the next one's index plus one. Otherwise its own.
    pub link: Cell<usize>,
    /// These two are written when the slot is allocated, and its holders read them without the lock.
    lock: Cell<Option<Ref<SlotsLock<B>>>>,
    pool: Cell<Option<&'static dyn HandlePool<B>>>,
    /// Valid for the handle, with `SCOPED`.
    scope: Cell<Option<NonNull<dyn ScopeRunner>>>,
    listener: Cell<CompletionListener<WaitToken<B>>>,
}

// SAFETY: the cells are accessed under the lock, or are not written while the slot has a holder.
unsafe impl<B: Backend> Sync for SlotHeader<B> {}
// SAFETY: everything that it owns is `Send`.
unsafe impl<B: Backend> Send for SlotHeader<B> {}

/// Only a holder of the slot may call these methods.
impl<B: Backend> SlotHeader<B> {
    /// `body` is this crate's code, and neither calls nor drops anything of the user's.
    #[inline(always)]
    pub fn lock_slot<R>(&self, body: impl FnOnce(&mut FreeList) -> R) -> R {
        // SAFETY: an allocated slot has a lock, and `body` does not take it again.
        unsafe { self.lock.get().unwrap_unchecked().with(body) }
    }

    #[inline(always)]
    pub fn get_pool(&self) -> &'static dyn HandlePool<B> {
        // SAFETY: an allocated slot has a pool.
        unsafe { self.pool.get().unwrap_unchecked() }
    }

    #[inline(always)]
    pub fn read_state(&self) -> u32 {
        self.lock_slot(|_| self.state.get())
    }

    /// # Safety
    /// `scope` must outlive the slot's handle.
    pub unsafe fn set_scope(&self, scope: &dyn ScopeRunner) {
        // SAFETY: only the lifetime changes, and the caller guarantees that it is long enough.
        self.scope.set(Some(unsafe {
            mem::transmute::<&dyn ScopeRunner, NonNull<dyn ScopeRunner>>(scope)
        }));
        self.lock_slot(|_| self.state.update(|state| state | SCOPED));
    }

    /// For the handle, which has read `state`. Runs the job if it belongs to a scope and no worker
    /// has taken it, and returns whether it did. Returns `None` for a job that has no scope.
    #[inline]
    pub fn try_run_scoped(&self, state: u32) -> Option<bool> {
        let scope = (state & SCOPED != 0).then(|| self.scope.get())??;
        // SAFETY: the scope outlives the handle, as the caller of `set_scope` has guaranteed.
        Some(unsafe { scope.as_ref() }.try_run_job(self.get_address()))
    }

    /// Returns the id by which the pool finds the job.
    pub fn get_address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    pub fn get_id(&self) -> JobId {
        self.lock_slot(|free_list| JobId {
            address: self.get_address(),
            instance_id: free_list.instance_id,
            generation: self.generation.get(),
        })
    }

    /// Stores `listener` if the state matches `value` in the bits of `mask`, and returns the previous
    /// one. Otherwise it returns `listener` as the error.
    pub fn replace_listener(
        &self,
        (mask, value): (u32, u32),
        listener: CompletionListener<WaitToken<B>>,
    ) -> Result<CompletionListener<WaitToken<B>>, CompletionListener<WaitToken<B>>> {
        self.lock_slot(|_| {
            if self.state.get() & mask != value {
                return Err(listener);
            }
            self.state.update(|state| state | HAS_LISTENER);
            Ok(self.listener.replace(listener))
        })
    }

    /// Must be called under the lock.
    pub fn take_listener(&self) -> CompletionListener<WaitToken<B>> {
        self.state.update(|state| state & !HAS_LISTENER);
        self.listener.replace(CompletionListener::None)
    }

    /// Clears `mask`, which includes one holder's bit, and frees the slot if that was the last.
    #[inline(always)]
    fn release_slot(&self, mask: u32, free_list: &mut FreeList) {
        self.state.update(|state| state & !mask);
        if self.state.get() & (HAS_JOB | HAS_HANDLE) == 0 {
            self.state.set(0);
            self.link
                .set(mem::replace(&mut free_list.first_free, self.link.get()));
        }
    }
}

/// On the desktop, each has its own cache lines.
#[cfg_attr(feature = "std", repr(align(64)))]
#[repr(C)]
pub(super) struct Slot<B: Backend, T, E> {
    pub header: SlotHeader<B>,
    /// Initialised while the state has `HAS_OUTCOME`.
    outcome: UnsafeCell<MaybeUninit<JobOutcome<T, E>>>,
}

// SAFETY: the outcome is accessed only under the lock, and only moves between threads.
unsafe impl<B: Backend, T: Send, E: Send> Sync for Slot<B, T, E> {}

impl<B: Backend, T, E: JobError> Slot<B, T, E> {
    pub const fn new() -> Self {
        Self {
            header: SlotHeader {
                state: Cell::new(0),
                progress: Cell::new(0),
                generation: Cell::new(0),
                link: Cell::new(0),
                lock: Cell::new(None),
                pool: Cell::new(None),
                scope: Cell::new(None),
                listener: Cell::new(CompletionListener::None),
            },
            outcome: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    /// # Safety
    /// The caller must hold `lock`, which belongs to the same `Slots`, and the slot must be free.
    #[inline(always)]
    pub unsafe fn initialize_slot(&self, lock: &SlotsLock<B>, pool: &'static dyn HandlePool<B>) {
        let header = &self.header;
        header.state.set(HAS_JOB | HAS_HANDLE);
        header.progress.set(0);
        header
            .generation
            .update(|generation| generation.wrapping_add(1));
        // SAFETY: only the slot's holders use the reference, and they borrow the `Slots`.
        header.lock.set(Some(unsafe { Ref::new(lock) }));
        header.pool.set(Some(pool));
    }

    /// Must be called under the lock. Returns `None` once the handle is gone and the job has ended.
    pub fn get_status(&self) -> Option<Status> {
        let state = self.header.state.get();
        if state & HAS_OUTCOME == 0 {
            let status = if state & STARTED == 0 {
                Status::Queued
            } else {
                Status::Running
            };
            return (state & (HAS_JOB | ENDED) == HAS_JOB).then_some(status);
        }
        // SAFETY: the state says that the outcome is initialised, and the lock is held.
        Some(match unsafe { (*self.outcome.get()).assume_init_ref() } {
            Ok(_) => Status::Succeeded,
            Err(JoinError::Cancelled) => Status::Cancelled,
            Err(JoinError::Discarded) => Status::Discarded,
            Err(_) => Status::Failed,
        })
    }

    /// Must be called under the lock, before the job has ended.
    #[inline(always)]
    pub fn store_outcome(&self, outcome: JobOutcome<T, E>) {
        // SAFETY: the lock is held, so nothing else accesses the cell.
        unsafe { self.outcome.get().write(MaybeUninit::new(outcome)) };
        self.header
            .state
            .update(|state| state | ENDED | HAS_OUTCOME);
    }

    /// Releases the job's hold, with this outcome unless the job was cancelled first.
    #[inline(always)]
    pub fn complete_job(&self, outcome: JobOutcome<T, E>) {
        let header = &self.header;
        let unstored_outcome = header.lock_slot(
            #[inline(always)]
            |_| {
                if header.state.get() & (HAS_HANDLE | HAS_LISTENER | ENDED) != HAS_HANDLE {
                    return Some(outcome);
                }
                self.store_outcome(outcome);
                header.state.update(|state| state & !HAS_JOB);
                None
            },
        );
        if let Some(outcome) = unstored_outcome {
            self.complete_and_notify(outcome);
        }
    }

    /// The slot is free before the listener runs if the job was its last holder.
    #[cold]
    pub fn complete_and_notify(&self, outcome: JobOutcome<T, E>) {
        let (header, pool) = (&self.header, self.header.get_pool());
        let complete = |free_list: &mut FreeList| {
            let mut outcome = Some(outcome);
            if let Some(outcome) =
                outcome.take_if(|_| header.state.get() & (HAS_HANDLE | ENDED) == HAS_HANDLE)
            {
                self.store_outcome(outcome);
            }
            let listener = header.take_listener();
            header.release_slot(HAS_JOB, free_list);
            let token = if let CompletionListener::Thread(token) = listener {
                Some(token)
            } else {
                None
            };
            ((listener, outcome), token)
        };
        // SAFETY: an allocated slot has a lock, `complete` does not take it again, and a waiting
        // thread takes it to remove its listener.
        let (listener, unobserved_outcome) = unsafe {
            pool.get_platform()
                .lock_and_notify(&header.lock.get().unwrap_unchecked(), complete)
        };
        match listener {
            CompletionListener::None | CompletionListener::Thread(_) => {}
            CompletionListener::Task(waker) => waker.wake(),
            CompletionListener::Callback(callback) => {
                _ = callback.run(&RunContext::new(None, |_| ()))
            }
        }
        drop_outcome(unobserved_outcome, pool);
    }

    /// Releases the handle's hold and returns the outcome, if the job has ended. Otherwise it returns
    /// the state, and releases the hold only if the handle `is_dropped`.
    #[inline(always)]
    pub fn take_outcome(&self, is_dropped: bool) -> Result<JobOutcome<T, E>, u32> {
        let header = &self.header;
        loop {
            let result = header.lock_slot(
                #[inline(always)]
                |free_list| {
                    let state = header.state.get();
                    let has_outcome = state & HAS_OUTCOME != 0;
                    if (has_outcome || is_dropped) && state & HAS_LISTENER != 0 {
                        return None;
                    }
                    // SAFETY: the state says that the outcome is initialised, and its bit is cleared.
                    let outcome =
                        has_outcome.then(|| unsafe { self.outcome.get().read().assume_init() });
                    if has_outcome || is_dropped {
                        header.release_slot(HAS_HANDLE | HAS_OUTCOME, free_list);
                    }
                    Some(outcome.ok_or(state))
                },
            );
            match result {
                Some(result) => return result,
                None => {
                    cold_path();
                    header.clear_listener();
                }
            }
        }
    }
}

impl<B: Backend> SlotHeader<B> {
    #[inline(never)]
    pub fn clear_listener(&self) {
        drop(self.lock_slot(|_| self.take_listener()));
    }
}

/// Drops an outcome that no handle will return, and reports its error.
pub(super) fn drop_outcome<B: Backend, T, E: JobError>(
    outcome: Option<JobOutcome<T, E>>,
    pool: &'static dyn HandlePool<B>,
) {
    if let Some(Err(JoinError::Failed(error))) = &outcome {
        pool.report_unobserved_error(error);
    }
}
