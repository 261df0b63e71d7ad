//! Workers that exit.

use staticpool::{Admission::Accepted, policy::ABORT};

use crate::harness::{
    ModelConfig, ModelPool, NO_TIMEOUT, check_model, create_job, run_if_rejected,
};

#[test]
fn submit_races_with_last_worker_expiry() {
    check_model(3, |pool: &ModelPool<1, 1, ABORT, ModelConfig<0, true>>| {
        (0..2).for_each(|_| assert_eq!(run_if_rejected(pool.execute(create_job())), Ok(Accepted)));
    });
}

#[test]
fn hand_off_races_with_last_worker_expiry() {
    check_model(3, |pool: &ModelPool<1, 0, ABORT, ModelConfig<0, true>>| {
        pool.execute(create_job()).unwrap();
        assert!(pool.await_idle(NO_TIMEOUT));
        assert_eq!(run_if_rejected(pool.execute(create_job())), Ok(Accepted));
    });
}

#[test]
fn worker_expiry_races_with_worker_expiry() {
    check_model(2, |pool: &ModelPool<2, 0, ABORT, ModelConfig<2, true>>| {
        assert_eq!(pool.prestart(), 2);
        pool.resize(1, 2).unwrap();
        // Lets both workers run until they have parked or exited.
        (0..4).for_each(|_| loom::thread::yield_now());
        assert_ne!(pool.stats().workers, 0);
    });
}

#[test]
fn submit_races_with_lowered_max_size() {
    check_model(2, |pool: &ModelPool<2, 1, ABORT, ModelConfig<2>>| {
        assert_eq!(pool.prestart(), 2);
        pool.execute(create_job()).unwrap();
        pool.resize(1, 1).unwrap();
        assert_eq!(run_if_rejected(pool.execute(create_job())), Ok(Accepted));
    });
}
