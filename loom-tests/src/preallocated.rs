//! A plain pool with preallocated threads, whose workers start in the loop without the slow path.
//!
//! The harness's `await_idle` enables the slow path, so a model that must not depend on that waits
//! for a latch.

use staticpool::policy::{ABORT, BLOCK};
use staticpool::{Admission::Accepted, Lane, NoForks, Pool, layer::Reservations};

use crate::backends::Preallocated;
use crate::harness::{
    Latch, ModelConfig, NO_TIMEOUT, allocate_for_run, check_model, create_job, create_job_with,
    run_if_rejected, spawn,
};

type PlainPool<const WORKERS: usize, const QUEUE: usize, const POLICY: u8 = ABORT> =
    Pool<Preallocated, WORKERS, QUEUE, POLICY, ModelConfig<WORKERS>>;

#[test]
fn first_lane_job_races_with_plain_park() {
    check_model(3, |pool: &PlainPool<1, 1>| {
        let (lane, finished) = (allocate_for_run(Lane::<(), 1>::new(pool, ())), Latch::new());
        pool.start().unwrap();
        pool.execute(create_job()).unwrap();
        lane.execute(|()| finished.release()).unwrap();
        finished.wait();
    });
}

#[test]
fn first_lane_job_races_with_start() {
    check_model(2, |pool: &PlainPool<1, 1>| {
        let (lane, finished) = (allocate_for_run(Lane::<(), 1>::new(pool, ())), Latch::new());
        let submitter = spawn(|| lane.execute(|()| finished.release()).unwrap());
        pool.start().unwrap();
        finished.wait();
        submitter.join().unwrap();
    });
}

#[test]
fn first_lane_job_races_with_plain_hand_off() {
    check_model(2, |pool: &PlainPool<2, 0>| {
        let (lane, latch) = (allocate_for_run(Lane::<(), 1>::new(pool, ())), Latch::new());
        let finished = Latch::new();
        pool.start().unwrap();
        lane.execute(|()| latch.release()).unwrap();
        let blocking_job = create_job_with(|| {
            latch.wait();
            finished.release();
        });
        pool.execute(blocking_job).unwrap();
        finished.wait();
    });
}

#[test]
fn closure_races_with_plain_park() {
    check_model(3, |pool: &PlainPool<1, 1>| {
        let finished = Latch::new();
        pool.start().unwrap();
        pool.execute(create_job()).unwrap();
        pool.execute(create_job_with(|| finished.release()))
            .unwrap();
        finished.wait();
    });
}

/// The job that frees the queue slot does not end until the blocked submitter is admitted.
#[test]
fn blocked_submit_races_with_plain_pop() {
    check_model(3, |pool: &PlainPool<1, 1, BLOCK>| {
        let latch = Latch::new();
        pool.start().unwrap();
        pool.execute(create_job()).unwrap();
        pool.execute(latch.create_blocking_job()).unwrap();
        assert_eq!(run_if_rejected(pool.execute(create_job())), Ok(Accepted));
        latch.release();
    });
}

#[test]
fn shutdown_races_with_plain_park() {
    check_model(3, |pool: &PlainPool<1, 1>| {
        pool.start().unwrap();
        pool.execute(create_job()).unwrap();
        pool.shutdown();
        assert!(pool.await_termination(NO_TIMEOUT));
    });
}

/// The first job blocks a worker until the other worker has run the second.
fn submit_dependent_jobs<const QUEUE: usize>(pool: &'static PlainPool<2, QUEUE>) {
    let (latch, finished) = (Latch::new(), Latch::new());
    pool.start().unwrap();
    assert_eq!(pool.prestart(), 2);
    let blocking_job = create_job_with(|| {
        latch.wait();
        finished.release();
    });
    pool.execute(blocking_job).unwrap();
    pool.execute(create_job_with(|| latch.release())).unwrap();
    finished.wait();
}

#[test]
fn submit_races_with_cancelled_unpark() {
    check_model(2, submit_dependent_jobs::<2>);
}

#[test]
fn plain_hand_off_races_with_waking_worker() {
    check_model(2, submit_dependent_jobs::<1>);
}

type ReservingPool = Pool<Preallocated, 2, 4, ABORT, ModelConfig<2>, 3, NoForks, Reservations>;

/// Queues four jobs in one critical section. The first blocks a worker until another has run the last.
/// Returns a latch that the first then releases.
fn submit_dependent_batch(pool: &'static ReservingPool) -> &'static Latch {
    let (latch, finished) = (Latch::new(), Latch::new());
    let jobs = (0..4).map(|index| {
        move || match index {
            0 => {
                latch.wait();
                finished.release();
            }
            3 => latch.release(),
            _ => {}
        }
    });
    assert!(pool.execute_batch(jobs).is_ok());
    finished
}

#[test]
fn batch_races_with_plain_park() {
    check_model(2, |pool: &ReservingPool| {
        pool.start().unwrap();
        assert_eq!(pool.prestart(), 2);
        submit_dependent_batch(pool).wait();
    });
}

#[test]
fn batch_races_with_start() {
    check_model(1, |pool: &ReservingPool| {
        let starter = spawn(|| pool.start().unwrap());
        submit_dependent_batch(pool).wait();
        starter.join().unwrap();
    });
}
