//! Spans of 100 instructions, against which xtask checks its reading of the trace.

#![no_std]
#![no_main]

use core::arch::asm;

use firmware_bench::{emit_marker, print_result};

#[board::entry]
fn main() -> ! {
    // SAFETY: it calls `emit_marker`, reads a register of the NVIC, and leaves interrupts unmasked.
    #[cfg(target_arch = "arm")]
    unsafe {
        // A device read makes QEMU restart the instruction. The nested section must not end
        // the masked interval, which is the 25 instructions after the first `cpsid`.
        asm!(
            "bl {marker}",
            "ldr r0, [r1]",
            "cpsid i",
            "mrs r0, PRIMASK",
            "cpsid i",
            "msr PRIMASK, r0",
            ".rept 20", "nop", ".endr",
            "movs r0, #0",
            "msr PRIMASK, r0",
            ".rept 73", "nop", ".endr",
            "bl {marker}",
            marker = sym emit_marker,
            in("r1") 0xE000_E100_u32,
            clobber_abi("C"),
        );
    }
    // SAFETY: it only calls `emit_marker`.
    #[cfg(target_arch = "riscv32")]
    unsafe {
        asm!(
            "jal {marker}", ".rept 100", "nop", ".endr", "jal {marker}",
            marker = sym emit_marker,
            clobber_abi("C"),
        );
    }
    print_result("known", 1);

    // SAFETY: as above, with the mask that FreeRTOS uses, which the Cortex-M0 lacks.
    #[cfg(all(target_arch = "arm", target_has_atomic = "32"))]
    unsafe {
        asm!(
            "bl {marker}",
            "msr BASEPRI, r1",
            ".rept 24", "nop", ".endr",
            "msr BASEPRI, r2",
            ".rept 74", "nop", ".endr",
            "bl {marker}",
            marker = sym emit_marker,
            in("r1") 0x40,
            in("r2") 0,
            clobber_abi("C"),
        );
        print_result("known, with BASEPRI", 1);
    }
    board::exit(0)
}
