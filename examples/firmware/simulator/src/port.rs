//! The simulator's interrupt and critical section.

use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::{hint::spin_loop, ptr::null_mut};

type Handler<'a> = &'a (dyn Fn() + Sync);

static PENDING_HANDLER: AtomicPtr<Handler> = AtomicPtr::new(null_mut());

/// The tick, which is a signal handler, is the port's only interrupt.
// SAFETY: this is the name of the kernel's hook, and nothing else defines it.
#[unsafe(export_name = "vApplicationTickHook")]
extern "C" fn on_tick() {
    // SAFETY: `run_in_interrupt` does not return while the pointer is set.
    if let Some(handler) = unsafe { PENDING_HANDLER.load(SeqCst).as_ref() } {
        handler();
        PENDING_HANDLER.store(null_mut(), SeqCst);
    }
}

/// Runs `handler` in a tick, and returns when it has ended.
pub fn run_in_interrupt(handler: Handler) {
    let pointer = (&raw const handler).cast_mut().cast();
    let claim = || PENDING_HANDLER.compare_exchange(null_mut(), pointer, SeqCst, SeqCst);
    while claim().is_err() {
        spin_loop();
    }
    while PENDING_HANDLER.load(SeqCst) == pointer {
        spin_loop();
    }
}

/// A mutex of the host would deadlock when the kernel preempts its holder.
struct KernelSection;
critical_section::set_impl!(KernelSection);

// SAFETY: only tasks and the tick use it, and the kernel's critical section excludes both.
unsafe impl critical_section::Impl for KernelSection {
    unsafe fn acquire() {
        // SAFETY: the caller calls `release` afterwards.
        unsafe { kernel::enter_critical() };
    }

    unsafe fn release((): ()) {
        // SAFETY: the caller has called `acquire`.
        unsafe { kernel::exit_critical() };
    }
}
