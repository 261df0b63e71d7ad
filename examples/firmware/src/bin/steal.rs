//! Two cores steal from each other, and sleep when there is nothing to do.

#![no_std]
#![no_main]

use board::{Board, get_core_index};
use portable_atomic::{AtomicU32, Ordering::Relaxed};
use staticpool::{Config, Event, Forks, Pool, backend::MultiCore, policy::ABORT};

static STEAL_COUNTS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];
static LEAF_COUNT: AtomicU32 = AtomicU32::new(0);
static SECOND_CORE_WAKEUPS: AtomicU32 = AtomicU32::new(0);

struct StealCounter;
impl Config for StealCounter {
    fn on_event(event: Event) {
        if let Event::Stole(_) = event {
            STEAL_COUNTS[get_core_index()].add(1, Relaxed);
        }
    }
}

static POOL: Pool<MultiCore<Board>, 2, 4, ABORT, StealCounter, 3, Forks<8>> = Pool::new();

/// Forks itself and stays busy until the fork has started, which requires the other core.
fn fork_chain(remaining: u32) {
    static STARTED: AtomicU32 = AtomicU32::new(u32::MAX);
    STARTED.store(remaining, Relaxed);
    if remaining > 0 {
        POOL.fork(move || fork_chain(remaining - 1)).unwrap();
        while STARTED.load(Relaxed) == remaining {}
    }
}

fn fork_tree(depth: u32) {
    match depth.checked_sub(1) {
        Some(depth) => (0..2).for_each(|_| assert!(POOL.fork(move || fork_tree(depth)).is_ok())),
        None => LEAF_COUNT.add(1, Relaxed),
    }
}

fn sum_in_parallel(values: &[u32]) -> u32 {
    let (left, right) = values.split_at(values.len() / 2);
    if left.is_empty() {
        return right[0];
    }
    let (left, right) = POOL.join(|| sum_in_parallel(left), || sum_in_parallel(right));
    left + right
}

fn poll_until_idle() {
    while !POOL.is_idle() {
        POOL.poll();
    }
}

#[board::entry]
fn main() -> ! {
    board::start_second_core(|| {
        loop {
            POOL.poll();
            POOL.sleep();
            SECOND_CORE_WAKEUPS.add(1, Relaxed);
        }
    });

    POOL.execute(|| fork_chain(100)).unwrap();
    poll_until_idle();
    assert_eq!(
        STEAL_COUNTS.each_ref().map(|count| count.load(Relaxed)),
        [50, 50]
    );

    let values: [u32; 200] = core::array::from_fn(|index| index as u32);
    for round in 1..=50 {
        POOL.execute(|| fork_tree(10)).unwrap();
        poll_until_idle();
        assert_eq!(
            (LEAF_COUNT.load(Relaxed), sum_in_parallel(&values)),
            (round << 10, 199 * 200 / 2)
        );
    }

    // Besides a wakeup that was already pending, the idle core must stay asleep.
    let wakeup_count = SECOND_CORE_WAKEUPS.load(Relaxed);
    (0..5_000_000).for_each(|iteration| _ = core::hint::black_box(iteration));
    assert!(SECOND_CORE_WAKEUPS.load(Relaxed) - wakeup_count <= 2);
    defmt::println!(
        "steals by core: {}",
        STEAL_COUNTS.each_ref().map(|count| count.load(Relaxed))
    );
    board::exit(0)
}
