//! The alarm of the real-time clock, which interrupts the first hart through the PLIC.

use riscv::register::mie;

use crate::FunctionCell;

const RTC: *mut u32 = 0x0010_1000 as _;
const TIME_LOW: usize = 0;
const TIME_HIGH: usize = 1;
const ALARM_LOW: usize = 2;
const ALARM_HIGH: usize = 3;
const IRQ_ENABLED: usize = 4;
const CLEAR_ALARM: usize = 5;
const CLEAR_INTERRUPT: usize = 7;
const RTC_IRQ: usize = 11;

const PLIC_PRIORITIES: *mut u32 = 0x0C00_0000 as _;
const PLIC_ENABLE: *mut u32 = 0x0C00_2000 as _;
const PLIC_CLAIM: *mut u32 = 0x0C20_0004 as _;

static HANDLER: FunctionCell = FunctionCell::new();

/// As on the Cortex-M boards, but there is only one, so the index and the priority are ignored.
#[derive(Clone, Copy)]
pub struct Alarm(pub u16);

impl Alarm {
    pub const COUNT: u16 = 1;
    pub const HERTZ: u32 = 25_000_000;

    pub fn enable(self, _priority: u8, handler: fn()) {
        HANDLER.set(handler);
        // SAFETY: these registers enable only the alarm's interrupt.
        unsafe {
            RTC.add(IRQ_ENABLED).write_volatile(1);
            PLIC_PRIORITIES.add(RTC_IRQ).write_volatile(1);
            PLIC_ENABLE.write_volatile(1 << RTC_IRQ);
            mie::set_mext();
        }
    }

    /// Interrupts once, after `ticks`. The handler must call `stop` or `set`.
    pub fn set(self, ticks: u32) {
        self.stop();
        // SAFETY: these are the clock's registers. Reading the low word latches the high one, and
        // writing it starts the alarm.
        unsafe {
            let low = RTC.add(TIME_LOW).read_volatile();
            let nanos = u64::from(RTC.add(TIME_HIGH).read_volatile()) << 32 | u64::from(low);
            let deadline = nanos + u64::from(ticks) * u64::from(1_000_000_000 / Self::HERTZ);
            RTC.add(ALARM_HIGH).write_volatile((deadline >> 32) as u32);
            RTC.add(ALARM_LOW).write_volatile(deadline as u32);
        }
    }

    pub fn stop(self) {
        // SAFETY: these are the clock's registers.
        unsafe {
            RTC.add(CLEAR_ALARM).write_volatile(1);
            RTC.add(CLEAR_INTERRUPT).write_volatile(1);
        }
    }
}

pub(super) fn handle_interrupt() {
    // SAFETY: this claims the pending interrupt, and completes it after its handler.
    unsafe {
        let irq = PLIC_CLAIM.read_volatile();
        HANDLER.call();
        PLIC_CLAIM.write_volatile(irq);
    }
}
