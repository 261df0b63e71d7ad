//! The conformance suite for backends. Implement [`Harness`], and call [`run_polled`] or
//! [`run_threaded`].
//!
//! A failed test panics. Only one suite may run at a time.

#![no_std]

mod common;
mod fixture;
mod handles;
mod jdk;
mod threaded;

pub use fixture::{poll_current, sleep_on_current};
use staticpool::backend::Backend;

/// A backend, and the platform services that the suite needs.
pub trait Harness: 'static {
    /// The backend under test. Its workers need about 3 KiB of stack.
    type Backend: Backend;

    /// Runs a closure in an interrupt handler and returns when it has completed. `None` if the
    /// platform has no interrupts.
    const INTERRUPT: Option<fn(&(dyn Fn() + Sync))>;

    /// Stores the result of `create_value` for the rest of the program. Each test allocates its own
    /// pools.
    fn allocate_static<T: Sync + 'static>(create_value: fn() -> T) -> &'static T;

    /// Lets workers make progress: sleeps briefly, or calls [`poll_current`].
    fn yield_thread();

    /// Fails the calling job: panics if the platform catches panics, and otherwise returns an
    /// error.
    fn fail_job() -> Result<(), &'static str> {
        Err("injected failure")
    }

    /// Reports that the test `test_name` has passed.
    fn report_pass(test_name: &str);
}

/// Runs the suite for a backend without threads. The polling context must call [`poll_current`].
pub fn run_polled<H: Harness>() {
    common::run_suite::<H, fixture::PollDriver>();
    handles::run_suite::<H, fixture::PollDriver>();
}

/// Runs the suite for a backend with threads, including the JDK traces.
pub fn run_threaded<H: Harness>() {
    common::run_suite::<H, fixture::ThreadDriver>();
    handles::run_suite::<H, fixture::ThreadDriver>();
    threaded::run_suite::<H>();
    jdk::run_suite::<H>();
}

/// Runs each test with an empty event trace, and reports that it passed.
macro_rules! run_tests {
    ($harness:ty, $($test:ident::<$($parameter:ty),*>),* $(,)?) => {$(
        $crate::fixture::clear_trace();
        core::hint::black_box($test::<$($parameter),*> as fn())();
        <$harness>::report_pass(stringify!($test));
    )*};
}
use run_tests;
