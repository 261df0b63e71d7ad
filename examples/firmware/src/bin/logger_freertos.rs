//! A data logger keeps sampling from its interrupt while each erase takes 100 ms.
//!
//! The interrupt must not touch the flash, so it gives each sample to a pool whose one worker
//! stores it. That pool's queue has to hold the samples that come during an erase.

#![no_std]
#![no_main]

use board::Alarm;
use firmware::flash::{self, Flash};
use portable_atomic::{AtomicU32, Ordering::SeqCst};
use serde::{Deserialize, Serialize};
use staticpool::backlog::{Backlog, Error, Id, Request};
use staticpool::{Config, DefaultConfig, NoForks, Pool};
use staticpool::{backend::FreeRtos, layer::Timers, policy::ABORT};

const SAMPLE_COUNT: u32 = 2000;
const PERIOD_MS: u32 = 10;
const ERASE_MS: u32 = 100;
const TIMER: Alarm = Alarm(0);
const STACK: usize = 4096;

type Rtos = FreeRtos<STACK>;

struct Writer;
impl Config for Writer {
    const PRIORITY: Option<u8> = Some(2);
}

static WRITER_POOL: Pool<Rtos, 1, 32, ABORT, Writer> = Pool::new();
static UPLOAD_POOL: Pool<Rtos, 1, 1, ABORT, DefaultConfig, 3, NoForks, Timers<1>> = Pool::new();
static POOL_BACKLOG: Backlog<Rtos, Sample, Flash, 4> = Backlog::new();

static TAKEN_COUNT: AtomicU32 = AtomicU32::new(0);
static UPLOADED_COUNT: AtomicU32 = AtomicU32::new(0);
static ERASE_COUNT: AtomicU32 = AtomicU32::new(0);

#[derive(Serialize, Deserialize)]
struct Sample(u32);

impl Request for Sample {
    type Error = ();

    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        assert_eq!(self.0, UPLOADED_COUNT.fetch_add(1, SeqCst));
        Ok(())
    }
}

fn take_sample() {
    let number = TAKEN_COUNT.fetch_add(1, SeqCst);
    match number + 1 {
        SAMPLE_COUNT => TIMER.stop(),
        _ => TIMER.set(PERIOD_MS * 25_000),
    }
    let rejected = POOL_BACKLOG.submit(Sample(number)).unwrap_err();
    assert_eq!(rejected.reason, Error::InInterrupt);
    let store = move || _ = POOL_BACKLOG.submit(rejected.request).unwrap();
    WRITER_POOL.execute(store).unwrap();
}

/// Like a driver that polls its chip, it does not yield.
fn simulate_erase() {
    let (start_tick, count_before) = (kernel::get_tick_count(), TAKEN_COUNT.load(SeqCst));
    while kernel::get_tick_count().wrapping_sub(start_tick) <= ERASE_MS {}
    let count_after = TAKEN_COUNT.load(SeqCst);
    assert!(
        count_after - count_before >= ERASE_MS / PERIOD_MS - 1
            || [0, SAMPLE_COUNT].contains(&count_after)
    );
    ERASE_COUNT.add(1, SeqCst);
}

#[board::entry]
fn main() -> ! {
    kernel::run(3, || {
        // SAFETY: this is the one call.
        let (_, flash) = unsafe { flash::record_boot(simulate_erase) };
        WRITER_POOL.start().unwrap();
        UPLOAD_POOL.start().unwrap();
        POOL_BACKLOG.open(&UPLOAD_POOL, flash, 0).unwrap();
        TIMER.enable(0x80, take_sample);
        TIMER.set(1);
        while UPLOADED_COUNT.load(SeqCst) < SAMPLE_COUNT {
            kernel::delay(100);
        }
        let (erase_count, depth) = (ERASE_COUNT.load(SeqCst), WRITER_POOL.stats().peak_queued);
        assert!(erase_count >= 10);
        defmt::println!(
            "{} samples, one every {} ms, through {} erases of {} ms, need a queue of {}",
            SAMPLE_COUNT,
            PERIOD_MS,
            erase_count,
            ERASE_MS,
            depth
        );
        let used = [WRITER_POOL.stack_unused(0), UPLOAD_POOL.stack_unused(0)];
        let used = used.map(|unused| STACK - unused.unwrap());
        let ram = size_of_val(&POOL_BACKLOG);
        defmt::println!(
            "{} bytes of RAM, and {} of stack to store and to run",
            ram,
            used
        );
    })
}
