//! Failures in a build without features, which has no logger and catches no panic.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use staticpool::{Config, Event, Executor, Forks, Lane, Pool, Spec};
use staticpool::{backend::Polled, handle::Slots, policy::ABORT};

#[test]
fn error_is_counted_and_queue_continues() {
    static POOL: Pool<Polled, 1, 2> = Pool::new();
    POOL.execute_fallible(|| Err("an injected error")).unwrap();
    POOL.execute(|| ()).unwrap();
    assert_eq!((POOL.poll(), POOL.stats().failed), (2, 1));
}

#[test]
fn lane_consumes_each_job_once_when_hook_panics_before_it() {
    static SHOULD_PANIC: AtomicBool = AtomicBool::new(true);
    struct PanickingHook;
    impl Config for PanickingHook {
        fn on_event(event: Event) {
            assert!(!(matches!(event, Event::JobStarting(_)) && SHOULD_PANIC.load(Relaxed)));
        }
    }
    static DROPPED_IDS: Mutex<Vec<u8>> = Mutex::new(Vec::new());
    struct Capture(u8);
    impl Drop for Capture {
        fn drop(&mut self) {
            DROPPED_IDS.lock().unwrap().push(self.0);
        }
    }
    static POOL: Pool<Polled, 1, 1, ABORT, PanickingHook> = Pool::new();
    static LANE: Lane<(), 2> = Lane::new(&POOL, ());
    for id in 0..6 {
        SHOULD_PANIC.store(id < 2, Relaxed);
        let capture = Capture(id);
        LANE.execute(|()| drop(capture)).unwrap();
        _ = catch_unwind(|| POOL.poll());
    }
    assert_eq!(*DROPPED_IDS.lock().unwrap(), [0, 1, 2, 3, 4, 5]);
}

thread_local!(static PANICS_AT_START: Cell<bool> = const { Cell::new(false) });

struct PanickingStartHook;
impl Config for PanickingStartHook {
    fn on_event(event: Event) {
        assert!(!(matches!(event, Event::WorkerStarted(_)) && PANICS_AT_START.take()));
    }
}

fn poll_with_panicking_start_hook(pool: &'static Executor<impl Spec>) {
    PANICS_AT_START.set(true);
    _ = catch_unwind(AssertUnwindSafe(|| pool.poll()));
    assert!(!PANICS_AT_START.get());
}

#[test]
fn handle_ends_when_start_hook_unwinds() {
    static POOL: Pool<Polled, 1, 1, ABORT, PanickingStartHook> = Pool::new();
    static SLOTS: Slots<Polled, (), 1> = Slots::new();
    let handle = POOL.submit(&SLOTS, |_| ()).unwrap();
    poll_with_panicking_start_hook(&POOL);
    assert!(handle.status().is_final());
}

#[test]
fn lane_continues_when_start_hook_unwinds() {
    static POOL: Pool<Polled, 1, 1, ABORT, PanickingStartHook> = Pool::new();
    static LANE: Lane<(), 2> = Lane::new(&POOL, ());
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    LANE.execute(|()| ()).unwrap();
    LANE.execute(|()| HAS_RUN.store(true, Relaxed)).unwrap();
    poll_with_panicking_start_hook(&POOL);
    POOL.poll();
    assert!(HAS_RUN.load(Relaxed));
}

#[test]
fn fork_runs_when_start_hook_of_its_thief_unwinds() {
    static POOL: Pool<Polled, 1, 1, ABORT, PanickingStartHook, 3, Forks<1>> = Pool::new();
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    POOL.execute(|| _ = POOL.fork(|| HAS_RUN.store(true, Relaxed)).unwrap())
        .unwrap();
    assert!(POOL.poll_one());
    poll_with_panicking_start_hook(&POOL);
    POOL.poll();
    assert!(HAS_RUN.load(Relaxed));
}
