//! Moves a job from the queue to its worker: a small one in registers, and a large one through a buffer,
//! since each function that returned it by value would copy it.

use core::mem::{ManuallyDrop, MaybeUninit};

use super::{Job, Outcome, REGISTER_WORDS, RawTask, RunContext, Word};
use crate::util::storage::Capacity;

/// A small job, or nothing. Dropping it leaks the job.
pub struct StashedJob([Word; REGISTER_WORDS + 1]);

impl<W: Capacity> Job<W> {
    /// [`InPlaceJob::new`] must follow.
    #[inline(always)]
    pub(crate) fn stash(self, buffer: &mut MaybeUninit<Self>) -> StashedJob {
        let mut words = [Word::uninit(); _];
        if W::COUNT <= REGISTER_WORDS {
            // SAFETY: the job is at most this many words, and has their alignment.
            unsafe { words.as_mut_ptr().cast::<Self>().write(self) };
        } else {
            buffer.write(self);
        }
        StashedJob(words)
    }
}

/// Owns a job without moving it.
pub struct InPlaceJob<'a, W: Capacity>(&'a mut Job<W>);

impl<'a, W: Capacity> InPlaceJob<'a, W> {
    /// # Safety
    /// `stashed` must be the result of the latest [`Job::stash`] with `buffer`.
    #[inline(always)]
    pub unsafe fn new(stashed: StashedJob, buffer: &'a mut MaybeUninit<Job<W>>) -> Self {
        // SAFETY: the caller guarantees that the job is in one of the two, as its size says.
        unsafe {
            if W::COUNT <= REGISTER_WORDS {
                buffer.write(stashed.0.as_ptr().cast::<Job<W>>().read());
            }
            Self(buffer.assume_init_mut())
        }
    }
}

impl<W: Capacity> Drop for InPlaceJob<'_, W> {
    fn drop(&mut self) {
        // SAFETY: this is the job's last use.
        unsafe { self.0.consume_in_place(None) };
    }
}

// SAFETY: it is no `Task`, so no pool stores it.
unsafe impl<W: Capacity> RawTask for InPlaceJob<'_, W> {
    #[inline(always)]
    fn run(self, context: &RunContext) -> Outcome {
        // SAFETY: the job is not used again.
        unsafe {
            ManuallyDrop::new(self)
                .0
                .call_thunk(Some(context), MaybeUninit::uninit())
        }
    }
}
