//! The kernel's tick count, current task and waits.

use core::num::NonZeroU32;

use super::shim::*;
use crate::backend::{Chip, Context, Native, TickSource, Wait};
use crate::util::storage::ConstInit;

pub struct Kernel;

impl ConstInit for Kernel {
    const INIT: Self = Self;
}

/// Converts `timeout` to kernel ticks. A timeout above the kernel's range is clamped, and expires
/// early.
#[inline]
pub fn to_kernel_timeout(timeout: Option<u64>) -> u32 {
    timeout.map_or(WAIT_FOREVER, |ticks| {
        ticks.min((WAIT_FOREVER - 1).into()) as u32
    })
}

impl TickSource for Kernel {
    const CAN_LAG: bool = true;

    #[inline]
    fn get_rate(&self) -> NonZeroU32 {
        staticpool_get_tick_rate()
    }

    #[inline]
    fn read_ticks(&self) -> u64 {
        staticpool_read_ticks()
    }

    /// If a task finds the scheduler running, it is still running when the task reads the count.
    #[inline]
    fn read_base_tick(&self) -> Option<u64> {
        (!staticpool_is_tick_count_stale()).then(|| staticpool_read_ticks() + 1)
    }

    #[inline]
    fn count_ticks_until(&self, deadline: u64) -> Option<u64> {
        Some(deadline.saturating_sub(staticpool_read_ticks()))
    }
}

impl Context for Kernel {
    const DETECTS_INTERRUPTS: bool = true;

    #[inline]
    fn is_in_interrupt(&self) -> bool {
        match Native::INTERRUPT {
            Some(get_number) if cfg!(cortex_m) => get_number() != 0,
            _ => staticpool_is_in_interrupt(),
        }
    }

    /// A worker's task handle points into its slot.
    fn get_worker_index<T>(&self, slots: &[T]) -> Option<usize> {
        let offset = staticpool_get_current_task()
            .addr()
            .wrapping_sub(slots.as_ptr().addr());
        (offset < size_of_val(slots) && !self.is_in_interrupt()).then(|| offset / size_of::<T>())
    }

    #[inline]
    fn run_as_worker<R>(&self, _: usize, body: impl FnOnce() -> R) -> R {
        body()
    }
}

/// The result of `staticpool_prepare_wait`.
#[derive(Clone, Copy)]
pub struct WaitToken(usize);

impl Wait for Kernel {
    const WAKE_BATCH_TICKS: u64 = 0;

    type Token = WaitToken;
    type ThreadId = usize;

    fn get_thread_id(&self) -> usize {
        staticpool_get_current_task().addr()
    }

    fn can_block(&self) -> bool {
        staticpool_can_block()
    }

    fn prepare_wait(&self) -> WaitToken {
        WaitToken(staticpool_prepare_wait())
    }

    fn block_thread(&self, token: WaitToken, timeout: Option<u64>) {
        staticpool_block(to_kernel_timeout(timeout), token.0);
    }

    unsafe fn notify_thread(&self, token: WaitToken) {
        // SAFETY: the caller holds the lock, and guarantees that the task is still waiting, so it
        // has not been deleted.
        unsafe { staticpool_notify(token.0) }
    }
}
