//! One interrupt submits one job, at every offset around the moment when the main loop goes to
//! sleep. If the sleep missed it, only the second timer would end that sleep, and fail the run.

#![no_std]
#![no_main]

use board::Alarm;
use staticpool::{Pool, backend::Polled};

static POOL: Pool<Polled, 1, 1> = Pool::new();

#[board::entry]
fn main() -> ! {
    Alarm(0).enable(0x80, || {
        Alarm(0).stop();
        POOL.execute(|| ()).unwrap();
    });
    Alarm(1).enable(0x80, || panic!("slept through a job"));
    for ticks in 1..=2000 {
        Alarm(1).set(100_000);
        Alarm(0).set(ticks);
        // One sleep is enough, and it does not end before the job is queued.
        if POOL.poll() == 0 {
            POOL.sleep();
            assert_eq!(POOL.poll(), 1);
        }
    }
    defmt::println!("{} jobs, none missed", POOL.stats().completed);
    board::exit(0)
}
