//! Misuse from safe code: faulty backends, leaked guards, and hooks that reenter their pool.

use std::panic::catch_unwind;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Waker};
use std::thread::{self, JoinHandle};
use std::{mem, time::Duration};

use staticpool::backend::*;
use staticpool::handle::{Slots, Status};
use staticpool::layer::{Monitor, Reservations};
use staticpool::policy::{ABORT, DISCARD_OLDEST};
use staticpool::{Config, Event, Pool, Reason};

use crate::support::{
    AsyncConfig, EventLog, JobProbe, Latch, LayeredPool, MILLISECOND, TEST_TIMEOUT,
    get_rejection_reason, wait_until,
};

/// Declares a polled backend with a re-entrant lock, under which it calls `$request_poll`.
macro_rules! define_polled_backend {
    ($name:ident, $request_poll:expr) => {
        struct $name;
        // SAFETY: none of its parts needs a lock for a notification.
        unsafe impl Backend for $name {
            const NOTIFIES_UNDER_LOCK: bool = true;
            type Lock = CriticalSection;
            type Clock = NoClock;
            type Context = ChipContext<Native>;
            type Workers = Polling<Self>;
            type Wait = NoWait;
        }
        impl ConstInit for $name {
            const INIT: Self = Self;
        }
        impl Poller for $name {
            fn start_poller(&self, _: WorkerSettings) -> Result<(), Refused> {
                Ok(())
            }
            fn request_poll(&self) {
                $request_poll;
            }
            fn sleep_unless(&self, _: impl FnOnce() -> bool) {}
        }
    };
}

#[test]
fn waiter_is_removed_from_wait_queue_when_clock_panics() {
    static SHOULD_PANIC: AtomicBool = AtomicBool::new(false);
    struct PanickingClock;
    impl Clock for PanickingClock {
        const NEW: Self = Self;
        const IS_REAL: bool = false;
        fn now(&self) -> Duration {
            let is_worker = thread::current().name() == Some("pool-0");
            assert!(
                is_worker || !SHOULD_PANIC.swap(false, SeqCst),
                "injected clock failure"
            );
            Duration::ZERO
        }
    }
    static POOL: LayeredPool<Std<PanickingClock>, 1, 1, Monitor> = Pool::new();

    POOL.pause();
    POOL.execute(|| ()).unwrap();
    let outcome = catch_unwind(|| {
        let mut submit_future = Box::pin(POOL.execute_async(|| ()));
        let mut context = Context::from_waker(Waker::noop());
        assert!(submit_future.as_mut().poll(&mut context).is_pending());
        SHOULD_PANIC.store(true, SeqCst);
    });
    assert!(outcome.is_err() && !SHOULD_PANIC.load(SeqCst));
    assert_eq!(POOL.stats().blocked, 0);
}

#[test]
fn pool_does_not_panic_when_worker_is_run_twice() {
    static WORKER: EventLog<Worker> = EventLog::new();
    static THREADS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());
    fn spawn_worker_thread(worker: Worker) {
        THREADS
            .lock()
            .unwrap()
            .push(thread::spawn(move || worker.run()));
    }
    struct DuplicateWorkerBackend;
    // SAFETY: none of its parts needs a lock for a notification.
    unsafe impl Backend for DuplicateWorkerBackend {
        const NOTIFIES_UNDER_LOCK: bool = false;
        type Lock = CriticalSection;
        type Clock = <Std as Backend>::Clock;
        type Context = <Std as Backend>::Context;
        type Workers = Threaded<Self>;
        type Wait = <Std as Backend>::Wait;
    }
    impl Threads for DuplicateWorkerBackend {
        const IS_PREALLOCATED: bool = false;
        const CANCELS_UNPARK: bool = true;
        const MAX_STACK_SIZE: usize = usize::MAX;
        type Slot = ();
        fn create_thread((): &(), worker: Worker) -> Result<(), Refused> {
            WORKER.push(worker);
            spawn_worker_thread(worker);
            Ok(())
        }
        fn join_threads(_: &'static [()], finish: impl FnOnce() + Copy + Send + 'static) {
            finish();
        }
        fn get_unused_stack((): &()) -> Option<usize> {
            None
        }
        unsafe fn park_worker((): &(), _: Option<u64>) {
            thread::sleep(MILLISECOND);
        }
        unsafe fn unpark_worker((): &()) {}
        unsafe fn cancel_unpark((): &()) {}
    }
    static POOL: Pool<DuplicateWorkerBackend, 2, 4> = Pool::new();

    let (started, latch) = (Latch::new(), Latch::new());
    POOL.execute(|| (started.release(), latch.wait()).1)
        .unwrap();
    started.wait();
    spawn_worker_thread(WORKER.get_entries()[0]);
    wait_until(|| POOL.stats().active == 0);
    latch.release();
    // The first thread now completes its job in a worker slot that the second has marked idle.
    thread::sleep(20 * MILLISECOND);
    assert_eq!(POOL.stats().active, 0);

    POOL.shutdown();
    let threads = mem::take(&mut *THREADS.lock().unwrap());
    assert!(threads.into_iter().all(|thread| thread.join().is_ok()));
    assert!(POOL.is_terminated());
}

#[test]
fn reserved_slot_is_consumed_when_request_poll_panics() {
    static SHOULD_PANIC: AtomicBool = AtomicBool::new(false);
    define_polled_backend!(
        PanickingPoller,
        assert!(
            !SHOULD_PANIC.swap(false, SeqCst),
            "injected `request_poll` failure"
        )
    );
    static POOL: LayeredPool<PanickingPoller, 1, 2, Reservations> = Pool::new();

    let mut reservation = mem::ManuallyDrop::new(POOL.reserve(2).unwrap());
    SHOULD_PANIC.store(true, SeqCst);
    let execute = std::panic::AssertUnwindSafe(|| reservation.execute(|| ()).is_ok());
    assert!(catch_unwind(execute).is_err());
    assert_eq!((reservation.remaining(), POOL.poll()), (1, 1));
}

#[test]
fn request_poll_can_reenter_pool_under_lock() {
    define_polled_backend!(ReentrantPoller, POOL.poll());
    static POOL: Pool<ReentrantPoller, 1, 1> = Pool::new();

    let probes = JobProbe::create_probes(3);
    for probe in probes {
        POOL.execute(probe.create_job()).unwrap();
        assert_eq!(probe.get_counts(), (1, 1));
    }
}

#[test]
fn forgotten_guards_leak_only_their_own_resources() {
    static POOL: LayeredPool<Stepped, 1, 3, Reservations, ABORT, AsyncConfig> = Pool::new();
    static SLOTS: Slots<Stepped, u8, 1> = Slots::new();

    mem::forget(POOL.reserve(1).unwrap());
    let handle = POOL.submit(&SLOTS, |_| 7).unwrap();
    let id = handle.id();
    mem::forget(handle);
    POOL.execute(|| ()).unwrap();
    let mut submit_future = Box::pin(POOL.execute_async(|| ()));
    let mut context = Context::from_waker(Waker::noop());
    assert!(submit_future.as_mut().poll(&mut context).is_pending());
    mem::forget(submit_future);
    assert_eq!(POOL.poll(), 2);
    assert_eq!(SLOTS.status(id), Some(Status::Succeeded));
    assert_eq!(
        get_rejection_reason(POOL.submit(&SLOTS, |_| 8)),
        Some(Reason::NoSlot)
    );

    // The reservation and the future each retain one queue slot.
    let probe = &JobProbe::create_probes(1)[0];
    POOL.execute(probe.create_job()).unwrap();
    assert_eq!(
        get_rejection_reason(POOL.execute(|| ())),
        Some(Reason::Full)
    );
    mem::forget(POOL.shutdown_now());
    assert_eq!((POOL.poll(), POOL.shutdown_now().len()), (0, 0));
    assert_eq!(probe.get_counts(), (0, 0));
    assert!(POOL.is_terminated());
}

#[test]
fn destructor_can_submit_and_hook_can_shut_down() {
    struct ResubmitOnDrop(&'static JobProbe);
    impl Drop for ResubmitOnDrop {
        fn drop(&mut self) {
            POOL.execute(self.0.create_job()).unwrap();
        }
    }
    struct ShutdownOnEviction;
    impl Config for ShutdownOnEviction {
        fn on_event(event: Event) {
            if event == Event::Evicted {
                drop(POOL.shutdown_now());
            }
        }
    }
    static POOL: Pool<Std, 1, 1, DISCARD_OLDEST, ShutdownOnEviction> = Pool::new();

    let probes = JobProbe::create_probes(2);
    let resubmit = ResubmitOnDrop(&probes[0]);
    mem::forget(POOL.drain_on_drop());
    POOL.pause();
    POOL.execute(move || drop(resubmit)).unwrap();
    POOL.execute(probes[1].create_job()).unwrap();
    assert!(POOL.await_termination(TEST_TIMEOUT));
    assert_eq!(
        [probes[0].get_counts(), probes[1].get_counts()],
        [(0, 1); 2]
    );
}
