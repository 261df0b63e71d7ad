//! A gateway on FreeRTOS with tickless idle. It stores each reading of a meter, a button and a sensor on
//! flash, and forwards it through a modem that may be offline.
//!
//! | Pool | Runs |
//! |---|---|
//! | `DRIVER_POOL` | The meter's parser in `meter.c`, the button's debouncing and the sensor's sampling |
//! | `STORAGE_POOL` | The backlog's submissions, which wait for erases |
//! | `UPLINK_POOL` | The backlog's async runner, under the modem's rate limit |
//!
//! `hardware.rs` simulates the devices. Replace it with your board's.

#![no_std]
#![no_main]

mod hardware;

use core::time::Duration;

use firmware::flash::Flash;
use hardware::ModemError;
use serde::{Deserialize, Serialize};
use staticpool::backlog::{Backlog, Error, Request, nor_flash::NorFlashErrorKind};
use staticpool::{BindCell, Config, Failure, TimerQueue, Work};
use staticpool::{backend::FreeRtos, export_pool, pool, task::AsyncTask};

type Rtos = FreeRtos<3072>;

/// No job of this application is expected to fail, but a reset may interrupt a write to the flash.
struct Strict;

impl Config for Strict {
    fn on_failure(failure: &Failure<'_>) {
        let is_torn = failure.error::<Error<NorFlashErrorKind>>() == Some(&Error::TornRecord);
        assert!(is_torn, "{failure}");
    }
}

pool!(static DRIVER_POOL: Rtos { name: "drivers", priority: 3, timers: 0, monitor: 100, config: Strict });
pool!(static STORAGE_POOL: Rtos { name: "storage", priority: 2, queue: 16, monitor: 500, config: Strict });
pool!(static UPLINK_POOL: Rtos { name: "uplink", timers: 0, rate_limit: (1, 10), monitor: 500, config: Strict });
export_pool!(DRIVER_POOL as drivers);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Reading {
    Meter { watt_hours: u32 },
    Button { press_count: u32 },
    Sensor { sample: u32 },
}

impl Request for Reading {
    const MIGRATES_VERSION_1: bool = false;
    type Error = ModemError;

    fn is_unavailable(error: &ModemError) -> bool {
        *error == ModemError::Offline
    }
}

static READINGS: Backlog<Rtos, Reading, Flash<2048>, 8> = Backlog::new();
static UPLOADER: AsyncTask<1536> = AsyncTask::new(&UPLINK_POOL);

/// It returns at once, so that no driver waits for the flash.
fn store_reading(reading: Reading) {
    STORAGE_POOL
        .execute_fallible(move || READINGS.submit(reading).map(drop))
        .unwrap();
}

// SAFETY: these match `meter.c`.
unsafe extern "C" {
    safe fn meter_init() -> bool;
    safe fn meter_handle_interrupt();
}

// SAFETY: only `meter.c` uses this name.
#[unsafe(no_mangle)]
extern "C" fn gateway_store_meter_reading(watt_hours: u32) {
    store_reading(Reading::Meter { watt_hours });
}

/// A driver that works on any pool.
struct Button {
    debounce: BindCell<Work<fn()>>,
}

impl Button {
    fn init(&'static self, queue: &'static dyn TimerQueue, on_press: fn()) {
        let debounce = Work::with(queue, on_press, |item| {
            if hardware::is_button_down() {
                item.data()();
            }
        });
        self.debounce.bind(debounce).unwrap();
    }

    /// For the pin's interrupt.
    fn handle_edge(&'static self) {
        self.debounce.reschedule(Duration::from_millis(20)).unwrap();
    }
}

static BUTTON: Button = Button {
    debounce: BindCell::new(),
};

static SAMPLER: Work = Work::new(&DRIVER_POOL, |_| {
    if let Some(sample) = hardware::read_sensor() {
        store_reading(Reading::Sensor { sample });
    }
});

fn run_gateway() {
    let flash = hardware::initialize_board();
    for started in [
        DRIVER_POOL.start(),
        STORAGE_POOL.start(),
        UPLINK_POOL.start(),
    ] {
        started.unwrap();
    }

    let opening = UPLOADER.spawn(READINGS.open_async(&UPLINK_POOL, flash, 0));
    opening.unwrap().join().unwrap().unwrap();
    defmt::println!("opened with {}", READINGS.counts().unwrap());
    let _uploader = UPLOADER
        .spawn(READINGS.run_requests(async |reading, _| hardware::send_reading(reading).await))
        .unwrap();

    assert!(meter_init());
    BUTTON.init(&DRIVER_POOL, || {
        store_reading(Reading::Button {
            press_count: hardware::count_presses(),
        })
    });
    hardware::enable_interrupts(|| meter_handle_interrupt(), || BUTTON.handle_edge());
    SAMPLER
        .submit_at_fixed_rate(Duration::ZERO, Duration::from_millis(100))
        .unwrap();

    // This task is the supervisor, above all workers.
    while !hardware::has_received_every_reading() {
        match DRIVER_POOL
            .supervise()
            .and(STORAGE_POOL.supervise())
            .and(UPLINK_POOL.supervise())
        {
            Ok(()) => hardware::feed_watchdog(),
            Err(overrun) => defmt::println!("{}", overrun),
        }
        kernel::delay(250);
    }
}

#[board::entry]
fn main() -> ! {
    kernel::run(4, run_gateway)
}
