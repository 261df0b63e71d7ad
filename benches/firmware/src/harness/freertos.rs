//! The benchmarks on FreeRTOS.

use core::{arch::asm, hint::black_box, ptr};

use crate::{Submit, run_benchmark};

pub type Backend = staticpool::backend::FreeRtos<STACK>;
pub type TimedBackend = Backend;
pub const WORKERS: usize = 2;
pub const WORKER_PRIORITY: u8 = 2;
pub const PRIORITY: Option<u8> = Some(WORKER_PRIORITY);
pub const STACK: usize = 2048;
/// The bytes of a worker's slot that hold its stack and the default task control block storage.
pub const EXCLUDED_BYTES: usize = STACK + 160;

/// Runs `main` in a task of the workers' priority.
pub fn run_main(main: fn()) -> ! {
    kernel::run(WORKER_PRIORITY.into(), main)
}

/// Stops the tick, whose interrupts would be counted, and lets new workers park.
pub fn stop_tick_and_park_workers() {
    // SAFETY: this is SysTick's control register.
    unsafe { (0xE000_E010_usize as *mut u32).write_volatile(0) };
    kernel::yield_now();
}

/// Lets the workers run until they park, and then keeps them from preempting the caller.
pub fn run_workers_until_idle() {
    kernel::set_priority(u32::from(WORKER_PRIORITY) - 1);
    kernel::set_priority(u32::from(WORKER_PRIORITY) + 1);
}

/// The workers run the jobs, so there is nothing to drain.
#[inline(always)]
pub fn run_benchmarks<S: Submit>(mut jobs: S, _drain: impl Fn()) {
    const IRQ: u16 = board::SPARE[0];
    static mut JOBS: *mut () = ptr::null_mut();
    static mut FIRST: u32 = 0;

    stop_tick_and_park_workers();
    run_benchmark::<8>("burst", |first_number| {
        jobs.submit::<8>(first_number);
        kernel::yield_now();
    });

    kernel::set_priority(1);
    // It is linked in any case, so that the harness has the same size in all programs.
    if black_box(S::IS_INTERRUPT_SAFE) {
        // SAFETY: the interrupt runs only inside `pend`, while this task touches none of these.
        unsafe {
            JOBS = (&raw mut jobs).cast();
            board::enable(IRQ, 0x80, || {
                (*JOBS.cast::<S>()).submit_from_interrupt(FIRST)
            });
            run_benchmark::<8>("interrupt burst", |first_number| {
                FIRST = first_number;
                board::pend(IRQ);
            });
        }
    }
    run_benchmark::<1>("one at a time", |first_number| {
        jobs.submit::<1>(first_number)
    });
}

/// Expires any timeout of up to a millisecond, with two tick interrupts.
#[inline]
pub fn advance_clock() {
    for _ in 0..2 {
        // SAFETY: this is the bit of ICSR that pends SysTick, and the barriers ensure that it is taken.
        unsafe {
            (0xE000_ED04_usize as *mut u32).write_volatile(1 << 26);
            asm!("dsb", "isb");
        }
    }
}
