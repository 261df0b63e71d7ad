//! Races between submitters, and between a submitter and a worker.

use staticpool::policy::{ABORT, CALLER_RUNS, CUSTOM, DISCARD, DISCARD_OLDEST};
use staticpool::{Admission, Admission::Accepted, Reason};

use crate::blocked::assert_both_admitted;
use crate::harness::{
    Latch, ModelConfig, ModelPool, NO_TIMEOUT, check_model, create_job, create_job_with,
    run_if_rejected, spawn,
};
use crate::steal::ForkingPool;

/// Exactly one of two submitters gets the last queue slot, and the other `expected_rejection`.
fn race_for_last_slot<const POLICY: u8>(
    pool: &'static ModelPool<1, 1, POLICY, ModelConfig<1>>,
    expected_rejection: Result<Admission, Reason>,
) {
    let latch = Latch::new();
    pool.execute(latch.create_blocking_job()).unwrap();
    let competing_thread = spawn(|| run_if_rejected(pool.execute(create_job())));
    let outcomes = [
        run_if_rejected(pool.execute(create_job())),
        competing_thread.join().unwrap(),
    ];
    assert!(
        outcomes == [Ok(Accepted), expected_rejection]
            || outcomes == [expected_rejection, Ok(Accepted)],
        "{outcomes:?}"
    );
    latch.release();
}

#[test]
fn submit_races_with_submit_under_abort() {
    check_model(2, |pool| {
        race_for_last_slot::<ABORT>(pool, Err(Reason::Full))
    });
}

#[test]
fn submit_races_with_submit_under_caller_runs() {
    check_model(2, |pool| {
        race_for_last_slot::<CALLER_RUNS>(pool, Ok(Admission::RanOnCaller))
    });
}

#[test]
fn submit_races_with_submit_under_discard() {
    check_model(2, |pool| {
        race_for_last_slot::<DISCARD>(pool, Ok(Admission::Discarded))
    });
}

#[test]
fn submit_races_with_submit_under_discard_oldest() {
    check_model(2, |pool| {
        race_for_last_slot::<DISCARD_OLDEST>(pool, Ok(Admission::EvictedOldest))
    });
}

#[test]
fn submit_races_with_submit_under_custom() {
    check_model(2, |pool| {
        race_for_last_slot::<CUSTOM>(pool, Err(Reason::Full))
    });
}

#[test]
fn submit_races_with_submit_under_block() {
    check_model(2, assert_both_admitted::<1>);
}

#[test]
fn closure_submit_races_with_park() {
    check_model(3, |pool: &ModelPool<1, 1, ABORT, ModelConfig<1>>| {
        (0..2).for_each(|_| assert_eq!(run_if_rejected(pool.execute(create_job())), Ok(Accepted)));
    });
}

/// A pool that forks also checks its deques before it parks.
#[test]
fn forking_pool_submit_races_with_park() {
    check_model(3, |pool: &ForkingPool<1, ModelConfig<1>>| {
        (0..2).for_each(|_| assert_eq!(run_if_rejected(pool.execute(create_job())), Ok(Accepted)));
    });
}

#[test]
fn hand_off_races_with_park() {
    check_model(3, |pool: &ModelPool<1, 0, ABORT, ModelConfig<1>>| {
        pool.prestart();
        for _ in 0..2 {
            assert_eq!(run_if_rejected(pool.execute(create_job())), Ok(Accepted));
            assert!(pool.await_idle(NO_TIMEOUT));
        }
    });
}

#[test]
fn submit_races_with_two_waking_workers() {
    check_model(2, |pool: &ModelPool<2, 1, ABORT, ModelConfig<2>>| {
        assert_eq!(pool.prestart(), 2);
        let latch = Latch::new();
        pool.execute(latch.create_blocking_job()).unwrap();
        pool.execute(create_job_with(|| latch.release())).unwrap();
    });
}

#[test]
fn submit_races_with_worker_spawn() {
    check_model(2, |pool: &ModelPool<2, 1, ABORT, ModelConfig<1>>| {
        let competing_thread = spawn(|| run_if_rejected(pool.execute(create_job())));
        (0..2).for_each(|_| assert_eq!(run_if_rejected(pool.execute(create_job())), Ok(Accepted)));
        assert_eq!(competing_thread.join().unwrap(), Ok(Accepted));
    });
}

#[test]
fn eviction_races_with_job_start() {
    check_model(
        3,
        |pool: &ModelPool<1, 1, DISCARD_OLDEST, ModelConfig<1>>| {
            (0..2).for_each(|_| {
                assert_eq!(run_if_rejected(pool.execute(create_job())), Ok(Accepted))
            });
            let is_evicted = pool.execute(create_job()).unwrap() == Admission::EvictedOldest;
            assert_eq!(pool.stats().evicted, usize::from(is_evicted));
        },
    );
}

#[test]
fn submit_races_with_resume() {
    check_model(2, |pool: &ModelPool<1, 1, ABORT, ModelConfig<1>>| {
        pool.pause();
        pool.execute(create_job()).unwrap();
        let competing_thread = spawn(|| run_if_rejected(pool.execute(create_job())));
        pool.resume();
        assert!(matches!(
            competing_thread.join().unwrap(),
            Ok(Accepted) | Err(Reason::Full)
        ));
    });
}
