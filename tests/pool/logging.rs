//! Events are emitted through `log`, and `defmt` links on a host that has no `defmt` logger.

use std::sync::Mutex;

use staticpool::{Pool, backend::Stepped};

static POOL: Pool<Stepped, 1, 1> = Pool::new();

struct RecordingLogger(Mutex<Vec<String>>);

impl log::Log for RecordingLogger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        // This call deadlocks if the pool logs while it holds its lock.
        POOL.stats();
        self.0
            .lock()
            .unwrap()
            .push(format!("{} {}", record.level(), record.args()));
    }

    fn flush(&self) {}
}

#[test]
fn rejections_failures_and_workers_are_logged() {
    static LOGGER: RecordingLogger = RecordingLogger(Mutex::new(Vec::new()));
    log::set_logger(&LOGGER).unwrap();
    log::set_max_level(log::LevelFilter::Trace);
    POOL.execute_fallible(|| Err("no sensor")).unwrap();
    assert!(POOL.execute(|| ()).is_err());
    POOL.poll();

    let worker = r#"WorkerId { pool: "pool", slot: Some(0) }"#;
    let expected = [
        "WARN pool: Rejected(Full)".into(),
        format!("DEBUG pool: WorkerStarted({worker})"),
        format!("WARN pool: JobEnded {{ worker: {worker}, failed: true }}"),
        r#"ERROR pool-0: job failed: "no sensor""#.into(),
        format!("DEBUG pool: WorkerStopped({worker})"),
    ];
    assert_eq!(*LOGGER.0.lock().unwrap(), expected);
}

/// Every public data type can be logged.
const _: () = {
    use staticpool::{backend::*, handle::*, *};
    const fn assert_format<T: defmt::Format>() {}
    assert_format::<(
        Activity,
        Timing,
        Instant,
        Scheduled,
        Status,
        Cancel,
        JobId,
        JoinError<u8>,
    )>();
    assert_format::<(
        Admission,
        Reason,
        Rejected<fn()>,
        ResizeError,
        Stats,
        Event,
        WorkerId,
    )>();
    assert_format::<(
        Failure<'_>,
        Cause<'_>,
        Unrun,
        Refused,
        WorkerSettings,
        Fallible<u8>,
        Tracked<u8>,
    )>();
};
