//! Submitters that wait for free capacity.

use staticpool::{Admission::Accepted, Reason, Tracked, policy::BLOCK};

use crate::harness::{
    Latch, ModelConfig, ModelPool, SHORT_TIMEOUT, check_model, create_job, run_if_rejected, spawn,
};

type BlockingPool<const QUEUE: usize> = ModelPool<1, QUEUE, BLOCK, ModelConfig<1>>;

#[test]
fn blocked_submit_races_with_freed_slot() {
    check_model(3, |pool: &BlockingPool<1>| {
        (0..3).for_each(|_| assert_eq!(run_if_rejected(pool.execute(create_job())), Ok(Accepted)));
    });
}

/// Two submitters race while one job is outstanding, and both are admitted.
pub fn assert_both_admitted<const QUEUE: usize>(pool: &'static BlockingPool<QUEUE>) {
    pool.execute(create_job()).unwrap();
    let competing_thread = spawn(|| run_if_rejected(pool.execute(create_job())));
    assert_eq!(
        [
            run_if_rejected(pool.execute(create_job())),
            competing_thread.join().unwrap()
        ],
        [Ok(Accepted); 2]
    );
}

#[test]
fn two_blocked_submits_race_with_freed_worker() {
    check_model(2, assert_both_admitted::<0>);
}

#[test]
fn two_blocked_submits_race_with_resume() {
    check_model(1, |pool: &ModelPool<2, 0, BLOCK, ModelConfig<2>>| {
        // Neither job ends before both are admitted.
        let latches = [Latch::new(), Latch::new()];
        pool.pause();
        let submitters = latches
            .map(|latch| spawn(move || run_if_rejected(pool.execute(latch.create_blocking_job()))));
        loom::thread::yield_now();
        pool.resume();
        assert_eq!(
            submitters.map(|thread| thread.join().unwrap()),
            [Ok(Accepted); 2]
        );
        latches.into_iter().for_each(Latch::release);
    });
}

#[test]
fn two_blocked_submits_race_with_two_removals() {
    check_model(2, |pool: &BlockingPool<2>| {
        // The pool has no worker, so only the first submitter can wake the second.
        pool.pause();
        (0..2).for_each(|id| assert!(pool.execute_task(Tracked { id, job: |_| () }).is_ok()));
        let submitters = [(); 2].map(|()| spawn(|| run_if_rejected(pool.execute(create_job()))));
        loom::thread::yield_now();
        assert!(pool.remove(0) && pool.remove(1));
        assert_eq!(
            submitters.map(|thread| thread.join().unwrap()),
            [Ok(Accepted); 2]
        );
        pool.resume();
    });
}

#[test]
fn submit_timeout_races_with_freed_worker() {
    check_model(2, |pool: &BlockingPool<0>| {
        pool.execute(create_job()).unwrap();
        let short_timeout_submitter = spawn(|| {
            let result = pool.execute_timeout(create_job(), SHORT_TIMEOUT);
            run_if_rejected(result)
        });
        assert_eq!(run_if_rejected(pool.execute(create_job())), Ok(Accepted));
        assert!(matches!(
            short_timeout_submitter.join().unwrap(),
            Ok(Accepted) | Err(Reason::TimedOut)
        ));
    });
}

fn assert_blocked_submit_rejected(
    pool: &'static BlockingPool<0>,
    end_wait: impl FnOnce(),
    expected_reason: Reason,
) {
    let latch = Latch::new();
    pool.execute(latch.create_blocking_job()).unwrap();
    let blocked_thread = spawn(|| run_if_rejected(pool.execute(create_job())));
    end_wait();
    assert_eq!(blocked_thread.join().unwrap(), Err(expected_reason));
    latch.release();
}

#[test]
fn blocked_submit_races_with_shutdown() {
    check_model(2, |pool| {
        assert_blocked_submit_rejected(pool, || pool.shutdown(), Reason::ShutDown)
    });
}

#[test]
fn blocked_submit_races_with_shutdown_now() {
    check_model(2, |pool| {
        assert_blocked_submit_rejected(pool, || drop(pool.shutdown_now()), Reason::ShutDown)
    });
}

#[test]
fn blocked_submit_races_with_interruption() {
    check_model(2, |pool: &BlockingPool<0>| {
        let latch = Latch::new();
        pool.execute(latch.create_blocking_job()).unwrap();
        let blocked_thread = spawn(|| run_if_rejected(pool.execute(create_job())));
        if pool.interrupt_blocked() == 1 {
            assert_eq!(blocked_thread.join().unwrap(), Err(Reason::Interrupted));
            latch.release();
        } else {
            latch.release();
            assert_eq!(blocked_thread.join().unwrap(), Ok(Accepted));
        }
    });
}
