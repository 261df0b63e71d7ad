//! The removal of a queued closure, which moves the older ones under the lock.

#![no_std]
#![no_main]

use firmware_bench::harness::{self, Backend, WORKERS};
use firmware_bench::pool::{BenchConfig, Driver};
use firmware_bench::{assert_or_exit, create_job, measure_span, unwrap_or_exit};
use staticpool::handle::{Cancel, Slots};
use staticpool::{Pool, policy::ABORT};

/// Cancels the oldest job of a full queue, and then the newest.
macro_rules! cancel {
    ($name:literal, $count:literal) => {{
        static POOL: Pool<Backend, WORKERS, $count, ABORT, BenchConfig> = Pool::new();
        static SLOTS: Slots<Backend, (), 2> = Slots::new();
        let submit_job_to_cancel =
            || unwrap_or_exit(POOL.submit(&SLOTS, |_| assert_or_exit(false)));
        POOL.start_workers();
        measure_span($name, $count - 2, || {
            let oldest = submit_job_to_cancel();
            (1..$count - 1)
                .for_each(|number| assert_or_exit(POOL.execute(create_job(number)).is_ok()));
            for handle in [oldest, submit_job_to_cancel()] {
                assert_or_exit(handle.cancel() == Cancel::Removed);
            }
            POOL.drain();
        });
    }};
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        cancel!("cancel among 8", 8);
        cancel!("cancel among 64", 64);
    })
}
