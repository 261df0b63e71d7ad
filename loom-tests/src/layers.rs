//! Urgent jobs, rate limits and reservations.

use staticpool::layer::{RateLimit, Reservations, Urgent};
use staticpool::policy::{ABORT, BLOCK, CALLER_RUNS};
use staticpool::{Instant, NoForks, Reason};

use crate::harness::{
    Latch, ModelConfig, ModelPool, SHORT_TIMEOUT, allocate_for_run, check_model, create_job,
    create_job_with, run_if_rejected, spawn,
};

#[test]
fn urgent_job_races_with_park() {
    check_model(
        3,
        |pool: &ModelPool<1, 1, ABORT, ModelConfig<1>, NoForks, Urgent<1>>| {
            pool.execute(create_job()).unwrap();
            pool.execute_urgent(create_job()).unwrap();
        },
    );
}

#[test]
fn urgent_job_races_with_blocked_worker() {
    check_model(
        2,
        |pool: &ModelPool<2, 1, ABORT, ModelConfig<1>, NoForks, Urgent<1>>| {
            let latch = Latch::new();
            pool.execute(latch.create_blocking_job()).unwrap();
            pool.execute_urgent(create_job_with(|| latch.release()))
                .unwrap();
        },
    );
}

#[test]
fn urgent_job_races_with_shutdown() {
    check_model(
        2,
        |pool: &ModelPool<1, 1, ABORT, ModelConfig<1>, NoForks, Urgent<1>>| {
            let shutdown_thread = spawn(|| pool.shutdown());
            let _ = run_if_rejected(pool.execute_urgent(create_job()));
            shutdown_thread.join().unwrap();
        },
    );
}

#[test]
fn caller_run_races_with_workers_for_token() {
    type Limit = RateLimit<1, 1000>;
    check_model(
        2,
        |pool: &ModelPool<2, 1, CALLER_RUNS, ModelConfig<2>, NoForks, Limit>| {
            let start_count = allocate_for_run(std::sync::Mutex::new(0));
            let start = move || {
                let mut start_count = start_count.lock().unwrap();
                assert!(pool.now() >= Instant::START + SHORT_TIMEOUT * *start_count);
                *start_count += 1;
            };
            (0..3).for_each(|_| _ = pool.execute(start));
        },
    );
}

#[test]
fn reservation_races_with_submit() {
    check_model(
        2,
        |pool: &ModelPool<1, 1, ABORT, ModelConfig<1>, NoForks, Reservations>| {
            let competing_thread =
                spawn(|| (0..2).for_each(|_| _ = run_if_rejected(pool.execute(create_job()))));
            match pool.reserve(1) {
                Ok(mut reservation) => assert!(reservation.execute(create_job()).is_ok()),
                Err(rejected) => assert_eq!(rejected.reason, Reason::Full),
            }
            competing_thread.join().unwrap();
        },
    );
}

#[test]
fn reservation_drop_races_with_blocked_submit() {
    check_model(
        2,
        |pool: &ModelPool<1, 1, BLOCK, ModelConfig<1>, NoForks, Reservations>| {
            let (latch, reservation) = (Latch::new(), pool.reserve(1).unwrap());
            pool.execute(latch.create_blocking_job()).unwrap();
            let blocked_thread = spawn(|| pool.execute(create_job()).unwrap());
            drop(reservation);
            blocked_thread.join().unwrap();
            latch.release();
        },
    );
}
