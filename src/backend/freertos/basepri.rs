//! The lock of a single-core kernel, inline.

// SAFETY: this matches the C definition.
unsafe extern "C" {
    /// An SMP kernel does not define it, so the linker reports this name.
    #[link_name = "staticpool_get_ceiling_unless_smp_which_needs_feature_freertos_smp"]
    fn staticpool_get_ceiling() -> u32;
}

/// Calls `staticpool_get_ceiling`, and returns its result in r3. It preserves r0 to r2, so a lock
/// that never calls it does not have to spill the arguments of its caller.
///
/// # Safety
/// Only assembly code may call it, since it does not follow the C calling convention.
// SAFETY: it restores every register that it pushes, and four words keep the stack aligned.
#[unsafe(naked)]
unsafe extern "C" fn load_ceiling() {
    core::arch::naked_asm!(
        "push {{r0-r2, lr}}",
        "bl {get_ceiling}",
        "mov r3, r0",
        "pop {{r0-r2, pc}}",
        get_ceiling = sym staticpool_get_ceiling,
    )
}

/// Returns the value that the kernel's port writes to BASEPRI. The shim defines it as the address
/// of a symbol, or defines 0 there if it must be called.
#[inline(always)]
fn get_ceiling() -> u32 {
    let ceiling;
    // SAFETY: the outputs are all the registers that `load_ceiling` may change, and the shim's
    // function may be called in any context.
    unsafe {
        core::arch::asm!(
            "movw r3, #:lower16:staticpool_ceiling",
            "cbnz r3, 2f",
            "bl {load_ceiling}",
            "2:",
            load_ceiling = sym load_ceiling,
            out("r3") ceiling,
            out("r12") _,
            out("lr") _,
            out("q0") _,
            out("q1") _,
            out("q2") _,
            out("q3") _,
        );
    }
    ceiling
}

/// # Safety
/// The caller must pass the result to `restore_mask`.
#[inline(always)]
pub unsafe fn raise_mask() -> u32 {
    let ceiling = get_ceiling();
    let previous;
    // SAFETY: this only masks interrupts.
    unsafe {
        #[cfg(not(maybe_cortex_m7))]
        core::arch::asm!(
            "mrs {previous}, BASEPRI",
            "msr BASEPRI_MAX, {ceiling}",
            previous = out(reg) previous,
            ceiling = in(reg) ceiling,
            options(nostack, preserves_flags),
        );
        // An early Cortex-M7 can take one more interrupt unless all are masked (erratum 837070).
        #[cfg(maybe_cortex_m7)]
        core::arch::asm!(
            "mrs {primask}, PRIMASK",
            "cpsid i",
            "mrs {previous}, BASEPRI",
            "msr BASEPRI_MAX, {ceiling}",
            "dsb",
            "isb",
            "msr PRIMASK, {primask}",
            primask = out(reg) _,
            previous = out(reg) previous,
            ceiling = in(reg) ceiling,
            options(nostack, preserves_flags),
        );
    }
    previous
}

/// # Safety
/// `previous` must be the result of the innermost `raise_mask`.
#[inline(always)]
pub unsafe fn restore_mask(previous: u32) {
    // SAFETY: the caller passes the previous value of the mask.
    unsafe {
        core::arch::asm!("msr BASEPRI, {}", in(reg) previous, options(nostack, preserves_flags))
    }
}
