//! `spawn_blocking` for Embassy: a task keeps its tick while it awaits heavy work on the pool.
//!
//! Embassy runs in an interrupt, and the pool in the main loop below it.

#![no_std]
#![no_main]

use embassy_executor::InterruptExecutor;
use embassy_futures::{join::join3, select::Either, select::select};
use embassy_sync::{blocking_mutex::raw::CriticalSectionRawMutex, signal::Signal};
use portable_atomic::{AtomicU32, Ordering::Relaxed};
use staticpool::{Config, Pool, backend::Polled, handle::Slots, policy::ABORT};

struct Heavy;
impl Config for Heavy {
    const ASYNC: bool = true;
}

static POOL: Pool<Polled, 1, 1, ABORT, Heavy> = Pool::new();
static RESULT_SLOTS: Slots<Polled, usize, 3> = Slots::new();

static EXECUTOR: InterruptExecutor = InterruptExecutor::new();
static TICK: Signal<CriticalSectionRawMutex, ()> = Signal::new();
static TICKS_SENT: AtomicU32 = AtomicU32::new(0);

/// With a queue of one, two of the three callers must first await capacity.
async fn count_primes_below(limit: u32) -> usize {
    let is_prime = |n: &u32| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    let handle = POOL.submit_async(&RESULT_SLOTS, move |_| (2..limit).filter(is_prime).count());
    handle.await.unwrap().await.unwrap()
}

#[embassy_executor::task]
async fn count_primes_while_ticking() {
    let mut ticks = 0;
    let ticker = async {
        loop {
            TICK.wait().await;
            ticks += 1;
        }
    };
    let work = join3(
        count_primes_below(10_000),
        count_primes_below(20_000),
        count_primes_below(30_000),
    );
    let Either::Second(primes) = select(ticker, work).await;
    defmt::println!(
        "{} primes, and {} of {} ticks received concurrently",
        primes,
        ticks,
        TICKS_SENT.load(Relaxed)
    );
    assert_eq!(
        (primes, ticks),
        ((1229, 2262, 3245), TICKS_SENT.load(Relaxed))
    );
    assert!(ticks > 100);
    board::exit(0)
}

#[board::entry]
fn main() -> ! {
    const IRQ: u16 = board::SPARE[0];
    // SAFETY: this is the executor's own interrupt.
    board::set_handler(IRQ, || unsafe { EXECUTOR.on_interrupt() });
    EXECUTOR
        .start(board::Irq(IRQ))
        .spawn(count_primes_while_ticking().unwrap());
    board::start_timer(1000, || {
        TICKS_SENT.add(1, Relaxed);
        TICK.signal(());
    });
    loop {
        POOL.poll();
        POOL.sleep();
    }
}
