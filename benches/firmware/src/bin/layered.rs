//! Ordinary closures, in a pool that has the `Urgent` layer and an armed timer.

#![no_std]
#![no_main]

use core::time::Duration;

use firmware_bench::pool::{Driver, LayeredPool, run_on_started_pool};
use firmware_bench::{assert_or_exit, create_job, harness};
use staticpool::layer::{Timers, Urgent};

static POOL: LayeredPool<(Urgent<2>, Timers<1>)> = LayeredPool::new();

#[inline(never)]
fn submit_job(number: u32) {
    assert_or_exit(POOL.execute(create_job(number)).is_ok());
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        POOL.start_workers();
        let armed = POOL.execute_after(Duration::from_secs(60), || assert_or_exit(false));
        assert_or_exit(armed.is_ok());
        run_on_started_pool(&POOL, submit_job);
    })
}
