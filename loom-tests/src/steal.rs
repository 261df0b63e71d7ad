//! Owners and thieves.

use staticpool::{Config, Forks, policy::ABORT};

use crate::harness::{
    Latch, ModelConfig, ModelPool, check_model, create_job, create_job_with, run_if_rejected,
};

pub type ForkingPool<const WORKERS: usize, C> = ModelPool<WORKERS, 1, ABORT, C, Forks<2>>;

/// The parent ends only once a thief has run its fork.
fn fork_and_wait<const WORKERS: usize>(pool: &'static ForkingPool<WORKERS, impl Config>) {
    let latch = Latch::new();
    let parent = || {
        pool.fork(create_job_with(|| latch.release())).unwrap();
        latch.wait();
    };
    pool.execute(create_job_with(parent)).unwrap();
}

#[test]
fn owner_pop_races_with_steal() {
    check_model(3, |pool: &ForkingPool<2, ModelConfig<2>>| {
        pool.execute(create_job_with(|| {
            assert!(run_if_rejected(pool.fork(create_job())).is_ok())
        }))
        .unwrap();
    });
}

#[test]
fn steal_races_with_steal() {
    check_model(2, |pool: &ForkingPool<3, ModelConfig<3>>| {
        let latch = Latch::new();
        let parent = || {
            pool.fork(create_job()).unwrap();
            pool.fork(create_job_with(|| latch.release())).unwrap();
            latch.wait();
        };
        pool.execute(create_job_with(parent)).unwrap();
    });
}

#[test]
fn fork_races_with_park() {
    check_model(2, |pool: &ForkingPool<2, ModelConfig<2>>| {
        pool.execute(create_job()).unwrap();
        fork_and_wait(pool);
    });
}

#[test]
fn fork_races_with_core_worker_spawn() {
    check_model(
        2,
        fork_and_wait::<2> as fn(&'static ForkingPool<2, ModelConfig<2>>),
    );
}

#[test]
fn steal_races_with_lowered_max_size() {
    check_model(3, |pool: &ForkingPool<2, ModelConfig<2>>| {
        let parent =
            || (0..2).for_each(|_| assert!(run_if_rejected(pool.fork(create_job())).is_ok()));
        pool.execute(create_job_with(parent)).unwrap();
        pool.resize(1, 1).unwrap();
    });
}

#[test]
fn steal_races_with_worker_expiry() {
    check_model(2, |pool: &ForkingPool<2, ModelConfig<2, true>>| {
        assert_eq!(pool.prestart(), 2);
        pool.resize(0, 2).unwrap();
        pool.execute(create_job_with(|| {
            assert!(run_if_rejected(pool.fork(create_job())).is_ok())
        }))
        .unwrap();
    });
}
