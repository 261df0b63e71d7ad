//! Reservations and batches.

use std::thread;

use staticpool::backend::{Std, Stepped};
use staticpool::layer::{Reservations, Timers};
use staticpool::policy::{ABORT, BLOCK, DISCARD_OLDEST};
use staticpool::{Admission, Pool, Reason};

use crate::support::{
    EventLog, JobProbe, Latch, LayeredPool, MILLISECOND, TEST_TIMEOUT, ZeroCoreConfig,
    get_rejection_reason, leak_value, wait_until,
};

#[test]
fn reservation_is_all_or_nothing_and_exclusive() {
    static POOL: LayeredPool<Stepped, 1, 3, (Timers<1>, Reservations), DISCARD_OLDEST> =
        Pool::new();
    static RUN_ORDER: EventLog<&str> = EventLog::new();
    for excessive_count in [4, usize::MAX] {
        assert_eq!(
            get_rejection_reason(POOL.reserve(excessive_count)),
            Some(Reason::Full)
        );
    }
    let mut reservation = Stepped::interrupt(|| POOL.reserve(3).unwrap());
    assert_eq!(
        get_rejection_reason(POOL.execute(|| ())),
        Some(Reason::Full)
    );
    POOL.execute_after(MILLISECOND, RUN_ORDER.create_job("due"))
        .unwrap();
    POOL.advance(MILLISECOND);
    assert_eq!(POOL.poll(), 1);
    reservation
        .execute(RUN_ORDER.create_job("reserved"))
        .unwrap();
    assert_eq!((reservation.remaining(), POOL.stats().queued), (2, 1));
    drop(reservation);
    let mut last_reservation = POOL.reserve(2).unwrap();
    (0..2).for_each(|_| {
        assert!(
            last_reservation
                .execute(RUN_ORDER.create_job("last"))
                .is_ok()
        )
    });
    assert_eq!(
        get_rejection_reason(last_reservation.execute(|| ())),
        Some(Reason::Full)
    );
    POOL.poll();
    assert_eq!(RUN_ORDER.get_entries(), ["due", "reserved", "last", "last"]);
}

#[test]
fn reserved_submit_succeeds_and_spawns_worker_under_flood() {
    static POOL: LayeredPool<Std, 2, 3, Reservations, ABORT, ZeroCoreConfig> = Pool::new();
    let probes = JobProbe::create_probes(if cfg!(miri) { 20 } else { 2000 });
    let flood = thread::spawn(|| {
        while get_rejection_reason(POOL.execute(|| ())) != Some(Reason::ShutDown) {
            thread::yield_now();
        }
    });
    for pair in probes.chunks(2) {
        let mut reservation = None;
        wait_until(|| {
            reservation = POOL.reserve(2).ok();
            reservation.is_some()
        });
        let mut reservation = reservation.unwrap();
        for probe in pair {
            assert_eq!(
                reservation.execute(probe.create_job()).unwrap(),
                Admission::Accepted
            );
        }
    }
    POOL.shutdown();
    assert!(flood.join().is_ok() && POOL.await_termination(TEST_TIMEOUT));
    assert!(probes.iter().all(|probe| probe.get_counts() == (1, 1)));
}

#[test]
fn blocked_submitter_gets_slot_when_reservation_is_dropped() {
    static POOL: LayeredPool<Std, 1, 1, Reservations, BLOCK> = Pool::new();
    let (latch, reservation) = (Latch::new(), POOL.reserve(1).unwrap());
    POOL.execute(latch.create_blocking_job()).unwrap();
    let blocked = thread::spawn(|| POOL.execute(|| ()).is_ok());
    wait_until(|| POOL.stats().blocked == 1);
    drop(reservation);
    assert_eq!(get_rejection_reason(POOL.reserve(1)), Some(Reason::Full));
    assert!(blocked.join().unwrap());
    latch.release();
}

#[test]
fn reservation_does_not_delay_shutdown() {
    static POOL: LayeredPool<Stepped, 1, 1, (Reservations, Timers<1>)> = Pool::new();
    let mut reservation = POOL.reserve(1).unwrap();
    POOL.execute_after(MILLISECOND, || ()).unwrap();
    POOL.shutdown();
    POOL.advance(MILLISECOND);
    assert!(POOL.poll() == 1 && POOL.is_terminated());
    assert_eq!(
        get_rejection_reason(reservation.execute(|| ())),
        Some(Reason::ShutDown)
    );
    assert_eq!(
        get_rejection_reason(POOL.reserve(0)),
        Some(Reason::ShutDown)
    );
}

#[test]
fn batch_returns_exactly_the_unsubmitted_jobs() {
    for (count, is_length_known) in (0..9).flat_map(|count| [(count, true), (count, false)]) {
        let pool = leak_value(LayeredPool::<Stepped, 1, 5, Reservations, DISCARD_OLDEST>::new());
        let run_order = leak_value(EventLog::new());
        let jobs = (0..count).map(|id| run_order.create_job(id));
        let jobs: Box<dyn Iterator<Item = _>> = match is_length_known {
            true => Box::new(jobs),
            false => Box::new(jobs.filter(|_| true)),
        };
        let remainder = pool.execute_batch(jobs).err();
        assert_eq!(
            (pool.poll(), remainder.is_some()),
            (count.min(5), count > 5)
        );
        remainder
            .into_iter()
            .flat_map(|remainder| remainder.job)
            .for_each(|job| job());
        assert_eq!(run_order.get_entries(), Vec::from_iter(0..count));
        assert!(pool.reserve(5).is_ok());
    }
}

#[test]
fn batch_retains_slots_during_iteration_and_loses_no_job_on_shutdown() {
    static POOL: LayeredPool<Stepped, 1, 8, Reservations> = Pool::new();
    let probes = JobProbe::create_probes(8);
    let jobs = probes.iter().enumerate().map(|(index, probe)| {
        match index {
            6 => POOL.shutdown(),
            _ => assert!(POOL.execute(|| ()).is_err()),
        }
        probe.create_job()
    });
    let remainder = POOL.execute_batch(jobs).unwrap_err();
    assert_eq!((remainder.reason, POOL.poll()), (Reason::ShutDown, 4));
    remainder.job.for_each(|job| job());
    assert!(probes.iter().all(|probe| probe.get_counts() == (1, 1)));
}
