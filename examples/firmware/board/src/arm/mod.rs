//! The Cortex-M boards.

#[cfg(two_cores)]
mod an521;

#[cfg(two_cores)]
pub use an521::*;
use cortex_m::peripheral::{NVIC, syst::SystClkSource};
use cortex_m::{Peripherals, asm, interrupt::InterruptNumber};
pub use cortex_m_rt::entry;
use cortex_m_rt::exception;
use staticpool::backend::Chip;

use crate::FunctionCell;

/// Interrupts that no device of these boards raises.
pub const SPARE: [u16; 3] = [29, 30, 31];
const TRIGGERED_IRQ: u16 = 28;

/// `SysTick`, then the interrupts.
static HANDLERS: [FunctionCell; 33] = [const { FunctionCell::new() }; 33];

pub struct Board;
impl Chip for Board {}

#[derive(Clone, Copy)]
pub struct Irq(pub u16);

// SAFETY: each value always returns the same number.
unsafe impl InterruptNumber for Irq {
    fn number(self) -> u16 {
        self.0
    }
}

#[exception]
unsafe fn DefaultHandler(irq: i16) {
    match HANDLERS.get((irq + 1) as usize) {
        Some(handler) => handler.call(),
        None => crate::exit(5),
    }
}

#[exception(trampoline = false)]
unsafe fn HardFault() -> ! {
    crate::exit(6)
}

#[cfg(not(two_cores))]
pub fn get_core_index() -> usize {
    0
}

/// Resets the whole system. QEMU leaves the memory as it is.
pub fn reset() -> ! {
    cortex_m::peripheral::SCB::sys_reset()
}

/// Whether the caller is an interrupt, or has masked any.
pub fn is_blocking_interrupts() -> bool {
    #[cfg(target_has_atomic = "32")]
    if cortex_m::register::basepri::read() != 0 {
        return true;
    }
    cortex_m::register::primask::read().is_inactive()
        || Board::INTERRUPT.is_some_and(|interrupt| interrupt() != 0)
}

/// Replaces the `#[interrupt]` attribute of a real chip's crate.
pub fn set_handler(irq: u16, handler: fn()) {
    HANDLERS[usize::from(irq) + 1].set(handler);
}

pub fn enable(irq: u16, priority: u8, handler: fn()) {
    set_handler(irq, handler);
    // SAFETY: no critical section here relies on an interrupt's own mask or priority.
    unsafe {
        Peripherals::steal().NVIC.set_priority(Irq(irq), priority);
        NVIC::unmask(Irq(irq));
    }
}

/// Takes effect before the next instruction, if the interrupt is urgent enough.
#[inline]
pub fn pend(irq: u16) {
    NVIC::pend(Irq(irq));
    asm::dsb();
    asm::isb();
}

pub(crate) fn trigger_interrupt(handler: fn()) {
    enable(TRIGGERED_IRQ, 0x80, handler);
    pend(TRIGGERED_IRQ);
}

/// Calls `handler` in an interrupt, about every `micros` microseconds.
pub fn start_timer(micros: u32, handler: fn()) {
    HANDLERS[0].set(handler);
    // SAFETY: nothing else uses SysTick in a program that calls this.
    let mut timer = unsafe { Peripherals::steal() }.SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(micros * 25);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
}

/// One of the two timers of the MPS2 boards.
#[derive(Clone, Copy)]
pub struct Alarm(pub u16);

impl Alarm {
    pub const COUNT: u16 = 2;
    pub const HERTZ: u32 = if cfg!(two_cores) {
        20_000_000
    } else {
        25_000_000
    };
    const BASE_ADDRESS: usize = if cfg!(two_cores) {
        0x5000_0000
    } else {
        0x4000_0000
    };
    const FIRST_IRQ: u16 = if cfg!(two_cores) { 3 } else { 8 };

    fn get_register(self, index: usize) -> *mut u32 {
        (Self::BASE_ADDRESS + 0x1000 * usize::from(self.0 & 1) + 4 * index) as _
    }

    fn write_register(self, index: usize, value: u32) {
        // SAFETY: these are the timer's registers.
        unsafe { self.get_register(index).write_volatile(value) };
    }

    pub fn get_irq(self) -> u16 {
        Self::FIRST_IRQ + self.0
    }

    pub fn enable(self, priority: u8, handler: fn()) {
        enable(self.get_irq(), priority, handler);
    }

    /// Interrupts once, after `ticks`. The handler must call `stop` or `set`.
    pub fn set(self, ticks: u32) {
        self.stop();
        self.write_register(2, u32::MAX);
        self.write_register(1, ticks);
        self.write_register(0, 0b1001);
    }

    /// Starts counting indefinitely, with no interrupt.
    pub fn start_free_running(self) {
        self.write_register(2, u32::MAX);
        self.write_register(1, u32::MAX);
        self.write_register(0, 1);
    }

    /// The ticks since [`start_free_running`](Self::start_free_running), wrapping.
    pub fn read_count(self) -> u32 {
        // SAFETY: this is the timer's value register.
        !unsafe { self.get_register(1).read_volatile() }
    }

    pub fn stop(self) {
        self.write_register(0, 0);
        self.write_register(3, 1);
    }
}
