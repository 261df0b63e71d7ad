//! Scoped jobs that spawn their successors take bounded stack.

use std::cell::Cell;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use staticpool::backend::{Backend, Std, Stepped};
use staticpool::{Config, Forks, Pool, Scope, handle::Slots, policy::ABORT};

use crate::support::leak_value;

struct ShallowConfig;
impl Config for ShallowConfig {
    const MAX_SCOPE_DEPTH: usize = 16;
}

type ScopePool<B> = Pool<B, 1, 4, ABORT, ShallowConfig, 3, Forks<4>>;

const CHAIN_LENGTH: usize = if cfg!(miri) { 40 } else { 20_000 };

/// Returns the numbers of leaves that a job spawns before and after its successor.
type CountLeaves = fn(usize) -> (usize, usize);

struct Chain {
    count_leaves: CountLeaves,
    run_count: AtomicUsize,
}

impl Chain {
    fn visit_node<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, index: usize) {
        if index == CHAIN_LENGTH {
            return;
        }
        let spawn_leaf = |_| scope.spawn(|| _ = self.run_count.fetch_add(1, Relaxed));
        let (before_count, after_count) = (self.count_leaves)(index);
        (0..before_count).for_each(spawn_leaf);
        scope.spawn(move || self.visit_node(scope, index + 1));
        (0..after_count).for_each(spawn_leaf);
    }
}

/// Runs `chain_count` chains in one scope, and checks that every leaf has run.
fn run_chains<B: Backend>(count_leaves: CountLeaves, chain_count: usize) {
    let chain = &Chain {
        count_leaves,
        run_count: AtomicUsize::new(0),
    };
    leak_value(ScopePool::<B>::new()).scope(|scope| {
        (0..chain_count).for_each(|_| scope.spawn(|| chain.visit_node(scope, 0)));
    });
    let leaf_count: usize = (0..CHAIN_LENGTH)
        .map(count_leaves)
        .map(|(before, after)| before + after)
        .sum();
    assert_eq!(chain.run_count.load(Relaxed), chain_count * leaf_count);
}

#[test]
fn chains_stay_within_depth_limit_in_any_order_of_spawns() {
    let shapes: [CountLeaves; _] = [
        |_| (1, 0),
        |_| (0, 1),
        |index| (index % 2, 1 - index % 2),
        |_| (6, 0),
        |_| (0, 6),
    ];
    for count_leaves in shapes {
        run_chains::<Stepped>(count_leaves, 1);
        run_chains::<Std>(count_leaves, 1);
    }
    run_chains::<Std>(shapes[0], 8);
}

#[test]
fn spawn_panics_with_name_of_limit_when_nesting_is_unbounded() {
    let payload = catch_unwind(|| run_chains::<Stepped>(|_| (4, 4), 1)).unwrap_err();
    assert!(
        payload
            .downcast_ref::<&str>()
            .unwrap()
            .contains("`Config::MAX_SCOPE_DEPTH`")
    );
}

#[test]
fn join_runs_job_that_deep_frame_has_buffered() {
    static POOL: ScopePool<Stepped> = Pool::new();
    static SLOTS: Slots<Stepped, usize, 1> = Slots::new();
    thread_local!(static SUM: Cell<usize> = const { Cell::new(0) });
    fn visit_node<'scope>(scope: &'scope Scope<'scope, '_>, index: usize) {
        if index < 20 {
            scope.spawn(move || visit_node(scope, index + 1));
            let handle = POOL.submit_in(scope, &SLOTS, move |_| index).unwrap();
            SUM.set(SUM.get() + handle.join().unwrap());
        }
    }
    POOL.scope(|scope| visit_node(scope, 0));
    assert_eq!(SUM.get(), 190);
}
