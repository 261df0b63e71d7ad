//! Marks the spans that xtask measures in QEMU's trace, and prints `name=job_count` after each.

use core::{arch::naked_asm, hint::black_box};

use crate::job::verify_sum;

/// How many jobs a benchmark runs, unless one burst has more.
const JOBS: usize = 64;

/// A method of submitting jobs. Any function that submits one job implements it.
pub trait Submit {
    /// False if it waits for the jobs.
    const IS_INTERRUPT_SAFE: bool = true;

    /// Submits `JOBS` jobs, numbered from `first_number`.
    fn submit<const JOBS: usize>(&mut self, first_number: u32);

    /// Submits a burst, and ends the interrupt as the kernel requires.
    #[inline(always)]
    fn submit_from_interrupt(&mut self, first_number: u32) {
        self.submit::<8>(first_number);
    }
}

impl<F: FnMut(u32)> Submit for F {
    #[inline(always)]
    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        (first_number..first_number + JOBS as u32).for_each(self);
    }
}

/// Submits jobs that are due in a millisecond, calls a function in which the executor can become
/// idle, and advances the clock past the deadline.
pub struct DelayedSubmit<S, F>(pub S, pub F);

impl<S: Submit, F: Fn()> Submit for DelayedSubmit<S, F> {
    const IS_INTERRUPT_SAFE: bool = false;

    #[inline(always)]
    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        self.0.submit::<JOBS>(first_number);
        self.1();
        crate::harness::advance_clock();
    }
}

/// Measures `round`, which runs `BURST` jobs, numbered from its argument. The first span is a
/// warm-up.
#[inline(always)]
pub fn run_benchmark<const BURST: usize>(name: &str, mut round: impl FnMut(u32)) {
    let burst = BURST as u32;
    for pass in 0..black_box(2) {
        let round_count = 1 + pass * (JOBS.div_ceil(BURST) as u32 - 1);
        measure_span(name, round_count * burst, || {
            (0..round_count).for_each(|index| round(index * burst + 1));
        });
    }
}

/// Measures `code`, which must run the jobs numbered from 1 to `job_count`.
#[inline(always)]
pub fn measure_span(name: &str, job_count: u32, code: impl FnOnce()) {
    emit_marker();
    code();
    emit_marker();
    verify_sum(job_count);
    print_result(name, job_count);
}

/// Begins or ends a span.
// SAFETY: it only returns, and nothing else has its name.
#[unsafe(naked)]
#[unsafe(export_name = "bench_marker")]
pub extern "C" fn emit_marker() {
    #[cfg(target_arch = "arm")]
    naked_asm!("bx lr");
    #[cfg(target_arch = "riscv32")]
    naked_asm!("ret");
}

/// Prints without formatting code, which would hide that of the implementation under test.
#[inline(never)]
pub fn print_result(name: &str, mut value: u32) {
    let mut text = *b"=00000\n";
    for digit in text[1..6].iter_mut().rev() {
        *digit += (value % 10) as u8;
        value /= 10;
    }
    assert_or_exit(value == 0);
    board::write(name.as_bytes());
    board::write(&text);
}

#[inline(always)]
pub fn assert_or_exit(condition: bool) {
    if !condition {
        exit_with_failure();
    }
}

/// `unwrap`, without its formatting code.
#[inline(always)]
pub fn unwrap_or_exit<T, E>(result: Result<T, E>) -> T {
    result.unwrap_or_else(|_| exit_with_failure())
}

#[cold]
#[inline(never)]
fn exit_with_failure() -> ! {
    board::exit(1)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    /// Leaves a symbol in any program that can panic, whatever else is inlined.
    #[inline(never)]
    fn panicked() -> ! {
        board::exit(2)
    }
    panicked()
}
