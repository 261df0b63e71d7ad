//! The conformance suite, on the desktop's backends.

use std::{sync::Mutex, time::Duration};

use staticpool::backend::{Std, Stepped};
use staticpool_conformance::{Harness, poll_current, run_polled, run_threaded};

static SUITE_LOCK: Mutex<()> = Mutex::new(());

struct DesktopHarness<const HAS_THREADS: bool>;

impl Harness for DesktopHarness<true> {
    type Backend = Std;
    const INTERRUPT: Option<fn(&(dyn Fn() + Sync))> = None;

    fn allocate_static<T: Sync>(create_value: fn() -> T) -> &'static T {
        Box::leak(Box::new(create_value()))
    }

    fn yield_thread() {
        std::thread::sleep(Duration::from_micros(20));
    }

    fn fail_job() -> Result<(), &'static str> {
        std::panic::resume_unwind(Box::new("injected failure"))
    }

    fn report_pass(test_name: &str) {
        println!("passed: {test_name}");
    }
}

impl Harness for DesktopHarness<false> {
    type Backend = Stepped;
    const INTERRUPT: Option<fn(&(dyn Fn() + Sync))> = Some(|handler| Stepped::interrupt(handler));

    fn allocate_static<T: Sync>(create_value: fn() -> T) -> &'static T {
        DesktopHarness::<true>::allocate_static(create_value)
    }

    fn yield_thread() {
        poll_current();
    }

    fn report_pass(test_name: &str) {
        DesktopHarness::<true>::report_pass(test_name);
    }
}

#[test]
fn std_conforms_and_matches_jdk_traces() {
    let _guard = SUITE_LOCK.lock();
    run_threaded::<DesktopHarness<true>>();
}

#[test]
fn stepped_conforms() {
    let _guard = SUITE_LOCK.lock();
    run_polled::<DesktopHarness<false>>();
}
