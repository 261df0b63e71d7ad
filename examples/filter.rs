//! Filters blocks of samples in parallel. Noisy blocks take much longer, and work stealing balances
//! the load.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use staticpool::{Config, Event, WorkerId, backend::Std, pool};

const WORKER_COUNT: usize = 3;
const BLOCK_SIZE: usize = 1024;

/// One counter per worker, followed by one for the main thread.
static RUN_COUNTS: [AtomicUsize; WORKER_COUNT + 1] =
    [const { AtomicUsize::new(0) }; WORKER_COUNT + 1];
static STEAL_COUNTS: [AtomicUsize; WORKER_COUNT + 1] =
    [const { AtomicUsize::new(0) }; WORKER_COUNT + 1];

struct FilterConfig;
impl Config for FilterConfig {
    const NAME: &'static str = "filter";

    fn on_event(event: Event) {
        let (counters, worker) = match event {
            Event::JobStarting(worker) => (&RUN_COUNTS, worker),
            Event::Stole(worker) => (&STEAL_COUNTS, worker),
            _ => return,
        };
        counters[worker.slot.unwrap_or(WORKER_COUNT)].fetch_add(1, Relaxed);
    }
}

pool!(static POOL: Std { workers: WORKER_COUNT, queue: 4, forks: 64, config: FilterConfig });

fn find_max_step(block: &[f32]) -> f32 {
    let steps = block.windows(2).map(|pair| (pair[1] - pair[0]).abs());
    steps.fold(0.0, f32::max)
}

/// Averages adjacent samples until no step exceeds 0.02.
fn smooth_block(block: &mut [f32]) {
    while find_max_step(block) > 0.02 {
        for index in 1..block.len() {
            let correction = (block[index] - block[index - 1]) * 0.01;
            block[index] -= correction;
            block[index - 1] += correction;
        }
    }
}

fn main() {
    let _drain = POOL.drain_on_drop();
    let mut noise = fastrand::Rng::with_seed(1);
    let mut samples: Vec<f32> = (0..48 * BLOCK_SIZE)
        .map(|index| {
            let amplitude = if (index / BLOCK_SIZE).is_multiple_of(5) {
                1.0
            } else {
                0.03
            };
            (index as f32 / 500.0).sin() + noise.f32() * amplitude
        })
        .collect();

    POOL.scope(|scope| {
        for block in samples.chunks_mut(BLOCK_SIZE) {
            scope.spawn(|| smooth_block(block));
        }
    });

    assert!(
        samples
            .chunks(BLOCK_SIZE)
            .all(|block| find_max_step(block) <= 0.02)
    );
    for (index, (run_count, steal_count)) in RUN_COUNTS.iter().zip(&STEAL_COUNTS).enumerate() {
        let worker = WorkerId {
            pool: FilterConfig::NAME,
            slot: (index < WORKER_COUNT).then_some(index),
        };
        println!("{worker} ran {run_count:?} blocks and stole {steal_count:?}");
    }
}
