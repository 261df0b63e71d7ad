//! The peers.

use crossbeam_channel::{Sender, bounded, unbounded};
use tokio::runtime::{Builder, Runtime};

use crate::{Implementation, layers::DELAY};

pub fn create_rayon_pool(workers: usize) -> rayon::ThreadPool {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(workers);
    builder.build().unwrap()
}

impl Implementation for rayon::ThreadPool {
    #[inline]
    fn submit(&self, job: impl FnOnce() + Send + 'static) {
        self.spawn(job);
    }
}

impl Implementation for threadpool::ThreadPool {
    #[inline]
    fn submit(&self, job: impl FnOnce() + Send + 'static) {
        self.execute(job);
    }
}

/// A runtime whose blocking pool has this many workers.
pub fn create_tokio_runtime(workers: usize) -> Runtime {
    let mut builder = Builder::new_current_thread();
    builder.max_blocking_threads(workers).build().unwrap()
}

impl Implementation for Runtime {
    #[inline]
    fn submit(&self, job: impl FnOnce() + Send + 'static) {
        self.spawn_blocking(job);
    }
}

/// Tasks that sleep before they run their job.
pub struct TokioSleep(Runtime);

impl TokioSleep {
    pub fn new(workers: usize) -> Self {
        let mut builder = Builder::new_multi_thread();
        Self(
            builder
                .worker_threads(workers)
                .enable_time()
                .build()
                .unwrap(),
        )
    }
}

impl Implementation for TokioSleep {
    #[inline]
    fn submit(&self, job: impl FnOnce() + Send + 'static) {
        self.0.spawn(async move {
            tokio::time::sleep(DELAY).await;
            job();
        });
    }
}

/// Threads that take boxed jobs from a channel.
pub struct Crossbeam(Sender<Box<dyn FnOnce() + Send>>);

impl Crossbeam {
    pub fn new(workers: usize, capacity: Option<usize>) -> Self {
        let (sender, receiver) =
            capacity.map_or_else(unbounded::<Box<dyn FnOnce() + Send>>, bounded);
        for receiver in std::iter::repeat_n(receiver, workers) {
            std::thread::spawn(move || receiver.into_iter().for_each(|job| job()));
        }
        Self(sender)
    }
}

impl Implementation for Crossbeam {
    #[inline]
    fn submit(&self, job: impl FnOnce() + Send + 'static) {
        self.0.send(Box::new(job)).unwrap();
    }
}
