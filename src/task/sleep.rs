//! Delays on the clock of the task's pool. They use the task's own timer, and so need no slot.

use core::task::{Context, Poll};
use core::{pin::Pin, time::Duration};

use super::header::TaskHeader;
use crate::error::Reason;
use crate::time::{Deadline, Instant, NEVER};

/// Returns a future that is ready `duration` after its first poll, and never earlier.
///
/// # Panics
/// When it is polled with a waker other than that of an [`AsyncTask`](super::AsyncTask). `join` and
/// `select` pass that on, but collections such as `FuturesUnordered` do not.
pub fn sleep(duration: Duration) -> Sleep {
    Sleep(End::After(duration))
}

/// Like [`sleep`], until `instant` on the pool's clock.
pub fn sleep_until(instant: Instant) -> Sleep {
    Sleep(End::At(instant))
}

/// Returns the output of `future`, or [`Reason::TimedOut`] if that is still pending `duration` after
/// the first poll. It panics where [`sleep`] does.
pub fn timeout<F: Future>(duration: Duration, future: F) -> Timeout<F> {
    Timeout {
        sleep: sleep(duration),
        future,
    }
}

/// The future of [`sleep`] and [`sleep_until`].
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct Sleep(End);

#[derive(Clone, Copy, Debug)]
enum End {
    After(Duration),
    At(Instant),
    AtTick(u64),
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let task = TaskHeader::find_task(context.waker())
            .expect("`task::sleep` and `task::timeout` need the waker of an `AsyncTask`");
        let delay = if let End::After(delay) = self.0 {
            delay
        } else {
            Duration::ZERO
        };
        let (now, deadline) = task.read_clock(delay);
        let tick = match (self.0, deadline) {
            (End::AtTick(tick), _) => tick,
            (End::At(instant), _) => now.rate.to_ticks_ceil(instant),
            (End::After(_), Deadline::Immediate(_)) => 0,
            (End::After(_), Deadline::Absolute(tick)) => tick,
            (End::After(_), Deadline::Relative(_)) => {
                // The clock lags, so the delay starts at the next poll.
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
        };
        self.0 = End::AtTick(tick);
        if tick <= now.tick {
            return Poll::Ready(());
        }
        // A wake clears the timer, and the poll that follows arms it again for each pending sleep.
        if tick != NEVER {
            task.update_node(|node| node.add_one_shot(Deadline::Absolute(tick)));
        }
        Poll::Pending
    }
}

/// The future of [`timeout`].
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct Timeout<F> {
    sleep: Sleep,
    future: F,
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Reason>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        // SAFETY: `future` is never moved out of a `Timeout`, which is `Unpin` only if that is.
        let (sleep, future) = unsafe {
            let Self { sleep, future } = self.get_unchecked_mut();
            (sleep, Pin::new_unchecked(future))
        };
        match future.poll(context) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => Pin::new(sleep)
                .poll(context)
                .map(|()| Err(Reason::TimedOut)),
        }
    }
}
