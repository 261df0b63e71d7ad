//! Replaces a peripheral access crate: a vector table with one interrupt, which runs the jobs.

use cortex_m::{asm, interrupt::InterruptNumber, peripheral::NVIC};

use crate::Submit;

pub const NVIC_PRIO_BITS: u8 = 2;

#[derive(Clone, Copy)]
pub enum Interrupt {
    SWI0,
}

pub use Interrupt as interrupt;

// SAFETY: each value always gives the same number.
unsafe impl InterruptNumber for Interrupt {
    fn number(self) -> u16 {
        self as u16
    }
}

// SAFETY: a program defines it as a handler, or `device.x` gives it the default one.
unsafe extern "C" {
    fn SWI0();
}

// SAFETY: this is the symbol name and the section that cortex-m-rt expects of the table.
#[unsafe(link_section = ".vector_table.interrupts")]
#[unsafe(no_mangle)]
static __INTERRUPTS: [unsafe extern "C" fn(); 1] = [SWI0];

/// Masks the interrupt during a burst, to emulate a higher-priority submitter.
pub struct MaskedSubmit<S>(pub S);

impl<S: Submit> Submit for MaskedSubmit<S> {
    #[inline(always)]
    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        if JOBS > 1 {
            NVIC::mask(Interrupt::SWI0);
        }
        self.0.submit::<JOBS>(first_number);
        if JOBS > 1 {
            // SAFETY: no critical section relies on this mask.
            unsafe { NVIC::unmask(Interrupt::SWI0) };
        }
        asm::isb();
    }
}
