//! staticpool, through each interface that takes a plain job.

use staticpool::{DefaultConfig, Forks, NoForks, Pool, Submitter, backend::Std, policy::BLOCK};
use tokio::runtime::Runtime;

use crate::{Implementation, leak_value, peers, row::CAPACITY};

pub type Plain<const WORKERS: usize, const QUEUE: usize = CAPACITY, const WORDS: usize = 3> =
    Pool<Std, WORKERS, QUEUE, BLOCK, DefaultConfig, WORDS, NoForks>;

pub type Forking<const WORKERS: usize> = Pool<Std, WORKERS, 16, BLOCK, DefaultConfig, 3, Forks<64>>;

impl<const WORKERS: usize, const QUEUE: usize, const WORDS: usize> Implementation
    for Plain<WORKERS, QUEUE, WORDS>
{
    #[inline]
    fn submit(&'static self, job: impl FnOnce() + Send + 'static) {
        self.execute(job).unwrap();
    }
}

impl Implementation for Submitter {
    #[inline]
    fn submit(&self, job: impl FnOnce() + Send + 'static) {
        self.execute(job).unwrap();
    }
}

impl<const WORKERS: usize> Implementation for Forking<WORKERS> {
    #[inline]
    fn submit(&'static self, job: impl FnOnce() + Send + 'static) {
        self.fork(job).unwrap();
    }
}

/// An async task that awaits queue capacity.
pub struct Async(Plain<2>, Runtime);

impl Async {
    pub fn new() -> Self {
        Self(Pool::new(), peers::create_tokio_runtime(1))
    }
}

impl Implementation for Async {
    fn submit(&'static self, job: impl FnOnce() + Send + 'static) {
        self.1.block_on(self.0.execute_async(job)).unwrap();
    }

    fn submit_many<J: FnOnce() + Send + 'static>(&'static self, count: u64, job: impl Fn() -> J) {
        self.1.block_on(async {
            for _ in 0..count {
                self.0.execute_async(job()).await.unwrap();
            }
        });
    }
}

pub fn create_submitter() -> Submitter {
    leak_value(Plain::<2>::new()).submitter()
}
