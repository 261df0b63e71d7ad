//! Eight futures that are woken and polled, for any executor.

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::{future::poll_fn, task::Poll, task::Waker};

use crate::create_job;

/// The waker of one future, and the number of its next job.
struct Mailbox {
    waker: UnsafeCell<Option<Waker>>,
    number: AtomicU32,
}

// SAFETY: the waker is written by the first poll, which precedes every wake.
unsafe impl Sync for Mailbox {}

static MAILBOXES: [Mailbox; 8] = [const {
    Mailbox {
        waker: UnsafeCell::new(None),
        number: AtomicU32::new(0),
    }
}; 8];

/// Returns a future that runs one job in each poll after its first.
pub fn create_future(index: usize) -> impl Future<Output = ()> + Send {
    let mailbox = &MAILBOXES[index % 8];
    poll_fn(move |context| {
        // SAFETY: see `Mailbox`.
        unsafe {
            if (*mailbox.waker.get()).is_some() {
                create_job(mailbox.number.load(Relaxed))();
            } else {
                *mailbox.waker.get() = Some(context.waker().clone());
            }
        }
        Poll::Pending
    })
}

#[inline(never)]
pub fn wake_future(number: u32) {
    let mailbox = &MAILBOXES[number as usize % 8];
    mailbox.number.store(number, Relaxed);
    // SAFETY: see `Mailbox`.
    unsafe { &*mailbox.waker.get() }
        .iter()
        .for_each(Waker::wake_by_ref);
}
