//! Bare metal: interrupts submit, and the main loop runs the jobs.

use core::marker::PhantomData;

use super::{
    Backend, Chip, ChipClock, ChipContext, Native, NoWait, Poller, Polling, WorkerSettings,
};
use crate::error::Refused;
use crate::util::{lock::Lock, storage::ConstInit, unwind::defer};

/// The backend whose workers are calls of [`poll`](crate::Executor::poll).
///
/// No worker can be spawned and there is no direct hand-off, so every job goes through the queue,
/// and the pool accepts exactly `QUEUE` jobs between polls. `WORKERS` limits the number of
/// concurrent polls. It is for one core; `MultiCore` is for several. The application supplies a
/// [`critical-section`](critical_section) implementation.
///
/// ```
/// use staticpool::{Pool, backend::Polled};
///
/// static POOL: Pool<Polled, 1, 8> = Pool::new();
///
/// // In an interrupt:
/// POOL.execute(|| { /* the slow part */ }).unwrap();
/// // In the main loop:
/// assert_eq!(POOL.poll(), 1);
/// ```
#[derive(Debug)]
pub struct Polled<H: Chip = Native>(PhantomData<fn() -> H>);

// SAFETY: it has no threads, and nothing waits.
unsafe impl<H: Chip> Backend for Polled<H> {
    const NOTIFIES_UNDER_LOCK: bool = false;

    type Lock = CriticalSection;
    type Clock = ChipClock<H>;
    type Context = ChipContext<H>;
    type Workers = Polling<Self>;
    type Wait = NoWait;
}

impl<H: Chip> ConstInit for Polled<H> {
    const INIT: Self = Self(PhantomData);
}

impl<H: Chip> Poller for Polled<H> {
    fn start_poller(&self, _: WorkerSettings) -> Result<(), Refused> {
        Ok(())
    }

    /// The interrupt that has submitted the job also ends the main loop's sleep.
    #[inline]
    fn request_poll(&self) {}

    #[inline]
    fn sleep_unless(&self, is_needed: impl FnOnce() -> bool) {
        H::sleep_unless(is_needed);
    }
}

/// The [`Lock`] of the application's [`critical-section`](critical_section) implementation.
///
/// ```
/// # use staticpool::backend::{CriticalSection, Lock};
/// assert_eq!(CriticalSection.with(|| CriticalSection.with(|| "nested")), "nested");
/// ```
#[derive(Debug)]
pub struct CriticalSection;

// SAFETY: a critical section excludes every other one, and orders memory as a mutex does.
unsafe impl Lock for CriticalSection {
    const NEW: Self = Self;

    #[inline(always)]
    fn with<R>(&self, body: impl FnOnce() -> R) -> R {
        // SAFETY: each `acquire` has its `release`, and they nest. `critical_section::with` does
        // the same, but where it is not inlined, jobs pass through memory.
        unsafe {
            let restore_state = critical_section::acquire();
            let _release = defer(|| critical_section::release(restore_state));
            body()
        }
    }
}
