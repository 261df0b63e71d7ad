//! A timer interrupt submits jobs. The main loop runs them, and sleeps in between.
//!
//! The main loop starts late, so the queue overflows first. Every sample must then be either
//! processed or rejected.

#![no_std]
#![no_main]

use board::Board;
use portable_atomic::{AtomicU32, Ordering::Relaxed};
use staticpool::{Pool, backend::Polled};

const SAMPLE_COUNT: u32 = 1000;

static POOL: Pool<Polled<Board>, 1, 8> = Pool::new();

static TAKEN_COUNT: AtomicU32 = AtomicU32::new(0);
static PROCESSED_SUM: AtomicU32 = AtomicU32::new(0);
static REJECTED_SUM: AtomicU32 = AtomicU32::new(0);

fn on_timer() {
    if TAKEN_COUNT.load(Relaxed) == SAMPLE_COUNT {
        return POOL.shutdown();
    }
    let sample = TAKEN_COUNT.fetch_add(1, Relaxed) + 1;
    if POOL
        .execute(move || PROCESSED_SUM.add(sample, Relaxed))
        .is_err()
    {
        REJECTED_SUM.add(sample, Relaxed);
    }
}

#[board::entry]
fn main() -> ! {
    POOL.execute_fallible(|| Err("the sensor is still warming up"))
        .unwrap();
    board::start_timer(1000, on_timer);
    while POOL.stats().rejected < 2 {}
    while !POOL.is_terminated() {
        POOL.poll();
        POOL.sleep();
    }

    let stats = POOL.stats();
    defmt::println!("{}", stats);
    assert_eq!((stats.peak_queued, stats.failed, stats.rejected), (8, 1, 2));
    assert_eq!(stats.completed + stats.rejected, SAMPLE_COUNT as usize + 1);
    let sum = PROCESSED_SUM.load(Relaxed) + REJECTED_SUM.load(Relaxed);
    assert_eq!(sum, SAMPLE_COUNT * (SAMPLE_COUNT + 1) / 2);
    board::exit(0)
}
