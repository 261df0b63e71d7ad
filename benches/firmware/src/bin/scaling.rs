//! The calls whose cost could grow with the number of timers, jobs or waiters, at two sizes.

#![no_std]
#![no_main]

use core::task::{Context, Waker};
use core::{array, pin::Pin, pin::pin, time::Duration};

use firmware_bench::harness::{self, TimedBackend, WORKERS};
use firmware_bench::pool::{BenchConfig, Driver};
use firmware_bench::{assert_or_exit, create_job, measure_span};
use staticpool::{NoForks, Pool, Work, handle::Cancel, layer::Timers, policy::ABORT};

type TimedPool<const QUEUE: usize, const TIMERS: usize> =
    Pool<TimedBackend, WORKERS, QUEUE, ABORT, BenchConfig<true>, 3, NoForks, Timers<TIMERS>>;

const HOUR: Duration = Duration::from_secs(3600);

/// Each timer is due before the earlier ones, and they all expire together.
fn measure_descending<const COUNT: usize>(name: &str, pool: &'static TimedPool<1, COUNT>) {
    pool.start_workers();
    measure_span(name, COUNT as u32, || {
        for number in 1..=COUNT as u32 {
            let delay = Duration::from_millis((COUNT as u32 + 1 - number).into());
            assert_or_exit(pool.execute_after(delay, create_job(number)).is_ok());
        }
        pool.drain();
        (0..=COUNT / 2).for_each(|_| harness::advance_clock());
        pool.drain();
    });
}

/// Cancels armed items, newest first.
fn measure_cancel<const COUNT: usize>(
    name: &str,
    pool: &'static TimedPool<COUNT, 0>,
    items: &'static [Work],
) {
    pool.start_workers();
    measure_span(name, COUNT as u32, || {
        for (index, item) in items.iter().enumerate() {
            assert_or_exit(
                item.submit_after(HOUR + Duration::from_secs(index as u64))
                    .is_ok(),
            );
        }
        update_heap(pool, &items[0]);
        for (index, item) in items.iter().enumerate().rev() {
            assert_or_exit(item.cancel() == Cancel::Removed);
            create_job(index as u32 + 1)();
        }
        update_heap(pool, &items[0]);
    });
}

/// Makes the pool apply all changes to its timer heap, with a run of `item`, and arms that again.
fn update_heap(pool: &'static impl Driver, item: &'static Work) {
    assert_or_exit(item.reschedule(Duration::from_millis(1)).is_ok());
    harness::advance_clock();
    pool.drain();
    assert_or_exit(!item.is_pending() && item.submit_after(HOUR).is_ok());
}

/// Shuts down a pool that has periodic items and a full queue.
fn measure_shutdown<const COUNT: usize>(
    name: &str,
    pool: &'static TimedPool<COUNT, 0>,
    items: &'static [Work],
) {
    measure_span(name, COUNT as u32, || {
        pool.pause();
        for (index, item) in items.iter().enumerate() {
            assert_or_exit(item.submit_at_fixed_rate(HOUR, HOUR).is_ok());
            assert_or_exit(pool.execute(create_job(index as u32 + 1)).is_ok());
        }
        pool.shutdown();
        while !pool.is_terminated() {
            pool.drain();
        }
    });
}

/// Each task waits for the only queue slot, and gets it in turn.
fn measure_waiters<const COUNT: usize>(name: &str, pool: &'static TimedPool<1, 0>) {
    let mut context = Context::from_waker(Waker::noop());
    let create_future = |index| pool.execute_async(create_job(index as u32 + 1));
    let mut futures = pin!(array::from_fn::<_, COUNT, _>(create_future));
    let mut poll_future = |index: usize| {
        // SAFETY: the array is pinned, and no element is moved out of it.
        let future: Pin<&mut _> =
            unsafe { futures.as_mut().map_unchecked_mut(|all| &mut all[index]) };
        future.poll(&mut context).is_ready()
    };
    pool.start_workers();
    measure_span(name, COUNT as u32, || {
        pool.pause();
        (0..COUNT).for_each(|index| assert_or_exit(poll_future(index) == (index == 0)));
        pool.resume();
        for index in 1..COUNT {
            pool.drain();
            assert_or_exit(poll_future(index));
        }
        pool.drain();
    });
}

macro_rules! measure_all {
    ($count:literal) => {{
        static CLOSURE_POOL: TimedPool<1, $count> = Pool::new();
        static ITEM_POOL: TimedPool<$count, 0> = Pool::new();
        static ITEMS: [Work; $count] = [const { Work::new(&ITEM_POOL, |_| ()) }; _];
        measure_descending(concat!($count, " descending timers"), &CLOSURE_POOL);
        measure_cancel(concat!($count, " cancellations"), &ITEM_POOL, &ITEMS);
        ITEMS[0].cancel();
        measure_shutdown(
            concat!($count, " periodic items at shutdown"),
            &ITEM_POOL,
            &ITEMS,
        );
        // The futures are too large for the stack of a FreeRTOS task.
        if cfg!(not(feature = "freertos")) {
            static WAITER_POOL: TimedPool<1, 0> = Pool::new();
            measure_waiters::<$count>(concat!($count, " async waiters"), &WAITER_POOL);
        }
    }};
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        measure_all!(100);
        measure_all!(1000);
    })
}
