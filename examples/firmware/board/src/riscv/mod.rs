//! QEMU's RISC-V `virt` machine.

mod alarm;
#[cfg(two_cores)]
mod harts;

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

pub use alarm::Alarm;
#[cfg(two_cores)]
pub use harts::*;
use riscv::register::{mcause, mhartid, mie, mstatus};
pub use riscv_rt::entry;
use staticpool::backend::Chip;

use crate::FunctionCell;

const TIME: *const u64 = 0x0200_BFF8 as _;
const COMPARE: *mut u64 = 0x0200_4000 as _;
/// For each hart, whether its software interrupt is pending.
const SIGNALS: *mut u32 = 0x0200_0000 as _;

struct Hart {
    handler: FunctionCell,
    /// In ticks of 100 ns. Zero is for one interrupt only.
    period: AtomicU32,
    is_in_handler: AtomicBool,
}

static HARTS: [Hart; 2] = [const {
    Hart {
        handler: FunctionCell::new(),
        period: AtomicU32::new(0),
        is_in_handler: AtomicBool::new(false),
    }
}; 2];

pub struct Board;

impl Chip for Board {
    // RISC-V has no register for the active interrupt, and these handlers do not nest.
    const INTERRUPT: Option<fn() -> u16> =
        Some(|| HARTS[get_core_index()].is_in_handler.load(SeqCst).into());
}

pub fn get_core_index() -> usize {
    mhartid::read()
}

/// Runs the handler of the interrupt that is being taken. A kernel with its own trap handler calls it.
#[unsafe(export_name = "DefaultHandler")]
pub extern "C" fn handle_interrupt() {
    const SOFTWARE_CODE: usize = 3;
    const EXTERNAL_CODE: usize = 11;
    let hart = &HARTS[get_core_index()];
    hart.is_in_handler.store(true, SeqCst);
    match mcause::read().code() {
        SOFTWARE_CODE => {
            // SAFETY: this is the hart's register.
            unsafe { SIGNALS.add(get_core_index()).write_volatile(0) };
            hart.handler.call();
        }
        EXTERNAL_CODE => alarm::handle_interrupt(),
        _ => {
            match hart.period.load(SeqCst) {
                // SAFETY: it only masks the timer.
                0 => unsafe { mie::clear_mtimer() },
                period => set_timer(period),
            }
            hart.handler.call();
        }
    }
    hart.is_in_handler.store(false, SeqCst);
}

#[unsafe(export_name = "ExceptionHandler")]
extern "C" fn on_exception() -> ! {
    crate::exit(6)
}

fn set_timer(ticks: u32) {
    // SAFETY: these are the clock and this hart's comparator.
    unsafe {
        COMPARE
            .add(get_core_index())
            .write_volatile(TIME.read_volatile() + u64::from(ticks))
    };
}

/// Calls `handler` in an interrupt, about every `micros` microseconds.
pub fn start_timer(micros: u32, handler: fn()) {
    let hart = &HARTS[get_core_index()];
    hart.handler.set(handler);
    hart.period.store(micros * 10, SeqCst);
    set_timer(micros * 10);
    // SAFETY: this is not called inside a critical section.
    unsafe {
        mie::set_mtimer();
        mstatus::set_mie();
    }
}

/// Two harts signal each other with the software interrupt, and on one hart a kernel owns the timer.
pub(crate) fn trigger_interrupt(handler: fn()) {
    if cfg!(two_cores) {
        start_timer(0, handler);
        while mie::read().mtimer() {}
    } else {
        HARTS[0].handler.set(handler);
        // SAFETY: this is the hart's register, and this is not called inside a critical section.
        unsafe {
            mie::set_msoft();
            mstatus::set_mie();
            SIGNALS.write_volatile(1);
            while SIGNALS.read_volatile() != 0 {}
        }
    }
}
