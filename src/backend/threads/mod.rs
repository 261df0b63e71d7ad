//! Threads of the operating system.

mod clock;
mod event_count;
mod handles;
mod lock;
mod spin_wait;

use core::{cell::Cell, marker::PhantomData, ptr, time::Duration};
use std::string::ToString;

pub(super) use clock::NanoClock;
pub use clock::{Clock, ManualClock, SystemClock};
use event_count::{Epoch, EventCount};
use handles::{ThreadHandles, join_in_background};
pub(super) use lock::BackoffLock;

use super::{Backend, Context, ManualBackend, Platform, Threaded, Threads, Wait, Worker};
use crate::error::Refused;
use crate::util::sync::{AtomicUsize, Ordering::Relaxed, thread, thread_local};
use crate::util::{storage::ConstInit, unwind::defer};

/// The backend whose workers are named threads. They are spawned on demand and exit with their
/// worker.
///
/// It has no priorities, and ignores [`Config::PRIORITY`](crate::Config::PRIORITY).
///
/// ```
/// # #[cfg(feature = "std")] {
/// # use staticpool::{Pool, backend::Std, handle::Slots};
/// static POOL: Pool<Std, 1, 4> = Pool::new();
/// static SLOTS: Slots<Std, String, 1> = Slots::new();
///
/// let name = POOL.submit(&SLOTS, |_| std::thread::current().name().unwrap().into());
/// assert_eq!(name.unwrap().join().unwrap(), "pool-0");
/// # }
/// ```
#[derive(Debug)]
pub struct Std<K: Clock = SystemClock>(PhantomData<K>);

// SAFETY: its event counts are static, so a notification needs no lock. Its callers are threads.
unsafe impl<K: Clock> Backend for Std<K> {
    const NOTIFIES_UNDER_LOCK: bool = false;
    const HAS_THREAD_LOCALS: bool = true;

    type Lock = BackoffLock;
    type Clock = NanoClock<K>;
    type Context = ThreadContext;
    type Workers = Threaded<Self>;
    type Wait = ThreadWait<K>;
}

impl ManualBackend for Std<ManualClock> {
    fn advance_clock(platform: &Platform<Self>, duration: Duration) {
        platform.clock.0.advance(duration);
        platform
            .wait
            .event_counts
            .iter()
            .for_each(EventCount::notify_all);
    }

    fn is_parked(slot: &Slot) -> bool {
        slot.event_count.has_waiter()
    }
}

pub struct Slot {
    event_count: EventCount,
    /// The epoch at which the worker's previous park returned.
    observed_epoch: AtomicUsize,
    threads: ThreadHandles,
}

impl ConstInit for Slot {
    const INIT: Self = Self {
        event_count: EventCount::new(),
        observed_epoch: AtomicUsize::new(0),
        threads: ThreadHandles::new(),
    };
}

impl<K: Clock> Threads for Std<K> {
    const IS_PREALLOCATED: bool = false;
    const CANCELS_UNPARK: bool = false;
    const MAX_STACK_SIZE: usize = usize::MAX;

    type Slot = Slot;

    fn create_thread(slot: &'static Slot, worker: Worker) -> Result<(), Refused> {
        let mut builder = thread::Builder::new().name(worker.id().to_string());
        if let Some(byte_count) = worker.settings().stack_size {
            builder = builder.stack_size(byte_count);
        }
        slot.threads
            .spawn_thread(builder, move || worker.run())
            .or(Err(Refused))
    }

    fn join_threads(slots: &'static [Slot], finish: impl FnOnce() + Copy + Send + 'static) {
        join_in_background(slots.iter().map(|slot| &slot.threads), finish);
    }

    fn get_unused_stack(_: &Slot) -> Option<usize> {
        None
    }

    unsafe fn park_worker(slot: &Slot, timeout: Option<u64>) {
        // Relaxed: one thread at a time has the slot, and acquires it under the pool's lock.
        let observed_epoch = slot.observed_epoch.load(Relaxed);
        let epoch = slot
            .event_count
            .wait(observed_epoch, timeout.map(Duration::from_nanos));
        slot.observed_epoch.store(epoch, Relaxed);
    }

    #[inline]
    unsafe fn unpark_worker(slot: &Slot) {
        slot.event_count.notify_all();
    }

    unsafe fn cancel_unpark(_: &Slot) {}
}

thread_local! {
    /// The address of the context whose worker this thread is, and its worker index.
    static CURRENT_WORKER: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// It has one byte, so that its address identifies its pool.
pub struct ThreadContext(#[expect(dead_code)] u8);

impl ConstInit for ThreadContext {
    const INIT: Self = Self(0);
}

impl Context for ThreadContext {
    const DETECTS_INTERRUPTS: bool = true;

    #[inline]
    fn is_in_interrupt(&self) -> bool {
        false
    }

    #[inline]
    fn get_worker_index<T>(&self, _: &[T]) -> Option<usize> {
        let (address, worker_index) = CURRENT_WORKER.with(Cell::get);
        (address == ptr::from_ref(self).addr()).then_some(worker_index)
    }

    fn run_as_worker<R>(&self, worker_index: usize, body: impl FnOnce() -> R) -> R {
        let worker = (ptr::from_ref(self).addr(), worker_index);
        let outer_worker = CURRENT_WORKER.with(|current| current.replace(worker));
        let _restore = defer(|| CURRENT_WORKER.with(|current| current.set(outer_worker)));
        body()
    }
}

/// Blocked callers use these event counts round-robin, so that a wait needs no allocation. Two
/// callers that share one only wake each other early.
pub struct ThreadWait<K> {
    event_counts: [EventCount; 8],
    next_index: AtomicUsize,
    clock: PhantomData<K>,
}

impl<K> ConstInit for ThreadWait<K> {
    const INIT: Self = Self {
        event_counts: [const { EventCount::new() }; _],
        next_index: AtomicUsize::new(0),
        clock: PhantomData,
    };
}

#[derive(Clone, Copy)]
pub struct WaitToken {
    event_count: &'static EventCount,
    observed_epoch: Epoch,
}

impl<K: Clock> Wait for ThreadWait<K> {
    const WAKE_BATCH_TICKS: u64 = if K::IS_REAL { 1_000_000 } else { 0 };

    type Token = WaitToken;
    type ThreadId = usize;

    #[inline]
    fn get_thread_id(&self) -> usize {
        CURRENT_WORKER.with(|current| ptr::from_ref(current).addr())
    }

    #[inline]
    fn can_block(&self) -> bool {
        true
    }

    fn prepare_wait(&'static self) -> WaitToken {
        // Relaxed: any index is correct.
        let index = self.next_index.fetch_add(1, Relaxed) % self.event_counts.len();
        let event_count = &self.event_counts[index];
        WaitToken {
            event_count,
            observed_epoch: event_count.get_epoch(),
        }
    }

    fn block_thread(&self, token: WaitToken, timeout: Option<u64>) {
        token
            .event_count
            .wait(token.observed_epoch, timeout.map(Duration::from_nanos));
    }

    unsafe fn notify_thread(&self, token: WaitToken) {
        token.event_count.notify_all();
    }
}
