//! Tests for every backend. They pause the pool to keep jobs queued on any kind of worker.

use staticpool::policy::{ABORT, CALLER_RUNS, CUSTOM, DISCARD, DISCARD_OLDEST};
use staticpool::{Admission, Forks, NoForks, Reason};

use crate::fixture::TraceEntry::{Dropped, Failed, Handled, Ran, Terminated};
use crate::fixture::{
    Driver, PoolUnderTest, Shared, TraceEntry, TracingConfig, create_job, record_entry, take_trace,
    wait_until, with_pool,
};
use crate::{Harness, run_tests};

pub fn run_suite<H: Harness, D: Driver>() {
    run_tests!(
        H,
        jobs_run_in_fifo_order::<H, D>,
        policy_applies_when_pool_is_full::<H, D>,
        failure_handler_runs_after_job_ended_hook::<H, D>,
        shutdown_runs_queued_jobs::<H, D>,
        shutdown_now_returns_queued_jobs::<H, D>,
        forks_all_run::<H, D>,
        scopes_borrow_and_nest::<H, D>,
    );
    if H::INTERRUPT.is_some() {
        run_tests!(H, interrupt_submits_but_never_runs_job::<H, D>);
    }
}

fn jobs_run_in_fifo_order<H: Harness, D: Driver>() {
    with_pool::<H, D, 1, 3, ABORT, TracingConfig, NoForks>(|pool| {
        for round in 0..5 {
            pool.execute(create_job(round)).unwrap();
            pool.submitter().execute(create_job(9)).unwrap();
            wait_until::<H>(|| pool.is_idle());
            assert_eq!(take_trace(), [Ran(round), Ran(9)]);
        }
        assert_eq!((pool.stats().accepted, pool.stats().completed), (10, 10));
    });
}

fn policy_applies_when_pool_is_full<H: Harness, D: Driver>() {
    fn assert_policy<H: Harness, D: Driver, const POLICY: u8>(
        expected_result: Result<Admission, Reason>,
        expected_trace: &[TraceEntry],
    ) {
        with_pool::<H, D, 1, 2, POLICY, TracingConfig, NoForks>(|pool| {
            pool.pause();
            (0..2).for_each(|id| {
                assert_eq!(pool.execute(create_job(id)).unwrap(), Admission::Accepted)
            });
            assert_eq!(
                pool.execute(create_job(2))
                    .map_err(|rejected| rejected.reason),
                expected_result
            );
            pool.resume();
            wait_until::<H>(|| pool.is_idle());
            assert_eq!(take_trace(), *expected_trace);
            let stats = pool.stats();
            assert_eq!(
                (
                    stats.peak_queued,
                    stats.rejected + stats.discarded + stats.evicted
                ),
                (2, 1)
            );
        });
    }
    assert_policy::<H, D, ABORT>(Err(Reason::Full), &[Dropped(2), Ran(0), Ran(1)]);
    assert_policy::<H, D, DISCARD>(Ok(Admission::Discarded), &[Dropped(2), Ran(0), Ran(1)]);
    assert_policy::<H, D, DISCARD_OLDEST>(
        Ok(Admission::EvictedOldest),
        &[Dropped(0), Ran(1), Ran(2)],
    );
    assert_policy::<H, D, CUSTOM>(Err(Reason::Full), &[Handled, Dropped(2), Ran(0), Ran(1)]);
}

fn failure_handler_runs_after_job_ended_hook<H: Harness, D: Driver>() {
    with_pool::<H, D, 1, 2, ABORT, TracingConfig, NoForks>(|pool| {
        pool.execute_fallible(H::fail_job).unwrap();
        pool.execute(create_job(0)).unwrap();
        wait_until::<H>(|| pool.is_idle());
        assert_eq!(take_trace(), [Failed, Handled, Ran(0)]);
        assert_eq!((pool.stats().failed, pool.stats().completed), (1, 2));
    });
}

fn shutdown_runs_queued_jobs<H: Harness, D: Driver>() {
    with_pool::<H, D, 1, 2, DISCARD, TracingConfig, NoForks>(|pool| {
        pool.pause();
        (0..2).for_each(|id| assert!(pool.execute(create_job(id)).is_ok()));
        pool.shutdown();
        assert_eq!(pool.execute(|| ()).unwrap_err().reason, Reason::ShutDown);
        wait_until::<H>(|| pool.is_terminated());
        assert_eq!(take_trace(), [Ran(0), Ran(1), Terminated]);
    });
}

fn shutdown_now_returns_queued_jobs<H: Harness, D: Driver>() {
    with_pool::<H, D, 1, 3, ABORT, TracingConfig, NoForks>(|pool| {
        pool.pause();
        (0..3).for_each(|id| assert!(pool.execute(create_job(id)).is_ok()));
        pool.shutdown_now().take(2).for_each(|job| job.run());
        assert_eq!(take_trace(), [Terminated, Ran(0), Ran(1), Dropped(2)]);
    });
}

type ForkingPool<H> = PoolUnderTest<<H as Harness>::Backend, 2, 1, ABORT, TracingConfig, Forks<3>>;

fn forks_all_run<H: Harness, D: Driver>() {
    static LEAF_COUNT: Shared<u32> = Shared::new(0);
    fn fork_tree<H: Harness>(pool: &'static ForkingPool<H>, depth: u8) {
        match depth.checked_sub(1) {
            Some(depth) => {
                (0..2).for_each(|_| assert!(pool.fork(move || fork_tree::<H>(pool, depth)).is_ok()))
            }
            None => LEAF_COUNT.with(|leaf_count| *leaf_count += 1),
        }
    }
    with_pool::<H, D, 2, 1, ABORT, TracingConfig, Forks<3>>(|pool| {
        pool.execute(move || fork_tree::<H>(pool, 5)).unwrap();
        wait_until::<H>(|| pool.is_idle());
        assert_eq!(
            (LEAF_COUNT.with(core::mem::take), pool.stats().forked),
            (32, 62)
        );
    });
}

fn scopes_borrow_and_nest<H: Harness, D: Driver>() {
    fn double_values<H: Harness>(pool: &'static ForkingPool<H>) {
        let mut values: [u8; 24] = core::array::from_fn(|index| index as u8);
        let (left, right) = values.split_at_mut(11);
        let double_half = |half: &mut [u8]| {
            pool.for_each_chunk_mut(half, 2, |_, chunk| {
                chunk.iter_mut().for_each(|value| *value *= 2)
            });
        };
        pool.join(|| double_half(left), || double_half(right));
        assert!(values.into_iter().eq((0..48).step_by(2)));
        record_entry(Ran(0));
    }
    with_pool::<H, D, 2, 1, ABORT, TracingConfig, Forks<3>>(|pool| {
        double_values::<H>(pool);
        pool.execute(move || double_values::<H>(pool)).unwrap();
        wait_until::<H>(|| pool.is_idle());
        assert_eq!(take_trace(), [Ran(0), Ran(0)]);
    });
}

fn interrupt_submits_but_never_runs_job<H: Harness, D: Driver>() {
    let interrupt = H::INTERRUPT.unwrap();
    with_pool::<H, D, 1, 1, CALLER_RUNS, TracingConfig, NoForks>(|pool| {
        // The only worker is busy with this job while the queue fills.
        let first_job = move || {
            interrupt(&|| {
                assert_eq!(pool.execute(create_job(1)).unwrap(), Admission::Accepted);
                assert_eq!(
                    pool.execute(create_job(2)).unwrap_err().reason,
                    Reason::Full
                );
            });
            record_entry(Ran(0));
        };
        interrupt(&|| assert!(pool.execute(first_job).is_ok()));
        wait_until::<H>(|| pool.is_idle());
        assert_eq!(take_trace(), [Dropped(2), Ran(0), Ran(1)]);
    });
}
