//! Start-up, interrupts and a console for the emulated boards.

#![no_std]

#[cfg_attr(target_arch = "arm", path = "arm/mod.rs")]
#[cfg_attr(target_arch = "riscv32", path = "riscv/mod.rs")]
mod arch;
#[cfg(feature = "console")]
mod console;
#[cfg(two_cores)]
mod spin_section;

use core::sync::atomic::{AtomicPtr, Ordering::SeqCst};

pub use arch::*;
pub use semihosting::process::exit;

pub const HAS_TWO_CORES: bool = cfg!(two_cores);

/// A function that is chosen at run time.
struct FunctionCell(AtomicPtr<()>);

impl FunctionCell {
    const fn new() -> Self {
        Self(AtomicPtr::new(core::ptr::null_mut()))
    }

    fn set(&self, function: fn()) {
        self.0.store(function as *mut (), SeqCst);
    }

    #[inline]
    fn call(&self) {
        // SAFETY: it is null, or came from `set`.
        match unsafe { core::mem::transmute::<*mut (), Option<fn()>>(self.0.load(SeqCst)) } {
            Some(function) => function(),
            None => exit(4),
        }
    }
}

/// Runs `body` in an interrupt of the calling core, and returns when it has ended.
pub fn run_in_interrupt(body: &(dyn Fn() + Sync)) {
    static BODIES: [AtomicPtr<&(dyn Fn() + Sync)>; 2] =
        [const { AtomicPtr::new(core::ptr::null_mut()) }; 2];
    let body_pointer = &BODIES[get_core_index()];
    body_pointer.store((&raw const body).cast_mut().cast(), SeqCst);
    trigger_interrupt(|| {
        // SAFETY: `trigger_interrupt` returns only after this has run, so the closure is still valid.
        unsafe { (*BODIES[get_core_index()].load(SeqCst))() }
    });
}

/// Writes to the console without formatting code.
#[inline(never)]
pub fn write(bytes: &[u8]) {
    use semihosting::io::{Write, stdout};
    if stdout().and_then(|mut out| out.write_all(bytes)).is_err() {
        exit(3);
    }
}
