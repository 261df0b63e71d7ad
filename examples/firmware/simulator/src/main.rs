//! The conformance suite on the POSIX port of FreeRTOS, and what is specific to that port.

mod port;

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::{env, process::Command, thread, time::Duration};

use staticpool::{Reason, backend::FreeRtos, pool};
use staticpool_conformance::{Harness, run_threaded};

const MAIN_PRIORITY: u32 = 1;

pool!(static POOL: FreeRtos { priority: 2 });

static RUN_COUNT: AtomicU32 = AtomicU32::new(0);

struct SimulatorHarness;

/// A task must not be preempted while it holds a lock of the C library.
impl Harness for SimulatorHarness {
    type Backend = FreeRtos;
    const INTERRUPT: Option<fn(&(dyn Fn() + Sync))> = Some(port::run_in_interrupt);

    fn allocate_static<T: Sync>(create_value: fn() -> T) -> &'static T {
        critical_section::with(|_| Box::leak(Box::new(create_value())))
    }

    fn yield_thread() {
        kernel::delay(1);
    }

    fn report_pass(test_name: &str) {
        critical_section::with(|_| println!("passed: {test_name}"));
    }
}

fn submit_job() {
    POOL.execute(|| _ = RUN_COUNT.fetch_add(1, SeqCst)).unwrap();
}

fn assert_job_has_run() {
    assert_eq!(RUN_COUNT.swap(0, SeqCst), 1);
}

fn woken_worker_preempts_task_and_tick() {
    submit_job();
    assert_job_has_run();
    port::run_in_interrupt(&submit_job);
    assert_job_has_run();
}

fn critical_section_neither_switches_nor_blocks() {
    critical_section::with(|_| {
        submit_job();
        assert_eq!(RUN_COUNT.load(SeqCst), 0);
        assert!(!POOL.await_idle(Duration::MAX));
    });
    kernel::delay(1);
    assert_job_has_run();
}

fn call_from_foreign_thread() {
    critical_section::with(|_| thread::spawn(submit_job).join().unwrap());
}

/// Each case needs a process of its own.
fn foreign_thread_aborts() {
    const SIGABRT: i32 = 6;
    for case in ["before-scheduler", "after-scheduler"] {
        let program = env::current_exe().unwrap();
        let output = Command::new(program).arg(case).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.signal(), Some(SIGABRT), "{case}: {errors}");
        assert!(errors.contains("not a FreeRTOS task"), "{case}: {errors}");
    }
}

fn main() {
    let case = env::args().nth(1);
    if case.is_none() {
        foreign_thread_aborts();
    }
    assert_eq!(POOL.execute(|| ()).unwrap_err().reason, Reason::NoWorker);
    POOL.start().unwrap();
    assert_eq!(POOL.stack_unused(0), None);
    submit_job();
    match case.as_deref() {
        Some("before-scheduler") => call_from_foreign_thread(),
        Some(_) => kernel::run(MAIN_PRIORITY, call_from_foreign_thread),
        None => kernel::run(MAIN_PRIORITY, || {
            assert_job_has_run();
            woken_worker_preempts_task_and_tick();
            critical_section_neither_switches_nor_blocks();
            run_threaded::<SimulatorHarness>();
        }),
    }
}
