//! A work item in storage that C owns, and the test of whether it is initialized.

use core::{hint::cold_path, mem::MaybeUninit, ptr, ptr::NonNull, time::Duration};

use portable_atomic::Ordering::{Acquire, Relaxed, Release};
use portable_atomic::{AtomicPtr, AtomicUsize};

use super::Callback;
use super::pool::{DynWorkPool, staticpool_t};
use super::status::check_pointer;
use super::status::staticpool_status_t::{self, *};
use crate::job::{Outcome, RunContext};
use crate::node::{NodeKind, NodeRef};
use crate::work::Work;

/// The size in bytes of `staticpool_work_t` on a 32-bit target.
pub const STATICPOOL_WORK_SIZE_32: usize = 136;
/// The size in bytes of `staticpool_work_t` on a 64-bit target.
pub const STATICPOOL_WORK_SIZE_64: usize = 224;

/// A job that can run repeatedly, and never on two workers at once. It takes no queue slot, so it is
/// never rejected as full. Its members are private.
///
/// From a submission until `staticpool_work_cancel_and_wait` returns `STATICPOOL_OK`, the pool points
/// to the item, so it must not be freed, moved or overwritten. That includes its own handler.
#[derive(Debug)]
#[repr(C)]
pub struct staticpool_work_t {
    private_integers: [MaybeUninit<u64>; 6],
    private_pointers: [MaybeUninit<usize>; 22],
}

// The header asserts the same size and alignment.
const _: () = {
    let expected_size = match usize::BITS {
        32 => STATICPOOL_WORK_SIZE_32,
        _ => STATICPOOL_WORK_SIZE_64,
    };
    assert!(size_of::<staticpool_work_t>() == expected_size);
    assert!(align_of::<staticpool_work_t>() == align_of::<u64>());
    assert!(size_of::<Item>() <= size_of::<staticpool_work_t>());
    assert!(align_of::<Item>() <= align_of::<staticpool_work_t>());
};

/// The content of a [`staticpool_work_t`].
#[repr(C)] // A pointer to it is also a pointer to `work`.
pub(super) struct Item {
    pub work: Work<Callback>,
    header: Header,
}

/// The fields that are read before the item is known to be initialized. They are atomic, since an
/// interrupt may submit a zeroed item while a task initializes it.
struct Header {
    pool: AtomicPtr<staticpool_t>,
    /// The result of [`compute_checksum`], if the item is initialized.
    checksum: AtomicUsize,
}

/// The result never equals `pool`, as the `checksum` of zeroed or filled storage does. It differs for a
/// copy, and for a former item whose `pool` has been overwritten.
#[inline(always)]
fn compute_checksum(item: NonNull<Item>, pool: *const staticpool_t) -> usize {
    item.addr().get() ^ pool.addr()
}

impl Item {
    /// # Safety
    /// `work` must be null, or point to storage that is zeroed or holds an item or a copy of one. An
    /// item must stay valid until its pool has released it and the result is no longer used.
    #[inline(always)]
    pub unsafe fn from_pointer(
        work: *const staticpool_work_t,
    ) -> Result<&'static Self, staticpool_status_t> {
        // SAFETY: the caller guarantees the same.
        unsafe { Self::load_with_pool(work) }.map(|(item, _)| item)
    }

    /// Also returns the item's pool, which the check has loaded already.
    ///
    /// # Safety
    /// As for [`from_pointer`](Self::from_pointer).
    #[inline(always)]
    pub unsafe fn load_with_pool(
        work: *const staticpool_work_t,
    ) -> Result<(&'static Self, &'static dyn DynWorkPool), staticpool_status_t> {
        let item = check_pointer(work)?.cast::<Self>();
        // SAFETY: the storage is readable, and any integers are a valid header.
        let header = unsafe { &(*item.as_ptr()).header };
        // Acquire: pairs with the last store of `initialize`.
        let (checksum, pool) = (header.checksum.load(Acquire), header.pool.load(Relaxed));
        if checksum != compute_checksum(item, pool) {
            cold_path();
            return Err(STATICPOOL_UNINITIALIZED);
        }
        // SAFETY: `initialize` has written an item to this address, for a static pool that has timers.
        Ok(unsafe { (item.as_ref(), (*pool).work_pool.unwrap_unchecked()) })
    }

    /// # Safety
    /// As for [`from_pointer`](Self::from_pointer). If `work` is initialized, no other thread may be in
    /// a call with it.
    pub unsafe fn initialize(
        work: *mut staticpool_work_t,
        pool: &'static staticpool_t,
        callback: Callback,
    ) -> Result<(), staticpool_status_t> {
        let item = check_pointer(work)?.cast::<Self>();
        let queue = pool.work_pool.ok_or(STATICPOOL_NO_TIMERS)?.get_queue();
        // SAFETY: the caller guarantees it.
        if let Ok(previous) = unsafe { Self::from_pointer(work) } {
            previous.try_invalidate().ok_or(STATICPOOL_IN_USE)?;
        }
        // SAFETY: the function is that of a `Work<Callback>`.
        let work =
            unsafe { Work::with_run_function(queue, NodeKind::Work, callback, run_callback) };
        // SAFETY: no pool points to the storage, and a concurrent call reads only the header until the
        // checksum is stored.
        let header = unsafe {
            item.cast().write(work);
            &(*item.as_ptr()).header
        };
        header.pool.store(ptr::from_ref(pool).cast_mut(), Relaxed);
        header.checksum.store(compute_checksum(item, pool), Release);
        Ok(())
    }

    /// Makes the item uninitialized, and returns true, if its pool releases it without a wait.
    fn try_invalidate(&'static self) -> bool {
        let try_release = || self.get_pool().try_release_work(self.work.get_node());
        if !try_release() {
            return false;
        }
        // An interrupt can submit the item until this store, so the test is repeated.
        let checksum = self.header.checksum.load(Relaxed);
        self.header.checksum.store(0, Relaxed);
        let is_released = try_release();
        if !is_released {
            self.header.checksum.store(checksum, Release);
        }
        is_released
    }

    /// Waits until `is_done`, and then until the pool has released the item, unless it has another run.
    pub fn wait_for_release(
        &'static self,
        timeout: Duration,
        is_done: &dyn Fn() -> bool,
    ) -> Result<(), staticpool_status_t> {
        let node = self.work.get_node();
        Ok(self.get_pool().release_work(node, timeout, is_done)?)
    }

    #[inline(always)]
    fn get_pool(&self) -> &'static dyn DynWorkPool {
        // SAFETY: `initialize` has stored a static pool that has timers, and the checksum covers it.
        unsafe {
            (*self.header.pool.load(Relaxed))
                .work_pool
                .unwrap_unchecked()
        }
    }
}

/// # Safety
/// As for `RunFunction`.
unsafe fn run_callback(node: NodeRef, context: Option<&RunContext>) -> Outcome {
    if context.is_some() {
        // SAFETY: the caller guarantees the node's type, and the item is valid while it runs.
        unsafe { Work::<Callback>::from_node(node) }
            .data()
            .call_function();
    }
    Outcome::Succeeded
}
