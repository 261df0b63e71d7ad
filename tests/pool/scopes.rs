//! Jobs that borrow.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};
use std::{panic, thread};

use staticpool::backend::{Backend, Std, Stepped};
use staticpool::policy::{ABORT, BLOCK, CALLER_RUNS, CUSTOM, DISCARD, DISCARD_OLDEST, FullPool};
use staticpool::{Admission, Config, Forks, Pool, Rejected, Scope, Task};

use crate::support::{EventLog, Latch, TEST_TIMEOUT, leak_value, wait_until};

struct RetryPolicy;
impl Config for RetryPolicy {
    fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
        pool.try_execute(job)
    }
}

type ScopedPool<B, const WORKERS: usize, const POLICY: u8 = ABORT> =
    Pool<B, WORKERS, 1, POLICY, RetryPolicy, 3, Forks<4>>;

fn sum_in_parallel<B: Backend, const WORKERS: usize, const POLICY: u8>(
    pool: &'static ScopedPool<B, WORKERS, POLICY>,
    values: &[u64],
) -> u64 {
    if let [value] = values {
        return *value;
    }
    let (left, right) = values.split_at(values.len() / 2);
    let (left, right) = pool.join(
        || sum_in_parallel(pool, left),
        || sum_in_parallel(pool, right),
    );
    left + right
}

/// Runs nested scopes, joins and chunks on data that is stored on the caller's stack.
fn run_scope_cases<B: Backend, const WORKERS: usize, const POLICY: u8>(
    pool: &'static ScopedPool<B, WORKERS, POLICY>,
) {
    const VALUE_COUNT: u64 = if cfg!(miri) { 11 } else { 203 };
    let mut values = [0u64; VALUE_COUNT as usize];
    pool.for_each_chunk_mut(&mut values, 10, |index, chunk| {
        pool.scope(|scope| {
            for (value, number) in chunk.iter_mut().zip(index as u64 * 10..) {
                scope.spawn(move || *value += number);
            }
        });
    });
    assert!(values.into_iter().eq(0..VALUE_COUNT));
    assert_eq!(
        sum_in_parallel(pool, &values),
        (VALUE_COUNT - 1) * VALUE_COUNT / 2
    );
}

#[test]
fn scopes_complete_under_every_policy_load_and_run_state() {
    fn assert_scopes_complete<const WORKERS: usize, const POLICY: u8>() {
        let pool = leak_value(ScopedPool::<Std, WORKERS, POLICY>::new());
        run_scope_cases(pool);
        pool.execute(|| run_scope_cases(pool)).unwrap();
        assert!(pool.await_idle(TEST_TIMEOUT));
        pool.pause();
        let steals = pool.stats().steals;
        run_scope_cases(pool);
        assert_eq!(pool.stats().steals, steals);
        pool.resume();

        let latch = Latch::new();
        while pool
            .try_execute(move || (latch.wait(), run_scope_cases(pool)).1)
            .is_ok()
        {}
        run_scope_cases(pool);
        pool.shutdown();
        run_scope_cases(pool);
        latch.release();
        assert!(pool.shutdown_now().len() <= 1);
        assert!(pool.await_termination(TEST_TIMEOUT));
        run_scope_cases(pool);
        assert_eq!((pool.stats().failed, pool.stats().workers), (0, 0));
    }
    assert_scopes_complete::<1, ABORT>();
    assert_scopes_complete::<3, ABORT>();
    assert_scopes_complete::<1, CALLER_RUNS>();
    assert_scopes_complete::<2, DISCARD>();
    assert_scopes_complete::<2, DISCARD_OLDEST>();
    assert_scopes_complete::<1, BLOCK>();
    assert_scopes_complete::<2, CUSTOM>();
}

#[test]
fn scoped_jobs_run_inline_when_backend_is_polled() {
    static POOL: ScopedPool<Stepped, 1> = Pool::new();
    let run_order = EventLog::new();
    POOL.scope(|scope| {
        scope.spawn(|| run_order.push("job"));
        run_order.push("owner");
    });
    assert_eq!(
        (run_order.get_entries(), POOL.stats().forked),
        (vec!["job", "owner"], 1)
    );
    Stepped::interrupt(|| run_scope_cases(&POOL));
}

#[test]
fn scoped_jobs_run_in_parallel() {
    static POOL: ScopedPool<Std, 3> = Pool::new();
    let barrier = Barrier::new(4);
    POOL.for_each_chunk(&[(); 4], 1, |_, _| _ = barrier.wait());
    assert_eq!(POOL.stats().steals, 3);
    POOL.for_each_chunk(&[(); 0], 1, |_, _| unreachable!());
}

#[test]
fn blocked_owner_wakes_to_run_job_spawned_later() {
    static POOL: ScopedPool<Std, 1> = Pool::new();
    let (stolen, nested_job_ran) = (Latch::default(), Latch::default());
    POOL.scope(|scope| {
        scope.spawn(|| {
            stolen.release();
            thread::sleep(std::time::Duration::from_millis(5));
            scope.spawn(|| nested_job_ran.release());
            nested_job_ran.wait();
        });
        stolen.wait();
    });
    assert_eq!(POOL.stats().steals, 1);
}

#[test]
fn scope_waiter_runs_only_jobs_of_its_own_scope() {
    static POOL: ScopedPool<Std, 1> = Pool::new();
    static RUN_ORDER: EventLog<&str> = EventLog::new();
    let job = || {
        POOL.scope(|outer| {
            POOL.scope(|inner| {
                inner.spawn(RUN_ORDER.create_job("inner"));
                outer.spawn(RUN_ORDER.create_job("outer"));
                POOL.fork(RUN_ORDER.create_job("fork")).unwrap();
            });
            RUN_ORDER.push("inner ended");
        });
        RUN_ORDER.push("outer ended");
    };
    POOL.execute(job).unwrap();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    assert_eq!(
        RUN_ORDER.get_entries(),
        ["inner", "inner ended", "outer", "outer ended", "fork"]
    );
}

#[test]
#[cfg_attr(
    miri,
    ignore = "addresses of locals do not reflect stack depth under Miri"
)]
fn stack_depth_is_constant_when_owner_runs_scoped_jobs() {
    fn spawn_chain<'s>(scope: &'s Scope<'s, '_>, depths: &'s Mutex<Vec<usize>>) {
        let marker = 0u8;
        let mut recorded_depths = depths.lock().unwrap();
        recorded_depths.push((&raw const marker).addr());
        if recorded_depths.len() < 1000 {
            drop(recorded_depths);
            scope.spawn(move || spawn_chain(scope, depths));
        }
    }
    static POOL: ScopedPool<Std, 1> = Pool::new();
    POOL.pause();
    let depths = Mutex::new(Vec::new());
    POOL.scope(|scope| spawn_chain(scope, &depths));
    let depths = depths.into_inner().unwrap();
    assert!(depths.len() == 1000 && depths[1..].iter().all(|&depth| depth == depths[1]));
}

#[test]
fn panic_propagates_to_owner_after_all_scoped_jobs_end() {
    static POOL: ScopedPool<Std, 2> = Pool::new();
    for panic_source in ["owner", "job"] {
        let (started, ended) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let outcome = panic::catch_unwind(|| {
            POOL.scope(|scope| {
                scope.spawn(|| {
                    started.fetch_add(1, SeqCst);
                    thread::sleep(std::time::Duration::from_millis(20));
                    ended.fetch_add(1, SeqCst);
                });
                wait_until(|| started.load(SeqCst) == 1);
                (0..8).for_each(|_| scope.spawn(|| panic::panic_any("job")));
                if panic_source == "owner" {
                    panic::panic_any("owner");
                }
            });
        });
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&panic_source));
        assert_eq!(ended.load(SeqCst), 1);
    }
    assert!(panic::catch_unwind(|| POOL.join(|| (), || panic!())).is_err());
    assert_eq!((POOL.join(|| 1, || 2), POOL.stats().failed), ((1, 2), 0));
}

#[test]
fn stress_threads_share_external_deque() {
    const ROUND_COUNT: usize = if cfg!(miri) { 2 } else { 50 };
    static POOL: ScopedPool<Std, 2> = Pool::new();
    thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| (0..ROUND_COUNT).for_each(|_| run_scope_cases(&POOL)));
        }
    });
    assert!(POOL.await_idle(TEST_TIMEOUT));
}
