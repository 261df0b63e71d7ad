//! The storage that users declare.

use core::{convert::Infallible, fmt};

use portable_atomic::{AtomicU32, Ordering::Relaxed};

use super::pool::HandlePool;
use super::slot::{Slot, SlotsLock};
use super::{JobId, Status};
use crate::backend::Backend;
use crate::failure::JobError;
use crate::util::lock::Locked;

/// It links slots by index, since a `Slots` may move while none is in use.
pub(super) struct FreeList {
    /// The index plus one of the first slot that was used and freed, or zero.
    pub first_free: usize,
    /// The slots from this index on have never been used.
    next_unused_index: usize,
    /// Distinguishes these slots from earlier ones at the same address on a stack.
    pub instance_id: u32,
}

/// Storage for the results of `N` jobs that return a `T`, or fail with an `E`, on any pools of the
/// backend `B`. A new one is all zero bytes. No method blocks, and interrupts may call them all.
///
/// ```
/// # use staticpool::{Pool, backend::Polled, handle::{Slots, Status}};
/// static POOL: Pool<Polled, 1, 4> = Pool::new();
/// static SLOTS: Slots<Polled, u32, 2> = Slots::new();
/// let handle = POOL.submit(&SLOTS, |_| 42).unwrap();
/// let id = handle.id();
/// assert_eq!((SLOTS.status(id), SLOTS.progress(id)), (Some(Status::Queued), Some(0)));
/// assert_eq!(handle.join(), Ok(42));
/// assert_eq!(SLOTS.status(id), None);
/// ```
pub struct Slots<B: Backend, T, const N: usize, E = Infallible> {
    lock: SlotsLock<B>,
    slots: [Slot<B, T, E>; N],
}

impl<B: Backend, T: Send, const N: usize, E: JobError + Send> Slots<B, T, N, E> {
    /// Creates `N` free slots.
    #[expect(clippy::new_without_default, reason = "it is mostly for statics")]
    pub const fn new() -> Self {
        const { assert!(N > 0, "`Slots` must hold a result: set N to 1 or more") };
        Self {
            lock: Locked::new(FreeList {
                first_free: 0,
                next_unused_index: 0,
                instance_id: 0,
            }),
            slots: [const { Slot::new() }; N],
        }
    }

    /// The job's status, or `None` if the id is stale or from other slots. It never waits.
    pub fn status(&self, id: JobId) -> Option<Status> {
        self.read_slot(id).map(|(status, _)| status)
    }

    /// Returns the progress that the job last [reported](super::Progress::report), under the same
    /// conditions.
    pub fn progress(&self, id: JobId) -> Option<u32> {
        self.read_slot(id).map(|(_, progress)| progress)
    }

    fn read_slot(&self, id: JobId) -> Option<(Status, u32)> {
        let offset = id.address.checked_sub(self.slots.as_ptr().addr())?;
        let slot = self.slots.get(offset / size_of::<Slot<B, T, E>>())?;
        let read = |free_list: &mut FreeList| {
            let is_current = (free_list.instance_id, slot.header.generation.get())
                == (id.instance_id, id.generation);
            Some((
                slot.get_status().filter(|_| is_current)?,
                slot.header.progress.get(),
            ))
        };
        // SAFETY: the closure calls nothing.
        unsafe { self.lock.with(read) }
    }

    /// Returns a slot that has two holders: a job of `pool`, and its handle.
    #[inline(always)]
    pub(super) fn allocate_slot(&self, pool: &'static dyn HandlePool<B>) -> Option<&Slot<B, T, E>> {
        let allocate = |free_list: &mut FreeList| {
            let slot = match self.slots.get(free_list.first_free.wrapping_sub(1)) {
                Some(slot) => slot,
                None => self.take_unused_slot(free_list)?,
            };
            free_list.first_free = slot.header.link.replace(free_list.first_free);
            // SAFETY: this runs under the lock, and the slot was free.
            unsafe { slot.initialize_slot(&self.lock, pool) };
            Some(slot)
        };
        // SAFETY: the closure calls nothing of the user's.
        unsafe { self.lock.with(allocate) }
    }

    /// Makes a slot that has never been used the only free one.
    #[cold]
    fn take_unused_slot(&self, free_list: &mut FreeList) -> Option<&Slot<B, T, E>> {
        let slot = self.slots.get(free_list.next_unused_index)?;
        if free_list.next_unused_index == 0 {
            free_list.instance_id = create_instance_id();
        }
        free_list.next_unused_index += 1;
        free_list.first_free = free_list.next_unused_index;
        Some(slot)
    }
}

fn create_instance_id() -> u32 {
    static NEXT_ID: AtomicU32 = AtomicU32::new(0);
    cfg_select! {
        target_has_atomic = "32" => NEXT_ID.fetch_add(1, Relaxed),
        _ => critical_section::with(|_| {
            NEXT_ID.store(NEXT_ID.load(Relaxed).wrapping_add(1), Relaxed);
            NEXT_ID.load(Relaxed)
        }),
    }
}

impl<B: Backend, T, const N: usize, E> fmt::Debug for Slots<B, T, N, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Slots").finish_non_exhaustive()
    }
}
