//! embassy-executor, with one task spawned for each job.

#![no_std]
#![no_main]

use embassy_executor::Spawner;
use firmware_bench::{Payload, embassy, unwrap_or_exit};

#[embassy_executor::task(pool_size = 8)]
async fn run_job(payload: Payload) {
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
        |poll| poll(),
    )
}
