//! Calls that are not made in bursts. Each round makes one, and runs one job.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::task::{Context, Waker};
use core::{pin::pin, time::Duration};

use firmware_bench::harness::{self, TimedBackend};
use firmware_bench::pool::{BenchConfig, BenchPool, Driver, LayeredPool};
use firmware_bench::{assert_or_exit, create_job, run_benchmark};
use staticpool::layer::{AdjustableRateLimit, Timers};
use staticpool::{Executor, NoForks, Pool, Spec, Work, policy::ABORT};

static PLAIN_POOL: BenchPool = Pool::new();
static RATE_POOL: LayeredPool<AdjustableRateLimit<1, 1, 1000>> = Pool::new();
static ITEM_POOL: Pool<TimedBackend, 1, 8, ABORT, BenchConfig<true>, 3, NoForks, Timers<0>> =
    Pool::new();
static ITEM: Work<AtomicU32> = Work::with(&ITEM_POOL, AtomicU32::new(0), |item| {
    create_job(item.data().load(Relaxed))()
});

const MILLISECOND: Duration = Duration::from_millis(1);

/// The job after a setter recomputes the fast-path limits, so it is part of the setter's cost.
fn measure_setter<S: Spec>(name: &str, pool: &'static Executor<S>, set_value: impl Fn()) {
    run_benchmark::<1>(name, |number| {
        set_value();
        assert_or_exit(pool.execute(create_job(number)).is_ok());
        pool.drain();
    });
}

/// Submits the item, and awaits a future that is pending until that has run.
fn measure_wait<F: Future>(name: &str, create_future: impl Fn() -> F) {
    let mut context = Context::from_waker(Waker::noop());
    run_benchmark::<1>(name, |number| {
        ITEM.data().store(number, Relaxed);
        assert_or_exit(ITEM.submit().is_ok());
        let mut future = pin!(create_future());
        assert_or_exit(future.as_mut().poll(&mut context).is_pending());
        ITEM_POOL.drain();
        assert_or_exit(future.poll(&mut context).is_ready());
    });
}

fn measure_calls() {
    PLAIN_POOL.start_workers();
    RATE_POOL.start_workers();
    ITEM_POOL.start_workers();
    measure_setter("set_queue_limit", &PLAIN_POOL, || {
        assert_or_exit(PLAIN_POOL.set_queue_limit(4).is_ok())
    });
    #[cfg(feature = "freertos")]
    measure_setter("set_keep_alive", &PLAIN_POOL, || {
        PLAIN_POOL.set_keep_alive(MILLISECOND)
    });
    measure_setter("set_rate_limit", &RATE_POOL, || {
        let period = core::hint::black_box(MILLISECOND);
        assert_or_exit(RATE_POOL.set_rate_limit(1, period, 1000).is_ok())
    });
    measure_wait("flush_async", || ITEM.flush_async());
    measure_wait("await_idle_async", || ITEM_POOL.await_idle_async());
    run_benchmark::<1>("cancel_and_wait_async", |number| {
        assert_or_exit(ITEM.submit().is_ok());
        let future = pin!(ITEM.cancel_and_wait_async());
        let poll = future.poll(&mut Context::from_waker(Waker::noop()));
        assert_or_exit(poll.is_ready());
        create_job(number)();
    });
    run_benchmark::<1>("submit_at", |number| {
        ITEM.data().store(number, Relaxed);
        assert_or_exit(ITEM.submit_at(ITEM_POOL.now() + MILLISECOND).is_ok());
        harness::advance_clock();
        ITEM_POOL.drain();
    });
}

#[board::entry]
fn main() -> ! {
    harness::run_main(measure_calls)
}
