//! Tests for backends with threads, on their real clocks. They check that no wait ends early.

use core::time::Duration;

use staticpool::handle::{JoinError, Slots};
use staticpool::policy::{ABORT, BLOCK};
use staticpool::{Config, DefaultConfig, Forks, NoForks, Reason};

use crate::fixture::{
    Shared, ThreadDriver, TraceEntry::Ran, TracingConfig, create_job, record_entry, take_trace,
    wait_until, with_pool,
};
use crate::{Harness, run_tests};

const SHORT_TIMEOUT: Duration = Duration::from_micros(2500);
const TEST_TIMEOUT: Duration = Duration::from_secs(60);

pub fn run_suite<H: Harness>() {
    run_tests!(
        H,
        blocking_jobs_overlap_and_excess_workers_expire::<H>,
        blocked_submitter_waits_for_capacity::<H>,
        wait_ends_on_timeout_interruption_or_shutdown::<H>,
        worker_never_blocks_on_own_pool::<H>,
        fork_is_stolen_when_owner_is_busy::<H>,
        join_times_out_and_running_job_is_cancelled::<H>,
    );
    if H::INTERRUPT.is_some() {
        run_tests!(H, interrupt_never_blocks::<H>);
    }
}

fn blocking_jobs_overlap_and_excess_workers_expire<H: Harness>() {
    struct OneCoreConfig;
    impl Config for OneCoreConfig {
        const CORE: usize = 1;
        const KEEP_ALIVE: Duration = SHORT_TIMEOUT;
    }
    static ARRIVAL_COUNT: Shared<u8> = Shared::new(0);
    with_pool::<H, ThreadDriver, 3, 0, ABORT, OneCoreConfig, NoForks>(|pool| {
        let start_time = pool.now();
        let wait_at_barrier = || {
            ARRIVAL_COUNT.with(|arrival_count| *arrival_count += 1);
            wait_until::<H>(|| ARRIVAL_COUNT.with(|arrival_count| arrival_count.is_multiple_of(3)));
        };
        (0..3).for_each(|_| assert!(pool.execute(wait_at_barrier).is_ok()));
        assert!(pool.await_idle(TEST_TIMEOUT));
        wait_until::<H>(|| pool.stats().workers == 1);
        assert!(pool.now() - start_time >= SHORT_TIMEOUT);
        assert_eq!((pool.stats().peak_active, pool.stats().failed), (3, 0));
    });
}

fn blocked_submitter_waits_for_capacity<H: Harness>() {
    with_pool::<H, ThreadDriver, 1, 1, BLOCK, TracingConfig, NoForks>(|pool| {
        pool.execute(|| wait_until::<H>(|| pool.stats().blocked == 1))
            .unwrap();
        (0..4).for_each(|id| assert!(pool.execute(create_job(id)).is_ok()));
        assert!(pool.await_idle(TEST_TIMEOUT));
        assert_eq!(take_trace(), [Ran(0), Ran(1), Ran(2), Ran(3)]);
    });
}

fn wait_ends_on_timeout_interruption_or_shutdown<H: Harness>() {
    with_pool::<H, ThreadDriver, 1, 0, BLOCK, DefaultConfig, NoForks>(|pool| {
        pool.pause();
        assert_eq!(
            pool.execute_timeout(|| (), SHORT_TIMEOUT)
                .unwrap_err()
                .reason,
            Reason::TimedOut
        );
        assert!(
            pool.stats().time_blocked >= SHORT_TIMEOUT && !pool.await_termination(SHORT_TIMEOUT)
        );
        pool.resume();

        let interrupt_and_shut_down = || {
            wait_until::<H>(|| pool.interrupt_blocked() == 1);
            wait_until::<H>(|| pool.stats().rejected == 2 && pool.stats().blocked == 1);
            pool.shutdown();
        };
        pool.execute(interrupt_and_shut_down).unwrap();
        assert_eq!(pool.execute(|| ()).unwrap_err().reason, Reason::Interrupted);
        assert_eq!(pool.execute(|| ()).unwrap_err().reason, Reason::ShutDown);
        assert!(pool.await_termination(Duration::MAX));
    });
}

fn worker_never_blocks_on_own_pool<H: Harness>() {
    with_pool::<H, ThreadDriver, 1, 0, BLOCK, TracingConfig, NoForks>(|pool| {
        let reentrant_job = || {
            assert_eq!(
                pool.execute(|| ()).unwrap_err().reason,
                Reason::WouldDeadlock
            );
            assert!(!pool.await_idle(Duration::MAX));
            record_entry(Ran(0));
        };
        pool.execute(reentrant_job).unwrap();
        assert!(pool.await_idle(TEST_TIMEOUT));
        assert_eq!(take_trace(), [Ran(0)]);
    });
}

fn fork_is_stolen_when_owner_is_busy<H: Harness>() {
    with_pool::<H, ThreadDriver, 2, 0, ABORT, TracingConfig, Forks<1>>(|pool| {
        let parent = || {
            pool.fork(create_job(0)).unwrap();
            wait_until::<H>(|| pool.stats().steals == 1);
        };
        pool.execute(parent).unwrap();
        assert!(pool.await_idle(TEST_TIMEOUT));
        assert_eq!(take_trace(), [Ran(0)]);
    });
}

fn join_times_out_and_running_job_is_cancelled<H: Harness>() {
    with_pool::<H, ThreadDriver, 1, 1, ABORT, TracingConfig, NoForks>(|pool| {
        let slots = H::allocate_static(Slots::<H::Backend, (), 1>::new);
        let handle = pool.submit(slots, |job| {
            job.report(1);
            wait_until::<H>(|| job.is_cancelled());
        });
        let (handle, start_time) = (handle.unwrap(), pool.now());
        wait_until::<H>(|| handle.progress() == 1);
        let timed_out = handle.join_timeout(SHORT_TIMEOUT).unwrap_err();
        assert!(timed_out.reason == Reason::TimedOut && pool.now() - start_time >= SHORT_TIMEOUT);
        assert_eq!(timed_out.job.cancel_and_wait(), Err(JoinError::Cancelled));
    });
}

fn interrupt_never_blocks<H: Harness>() {
    with_pool::<H, ThreadDriver, 1, 0, BLOCK, TracingConfig, NoForks>(|pool| {
        pool.pause();
        H::INTERRUPT.unwrap()(&|| {
            assert_eq!(
                pool.execute(|| ()).unwrap_err().reason,
                Reason::WouldDeadlock
            );
            assert!(!pool.await_termination(Duration::MAX));
        });
    });
}
