//! Binary trees of tiny jobs, each of which forks its children. The result is nanoseconds per job.

use std::time::Duration;

use super::Workload;
use crate::{Implementation, checksum, staticpool_impls::Forking};

#[derive(Clone, Copy)]
pub struct Tree {
    pub depth: u32,
}

fn run_node(pool: &'static impl Implementation, depth: u32) {
    checksum::add_amount(1);
    if depth > 0 {
        (0..2).for_each(|_| pool.submit(move || run_node(pool, depth - 1)));
    }
}

impl Tree {
    /// Times `count` trees, one after another.
    pub fn time_trees(self, count: u64, start: impl Fn()) -> f64 {
        let jobs = (2 << self.depth) - 1;
        let total: f64 = (0..count).map(|_| checksum::time_until(jobs, &start)).sum();
        total / (count * jobs) as f64
    }

    /// Like the caller of rayon's scope, this leaves the cores to the workers.
    pub fn measure_staticpool<const WORKERS: usize>(
        self,
        pool: &'static Forking<WORKERS>,
        count: u64,
    ) -> f64 {
        self.time_trees(count, || {
            pool.execute(move || run_node(pool, self.depth)).unwrap();
            assert!(pool.await_idle(Duration::MAX));
        })
    }

    pub fn measure_rayon_scope(self, pool: &rayon::ThreadPool, count: u64) -> f64 {
        fn run_node(scope: &rayon::Scope<'_>, depth: u32) {
            checksum::add_amount(1);
            if depth > 0 {
                (0..2).for_each(|_| scope.spawn(move |scope| run_node(scope, depth - 1)));
            }
        }
        self.time_trees(count, || pool.scope(|scope| run_node(scope, self.depth)))
    }
}

impl Workload for Tree {
    /// Workers that block on a full queue would deadlock.
    const PEER_CAPACITY: Option<usize> = None;

    fn measure_sample(self, pool: &'static impl Implementation, count: u64) -> f64 {
        self.time_trees(count, || pool.submit(move || run_node(pool, self.depth)))
    }
}
