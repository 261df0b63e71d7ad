//! The time driver of the Embassy programs.

use core::{cell::RefCell, task::Waker};

use critical_section::Mutex;
use embassy_time_driver::{Driver, time_driver_impl};
use embassy_time_queue_utils::Queue;

/// A chip's time driver, without the code that sets the hardware alarm.
struct Clock(Mutex<RefCell<Queue>>);

time_driver_impl!(static CLOCK: Clock = Clock(Mutex::new(RefCell::new(Queue::new()))));

impl Driver for Clock {
    fn now(&self) -> u64 {
        cfg_select! {
            feature = "embassy-32khz" => crate::timeouts::read_ticks(),
            _ => crate::harness::read_ticks(),
        }
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        critical_section::with(|section| {
            let mut queue = self.0.borrow_ref_mut(section);
            if queue.schedule_wake(at, waker) {
                queue.next_expiration(self.now());
            }
        });
    }
}

/// Wakes the tasks that are due, and finds the next deadline.
pub fn on_alarm() {
    critical_section::with(|section| CLOCK.0.borrow_ref_mut(section).next_expiration(CLOCK.now()));
}
