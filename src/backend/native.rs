//! The chip capabilities that follow from the compilation target alone.

use super::Chip;

/// The compilation target. It recognises interrupts on Cortex-M, and has none under a desktop
/// operating system. It sleeps on Cortex-M and on RISC-V in machine mode. It has no clock.
#[derive(Debug)]
pub struct Native;

#[cfg(cortex_m)]
impl Chip for Native {
    const INTERRUPT: Option<fn() -> u16> = Some(|| {
        let exception: u32;
        // SAFETY: every Cortex-M has IPSR, and reading it has no effect.
        unsafe {
            core::arch::asm!(
                "mrs {}, IPSR",
                out(reg) exception,
                options(nomem, nostack, preserves_flags),
            );
        }
        exception as u16
    });

    #[inline]
    fn sleep_unless(is_needed: impl FnOnce() -> bool) {
        use core::arch::asm;
        let mask: u32;
        // SAFETY: interrupts are masked and then restored to their previous state. A masked
        // interrupt still ends `wfi`.
        unsafe {
            asm!("mrs {}, PRIMASK", "cpsid i", out(reg) mask, options(nostack));
            if !is_needed() {
                asm!("dsb", "wfi", options(nostack));
            }
            asm!("msr PRIMASK, {}", "isb", in(reg) mask, options(nostack));
        }
    }
}

#[cfg(all(
    any(target_arch = "riscv32", target_arch = "riscv64"),
    target_os = "none"
))]
impl Chip for Native {
    const INTERRUPT: Option<fn() -> u16> = None;

    #[inline]
    fn sleep_unless(is_needed: impl FnOnce() -> bool) {
        use core::arch::asm;
        const MIE_BIT: usize = 1 << 3;
        let status: usize;
        // SAFETY: as on Cortex-M.
        unsafe {
            asm!("csrrc {}, mstatus, {}", out(reg) status, in(reg) MIE_BIT, options(nostack));
            if !is_needed() {
                asm!("wfi", options(nostack));
            }
            asm!("csrs mstatus, {}", in(reg) status & MIE_BIT, options(nostack));
        }
    }
}

#[cfg(not(any(
    cortex_m,
    all(
        any(target_arch = "riscv32", target_arch = "riscv64"),
        target_os = "none"
    )
)))]
impl Chip for Native {
    const INTERRUPT: Option<fn() -> u16> =
        match cfg!(all(any(unix, windows), not(target_os = "espidf"))) {
            true => Some(|| 0),
            false => None,
        };

    fn sleep_unless(_: impl FnOnce() -> bool) {}
}
