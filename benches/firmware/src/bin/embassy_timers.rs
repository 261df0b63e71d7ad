//! Embassy tasks that each wait for a millisecond of embassy-time.

#![no_std]
#![no_main]

use embassy_executor::Spawner;
use firmware_bench::{Payload, embassy, embassy_clock::on_alarm, harness, unwrap_or_exit};

#[embassy_executor::task(pool_size = 8)]
async fn run_job(payload: Payload) {
    embassy_time::Timer::after_millis(1).await;
    payload.add_to_sum();
}

#[inline(never)]
fn submit_job(spawner: Spawner, number: u32) {
    spawner.spawn(unwrap_or_exit(run_job(Payload::new(number))));
}

#[board::entry]
fn main() -> ! {
    embassy::run_benchmarks(
        |spawner| move |number| submit_job(spawner, number),
        |poll| {
            poll();
            harness::advance_clock();
            on_alarm();
            poll();
        },
    )
}
