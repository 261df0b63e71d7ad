//! A burst of 100 requests, five of them urgent, for a slow service that accepts 40 per second.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use staticpool::{backend::Std, pool};

const REQUESTS_PER_SECOND: u32 = 40;
const BURST: u32 = 4;

pool!(static POOL: Std { workers: 4, queue: 100, urgent: 8, rate_limit: (REQUESTS_PER_SECOND, 1000, BURST) });

struct Call {
    is_urgent: bool,
    submit_time: Instant,
    start_time: Instant,
}

static CALLS: Mutex<Vec<Call>> = Mutex::new(Vec::new());

fn call_service(is_urgent: bool, submit_time: Instant) {
    CALLS.lock().unwrap().push(Call {
        is_urgent,
        submit_time,
        start_time: Instant::now(),
    });
    thread::sleep(Duration::from_millis(60));
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let drain = POOL.drain_on_drop();
    for request in 1..=100 {
        let (is_urgent, submit_time) = (request % 20 == 0, Instant::now());
        let job = move || call_service(is_urgent, submit_time);
        match is_urgent {
            true => POOL.execute_urgent(job)?,
            false => POOL.execute(job)?,
        };
        thread::sleep(Duration::from_millis(2));
    }
    drop(drain);

    let calls = CALLS.lock().unwrap();
    let elapsed = calls[calls.len() - 1].start_time - calls[0].start_time;
    println!(
        "{} requests: after a burst of {BURST}, {:.1} per second, limit {REQUESTS_PER_SECOND}",
        calls.len(),
        (calls.len() - BURST as usize) as f64 / elapsed.as_secs_f64()
    );
    for (kind, is_urgent) in [("urgent", true), ("ordinary", false)] {
        let matching_calls = calls.iter().filter(|call| call.is_urgent == is_urgent);
        let mut wait_times =
            Vec::from_iter(matching_calls.map(|call| call.start_time - call.submit_time));
        wait_times.sort();
        println!(
            "{:>3} {kind:<8} waited {:.0?} at the median, and {:.0?} at most",
            wait_times.len(),
            wait_times[wait_times.len() / 2],
            wait_times[wait_times.len() - 1]
        );
    }
    Ok(())
}
