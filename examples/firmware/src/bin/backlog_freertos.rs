//! A spike of 200 report requests in front of a rate-limited service, across system resets: one
//! midway, and one each time that a poison request runs.

#![no_std]
#![no_main]

use core::{sync::atomic::Ordering::SeqCst, time::Duration};

use firmware::flash::{self, Flash, get_persistent_counters};
use serde::{Deserialize, Serialize};
use staticpool::backlog::{Backlog, Error, Id, Request, Status, nor_flash::NorFlashErrorKind};
use staticpool::layer::{RateLimit, Timers};
use staticpool::{Config, Failure, NoForks, Pool, backend::FreeRtos, policy::ABORT};

const SPIKE_SIZE: u32 = 200;
const BUSY_AT_FIRST: u32 = 42;
const POISON: u32 = 150;
const UNKNOWN: u32 = 170;
const STACK: usize = 4096;

struct Service;
impl Config for Service {
    fn on_failure(failure: &Failure<'_>) {
        let is_poison = failure.error::<Error<NorFlashErrorKind>>()
            == Some(&Error::ResetLimit(Id(POISON.into())));
        assert!(
            is_poison || failure.error::<ServiceError>().is_some(),
            "{failure}"
        );
    }
}

type Limits = (Timers<2>, RateLimit<100, 1000, 5>);

static POOL: Pool<FreeRtos<STACK>, 2, 4, ABORT, Service, 3, NoForks, Limits> = Pool::new();
static POOL_BACKLOG: Backlog<FreeRtos<STACK>, Report, Flash, 16, 2, 256, 8> = Backlog::new();

#[derive(Serialize, Deserialize)]
struct Report {
    customer: u32,
}

#[derive(Debug)]
struct ServiceError;

impl Request for Report {
    const RETRY_DELAY: Duration = Duration::from_millis(20);
    type Error = ServiceError;

    fn run(&self, id: Option<Id>) -> Result<(), ServiceError> {
        assert_eq!(id, Some(Id(self.customer.into())));
        let previous_runs = get_persistent_counters()[self.customer as usize].fetch_add(1, SeqCst);
        kernel::delay(15);
        match (self.customer, previous_runs) {
            (POISON, _) => board::reset(),
            (BUSY_AT_FIRST, 0) | (UNKNOWN, _) => Err(ServiceError),
            _ => Ok(()),
        }
    }
}

fn wait_until_remaining(count: u32) {
    let count_remaining = || {
        POOL_BACKLOG
            .counts()
            .map(|counts| counts.waiting + counts.running)
    };
    while count_remaining().unwrap() > count as usize {
        kernel::delay(3);
    }
}

fn submit_spike() -> ! {
    for customer in 1..=SPIKE_SIZE {
        POOL_BACKLOG.submit(Report { customer }).unwrap();
    }
    wait_until_remaining(SPIKE_SIZE / 2);
    defmt::println!("resetting midway, with {}", POOL_BACKLOG.counts().unwrap());
    board::reset()
}

fn verify_outcomes(boot: u32) {
    wait_until_remaining(0);
    let (mut succeeded, mut repeat_count) = (0, 0);
    for customer in 1..=SPIKE_SIZE {
        let status = POOL_BACKLOG.status(Id(customer.into())).unwrap();
        let (expected, runs) = match customer {
            BUSY_AT_FIRST => (Status::Succeeded, 2),
            POISON => (Status::Failed, 1 + Report::RESETS),
            UNKNOWN => (Status::Failed, 1 + Report::RETRIES),
            _ => (Status::Succeeded, 1),
        };
        assert_eq!(status, Some(expected));
        succeeded += u32::from(expected == Status::Succeeded);
        let observed_runs = get_persistent_counters()[customer as usize].load(SeqCst);
        repeat_count += observed_runs.checked_sub(runs.into()).unwrap();
    }
    // Two may run at the first reset, and one beside the poison request at its first attempt.
    assert!(repeat_count <= 3 && boot == 3 + u32::from(Report::RESETS));
    let failed = SPIKE_SIZE - succeeded;
    defmt::println!(
        "{} succeeded and {} failed, with {} repeats",
        succeeded,
        failed,
        repeat_count
    );
    let unused = (0..2)
        .filter_map(|worker_index| POOL.stack_unused(worker_index))
        .min();
    defmt::println!("a worker used {} bytes of stack", STACK - unused.unwrap());
}

#[board::entry]
fn main() -> ! {
    kernel::run(2, || {
        // SAFETY: this is the one call.
        let (boot, flash) = unsafe { flash::record_boot(|| kernel::delay(100)) };
        assert!(boot < 10, "a boot loop");
        POOL.start().unwrap();
        let start_tick = kernel::get_tick_count();
        POOL_BACKLOG.open(&POOL, flash, 0).unwrap();
        let (elapsed_ticks, counts) = (
            kernel::get_tick_count().wrapping_sub(start_tick),
            POOL_BACKLOG.counts(),
        );
        defmt::println!(
            "boot {} opened in {} ms: {}",
            boot,
            elapsed_ticks,
            counts.unwrap()
        );
        match boot {
            1 => submit_spike(),
            _ => verify_outcomes(boot),
        }
    })
}
