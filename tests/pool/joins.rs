//! Nested joins on threads, most of whose second closures are never shared.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{cell::Cell, panic, thread};

use staticpool::{DefaultConfig, Forks, Pool, backend::Std, policy::ABORT};

use crate::support::{Latch, leak_value, wait_until};

type JoinPool = Pool<Std, 2, 1, ABORT, DefaultConfig, 3, Forks<8>>;

const DEPTH: u32 = if cfg!(miri) { 3 } else { 12 };

/// Each level of the tree uses the next of `pools`.
fn count_leaves(pools: &[&'static JoinPool], depth: u32) -> usize {
    if depth == 0 {
        return 1;
    }
    let count_subtree = || count_leaves(pools, depth - 1);
    let (left, right) = pools[depth as usize % pools.len()].join(count_subtree, count_subtree);
    left + right
}

/// Calls `innermost` inside `depth` joins, whose second closures call `second` with their depth.
fn run_in_chain(
    pool: &'static JoinPool,
    depth: u32,
    innermost: &dyn Fn(),
    second: &(dyn Fn(u32) + Sync),
) {
    match depth {
        0 => innermost(),
        _ => {
            _ = pool.join(
                || run_in_chain(pool, depth - 1, innermost, second),
                || second(depth),
            )
        }
    }
}

#[test]
fn statistics_count_every_join() {
    let pool: &JoinPool = leak_value(Pool::new());
    assert_eq!(count_leaves(&[pool], DEPTH), 1 << DEPTH);
    assert_eq!(pool.stats().forked, (1 << DEPTH) - 1);
}

#[test]
fn joins_of_two_pools_nest() {
    let pools: [&JoinPool; 2] = [(); 2].map(|()| leak_value(Pool::new()));
    assert_eq!(
        count_leaves(&[pools[0], pools[0], pools[1]], DEPTH),
        1 << DEPTH
    );
    assert_eq!(
        pools[0].stats().forked + pools[1].stats().forked,
        (1 << DEPTH) - 1
    );
}

/// The caller descends while both workers are busy, so it shares only the two oldest closures then.
#[test]
fn private_closure_is_shared_when_workers_become_free() {
    let (pool, caller_id): (&JoinPool, _) = (leak_value(Pool::new()), thread::current().id());
    let (latch, stolen_count) = (Latch::new(), AtomicUsize::new(0));
    (0..2).for_each(|_| _ = pool.execute(latch.create_blocking_job()).unwrap());
    let free_workers = || {
        latch.release();
        wait_until(|| stolen_count.load(SeqCst) == 2);
    };
    run_in_chain(pool, 6, &free_workers, &|depth| {
        if thread::current().id() != caller_id {
            stolen_count.fetch_add(1, SeqCst);
        } else if depth == 1 {
            wait_until(|| stolen_count.load(SeqCst) >= 4);
        }
    });
}

#[test]
fn every_second_closure_runs_when_others_panic() {
    let (pool, run_count): (&JoinPool, _) = (leak_value(Pool::new()), AtomicUsize::new(0));
    let payload = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        run_in_chain(pool, 6, &|| (), &|depth| {
            run_count.fetch_add(1, SeqCst);
            panic::resume_unwind(Box::new(depth))
        });
    }));
    // The innermost panic is that of each outer join's first closure.
    assert_eq!(
        (payload.unwrap_err().downcast_ref(), run_count.into_inner()),
        (Some(&1u32), 6)
    );
}

/// The threads share one deque, so it can become full between the decision to share a closure and the push.
#[test]
fn second_closure_never_runs_inside_first() {
    thread_local!(static IS_IN_FIRST: Cell<bool> = const { Cell::new(false) });
    let pool: &Pool<Std, 2, 1, ABORT, DefaultConfig, 3, Forks<2>> = leak_value(Pool::new());
    let (thread_count, join_count) = if cfg!(miri) { (3, 2) } else { (6, 20_000) };
    let run_nested_joins = || {
        IS_IN_FIRST.set(true);
        (0..4).for_each(|_| _ = pool.join(|| (), || ()));
        IS_IN_FIRST.set(false);
    };
    thread::scope(|scope| {
        for _ in 0..thread_count {
            scope.spawn(|| {
                for _ in 0..join_count {
                    assert!(!pool.join(run_nested_joins, || IS_IN_FIRST.get()).1);
                }
            });
        }
    });
    assert_eq!(pool.stats().forked, thread_count * join_count * 5);
}
