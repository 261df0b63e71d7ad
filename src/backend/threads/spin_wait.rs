//! Spin-waiting before a thread blocks. Waking a blocked thread takes tens of microseconds.

use core::{cell::Cell, hint::spin_loop, time::Duration};
use std::time::Instant;

use crate::util::sync::IS_LOOM;

const SPIN_COUNT: u32 = 32;
const SHORT_SPIN_TIMEOUT: Duration = Duration::from_micros(10);
/// A thread that has just woken another expects a response once that thread runs. Without this
/// longer spin, a producer and a worker block alternately.
const LONG_SPIN_TIMEOUT: Duration = Duration::from_micros(200);
/// A yield that takes this long has lost a time slice, whereas a blocked thread would have been
/// woken sooner. Repeated slow yields mean that the machine is busy, and the thread then stops
/// yielding for `YIELD_COOLDOWN`.
const SLOW_YIELD_THRESHOLD: Duration = Duration::from_micros(500);
const MAX_SLOW_YIELDS: u32 = 4;
const YIELD_COOLDOWN: Duration = Duration::from_millis(100);

std::thread_local! {
    static IS_NEXT_SPIN_LONG: Cell<bool> = const { Cell::new(false) };
    /// A bit for each of the latest yields, set if it was slow.
    static SLOW_YIELD_BITS: Cell<u16> = const { Cell::new(0) };
    static COOLDOWN_START: Cell<Option<Instant>> = const { Cell::new(None) };
}

pub(super) fn extend_next_spin() {
    IS_NEXT_SPIN_LONG.set(true);
}

/// Calls `poll` until it returns `Some` or the spin timeout expires.
pub(super) fn spin_until<T>(mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    // Under loom, one poll covers every interleaving that more polls would.
    if IS_LOOM {
        return poll();
    }
    let spin_timeout = if IS_NEXT_SPIN_LONG.take() {
        LONG_SPIN_TIMEOUT
    } else {
        SHORT_SPIN_TIMEOUT
    };
    for _ in 0..SPIN_COUNT {
        if let result @ Some(_) = poll() {
            return result;
        }
        spin_loop();
    }
    let start_time = Instant::now();
    if COOLDOWN_START
        .get()
        .is_some_and(|cooldown_start| start_time - cooldown_start < YIELD_COOLDOWN)
    {
        return None;
    }
    let mut now = start_time;
    while now - start_time < spin_timeout {
        std::thread::yield_now();
        let yield_start = core::mem::replace(&mut now, Instant::now());
        SLOW_YIELD_BITS
            .set(SLOW_YIELD_BITS.get() << 1 | u16::from(now - yield_start > SLOW_YIELD_THRESHOLD));
        if SLOW_YIELD_BITS.get().count_ones() >= MAX_SLOW_YIELDS {
            COOLDOWN_START.set(Some(now));
            SLOW_YIELD_BITS.set(0);
        }
        if let result @ Some(_) = poll() {
            return result;
        }
    }
    None
}
