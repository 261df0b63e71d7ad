//! embassy-executor, polled by the main loop.

use core::{mem::MaybeUninit, ops::Range};

use embassy_executor::{Spawner, raw::Executor};
use embassy_sync::{blocking_mutex::raw::CriticalSectionRawMutex, signal::Signal};

use crate::{Submit, harness};

/// Nothing sleeps, so there is nothing to wake.
// SAFETY: this is the name and the signature that embassy-executor expects.
#[unsafe(export_name = "__pender")]
fn pend_executor(_: *mut ()) {}

#[inline(never)]
pub fn poll_executor(executor: &'static Executor) {
    // SAFETY: no task calls this, so it is never re-entered.
    unsafe { executor.poll() }
}

/// # Safety
/// It must be called only once.
#[inline(always)]
pub unsafe fn create_executor() -> &'static Executor {
    static mut EXECUTOR: MaybeUninit<Executor> = MaybeUninit::uninit();
    let pointer = (&raw mut EXECUTOR).cast::<Executor>();
    // SAFETY: the caller guarantees that the static is written once.
    unsafe {
        pointer.write(Executor::new(core::ptr::null_mut()));
        &*pointer
    }
}

/// Runs the benchmarks on the [`Submit`] that `jobs` returns, and exits. `drain` runs all submitted
/// jobs, given a function that polls the executor.
#[inline(always)]
pub fn run_benchmarks<S: Submit>(jobs: impl FnOnce(Spawner) -> S, drain: impl Fn(&dyn Fn())) -> ! {
    // SAFETY: this function never returns, and no task calls it.
    let executor = unsafe { create_executor() };
    harness::run_benchmarks(jobs(executor.spawner()), || {
        drain(&|| poll_executor(executor))
    });
    board::exit(0)
}

/// The numbers of the jobs that a task is to start next.
pub static ROUND: Signal<CriticalSectionRawMutex, Range<u32>> = Signal::new();

/// Delegates submission to a task that awaits [`ROUND`].
pub struct Parent;

impl Submit for Parent {
    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        ROUND.signal(first_number..first_number + JOBS as u32);
    }
}
