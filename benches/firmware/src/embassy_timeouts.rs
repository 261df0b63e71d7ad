//! Timeouts as Embassy tasks, each of which polls a timer for its current deadline.

use core::task::{Poll, Waker};
use core::{cell::Cell, future::poll_fn, pin::pin};

use critical_section::Mutex;
use embassy_executor::raw::Executor;
use embassy_time::{Duration, Instant, Timer};

use crate::timeouts::{MAX_COUNT, run_timeout};
use crate::{embassy::poll_executor, unwrap_or_exit};

struct Timeout {
    deadline: Cell<Option<Instant>>,
    waker: Cell<Option<Waker>>,
}

static TIMEOUTS: [Mutex<Timeout>; MAX_COUNT] = [const {
    Mutex::new(Timeout {
        deadline: Cell::new(None),
        waker: Cell::new(None),
    })
}; _];

#[embassy_executor::task(pool_size = MAX_COUNT)]
async fn await_timeouts(index: usize) {
    poll_fn(|context| {
        let deadline = critical_section::with(|section| {
            let timeout = TIMEOUTS[index].borrow(section);
            timeout.waker.set(Some(context.waker().clone()));
            timeout.deadline.get()
        });
        // A new `Timer` always yields once, so the deadline is compared first.
        match deadline {
            Some(deadline) if deadline <= Instant::now() => {
                critical_section::with(|section| TIMEOUTS[index].borrow(section).deadline.take());
                run_timeout(index as u32);
            }
            Some(deadline) => _ = pin!(Timer::at(deadline)).poll(context),
            None => {}
        }
        Poll::<()>::Pending
    })
    .await;
}

#[inline(never)]
pub fn reschedule_timeout(index: usize, millis: u32) {
    let deadline = Instant::now() + Duration::from_millis(millis.into());
    let waker = critical_section::with(|section| {
        let timeout = TIMEOUTS[index].borrow(section);
        timeout.deadline.set(Some(deadline));
        timeout.waker.take()
    });
    waker.into_iter().for_each(Waker::wake);
}

pub fn spawn_timeout_tasks(executor: &'static Executor) {
    for index in 0..MAX_COUNT {
        executor
            .spawner()
            .spawn(unwrap_or_exit(await_timeouts(index)));
    }
    poll_executor(executor);
}
