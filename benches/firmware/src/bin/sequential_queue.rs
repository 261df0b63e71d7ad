//! A bare queue of sequential-storage, with its page caches. Each request is pushed, peeked, run and
//! popped, so it has no id, status, retry or pool.

#![no_std]
#![no_main]

use core::cell::RefCell;

use embassy_embedded_hal::adapter::BlockingAsync;
use embassy_futures::block_on;
use firmware_bench::storage::{PAGE_COUNT, PAGE_SIZE, RamFlash, Reading};
use firmware_bench::{Submit, harness, unwrap_or_exit};
use sequential_storage::cache::{Cache, Uncached};
use sequential_storage::cache::{page_pointers::ArrayPagePointers, page_states::ArrayPageStates};
use sequential_storage::queue::{QueueConfig, QueueStorage};

type PageCache = Cache<ArrayPageStates<PAGE_COUNT>, ArrayPagePointers<PAGE_COUNT>, Uncached, ()>;
type Queue = RefCell<QueueStorage<BlockingAsync<RamFlash>, PageCache>>;

struct QueueSubmit<'a>(&'a Queue);

impl Submit for QueueSubmit<'_> {
    const IS_INTERRUPT_SAFE: bool = false;

    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        (first_number..first_number + JOBS as u32).for_each(|number| push_request(self.0, number));
    }
}

#[inline(never)]
fn push_request(queue: &Queue, number: u32) {
    let mut buffer = [0; 64];
    let message = unwrap_or_exit(postcard::to_slice(&Reading::new(number), &mut buffer));
    unwrap_or_exit(block_on(
        unwrap_or_exit(queue.try_borrow_mut()).push(message, false),
    ));
}

#[inline(never)]
fn drain_queue(queue: &Queue) {
    let (mut queue, mut buffer) = (unwrap_or_exit(queue.try_borrow_mut()), [0; 64]);
    let mut entries = unwrap_or_exit(block_on(queue.iter()));
    while let Some(entry) = unwrap_or_exit(block_on(entries.next(&mut buffer))) {
        unwrap_or_exit(postcard::from_bytes::<Reading>(&entry)).run_job();
        unwrap_or_exit(block_on(entry.pop()));
    }
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        // SAFETY: this is the one call.
        let flash = BlockingAsync::new(unsafe { RamFlash::take_erased() });
        let config = const { QueueConfig::new(0..(PAGE_COUNT * PAGE_SIZE) as u32) };
        let cache = Cache::new(ArrayPageStates::new(), ArrayPagePointers::new(), Uncached);
        let queue = RefCell::new(QueueStorage::new(flash, config, cache));
        harness::run_benchmarks(QueueSubmit(&queue), || drain_queue(&queue));
    })
}
