//! A critical section for two cores: mask this core's interrupts, then take a spin lock.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::arch::{get_core_index, mask_interrupts, unmask_interrupts};

/// The index of the core that holds the lock, plus one.
static OWNER: AtomicUsize = AtomicUsize::new(0);

const WAS_UNMASKED: u8 = 1;
const IS_OUTERMOST: u8 = 2;

struct SpinSection;
critical_section::set_impl!(SpinSection);

// SAFETY: the mask keeps this core's interrupts out, and the lock keeps the other core out.
unsafe impl critical_section::Impl for SpinSection {
    unsafe fn acquire() -> u8 {
        let state = if mask_interrupts() { WAS_UNMASKED } else { 0 };
        let owner_id = get_core_index() + 1;
        if OWNER.load(Relaxed) == owner_id {
            return state;
        }
        while OWNER
            .compare_exchange_weak(0, owner_id, Acquire, Relaxed)
            .is_err()
        {}
        state | IS_OUTERMOST
    }

    unsafe fn release(state: u8) {
        if state & IS_OUTERMOST != 0 {
            OWNER.store(0, Release);
        }
        if state & WAS_UNMASKED != 0 {
            // SAFETY: they were unmasked when this section began.
            unsafe { unmask_interrupts() };
        }
    }
}

pub(crate) fn is_in_section() -> bool {
    OWNER.load(Relaxed) == get_core_index() + 1
}
