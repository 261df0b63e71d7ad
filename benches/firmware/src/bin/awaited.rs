//! An Embassy task submits jobs to the pool, and awaits their results.

#![no_std]
#![no_main]

use firmware_bench::embassy::{self, Parent, ROUND};
use firmware_bench::pool::{BenchConfig, BenchPool, count_job_words};
use firmware_bench::{Payload, harness::Backend, unwrap_or_exit};
use staticpool::handle::Slots;

static POOL: BenchPool<BenchConfig<true>, { count_job_words(1) }> = BenchPool::new();
static RESULTS: Slots<Backend, Payload, 8> = Slots::new();

#[embassy_executor::task]
async fn run_parent() {
    let mut handles = [const { None }; 8];
    loop {
        for (handle, number) in handles.iter_mut().zip(ROUND.wait().await) {
            let payload = Payload::new(number);
            *handle = Some(unwrap_or_exit(
                POOL.submit_async(&RESULTS, move |_| payload).await,
            ));
        }
        for handle in handles.iter_mut().map_while(Option::take) {
            unwrap_or_exit(handle.await).add_to_sum();
        }
    }
}

#[inline(never)]
fn drain_pool() {
    POOL.poll();
}

#[board::entry]
fn main() -> ! {
    embassy::run_benchmarks(
        |spawner| {
            spawner.spawn(unwrap_or_exit(run_parent()));
            Parent
        },
        |poll| {
            poll();
            drain_pool();
            poll();
        },
    )
}
