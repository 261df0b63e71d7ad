//! Jobs that borrow from a caller who waits for them. The result is nanoseconds per job.

use super::tree::Tree;
use crate::{checksum, staticpool_impls::Forking};

const JOBS: u64 = 64;

/// Times `count` scopes, each of which spawns a job for each of the values.
fn time_scopes(count: u64, scope: impl Fn(&[u64])) -> f64 {
    let run = || (0..count).for_each(|_| scope(&[1; JOBS as usize]));
    checksum::time_until(count * JOBS, run) / (count * JOBS) as f64
}

pub fn measure_staticpool_scope(pool: &'static Forking<2>, count: u64) -> f64 {
    time_scopes(count, |values| {
        pool.scope(|scope| {
            values
                .iter()
                .for_each(|value| scope.spawn(|| checksum::add_amount(*value)))
        });
    })
}

fn spawn_each<'scope>(scope: &rayon::Scope<'scope>, values: &'scope [u64]) {
    for value in values {
        scope.spawn(|_| checksum::add_amount(*value));
    }
}

pub fn measure_rayon_scope(pool: &rayon::ThreadPool, count: u64) -> f64 {
    time_scopes(count, |values| {
        pool.scope(|scope| spawn_each(scope, values))
    })
}

pub fn measure_rayon_in_place(pool: &rayon::ThreadPool, count: u64) -> f64 {
    time_scopes(count, |values| {
        pool.in_place_scope(|scope| spawn_each(scope, values))
    })
}

pub fn measure_staticpool_join(pool: &'static Forking<2>, count: u64, depth: u32) -> f64 {
    fn run_node(pool: &'static Forking<2>, depth: u32) {
        checksum::add_amount(1);
        if depth > 0 {
            pool.join(|| run_node(pool, depth - 1), || run_node(pool, depth - 1));
        }
    }
    Tree { depth }.time_trees(count, || run_node(pool, depth))
}

pub fn measure_rayon_join(pool: &rayon::ThreadPool, count: u64, depth: u32) -> f64 {
    fn run_node(depth: u32) {
        checksum::add_amount(1);
        if depth > 0 {
            rayon::join(|| run_node(depth - 1), || run_node(depth - 1));
        }
    }
    Tree { depth }.time_trees(count, || pool.install(|| run_node(depth)))
}

pub fn create_chili_pool() -> chili::ThreadPool {
    // The count includes the caller.
    chili::ThreadPool::with_config(chili::Config {
        thread_count: 2.try_into().ok(),
        ..Default::default()
    })
}

pub fn measure_chili_join(pool: &chili::ThreadPool, count: u64, depth: u32) -> f64 {
    fn run_node(scope: &mut chili::Scope<'_>, depth: u32) {
        checksum::add_amount(1);
        if depth > 0 {
            scope.join(
                |scope| run_node(scope, depth - 1),
                |scope| run_node(scope, depth - 1),
            );
        }
    }
    Tree { depth }.time_trees(count, || run_node(&mut pool.scope(), depth))
}
