//! An urgent job among timers that are work items. There is one worker, as for the peers.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;

use firmware_bench::latency::{TimerService, run_benchmark, run_urgent_job};
use firmware_bench::pool::{Driver, LayeredPool};
use firmware_bench::timeouts::{MAX_COUNT, run_timeout};
use firmware_bench::{assert_or_exit, harness};
use staticpool::Work;
use staticpool::layer::{Timers, Urgent};

static POOL: LayeredPool<(Urgent<2>, Timers<0>), 1> = LayeredPool::new();
static ITEMS: [Work<AtomicU32>; MAX_COUNT] = [const {
    Work::with(&POOL, AtomicU32::new(0), |item| {
        run_timeout(item.data().load(Relaxed))
    })
}; _];

struct WorkItems;

impl TimerService for WorkItems {
    fn reschedule_timer(index: usize, millis: u32) {
        ITEMS[index].data().store(index as u32, Relaxed);
        let delay = Duration::from_millis(millis.into());
        assert_or_exit(ITEMS[index].reschedule(delay).is_ok());
    }

    fn submit_urgent_job() {
        assert_or_exit(POOL.execute_urgent(run_urgent_job).is_ok());
    }

    fn run_due_jobs() {
        cfg_select! {
            feature = "freertos" => harness::run_workers_until_idle(),
            _ => {
                POOL.poll();
                core::hint::black_box(POOL.next_deadline());
            }
        }
    }
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        POOL.start_workers();
        WorkItems::run_due_jobs();
        run_benchmark::<WorkItems>();
    })
}
