//! Two drivers that know only `&'static dyn TimerQueue`, tested on the manual clock.
//!
//! `cargo run --example driver --features std`

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use staticpool::{BindCell, Reason, Simulation, TimedLane, TimerQueue, Work};
use staticpool::{backend::Stepped, layer::RateLimit, pool};

const MILLISECOND: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Press {
    Short,
    Long,
}

/// A debounced button that tells a long press from a short one.
struct Button {
    is_pin_low: AtomicBool,
    /// Whether a press has begun that is not reported yet.
    is_held: AtomicBool,
    on_press: fn(Press),
    debounce: BindCell<Work<&'static Button>>,
    long_press: BindCell<Work<&'static Button>>,
}

impl Button {
    const fn new(on_press: fn(Press)) -> Self {
        Self {
            is_pin_low: AtomicBool::new(false),
            is_held: AtomicBool::new(false),
            on_press,
            debounce: BindCell::new(),
            long_press: BindCell::new(),
        }
    }

    fn init(&'static self, queue: &'static dyn TimerQueue) -> Result<(), Reason> {
        let debounce = Work::with(queue, self, |item| item.data().handle_stable_level());
        let long_press = Work::with(queue, self, |item| item.data().report_press(Press::Long));
        let result = self
            .debounce
            .bind(debounce)
            .and(self.long_press.bind(long_press));
        result.map(drop).map_err(|rejected| rejected.reason)
    }

    /// For the pin's interrupt.
    fn handle_edge(&'static self, is_pin_low: bool) -> Result<(), Reason> {
        self.is_pin_low.store(is_pin_low, Relaxed);
        self.debounce.reschedule(20 * MILLISECOND).map(drop)
    }

    fn handle_stable_level(&'static self) {
        if !self.is_pin_low.load(Relaxed) {
            _ = self.long_press.get().map(Work::cancel);
            self.report_press(Press::Short);
        } else if !self.is_held.swap(true, Relaxed) {
            // It fails only after a shutdown.
            _ = self.long_press.reschedule(1000 * MILLISECOND);
        }
    }

    fn report_press(&self, press: Press) {
        if self.is_held.swap(false, Relaxed) {
            (self.on_press)(press);
        }
    }
}

/// Transmits a message, and returns whether the network has acknowledged it.
type Radio = fn(&'static str) -> bool;

/// A modem that starts one transmission a second, and retries with exponential backoff.
struct Modem {
    lane: BindCell<TimedLane<Radio, 4, RateLimit<1, 1000>, 5>>,
}

impl Modem {
    const MAX_ATTEMPTS: u32 = 4;

    fn init(&'static self, queue: &'static dyn TimerQueue, radio: Radio) -> Result<(), Reason> {
        let result = self.lane.bind(TimedLane::new(queue, radio));
        result.map(drop).map_err(|rejected| rejected.reason)
    }

    fn send_message(&'static self, message: &'static str) -> Result<(), Reason> {
        self.schedule_attempt(message, 0)
    }

    fn schedule_attempt(
        &'static self,
        message: &'static str,
        attempt_count: u32,
    ) -> Result<(), Reason> {
        let delay = 750 * MILLISECOND * ((1 << attempt_count) - 1);
        let attempt = move |radio: &mut Radio| match attempt_count + 1 {
            _ if radio(message) => Ok(()),
            Self::MAX_ATTEMPTS => Err(Reason::TimedOut),
            attempt_count => self.schedule_attempt(message, attempt_count),
        };
        let result = self.lane.get()?.execute_fallible_after(delay, attempt);
        result.map(drop).map_err(|rejected| rejected.reason)
    }
}

pool!(static POOL: Stepped { timers: 0 });

static LEFT: Button = Button::new(|press| forward_press(press, ["left", "left, long"]));
static RIGHT: Button = Button::new(|press| forward_press(press, ["right", "right, long"]));
static MODEM: Modem = Modem {
    lane: BindCell::new(),
};
static DELIVERIES: Mutex<Vec<(u128, &str)>> = Mutex::new(Vec::new());

fn forward_press(press: Press, messages: [&'static str; 2]) {
    MODEM.send_message(messages[press as usize]).unwrap();
}

/// The network is offline for the first three seconds.
fn transmit_message(message: &'static str) -> bool {
    let millis = POOL.now().since_start().as_millis();
    let is_online = millis >= 3000;
    println!(
        "{millis:5} ms  {message}: {}",
        if is_online { "delivered" } else { "no network" }
    );
    DELIVERIES
        .lock()
        .unwrap()
        .extend(is_online.then_some((millis, message)));
    is_online
}

fn main() -> Result<(), Reason> {
    assert_eq!(LEFT.handle_edge(false), Err(Reason::Unbound));
    LEFT.init(&POOL)?;
    RIGHT.init(&POOL)?;
    MODEM.init(&POOL, transmit_message)?;

    let simulation = Simulation::new(&[&POOL]);
    for (button, hold_millis) in [(&LEFT, 100), (&RIGHT, 1500)] {
        for (is_pin_low, millis) in [
            (true, 2),
            (false, 1),
            (true, hold_millis),
            (false, 3),
            (true, 1),
            (false, 50),
        ] {
            Stepped::interrupt(|| button.handle_edge(is_pin_low))?;
            simulation.run_for(millis * MILLISECOND);
        }
    }
    simulation.run_for(Duration::from_secs(10));

    assert_eq!(
        *DELIVERIES.lock().unwrap(),
        [(3127, "right, long"), (4127, "left")]
    );
    Ok(())
}
