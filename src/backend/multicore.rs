//! Bare metal on several cores, each of which polls.

use core::marker::PhantomData;

use portable_atomic::{AtomicBool, Ordering::Relaxed};

use super::{Backend, Chip, ChipClock, ChipContext, Context, CriticalSection};
use super::{Poller, Polling, Wait, WorkerSettings};
use crate::error::Refused;
use crate::util::storage::ConstInit;

/// Core identification and inter-core signalling for a chip.
pub trait Cores: Chip {
    /// The number of the calling core, from zero.
    fn current() -> usize;

    /// Sleeps until this core is signalled or takes an interrupt. A signal that arrived since the
    /// last call returned counts. It may return early. On many Cortex-M chips this is `wfe`.
    fn wait();

    /// Ends the core's current or next [`wait`](Self::wait). It may be the calling core. On many
    /// Cortex-M chips this is `sev`.
    fn signal(core: usize);
}

/// The backend for `CORES` cores that each run `loop { POOL.poll(); POOL.sleep(); }`.
///
/// A job or a fork wakes the sleeping cores, and the owner of a scope sleeps while another core
/// finishes its jobs. The application's [`critical-section`](critical_section) implementation must
/// exclude all cores. No core sleeps inside it. Otherwise it is like [`Polled`](super::Polled).
///
/// ```
/// # #[cfg(feature = "multicore")] {
/// # use staticpool::{Pool, backend::{Chip, Cores, MultiCore}};
/// # fn core_number() -> usize { 0 }
/// # fn wfe() {}
/// # fn sev() {}
/// struct Board;
/// impl Chip for Board {}
/// impl Cores for Board {
///     fn current() -> usize { core_number() }
///     fn wait() { wfe() }
///     fn signal(_: usize) { sev() }
/// }
///
/// static POOL: Pool<MultiCore<Board>, 2, 4> = Pool::new();
/// POOL.execute(|| ()).unwrap();
/// assert_eq!(POOL.poll(), 1);
/// # }
/// ```
#[derive(Debug)]
pub struct MultiCore<H: Cores, const CORES: usize = 2> {
    is_asleep: [AtomicBool; CORES],
    chip: PhantomData<fn() -> H>,
}

// SAFETY: it has no threads, and a core can be signalled at any time.
unsafe impl<H: Cores, const CORES: usize> Backend for MultiCore<H, CORES> {
    const NOTIFIES_UNDER_LOCK: bool = false;

    type Lock = CriticalSection;
    type Clock = ChipClock<H>;
    type Context = [ChipContext<H>; CORES];
    type Workers = Polling<Self>;
    type Wait = CoreWait<H>;
}

impl<H: Cores, const CORES: usize> ConstInit for MultiCore<H, CORES> {
    const INIT: Self = Self {
        is_asleep: [const { AtomicBool::new(false) }; CORES],
        chip: PhantomData,
    };
}

impl<H: Cores, const CORES: usize> Poller for MultiCore<H, CORES> {
    fn start_poller(&self, _: WorkerSettings) -> Result<(), Refused> {
        Ok(())
    }

    // Relaxed: a core sets its flag before `is_needed` takes the lock, and this call follows the
    // lock's release. So either that core sees the job, or this call sees the flag.
    #[inline]
    fn request_poll(&self) {
        (0..CORES)
            .filter(|&core| self.is_asleep[core].load(Relaxed))
            .for_each(H::signal);
    }

    fn sleep_unless(&self, is_needed: impl FnOnce() -> bool) {
        let is_asleep = &self.is_asleep[H::current()];
        is_asleep.store(true, Relaxed);
        if !is_needed() {
            H::wait();
        }
        is_asleep.store(false, Relaxed);
    }
}

impl<H: Cores, const CORES: usize> Context for [ChipContext<H>; CORES] {
    const DETECTS_INTERRUPTS: bool = ChipContext::<H>::DETECTS_INTERRUPTS;

    #[inline]
    fn is_in_interrupt(&self) -> bool {
        self[0].is_in_interrupt()
    }

    #[inline]
    fn get_worker_index<T>(&self, slots: &[T]) -> Option<usize> {
        self[H::current()].get_worker_index(slots)
    }

    #[inline]
    fn run_as_worker<R>(&self, worker_index: usize, body: impl FnOnce() -> R) -> R {
        self[H::current()].run_as_worker(worker_index, body)
    }
}

pub struct CoreWait<H>(PhantomData<fn() -> H>);

impl<H> ConstInit for CoreWait<H> {
    const INIT: Self = Self(PhantomData);
}

impl<H: Cores> Wait for CoreWait<H> {
    const WAKE_BATCH_TICKS: u64 = 0;

    /// The number of the core.
    type Token = usize;
    type ThreadId = usize;

    fn get_thread_id(&self) -> usize {
        H::current() + 1
    }

    fn can_block(&self) -> bool {
        true
    }

    fn prepare_wait(&self) -> usize {
        H::current()
    }

    /// A core's sleep has no timeout, so a wait with one returns at once, and its caller spins.
    fn block_thread(&self, _: usize, timeout: Option<u64>) {
        if timeout.is_none() {
            H::wait();
        }
    }

    unsafe fn notify_thread(&self, core: usize) {
        H::signal(core);
    }
}
