//! The cost of an idle or lightly loaded pool, as reported by `getrusage`.

use std::{mem::MaybeUninit, thread::sleep, time::Duration};

use super::{Workload, flood::Flood};
use crate::{Implementation, checksum};

fn read_resource_usage() -> libc::rusage {
    let mut usage = MaybeUninit::uninit();
    // SAFETY: `getrusage` has initialized `usage` when it returns zero.
    unsafe {
        assert_eq!(libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr()), 0);
        usage.assume_init()
    }
}

/// The result is the workers' voluntary context switches in two idle seconds.
#[derive(Clone, Copy)]
pub struct Idle;

impl Workload for Idle {
    fn measure_sample(self, pool: &'static impl Implementation, _: u64) -> f64 {
        Flood::<2> { producers: 1 }.measure_sample(pool, 1000);
        sleep(Duration::from_millis(100));
        let before = read_resource_usage().ru_nvcsw;
        sleep(Duration::from_secs(2));
        let switches = read_resource_usage().ru_nvcsw - before;
        assert!(switches > 0, "this system does not count context switches");
        (switches - 1) as f64 // One is this thread's own sleep.
    }
}

/// One job a millisecond. The result is the process's CPU time per job, in microseconds.
#[derive(Clone, Copy)]
pub struct LowRate;

impl Workload for LowRate {
    fn measure_sample(self, pool: &'static impl Implementation, _: u64) -> f64 {
        const JOBS: u64 = 100;
        let read_cpu_micros = || {
            let usage = read_resource_usage();
            let micros = |time: libc::timeval| time.tv_sec as f64 * 1e6 + time.tv_usec as f64;
            micros(usage.ru_utime) + micros(usage.ru_stime)
        };
        let before = read_cpu_micros();
        checksum::time_until(JOBS, || {
            for _ in 0..JOBS {
                pool.submit(|| checksum::add_amount(1));
                sleep(Duration::from_millis(1));
            }
        });
        (read_cpu_micros() - before) / JOBS as f64
    }
}
