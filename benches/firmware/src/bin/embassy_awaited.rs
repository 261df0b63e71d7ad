//! An Embassy task spawns tasks, and awaits the results that they signal.

#![no_std]
#![no_main]

use embassy_executor::Spawner;
use embassy_sync::{blocking_mutex::raw::CriticalSectionRawMutex, signal::Signal};
use firmware_bench::embassy::{self, Parent, ROUND};
use firmware_bench::{Payload, unwrap_or_exit};

type Reply = Signal<CriticalSectionRawMutex, Payload>;

static RESULTS: [Reply; 8] = [const { Reply::new() }; 8];

#[embassy_executor::task(pool_size = 8)]
async fn run_child(payload: Payload, result: &'static Reply) {
    result.signal(payload);
}

#[embassy_executor::task]
async fn run_parent(spawner: Spawner) {
    loop {
        let numbers = ROUND.wait().await;
        for (result, number) in RESULTS.iter().zip(numbers.clone()) {
            spawner.spawn(unwrap_or_exit(run_child(Payload::new(number), result)));
        }
        for result in RESULTS.iter().take(numbers.len()) {
            result.wait().await.add_to_sum();
        }
    }
}

#[board::entry]
fn main() -> ! {
    embassy::run_benchmarks(
        |spawner| {
            spawner.spawn(unwrap_or_exit(run_parent(spawner)));
            Parent
        },
        |poll| {
            poll();
            poll();
            poll();
        },
    )
}
