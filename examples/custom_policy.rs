//! A custom policy: log the overload, wait with a timeout, and then reject the job.

use std::{thread, time::Duration};

use staticpool::policy::FullPool;
use staticpool::{Admission, Config, Rejected, Task, backend::Std, pool};

struct WaitWithTimeout;
impl Config for WaitWithTimeout {
    fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
        println!(
            "  full, with {} queued: waiting up to 100 ms",
            pool.stats().queued
        );
        pool.execute_timeout(job, Duration::from_millis(100))
    }
}

pool!(static POOL: Std { queue: 1, policy: CUSTOM, config: WaitWithTimeout });

fn main() {
    let _drain = POOL.drain_on_drop();
    for millis in [20, 500, 20, 20] {
        match POOL.execute(move || thread::sleep(Duration::from_millis(millis))) {
            Ok(admission) => println!("a job of {millis} ms: {admission:?}"),
            Err(rejected) => println!("a job of {millis} ms: {rejected}"),
        }
    }
}
