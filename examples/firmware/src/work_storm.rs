//! Two nested interrupts and the main context submit, reschedule and cancel the same work items.
//!
//! The interrupts sweep their periods as in `storm.rs`, so they also land inside each update of the
//! timer heap.

use core::time::Duration;

use board::{Alarm, HAS_TWO_CORES};
use portable_atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use staticpool::handle::Cancel;
use staticpool::{Scheduled, Work};

use crate::storm::{INTERRUPT_COUNT, SHORTEST_PERIOD, start_alarms, stop_alarms};

pub const ITEM_COUNT: usize = 12;
/// The items from this index on are never cancelled, so their run counts are exact.
const FIRST_UNCANCELLED_INDEX: usize = 8;

pub type Items = [Work<Counts>; ITEM_COUNT];

pub struct Counts {
    /// Submissions that have added a run.
    new: AtomicUsize,
    removed: AtomicUsize,
    /// Cancellations during a run, each of which may have removed another.
    asked_to_stop: AtomicUsize,
    runs: AtomicUsize,
    is_running: AtomicBool,
}

impl Counts {
    #[expect(clippy::declare_interior_mutable_const)]
    pub const ZERO: Self = Self {
        new: AtomicUsize::new(0),
        removed: AtomicUsize::new(0),
        asked_to_stop: AtomicUsize::new(0),
        runs: AtomicUsize::new(0),
        is_running: AtomicBool::new(false),
    };
}

pub trait Fixture {
    const ITEMS: &'static Items;
    /// The longest delay is 15 times this.
    const DELAY_STEP: Duration;

    /// Lets the pool's workers run.
    fn run_workers();
}

static INTERRUPT_OPERATION_COUNT: AtomicU32 = AtomicU32::new(0);

pub fn run_item(item: &'static Work<Counts>) {
    let counts = item.data();
    assert!(!counts.is_running.swap(true, Relaxed));
    counts.runs.add(1, Relaxed);
    counts.is_running.store(false, Relaxed);
}

fn apply_operation<F: Fixture>(seed: u32) {
    let random = seed.wrapping_mul(0x9E37_79B9) >> 12;
    let index = random as usize % ITEM_COUNT;
    let (item, counts) = (&F::ITEMS[index], F::ITEMS[index].data());
    let delay = F::DELAY_STEP * (random >> 8 & 15);
    let scheduled = match random >> 16 {
        0..3 if index < FIRST_UNCANCELLED_INDEX => {
            return match item.cancel() {
                Cancel::Removed => counts.removed.add(1, Relaxed),
                Cancel::AskedToStop => counts.asked_to_stop.add(1, Relaxed),
                Cancel::AlreadyEnded => {}
            };
        }
        0..5 => item.submit(),
        5..9 => item.submit_after(delay),
        _ => item.reschedule(delay),
    };
    let is_new = scheduled.unwrap() == Scheduled::New;
    counts.new.add(is_new.into(), Relaxed);
}

fn on_alarm<F: Fixture, const ALARM: u16>() {
    let number = INTERRUPT_OPERATION_COUNT.fetch_add(1, Relaxed);
    if number >= INTERRUPT_COUNT {
        return Alarm(ALARM).stop();
    }
    Alarm(ALARM).set(2 * SHORTEST_PERIOD + number % [3001, 2503][usize::from(ALARM)]);
    apply_operation::<F>(number);
}

fn sum_counts<F: Fixture>(get_count: fn(&Counts) -> &AtomicUsize) -> usize {
    let counts = F::ITEMS.iter().map(|item| get_count(item.data()));
    counts.map(|count| count.load(Relaxed)).sum()
}

fn is_load_sufficient<F: Fixture>() -> bool {
    sum_counts::<F>(|counts| &counts.runs) > INTERRUPT_COUNT as usize / 10
        && sum_counts::<F>(|counts| &counts.removed) > INTERRUPT_COUNT as usize / 100
}

/// Runs the storm, and accounts for every run.
pub fn run_work_storm<F: Fixture>() {
    start_alarms([on_alarm::<F, 0>, on_alarm::<F, 1>]);
    let mut seed = INTERRUPT_COUNT;
    // Two cores run in the host's time, so the load depends on the host.
    while INTERRUPT_OPERATION_COUNT.load(Relaxed) < INTERRUPT_COUNT
        || HAS_TWO_CORES && !is_load_sufficient::<F>()
    {
        apply_operation::<F>(seed);
        seed += 1;
        F::run_workers();
    }
    stop_alarms();
    // A lost timer makes this loop time out.
    while F::ITEMS
        .iter()
        .any(|item| item.is_pending() || item.is_running())
    {
        F::run_workers();
    }

    for counts in F::ITEMS.iter().map(Work::data) {
        let (run_count, removed_count) = (counts.runs.load(Relaxed), counts.removed.load(Relaxed));
        let max_run_count = counts.new.load(Relaxed) - removed_count;
        assert!(run_count <= max_run_count);
        assert!(run_count + counts.asked_to_stop.load(Relaxed) >= max_run_count);
    }
    defmt::println!(
        "work items: {} operations, {} runs, {} removed",
        seed,
        sum_counts::<F>(|counts| &counts.runs),
        sum_counts::<F>(|counts| &counts.removed)
    );
    assert!(is_load_sufficient::<F>());
}
