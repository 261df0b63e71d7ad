//! Races of both shutdowns with submitters and thieves. The harness checks that no job is lost.

use staticpool::{Admission::Accepted, Reason, policy::ABORT};

use crate::harness::{
    ModelConfig, ModelPool, NO_TIMEOUT, check_model, create_job, create_job_with, run_if_rejected,
    spawn,
};
use crate::steal::ForkingPool;

fn race_submit_with(
    pool: &'static ModelPool<1, 1, ABORT, ModelConfig<1>>,
    shut_down: impl FnOnce(),
) {
    let submitter = spawn(|| [(); 2].map(|()| run_if_rejected(pool.execute(create_job()))));
    shut_down();
    let outcomes = submitter.join().unwrap();
    let accepted_count = outcomes
        .iter()
        .take_while(|&&outcome| outcome == Ok(Accepted))
        .count();
    assert!(
        outcomes[accepted_count..]
            .iter()
            .all(|&outcome| outcome == Err(Reason::ShutDown))
    );
    assert!(pool.await_termination(NO_TIMEOUT));
}

#[test]
fn closure_submit_races_with_shutdown() {
    check_model(3, |pool| race_submit_with(pool, || pool.shutdown()));
}

#[test]
fn closure_submit_races_with_shutdown_now() {
    check_model(3, |pool| {
        race_submit_with(pool, || pool.shutdown_now().for_each(|job| job.run()))
    });
}

#[test]
fn steal_races_with_shutdown() {
    check_model(2, |pool: &ForkingPool<2, ModelConfig<2>>| {
        pool.execute(create_job_with(|| {
            assert_eq!(run_if_rejected(pool.fork(create_job())), Ok(Accepted))
        }))
        .unwrap();
        pool.shutdown();
    });
}

#[test]
fn steal_races_with_shutdown_now() {
    check_model(3, |pool: &ForkingPool<2, ModelConfig<2>>| {
        let parent = || {
            assert!(matches!(
                run_if_rejected(pool.fork(create_job())),
                Ok(Accepted) | Err(Reason::ShutDown)
            ))
        };
        pool.execute(create_job_with(parent)).unwrap();
        pool.shutdown_now().for_each(|job| job.run());
    });
}

#[test]
fn worker_exit_races_with_worker_exit() {
    check_model(2, |pool: &ModelPool<2, 1, ABORT, ModelConfig<2>>| {
        assert_eq!(pool.prestart(), 2);
        pool.shutdown();
        assert!(pool.await_termination(NO_TIMEOUT));
    });
}
