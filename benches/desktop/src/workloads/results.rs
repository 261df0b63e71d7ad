//! Submit `BATCH` jobs, and wait for their results. The result is nanoseconds per job.

use std::{array, fmt::Debug, hint::black_box, time::Instant};

use staticpool::handle::{Handle, Slots};
use staticpool::{Pool, backend::Std};
use tokio::runtime::Runtime;

use crate::peers;

pub struct Handles<const WORKERS: usize, const BATCH: usize> {
    pool: Pool<Std, WORKERS, BATCH>,
    slots: Slots<Std, u64, BATCH>,
    runtime: Runtime,
}

impl<const WORKERS: usize, const BATCH: usize> Handles<WORKERS, BATCH> {
    pub fn new() -> Self {
        Self {
            pool: Pool::new(),
            slots: Slots::new(),
            runtime: peers::create_tokio_runtime(1),
        }
    }

    fn submit(&'static self) -> Handle<'static, Std, u64> {
        self.pool.submit(&self.slots, |_| black_box(1)).unwrap()
    }

    pub fn measure_join(&'static self, count: u64) -> f64 {
        let batch = |_| array::from_fn::<_, BATCH, _>(|_| self.submit());
        let join = |handle: Handle<_, _>| handle.join().unwrap();
        time_jobs(count * BATCH as u64, || {
            (0..count).flat_map(batch).map(join).sum()
        })
    }

    pub fn measure_await(&'static self, count: u64) -> f64 {
        time_awaited_jobs::<BATCH, _, _>(&self.runtime, count, || self.submit())
    }
}

pub fn measure_tokio<const BATCH: usize>(runtime: &Runtime, count: u64) -> f64 {
    time_awaited_jobs::<BATCH, _, _>(runtime, count, || runtime.spawn_blocking(|| black_box(1)))
}

fn time_awaited_jobs<const BATCH: usize, E: Debug, F: Future<Output = Result<u64, E>>>(
    runtime: &Runtime,
    count: u64,
    start: impl Fn() -> F,
) -> f64 {
    let sum = async {
        let mut sum = 0;
        for _ in 0..count {
            for handle in array::from_fn::<_, BATCH, _>(|_| start()) {
                sum += handle.await.unwrap();
            }
        }
        sum
    };
    time_jobs(count * BATCH as u64, || runtime.block_on(sum))
}

fn time_jobs(jobs: u64, sum: impl FnOnce() -> u64) -> f64 {
    let start_time = Instant::now();
    assert_eq!(sum(), jobs, "jobs were lost");
    start_time.elapsed().as_nanos() as f64 / jobs as f64
}
