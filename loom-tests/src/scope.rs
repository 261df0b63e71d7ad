//! The end of a scope. loom fails a run in which the owner reads what a job may still be writing.

use loom::cell::Cell;
use staticpool::Config;

use crate::harness::{ModelConfig, check_model, create_job_with};
use crate::steal::ForkingPool;

fn write_cells_in_scope<const WORKERS: usize>(
    pool: &'static ForkingPool<WORKERS, impl Config>,
    job_count: usize,
) {
    let mut cells = Vec::from_iter((0..job_count).map(|_| Cell::new(0)));
    pool.scope(|scope| {
        for cell in &mut cells {
            scope.spawn(create_job_with(move || cell.set(1)));
        }
    });
    assert!(cells.iter().all(|cell| cell.get() == 1));
}

#[test]
fn external_scope_races_with_last_job() {
    check_model(3, |pool: &ForkingPool<1, ModelConfig<1>>| {
        write_cells_in_scope(pool, 2)
    });
}

#[test]
fn worker_scope_races_with_last_job() {
    check_model(2, |pool: &ForkingPool<2, ModelConfig<2>>| {
        pool.execute(create_job_with(|| write_cells_in_scope(pool, 1)))
            .unwrap();
    });
}

#[test]
fn scope_races_with_nested_spawn() {
    check_model(3, |pool: &ForkingPool<1, ModelConfig<1>>| {
        let mut cell = Cell::new(0);
        pool.scope(|scope| {
            let cell = &mut cell;
            scope.spawn(create_job_with(move || {
                scope.spawn(create_job_with(move || cell.set(1)))
            }));
        });
        assert_eq!(cell.get(), 1);
    });
}

/// The inner closure is private, unless the worker has stolen the outer one in time.
#[test]
fn nested_join_races_with_thief() {
    check_model(3, |pool: &ForkingPool<1, ModelConfig<1>>| {
        let mut cells = [(); 2].map(|()| Cell::new(0));
        let [outer, inner] = cells
            .each_mut()
            .map(|cell| create_job_with(move || cell.set(cell.get() + 1)));
        pool.join(|| pool.join(|| (), inner), outer);
        assert!(cells.iter().all(|cell| cell.get() == 1));
    });
}

#[test]
fn scope_races_with_shutdown_now() {
    check_model(2, |pool: &ForkingPool<2, ModelConfig<2>>| {
        pool.execute(create_job_with(|| write_cells_in_scope(pool, 1)))
            .unwrap();
        assert_eq!(pool.shutdown_now().len(), 0);
    });
}
