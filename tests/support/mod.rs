//! Shared test fixtures and helpers.

use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use staticpool::{Config, DefaultConfig, NoForks, Pool, policy::ABORT};

/// Timeout for waits that must succeed. It expires only if a test hangs.
pub const TEST_TIMEOUT: Duration = Duration::from_secs(60);

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);

pub type LayeredPool<
    B,
    const WORKERS: usize,
    const QUEUE: usize,
    L,
    const POLICY: u8 = ABORT,
    C = DefaultConfig,
> = Pool<B, WORKERS, QUEUE, POLICY, C, 3, NoForks, L>;

/// A config whose workers exit as soon as they are idle.
pub struct ZeroCoreConfig;
impl Config for ZeroCoreConfig {
    const CORE: usize = 0;
    const KEEP_ALIVE: Duration = Duration::ZERO;
}

/// A config that lets tasks await a polled pool.
pub struct AsyncConfig;
impl Config for AsyncConfig {
    const ASYNC: bool = true;
}

/// Its destructor panics with the message "drop".
#[derive(Debug)]
pub struct PanicOnDrop;
impl Drop for PanicOnDrop {
    fn drop(&mut self) {
        panic!("drop");
    }
}

pub fn to_millis(time: staticpool::Instant) -> u64 {
    time.as_nanos() / 1_000_000
}

pub fn leak_value<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start_time = Instant::now();
    while !condition() {
        assert!(
            start_time.elapsed() < TEST_TIMEOUT,
            "`condition` is still false after {TEST_TIMEOUT:?}"
        );
        std::thread::sleep(Duration::from_micros(50));
    }
}

/// A one-shot latch that blocks jobs until the test releases it.
#[derive(Default)]
pub struct Latch(Mutex<bool>, Condvar);

impl Latch {
    pub fn new() -> &'static Self {
        leak_value(Self::default())
    }

    pub fn release(&self) {
        *self.0.lock().unwrap() = true;
        self.1.notify_all();
    }

    pub fn wait(&self) {
        drop(
            self.1
                .wait_while(self.0.lock().unwrap(), |is_released| !*is_released),
        );
    }

    pub fn create_blocking_job(&'static self) -> impl FnOnce() + Send + 'static {
        || self.wait()
    }
}

/// A thread-safe log of entries in insertion order.
pub struct EventLog<T>(Mutex<Vec<T>>);

impl<T: Clone + Send> EventLog<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn get_entries(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    pub fn create_job(&'static self, entry: T) -> impl FnOnce() + Send + 'static {
        || self.push(entry)
    }
}

/// Declares a config named "test" that writes its events to `EVENTS` and its failures to
/// `FAILURES`.
macro_rules! define_recording_config {
    ($name:ident { $($items:tt)* }) => {
        static EVENTS: $crate::support::EventLog<staticpool::Event> =
            $crate::support::EventLog::new();
        static FAILURES: $crate::support::EventLog<String> = $crate::support::EventLog::new();
        struct $name;
        impl staticpool::Config for $name {
            const NAME: &'static str = "test";
            fn on_event(event: staticpool::Event) {
                EVENTS.push(event);
            }
            fn on_failure(failure: &staticpool::Failure<'_>) {
                FAILURES.push(failure.to_string());
            }
            $($items)*
        }
    };
}
pub(crate) use define_recording_config;

/// Counts the runs of one job and the drops of its captures.
#[derive(Default)]
pub struct JobProbe {
    run_count: AtomicU8,
    drop_count: AtomicU8,
}

impl JobProbe {
    pub fn create_probes(count: usize) -> &'static [JobProbe] {
        Vec::from_iter((0..count).map(|_| JobProbe::default())).leak()
    }

    pub fn create_job(&'static self) -> impl FnOnce() + Send + 'static {
        struct Capture(&'static JobProbe);
        impl Drop for Capture {
            fn drop(&mut self) {
                self.0.drop_count.fetch_add(1, SeqCst);
            }
        }
        let capture = Capture(self);
        move || {
            let capture = capture;
            capture.0.run_count.fetch_add(1, SeqCst);
        }
    }

    /// Returns `(run_count, drop_count)`.
    pub fn get_counts(&self) -> (u8, u8) {
        (self.run_count.load(SeqCst), self.drop_count.load(SeqCst))
    }
}

pub fn get_rejection_reason<T, F>(
    result: Result<T, staticpool::Rejected<F>>,
) -> Option<staticpool::Reason> {
    result.err().map(|rejected| rejected.reason)
}
