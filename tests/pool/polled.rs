//! The `Polled` backend, and `Stepped`, which must behave identically.

use std::time::Duration;

use staticpool::backend::{Backend, Polled, Stepped};
use staticpool::policy::{ABORT, CALLER_RUNS};
use staticpool::{Admission, Event, Pool, Reason, WorkerId};

use crate::support::{EventLog, define_recording_config, get_rejection_reason, leak_value};

fn assert_polled_behaviour<B: Backend>() {
    let pool = leak_value(Pool::<B, 1, 3>::new());
    let run_order = leak_value(EventLog::new());
    let accepted = (0..).take_while(|&id| pool.execute(run_order.create_job(id)).is_ok());
    assert_eq!((accepted.count(), run_order.get_entries().len()), (3, 0));
    let timeout_result = pool.submitter().execute_timeout(|| (), Duration::MAX);
    assert_eq!(
        get_rejection_reason(timeout_result),
        Some(Reason::WouldDeadlock)
    );
    assert!(pool.poll_one());
    pool.pause();
    assert_eq!(pool.poll(), 0);
    pool.resume();
    pool.execute(move || pool.execute(run_order.create_job(3)).map(drop).unwrap())
        .unwrap();
    assert_eq!((pool.poll(), pool.poll_one()), (4, false));
    pool.execute(run_order.create_job(4)).unwrap();
    pool.shutdown();
    assert!(!pool.is_terminated() && pool.poll() == 1 && pool.is_terminated());
    assert_eq!(run_order.get_entries(), [0, 1, 2, 3, 4]);
}

#[test]
fn polled_and_stepped_behave_identically() {
    assert_polled_behaviour::<Polled>();
    assert_polled_behaviour::<Stepped>();
}

#[test]
fn nested_poll_uses_own_worker_slot_or_runs_nothing() {
    define_recording_config!(RecordingConfig {});
    static POOL: Pool<Polled, 2, 4, ABORT, RecordingConfig> = Pool::new();
    static NESTED_POLL_COUNTS: EventLog<usize> = EventLog::new();
    (0..3).for_each(|_| {
        assert!(
            POOL.execute(|| NESTED_POLL_COUNTS.push(POOL.poll()))
                .is_ok()
        )
    });
    assert_eq!(POOL.poll(), 1);
    assert_eq!(NESTED_POLL_COUNTS.get_entries(), [0, 0, 2]);
    let worker_indices = EVENTS
        .get_entries()
        .into_iter()
        .filter_map(|event| match event {
            Event::JobStarting(WorkerId { slot, .. }) => slot,
            _ => None,
        });
    assert_eq!(Vec::from_iter(worker_indices), [0, 1, 1]);
    assert_eq!((POOL.stats().peak_active, POOL.stats().workers), (2, 0));
}

#[test]
fn caller_runs_rejects_job_when_in_interrupt() {
    static POOL: Pool<Stepped, 1, 1, CALLER_RUNS> = Pool::new();
    POOL.execute(|| ()).unwrap();
    assert_eq!(
        Stepped::interrupt(|| get_rejection_reason(POOL.execute(|| ()))),
        Some(Reason::Full)
    );
    assert_eq!(POOL.execute(|| ()).unwrap(), Admission::RanOnCaller);
}
