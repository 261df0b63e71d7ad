//! The second core of the mps2-an521.

use cortex_m::{asm, interrupt, peripheral::NVIC, register::primask};
use staticpool::backend::Cores;

use super::{Board, Irq};
use crate::FunctionCell;

const CPU_ID: *const usize = 0x5001_F000 as _;
const SECOND_VECTORS: *mut usize = 0x5002_1114 as _;
const CPU_WAIT: *mut u32 = 0x5002_1118 as _;
const VTOR: *mut usize = 0xE000_ED08_usize as _;
/// For each core, four registers: status, set, clear and a gap.
const MAILBOXES: *mut u32 = 0x5000_3000 as _;
pub const MAILBOX_IRQ: Irq = Irq(6);

pub fn get_core_index() -> usize {
    // SAFETY: reading this register only returns the index of the core.
    unsafe { CPU_ID.read_volatile() }
}

/// Returns whether interrupts were unmasked.
pub(crate) fn mask_interrupts() -> bool {
    let were_unmasked = primask::read().is_active();
    interrupt::disable();
    were_unmasked
}

pub(crate) use interrupt::enable as unmask_interrupts;

/// Call it once.
pub fn start_second_core(main: fn()) {
    #[repr(align(1024))]
    struct Aligned<const WORDS: usize>([usize; WORDS]);
    static mut STACK: Aligned<8192> = Aligned([0; 8192]);
    static mut BOOT: Aligned<2> = Aligned([0; 2]);
    static MAIN: FunctionCell = FunctionCell::new();

    extern "C" fn reset() -> ! {
        // SAFETY: the first core's vectors, at the start of flash, serve this one too.
        unsafe { VTOR.write_volatile(0x1000_0000) };
        MAIN.call();
        crate::exit(7)
    }

    MAIN.set(main);
    // SAFETY: only the second core, which has yet to start, uses these statics and registers.
    unsafe {
        (&raw mut BOOT.0).write_volatile([
            (&raw const STACK).add(1).addr(),
            reset as *const () as usize,
        ]);
        SECOND_VECTORS.write_volatile((&raw const BOOT).addr());
        CPU_WAIT.write_volatile(0);
    }
}

/// Acknowledges a signal to the calling core.
pub fn clear_mailbox() {
    // SAFETY: this is the core's mailbox.
    unsafe { MAILBOXES.add(4 * get_core_index() + 2).write_volatile(1) };
}

// QEMU does not sleep in `wfe`, so these use a mailbox interrupt that is never taken.
impl Cores for Board {
    fn current() -> usize {
        get_core_index()
    }

    fn wait() {
        assert!(!crate::spin_section::is_in_section());
        // SAFETY: the interrupt is enabled only while all are masked, and this is its register.
        interrupt::free(|_| unsafe {
            NVIC::unmask(MAILBOX_IRQ);
            asm::wfi();
            NVIC::mask(MAILBOX_IRQ);
            clear_mailbox();
            NVIC::unpend(MAILBOX_IRQ);
        });
    }

    fn signal(core: usize) {
        // SAFETY: this is the core's mailbox.
        unsafe { MAILBOXES.add(4 * (core & 1) + 1).write_volatile(1) };
    }
}
