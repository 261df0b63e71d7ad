//! The simulated devices, and the server that checks what arrives. Their state outlives a reset.
//!
//! In the first boot the modem goes offline, and later the sensor's bus hangs, so that the watchdog resets
//! the chip. The modem is back some seconds into the second boot.

use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use core::time::Duration;

use board::Alarm;
use firmware::flash::{self, Flash, get_persistent_counters};

use crate::Reading;

const UART: Alarm = Alarm(0);
const BUTTON: Alarm = Alarm(1);
const TICKS_PER_MILLISECOND: u32 = Alarm::HERTZ / 1000;

/// The readings that the meter, the button and the sensor produce in each boot.
const READINGS_PER_BOOT: [u32; 3] = [12, 6, 80];
const METER: usize = 0;
const PRESSES: usize = 1;
const SENSOR: usize = 2;

#[derive(Debug, PartialEq)]
pub enum ModemError {
    Offline,
}

static START_TICK: AtomicU32 = AtomicU32::new(0);

fn get_uptime_millis() -> u32 {
    kernel::get_tick_count().wrapping_sub(START_TICK.load(SeqCst))
}

fn get_boot_number() -> u32 {
    get_persistent_counters()[0].load(SeqCst)
}

fn get_produced_count(source: usize) -> &'static AtomicU32 {
    &get_persistent_counters()[1 + source]
}

fn get_received_count(source: usize) -> &'static AtomicU32 {
    &get_persistent_counters()[4 + source]
}

/// Returns the next number of `source`, from 1, unless it has produced all of this boot.
fn produce_number(source: usize) -> Option<u32> {
    let limit = get_boot_number() * READINGS_PER_BOOT[source];
    let previous = get_produced_count(source)
        .try_update(SeqCst, SeqCst, |count| (count < limit).then_some(count + 1));
    previous.ok().map(|count| count + 1)
}

/// The registers of the board's watchdog.
fn write_watchdog(offset: usize, value: u32) {
    // SAFETY: the watchdog is at this address on the mps2 boards.
    unsafe { ((0x4000_8000 + offset) as *mut u32).write_volatile(value) }
}

pub fn feed_watchdog() {
    write_watchdog(0xC, 1);
}

/// The watchdog's first timeout raises this, and its second resets the chip.
// SAFETY: this replaces the default handler of cortex-m-rt, which has the same signature.
#[unsafe(export_name = "NonMaskableInt")]
extern "C" fn await_reset() {
    loop {
        cortex_m::asm::wfi();
    }
}

/// Starts the watchdog with a timeout of one second.
pub fn initialize_board() -> Flash<2048> {
    // SAFETY: this is the one call.
    let (
        boot_number,
        Flash {
            cells,
            while_erasing,
        },
    ) = unsafe { flash::record_boot(|| kernel::delay(40)) };
    assert!(boot_number <= 2, "the watchdog has reset the chip twice");
    START_TICK.store(kernel::get_tick_count(), SeqCst);
    write_watchdog(0x0, Alarm::HERTZ);
    write_watchdog(0x8, 0b11);
    Flash {
        cells,
        while_erasing,
    }
}

type Handler = fn();

static HANDLERS: critical_section::Mutex<core::cell::Cell<[Handler; 2]>> =
    critical_section::Mutex::new(core::cell::Cell::new([|| (); 2]));

pub fn enable_interrupts(on_uart_byte: fn(), on_button_edge: fn()) {
    critical_section::with(|section| HANDLERS.borrow(section).set([on_uart_byte, on_button_edge]));
    UART.enable(0x80, simulate_uart);
    BUTTON.enable(0x80, simulate_button);
    [UART, BUTTON].into_iter().for_each(|alarm| alarm.set(1));
}

fn call_handler(index: usize) {
    critical_section::with(|section| HANDLERS.borrow(section).get()[index])();
}

/// The rest of the current line, with its next byte lowest.
static UART_LINE: AtomicU32 = AtomicU32::new(0);

// SAFETY: only `meter.c` uses this name.
#[unsafe(no_mangle)]
extern "C" fn uart_read_byte() -> u8 {
    UART_LINE.update(SeqCst, SeqCst, |line| line >> 8) as u8
}

/// Sends a byte every millisecond, and pauses for half a second after each line.
fn simulate_uart() {
    if UART_LINE.load(SeqCst) == 0 {
        let Some(number) = produce_number(METER) else {
            return UART.stop();
        };
        let digits = [number / 10, number % 10].map(|digit| b'0' + digit as u8);
        UART_LINE.store(u32::from_le_bytes([digits[0], digits[1], b'\n', 0]), SeqCst);
    }
    call_handler(0);
    UART.set(TICKS_PER_MILLISECOND * if UART_LINE.load(SeqCst) == 0 { 500 } else { 1 });
}

static EDGE_COUNT: AtomicU32 = AtomicU32::new(0);

pub fn is_button_down() -> bool {
    EDGE_COUNT.load(SeqCst) % 2 == 1
}

/// Returns the number of presses that the driver has detected, this one included.
pub fn count_presses() -> u32 {
    produce_number(PRESSES).expect("a bounce has counted as a press")
}

/// Each press and each release has five edges, 2 ms apart.
fn simulate_button() {
    let edge_count = EDGE_COUNT.fetch_add(1, SeqCst) + 1;
    call_handler(1);
    match edge_count {
        _ if edge_count == 10 * READINGS_PER_BOOT[PRESSES] => BUTTON.stop(),
        _ if edge_count.is_multiple_of(5) => BUTTON.set(400 * TICKS_PER_MILLISECOND),
        _ => BUTTON.set(2 * TICKS_PER_MILLISECOND),
    }
}

pub fn read_sensor() -> Option<u32> {
    let sample = produce_number(SENSOR);
    while sample.is_none() && get_boot_number() == 1 {
        kernel::delay(1000);
    }
    sample
}

/// The uptime at the latest transmission.
static SEND_MILLIS: AtomicU32 = AtomicU32::new(0);

/// The server accepts a repeat of the latest reading of each source, and otherwise only the next one.
pub async fn send_reading(reading: Reading) -> Result<(), ModemError> {
    let millis = get_uptime_millis();
    assert!(
        millis - SEND_MILLIS.swap(millis, SeqCst) >= 10,
        "the modem's rate limit is exceeded"
    );
    staticpool::task::sleep(Duration::from_millis(2)).await;
    let is_offline = if get_boot_number() == 1 {
        millis > 2000
    } else {
        millis < 5000
    };
    (!is_offline).ok_or(ModemError::Offline)?;
    let (source, number) = match reading {
        Reading::Meter { watt_hours } => (METER, watt_hours),
        Reading::Button { press_count } => (PRESSES, press_count),
        Reading::Sensor { sample } => (SENSOR, sample),
    };
    let previous_number = get_received_count(source).swap(number, SeqCst);
    assert!(
        (previous_number..=previous_number + 1).contains(&number),
        "{reading:?} follows {previous_number}"
    );
    Ok(())
}

pub fn has_received_every_reading() -> bool {
    assert!(get_uptime_millis() < 30_000, "readings are missing");
    let received_counts =
        [METER, PRESSES, SENSOR].map(|source| get_received_count(source).load(SeqCst));
    let is_complete = received_counts == READINGS_PER_BOOT.map(|count| 2 * count);
    if is_complete {
        let sleep_count = kernel::get_sleep_count();
        assert!(sleep_count > 100);
        defmt::println!(
            "{} readings have arrived in order, with {} tickless sleeps",
            received_counts,
            sleep_count
        );
    }
    is_complete
}
