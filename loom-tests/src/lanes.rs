//! Serial lanes.

use loom::cell::Cell;
use staticpool::layer::{Layer, Urgent};
use staticpool::{Forks, Lane, NoForks, policy::ABORT};

use crate::harness::{
    Latch, ModelConfig, ModelPool, allocate_for_run, check_model, create_job, create_job_with,
    run_if_rejected, spawn,
};

/// loom fails a run in which two threads access the value without synchronization.
type CounterLane = Lane<Cell<u8>, 2, 6>;

fn create_increment_job(expected: u8) -> impl FnOnce(&mut Cell<u8>) + Send {
    let job = create_job();
    move |value| {
        assert_eq!(value.replace(expected + 1), expected);
        job();
    }
}

fn submit_two_lane_jobs<const QUEUE: usize, L: Layer>(
    pool: &'static ModelPool<2, QUEUE, ABORT, ModelConfig<2>, NoForks, L>,
) {
    let lane = allocate_for_run(CounterLane::new(pool, Cell::new(0)));
    (0..2).for_each(|index| assert!(lane.execute(create_increment_job(index)).is_ok()));
    let _ = run_if_rejected(pool.execute(create_job()));
}

#[test]
fn lane_submit_races_with_end_of_run() {
    check_model(2, submit_two_lane_jobs::<1, ()>);
}

#[test]
fn lane_submit_races_with_hand_off() {
    check_model(2, submit_two_lane_jobs::<0, ()>);
}

#[test]
fn layered_lane_submit_races_with_run_end() {
    check_model(2, submit_two_lane_jobs::<1, Urgent<1>>);
}

#[test]
fn lane_submit_races_with_running_job() {
    check_model(2, |pool: &ModelPool<2, 1, ABORT, ModelConfig<2>>| {
        let lane = allocate_for_run(CounterLane::new(pool, Cell::new(0)));
        let (started, latch, first_job) = (Latch::new(), Latch::new(), create_increment_job(0));
        let blocking_job = move |value: &mut _| {
            started.release();
            latch.wait();
            first_job(value);
        };
        lane.execute(blocking_job).unwrap();
        started.wait();
        lane.execute(create_increment_job(1)).unwrap();
        latch.release();
    });
}

#[test]
fn lane_submit_races_with_lane_submit() {
    check_model(2, |pool: &ModelPool<1, 1, ABORT, ModelConfig<0, true>>| {
        let lane = allocate_for_run(CounterLane::new(pool, Cell::new(0)));
        let submit = || {
            let job = create_job();
            lane.execute(|value| (value.set(1), job()).1).unwrap();
        };
        let competing_thread = spawn(submit);
        submit();
        competing_thread.join().unwrap();
    });
}

#[test]
fn running_lane_races_with_shutdown_now() {
    check_model(3, |pool: &ModelPool<1, 1, ABORT, ModelConfig<1>>| {
        let lane = allocate_for_run(CounterLane::new(pool, Cell::new(0)));
        (0..2).for_each(|index| assert!(lane.execute(create_increment_job(index)).is_ok()));
        pool.shutdown_now().for_each(|job| job.run());
    });
}

/// The lane's second job needs a worker above core, since the fork blocks the first worker.
#[test]
fn relinked_lane_races_with_own_fork() {
    check_model(
        2,
        |pool: &ModelPool<2, 1, ABORT, ModelConfig<1>, Forks<2>>| {
            let lane = allocate_for_run(CounterLane::new(pool, Cell::new(0)));
            let latch = Latch::new();
            let release_job = create_job_with(|| latch.release());
            lane.execute(move |_| {
                lane.execute(|_| release_job()).unwrap();
                pool.fork(latch.create_blocking_job()).unwrap();
            })
            .unwrap();
        },
    );
}
