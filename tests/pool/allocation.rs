//! A pool does not allocate once its threads are spawned. The allocation count is process-wide, so
//! this test runs without the test harness, which allocates.

use std::alloc::System;
use std::{thread, time::Duration};

use staticpool::policy::{BLOCK, CALLER_RUNS, DISCARD_OLDEST};
use staticpool::{Pool, backend::Std, handle::Slots};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const TEST_TIMEOUT: Duration = Duration::from_secs(60);

fn assert_no_allocation<const POLICY: u8>(pool: &'static Pool<Std, 2, 4, POLICY>) {
    // Both workers have completed their startup once each has run a job.
    let startup_region = Region::new(HEAP);
    (0..2).for_each(|_| assert!(pool.execute(|| ()).is_ok()));
    assert!(pool.await_idle(TEST_TIMEOUT));
    assert_ne!(
        startup_region.change().allocations,
        0,
        "spawning threads must allocate"
    );

    let steady_state_region = Region::new(HEAP);
    for job in 0..5000u64 {
        let captures = [job; 3];
        pool.execute(move || _ = std::hint::black_box(captures))
            .unwrap();
        let _ = pool
            .submitter()
            .execute_timeout(thread::yield_now, Duration::from_micros(5));
    }
    static SLOTS: Slots<Std, u64, 1> = Slots::new();
    assert!(pool.await_idle(TEST_TIMEOUT));
    assert_eq!(pool.submit(&SLOTS, |_| 7).unwrap().join(), Ok(7));
    pool.pause();
    assert!(pool.await_paused(TEST_TIMEOUT));
    pool.resume();
    assert!(pool.await_idle(TEST_TIMEOUT) && pool.stats().completed > 0);
    let change = steady_state_region.change();
    assert_eq!((change.allocations, change.reallocations), (0, 0));
}

fn main() {
    static BLOCK_POOL: Pool<Std, 2, 4, BLOCK> = Pool::new();
    static CALLER_RUNS_POOL: Pool<Std, 2, 4, CALLER_RUNS> = Pool::new();
    static DISCARD_OLDEST_POOL: Pool<Std, 2, 4, DISCARD_OLDEST> = Pool::new();
    assert_no_allocation(&BLOCK_POOL);
    assert_no_allocation(&CALLER_RUNS_POOL);
    assert_no_allocation(&DISCARD_OLDEST_POOL);
    println!("pool_does_not_allocate_when_workers_are_spawned ... ok");
}
