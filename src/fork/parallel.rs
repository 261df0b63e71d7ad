//! Parallel loops, which are built on scopes.

use crate::executor::Executor;
use crate::spec::{LockOf, Spec};
use crate::util::{lock::Locked, storage::Count};

impl<S: Spec<Words = Count<WORDS>>, const WORDS: usize> Executor<S> {
    /// Calls `each` with the index and contents of every chunk of `items`, in parallel. The last
    /// chunk may be shorter. Each worker takes the next chunk when it is ready, which evens out
    /// uneven work.
    ///
    /// ```
    /// # use staticpool::{DefaultConfig, Forks, Pool, backend::Polled, policy::ABORT};
    /// static POOL: Pool<Polled, 1, 4, ABORT, DefaultConfig, 3, Forks<4>> = Pool::new();
    /// let mut samples = [0; 5];
    /// POOL.for_each_chunk_mut(&mut samples, 2, |index, chunk| chunk.fill(index));
    /// assert_eq!(samples, [0, 0, 1, 1, 2]);
    /// ```
    ///
    /// # Panics
    /// If `chunk_len` is zero, or as [`scope`](Self::scope) does.
    pub fn for_each_chunk_mut<T: Send>(
        &'static self,
        items: &mut [T],
        chunk_len: usize,
        each: impl Fn(usize, &mut [T]) + Sync,
    ) {
        self.distribute_chunks(items.chunks_mut(chunk_len), each);
    }

    /// Like [`for_each_chunk_mut`](Self::for_each_chunk_mut), for chunks that are only read.
    pub fn for_each_chunk<T: Sync>(
        &'static self,
        items: &[T],
        chunk_len: usize,
        each: impl Fn(usize, &[T]) + Sync,
    ) {
        self.distribute_chunks(items.chunks(chunk_len), each);
    }

    fn distribute_chunks<I: ExactSizeIterator + Send>(
        &'static self,
        chunks: I,
        each: impl Fn(usize, I::Item) + Sync,
    ) {
        let helper_count = chunks.len().saturating_sub(1).min(S::WORKERS);
        let chunks = Locked::<LockOf<S>, _>::new(chunks.enumerate());
        let process_chunks = || {
            // SAFETY: these are `core`'s slice iterators, which call nothing.
            while let Some((index, chunk)) = unsafe { chunks.with(Iterator::next) } {
                each(index, chunk);
            }
        };
        self.scope(|scope| {
            let process_chunks = &process_chunks;
            (0..helper_count).for_each(|_| scope.spawn(process_chunks));
            process_chunks();
        });
    }
}
