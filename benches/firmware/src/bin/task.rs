//! Eight async tasks, each woken and polled. There is one worker.

#![no_std]
#![no_main]

use firmware_bench::pool::{Driver, LayeredPool, run_on_started_pool};
use firmware_bench::wakes::{create_future, wake_future};
use firmware_bench::{assert_or_exit, harness};
use staticpool::{layer::Timers, task::AsyncTask};

static POOL: LayeredPool<Timers<0>, 1> = LayeredPool::new();
static TASKS: [AsyncTask<8>; 8] = [const { AsyncTask::new(&POOL) }; 8];

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        POOL.start_workers();
        for (index, task) in TASKS.iter().enumerate() {
            assert_or_exit(task.spawn(create_future(index)).is_ok());
        }
        POOL.drain();
        run_on_started_pool(&POOL, wake_future);
    })
}
