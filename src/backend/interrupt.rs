//! Cortex-M with no RTOS: a spare interrupt is the worker.

use core::marker::PhantomData;

use cortex_m::{interrupt::InterruptNumber, peripheral::NVIC};

use super::{Backend, Chip, ChipClock, ChipContext, CriticalSection, Native, NoWait};
use super::{Poller, Polling, WorkerSettings};
use crate::error::Refused;
use crate::util::{lock::Lock, storage::ConstInit};

/// The backend that pends interrupt number `IRQ` when there is a job. A pool on a higher-priority
/// interrupt preempts the jobs of a pool on a lower-priority interrupt, on the same stack.
///
/// The interrupt's handler must call [`poll`](crate::Executor::poll). Enable the interrupt with
/// [`enable_interrupt`](crate::Executor::enable_interrupt), unless a framework such as RTIC does.
/// [`start`](crate::Executor::start) does not write to the NVIC: it fails if the interrupt is
/// disabled, or if [`Config::PRIORITY`](crate::Config::PRIORITY) is set and differs from the
/// interrupt's priority. Otherwise this backend is like [`Polled`](super::Polled). `preempt.rs` and
/// `rtic.rs` in `examples/firmware/src/bin` are complete programs.
#[derive(Debug)]
pub struct Interrupt<const IRQ: u16, H: Chip = Native>(PhantomData<fn() -> H>);

#[derive(Clone, Copy)]
struct IrqNumber(u16);

// SAFETY: each value always returns the same number.
unsafe impl InterruptNumber for IrqNumber {
    fn number(self) -> u16 {
        self.0
    }
}

/// Returns the bits of a priority byte that the chip implements.
fn read_implemented_priority_bits() -> u8 {
    cfg_select! {
        basepri => cortex_m::interrupt::free(|_| {
            use cortex_m::register::basepri;
            let previous = basepri::read();
            // SAFETY: PRIMASK masks all interrupts until BASEPRI has its previous value again.
            unsafe {
                basepri::write(u8::MAX);
                let implemented_bits = basepri::read();
                basepri::write(previous);
                implemented_bits
            }
        }),
        // ARMv6-M and ARMv8-M Baseline always implement two.
        _ => 0xC0,
    }
}

impl<const IRQ: u16, H: Chip> Interrupt<IRQ, H> {
    /// # Safety
    /// As for `Executor::enable_interrupt`.
    pub(crate) unsafe fn enable_interrupt(priority: Option<u8>) {
        // `NVIC::set_priority` needs the `Peripherals` singleton, which belongs to the application.
        const PRIORITY_REGISTERS: *mut u32 = 0xE000_E400_usize as _;
        let priority = u32::from(priority.unwrap_or(u8::MAX));
        let shift = IRQ % 4 * 8;
        // SAFETY: `IRQ` is below 496, so the word is a priority register, and the caller guarantees
        // that no lock depends on this interrupt. ARMv6-M allows only word accesses, so the
        // critical section protects the priorities of the word's other three interrupts.
        CriticalSection.with(|| unsafe {
            let register = PRIORITY_REGISTERS.wrapping_add(usize::from(IRQ / 4));
            register
                .write_volatile(register.read_volatile() & !(0xFF << shift) | priority << shift);
            NVIC::unmask(IrqNumber(IRQ));
        });
    }
}

// SAFETY: it has no threads, and nothing waits.
unsafe impl<const IRQ: u16, H: Chip> Backend for Interrupt<IRQ, H> {
    const NOTIFIES_UNDER_LOCK: bool = false;

    type Lock = CriticalSection;
    type Clock = ChipClock<H>;
    type Context = ChipContext<H>;
    type Workers = Polling<Self>;
    type Wait = NoWait;
}

impl<const IRQ: u16, H: Chip> ConstInit for Interrupt<IRQ, H> {
    const INIT: Self = {
        assert!(
            cfg!(cortex_m),
            "the `Interrupt` backend needs a Cortex-M: use `Stepped` in tests"
        );
        assert!(IRQ < 496, "no Cortex-M has this interrupt: lower IRQ");
        Self(PhantomData)
    };
}

impl<const IRQ: u16, H: Chip> Poller for Interrupt<IRQ, H> {
    fn start_poller(&self, settings: WorkerSettings) -> Result<(), Refused> {
        let has_priority = |priority| {
            NVIC::get_priority(IrqNumber(IRQ)) == priority & read_implemented_priority_bits()
        };
        (NVIC::is_enabled(IrqNumber(IRQ)) && settings.priority.is_none_or(has_priority))
            .ok_or(Refused)
    }

    #[inline]
    fn request_poll(&self) {
        NVIC::pend(IrqNumber(IRQ));
    }

    fn sleep_unless(&self, is_needed: impl FnOnce() -> bool) {
        H::sleep_unless(is_needed);
    }
}
