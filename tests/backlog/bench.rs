//! The backlog's cost at 1,000 and 100,000 stored requests, beside a bare queue of sequential-storage.
//! `docs/backlog.md` explains the columns.

mod cost_probe;
#[expect(dead_code, reason = "only the tests inject power loss")]
mod mock_flash;

use std::time::{Duration, Instant};
use std::{fs, path::Path};

use cost_probe::{CostProbe, PAGES, SAMPLE_SIZE};
use embassy_futures::block_on;
use mock_flash::{MockFlash, OperationCounts};
use sequential_storage::cache::{
    Cache, Uncached, page_pointers::ArrayPagePointers, page_states::ArrayPageStates,
};
use sequential_storage::queue::{QueueConfig, QueueStorage};
use staticpool::backlog::{FileFlash, async_nor_flash::MultiwriteNorFlash};

impl MultiwriteNorFlash for MockFlash<4096> {}

/// Each request is pushed and popped, so it has no id, status or retry.
fn measure_bare_queue(length: usize) -> OperationCounts {
    let flash = MockFlash::<4096>::create_erased(PAGES);
    flash.lock_state().allows_rewrite = true;
    let cache = Cache::new(
        ArrayPageStates::<PAGES>::new(),
        ArrayPagePointers::<PAGES>::new(),
        Uncached,
    );
    let mut queue = QueueStorage::new(
        flash.clone(),
        const { QueueConfig::new(0..4096 * PAGES as u32) },
        cache,
    );
    let mut cycle_requests = |push_count, pop_count| {
        for index in 0..push_count {
            block_on(queue.push(&[0; 16], false)).unwrap();
            assert!(index >= pop_count || block_on(queue.pop(&mut [0; 16])).unwrap().is_some());
        }
        std::mem::take(&mut flash.lock_state().operations)
    };
    cycle_requests(length, 0);
    // It erases nothing until it has wrapped around once.
    cycle_requests(PAGES * 4096 / 24, usize::MAX);
    cycle_requests(SAMPLE_SIZE, usize::MAX)
}

fn format_operations(
    OperationCounts {
        reads,
        writes,
        erases,
    }: OperationCounts,
) -> String {
    let [reads, writes, erases] =
        [reads, writes, erases].map(|count| count as f64 / SAMPLE_SIZE as f64);
    format!("{reads:.1} | {writes:.1} | {erases:.4}")
}

fn measure_median(mut run: impl FnMut(usize) -> Duration) -> Duration {
    let mut times = Vec::from_iter((0..9).map(&mut run));
    times.sort();
    times[4]
}

fn main() {
    println!(
        "| Store | Waiting | Reads | Writes | Erases | Time | Reads to reopen \
         | Reopen, memory | Reopen, file |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for length in [1_000, 100_000] {
        let cost_probe::Cost { requests, reopened } = cost_probe::measure_cost(length, 0);
        let operations = format_operations(requests);
        let reopen_reads = reopened.lock_state().operations.reads;
        let request_time = measure_median(|_| {
            let (probe, _) = CostProbe::open(reopened.copy_after_reset());
            let start_time = Instant::now();
            probe.cycle_requests(SAMPLE_SIZE);
            start_time.elapsed() / SAMPLE_SIZE as u32
        });
        let memory_time = measure_median(|_| CostProbe::open(reopened.copy_after_reset()).1);
        let file_time = measure_median(|run| {
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cost-{run}.flash"));
            fs::write(&path, &reopened.lock_state().bytes).unwrap();
            let (_, time) = CostProbe::open(FileFlash::open(&path, PAGES).unwrap());
            fs::remove_file(path).unwrap();
            time
        });
        println!(
            "| Backlog | {length} | {operations} | {request_time:.1?} \
             | {reopen_reads} | {memory_time:.1?} | {file_time:.1?} |"
        );
        println!(
            "| sequential-storage | {length} | {} | | | | |",
            format_operations(measure_bare_queue(length))
        );
    }
}
