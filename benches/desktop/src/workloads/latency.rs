//! One job at a time. The result is nanoseconds from submission to observed completion.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{hint::spin_loop, thread};

use super::Workload;
use crate::Implementation;

#[repr(align(128))]
struct Padded(AtomicU64);

static RESPONSE_COUNT: Padded = Padded(AtomicU64::new(0));

/// The job of a round trip. Only one runs at a time.
pub fn record_response() {
    RESPONSE_COUNT
        .0
        .store(RESPONSE_COUNT.0.load(Relaxed) + 1, Relaxed);
}

/// Times `count` round trips, where `submit` submits [`record_response`].
pub fn measure_round_trips(count: u64, submit: impl Fn()) -> f64 {
    let (initial_count, start_time) = (RESPONSE_COUNT.0.load(Relaxed), Instant::now());
    for previous_count in initial_count..initial_count + count {
        submit();
        let mut spin_count = 0u64;
        while RESPONSE_COUNT.0.load(Relaxed) == previous_count {
            spin_count += 1;
            spin_loop();
            // The worker may need this core.
            if spin_count.is_multiple_of(128) {
                assert!(start_time.elapsed().as_secs() < 60, "a job was lost");
                thread::yield_now();
            }
        }
    }
    assert_eq!(
        RESPONSE_COUNT.0.load(Relaxed),
        initial_count + count,
        "a job ran twice"
    );
    start_time.elapsed().as_nanos() as f64 / count as f64
}

/// Each job is submitted as soon as the previous one has run.
#[derive(Clone, Copy)]
pub struct HotLatency;

impl Workload for HotLatency {
    fn measure_sample(self, pool: &'static impl Implementation, count: u64) -> f64 {
        measure_round_trips(count, || pool.submit(record_response))
    }

    fn get_jdk_arguments(self) -> Option<String> {
        Some("hot".into())
    }
}

/// The workers have time to park before each job.
#[derive(Clone, Copy)]
pub struct WakeLatency;

impl Workload for WakeLatency {
    fn measure_sample(self, pool: &'static impl Implementation, _: u64) -> f64 {
        let mut latencies = [(); 21].map(|()| {
            thread::sleep(Duration::from_millis(2));
            HotLatency.measure_sample(pool, 1)
        });
        latencies.sort_by(f64::total_cmp);
        latencies[latencies.len() / 2]
    }

    fn get_jdk_arguments(self) -> Option<String> {
        Some("cold".into())
    }
}
