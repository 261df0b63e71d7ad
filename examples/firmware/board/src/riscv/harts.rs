//! The second hart.

use riscv::register::{mie, mstatus};
use staticpool::backend::Cores;

use super::{Board, SIGNALS, get_core_index};
use crate::FunctionCell;

static SECOND_MAIN: FunctionCell = FunctionCell::new();

// The second hart waits here for its signal, while the first sets memory up.
core::arch::global_asm!(
    ".section .init.mp_hook, \"ax\"",
    ".global _mp_hook",
    "_mp_hook:",
    "    beqz a0, 3f",
    "    csrsi mie, 8",
    "2:  wfi",
    "    csrr t0, mip",
    "    andi t0, t0, 8",
    "    beqz t0, 2b",
    "    csrci mie, 8",
    "3:  seqz a0, a0",
    "    ret",
);

#[unsafe(export_name = "hal_main")]
extern "C" fn start(hart: usize, first: usize, second: usize) -> ! {
    unsafe extern "C" {
        fn main(hart: usize, first: usize, second: usize) -> !;
    }
    if hart == 0 {
        // SAFETY: this is the program's entry, which riscv-rt would otherwise call itself.
        unsafe { main(hart, first, second) }
    }
    SECOND_MAIN.call();
    crate::exit(7)
}

/// Call it once.
pub fn start_second_core(main: fn()) {
    SECOND_MAIN.set(main);
    Board::signal(1);
}

/// Returns whether interrupts were unmasked.
pub(crate) fn mask_interrupts() -> bool {
    let were_unmasked = mstatus::read().mie();
    riscv::interrupt::disable();
    core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::SeqCst);
    were_unmasked
}

pub(crate) use riscv::interrupt::enable as unmask_interrupts;

impl Cores for Board {
    fn current() -> usize {
        get_core_index()
    }

    fn wait() {
        assert!(!crate::spin_section::is_in_section());
        // SAFETY: the interrupt is enabled only while all are masked, and this is its register.
        riscv::interrupt::free(|| unsafe {
            mie::set_msoft();
            riscv::asm::wfi();
            mie::clear_msoft();
            SIGNALS.add(get_core_index()).write_volatile(0);
            riscv::asm::fence();
        });
    }

    fn signal(core: usize) {
        riscv::asm::fence();
        // SAFETY: this is the hart's register.
        unsafe { SIGNALS.add(core & 1).write_volatile(1) };
    }
}
