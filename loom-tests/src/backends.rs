//! Backends that have the properties of the firmware ports, built from the parts of `Std`.

use std::cell::{Cell, RefCell};
use std::num::NonZeroU32;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use loom::thread;
use staticpool::backend::{
    Backend, ConstInit, NoWait, Poller, Polling, Refused, Std, Threaded, Threads, TickSource,
    Worker, WorkerSettings,
};

use crate::harness::{AutoAdvanceClock, advance_time_to, get_time};

type Desktop = Std<AutoAdvanceClock>;
type DesktopClock = <Desktop as Backend>::Clock;

/// As on FreeRTOS: `start` creates the threads, notifications are made under the lock, an unpark
/// can be cancelled, and the clock can lag.
pub struct Preallocated;

// SAFETY: none of its parts needs a lock for a notification.
unsafe impl Backend for Preallocated {
    const NOTIFIES_UNDER_LOCK: bool = true;

    type Lock = <Desktop as Backend>::Lock;
    type Clock = LaggingClock;
    type Context = <Desktop as Backend>::Context;
    type Workers = Threaded<Self>;
    type Wait = <Desktop as Backend>::Wait;
}

/// Counts the notifications that one thread has not consumed yet.
pub struct Parker {
    desktop_slot: <Desktop as Threads>::Slot,
    /// Created before any other thread can use it, since loom counts its creation as a write.
    unpark_count: OnceLock<AtomicUsize>,
    must_exit: AtomicBool,
}

impl ConstInit for Parker {
    const INIT: Self = Self {
        desktop_slot: ConstInit::INIT,
        unpark_count: OnceLock::new(),
        must_exit: AtomicBool::new(false),
    };
}

impl Parker {
    fn get_unpark_count(&self) -> &AtomicUsize {
        self.unpark_count.get_or_init(Default::default)
    }

    fn park_thread(&self, timeout: Option<u64>) {
        while self.get_unpark_count().swap(0, Relaxed) == 0 {
            // SAFETY: one thread parks on each `Parker`.
            unsafe { Desktop::park_worker(&self.desktop_slot, timeout) };
            if timeout.is_some() {
                return;
            }
        }
    }

    fn unpark_thread(&self) {
        self.get_unpark_count().fetch_add(1, Relaxed);
        // SAFETY: `Std` does not notify under the lock, so this has no precondition.
        unsafe { Desktop::unpark_worker(&self.desktop_slot) };
    }
}

std::thread_local! {
    static THREAD_SLOTS: RefCell<Vec<&'static Parker>> = RefCell::default();
}

/// loom requires every thread of a run to end.
pub fn stop_preallocated_threads() {
    for slot in THREAD_SLOTS.take() {
        slot.must_exit.store(true, Relaxed);
        slot.unpark_thread();
    }
}

impl Threads for Preallocated {
    const IS_PREALLOCATED: bool = true;
    const CANCELS_UNPARK: bool = true;
    const MAX_STACK_SIZE: usize = usize::MAX;

    type Slot = Parker;

    fn create_thread(slot: &'static Parker, worker: Worker) -> Result<(), Refused> {
        slot.get_unpark_count();
        THREAD_SLOTS.with_borrow_mut(|slots| slots.push(slot));
        let run_thread = move || {
            while !slot.must_exit.load(Relaxed) {
                slot.park_thread(None);
                worker.run();
            }
        };
        let builder = thread::Builder::new().stack_size(worker.settings().stack_size.unwrap());
        builder.spawn(run_thread).map(drop).or(Err(Refused))
    }

    fn join_threads(_: &'static [Parker], finish: impl FnOnce() + Copy + Send + 'static) {
        finish();
    }

    fn get_unused_stack(_: &Parker) -> Option<usize> {
        None
    }

    unsafe fn park_worker(slot: &Parker, timeout: Option<u64>) {
        slot.park_thread(timeout);
    }

    unsafe fn unpark_worker(slot: &Parker) {
        slot.unpark_thread();
    }

    /// Like the FreeRTOS port, it reverts an unpark only if that is the only one.
    unsafe fn cancel_unpark(slot: &Parker) {
        let _ = slot
            .get_unpark_count()
            .compare_exchange(1, 0, Relaxed, Relaxed);
    }
}

loom::thread_local! {
    static STALE_TICK: Cell<Option<u64>> = Cell::new(None);
}

/// Its count is stale inside [`run_after_tickless_sleep`].
pub struct LaggingClock(DesktopClock);

/// Advances the time by `sleep_time`, and runs `body` with the count from before that.
pub fn run_after_tickless_sleep(sleep_time: Duration, body: impl FnOnce()) {
    STALE_TICK.with(|tick| tick.set(Some(DesktopClock::INIT.read_ticks())));
    advance_time_to(get_time() + sleep_time);
    body();
    STALE_TICK.with(Cell::take);
}

impl ConstInit for LaggingClock {
    const INIT: Self = Self(ConstInit::INIT);
}

impl TickSource for LaggingClock {
    const CAN_LAG: bool = true;

    fn get_rate(&self) -> NonZeroU32 {
        self.0.get_rate()
    }

    fn read_ticks(&self) -> u64 {
        STALE_TICK.with(Cell::get).unwrap_or(self.0.read_ticks())
    }

    fn read_base_tick(&self) -> Option<u64> {
        STALE_TICK
            .with(Cell::get)
            .is_none()
            .then(|| self.0.read_ticks())
    }

    fn count_ticks_until(&self, deadline: u64) -> Option<u64> {
        self.0.count_ticks_until(deadline)
    }
}

/// As with `Interrupt`, its poller runs only when a poll is requested or its alarm expires.
pub struct PolledOnRequest;

// SAFETY: none of its parts needs a lock for a notification.
unsafe impl Backend for PolledOnRequest {
    const NOTIFIES_UNDER_LOCK: bool = false;

    type Lock = <Desktop as Backend>::Lock;
    type Clock = DesktopClock;
    type Context = <Desktop as Backend>::Context;
    type Workers = Polling<Parker>;
    type Wait = NoWait;
}

impl Poller for Parker {
    fn start_poller(&self, _: WorkerSettings) -> Result<(), Refused> {
        self.get_unpark_count();
        Ok(())
    }

    fn request_poll(&self) {
        self.unpark_thread();
    }

    fn sleep_unless(&self, is_needed: impl FnOnce() -> bool) {
        if !is_needed() {
            self.park_thread(None);
        }
    }
}
