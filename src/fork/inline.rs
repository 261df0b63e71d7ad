//! Bounds the stack of a scope's jobs that do not fit in its deque.
//!
//! Such a job runs at once, in a new [`InlineFrame`]. A deep frame buffers the jobs that its own job
//! spawns, and runs them after that has returned, so a chain of jobs stays in one frame. The job of
//! a nested frame descends from that of the outer one, so the depth never exceeds that of recursion.

use core::{cell::Cell, iter, mem};

use crate::job::{Job, RawTask};
use crate::util::list::{Link, Ref};
use crate::util::storage::Capacity;

/// Returns the depth from which frames buffer.
pub const fn get_buffering_depth(max_depth: usize) -> usize {
    if max_depth < 16 { max_depth / 2 } else { 8 }
}

/// One inline run, on the stack of a thread whose id has the type `I`.
pub struct InlineFrame<W: Capacity, I> {
    older: Link<Self>,
    thread_id: I,
    depth: Cell<usize>,
    /// Oldest first, with the empty slots last. Three hold a chain whose jobs each spawn one more job,
    /// in any order.
    buffer: [Cell<Option<Job<W>>>; 3],
}

// SAFETY: while a frame is linked, its cells are accessed only under the lock of its scope's deque.
unsafe impl<W: Capacity, I: Sync> Sync for InlineFrame<W, I> {}

impl<W: Capacity, I> InlineFrame<W, I> {
    /// `frameless_depth` inline runs that have no frame are below the thread's first frame.
    #[inline(always)]
    pub fn new(thread_id: I, frameless_depth: usize) -> Self {
        Self {
            older: Cell::new(None),
            thread_id,
            depth: Cell::new(frameless_depth + 1),
            buffer: [const { Cell::new(None) }; _],
        }
    }

    /// If the buffer is full, returns the job to run in a nested frame. A chain's successor is often
    /// the first or the last job spawned, so frames alternate between retaining the one and the other.
    fn buffer_job(&self, job: Job<W>) -> Option<Job<W>> {
        let mut carried = Some(job);
        for slot in &self.buffer {
            match slot.take() {
                None => return slot.replace(carried),
                older_job => mem::forget(slot.replace(older_job)),
            }
        }
        if self.depth.get() % 2 == 1 {
            for slot in self.buffer.iter().rev() {
                carried = slot.replace(carried);
            }
        }
        carried
    }

    /// Takes the oldest job for which `predicate` holds.
    #[inline]
    fn take_job(&self, predicate: impl Fn(&Job<W>) -> bool) -> Option<Job<W>> {
        for (index, slot) in self.buffer.iter().enumerate() {
            let job = slot.take()?;
            if predicate(&job) {
                let newer_slots = self.buffer.iter().skip(index).rev();
                mem::forget(newer_slots.fold(None, |carried, slot| slot.replace(carried)));
                return Some(job);
            }
            mem::forget(slot.replace(Some(job)));
        }
        None
    }
}

/// The frames of one scope, on all threads. Its methods need the lock of the scope's deque.
pub struct InlineFrames<W: Capacity, I> {
    newest: Link<InlineFrame<W, I>>,
}

// SAFETY: the link is accessed only under that lock.
unsafe impl<W: Capacity, I: Sync> Sync for InlineFrames<W, I> {}

impl<W: Capacity, I: PartialEq> InlineFrames<W, I> {
    pub const fn new() -> Self {
        Self {
            newest: Cell::new(None),
        }
    }

    fn iter(&self) -> impl Iterator<Item = Ref<InlineFrame<W, I>>> {
        iter::successors(self.newest.get(), |frame| frame.older.get())
    }

    /// Buffers `job` in the calling thread's frame, or links `frame` and returns the job to run in it.
    /// Fails if that would be deeper than `max_depth`.
    #[inline(always)]
    pub fn enter_frame(
        &self,
        frame: Ref<InlineFrame<W, I>>,
        mut job: Job<W>,
        max_depth: usize,
    ) -> Result<Option<Job<W>>, Job<W>> {
        if let Some(outer) = self.iter().find(|outer| outer.thread_id == frame.thread_id) {
            if outer.depth.get() >= get_buffering_depth(max_depth) {
                let Some(excess_job) = outer.buffer_job(job) else {
                    return Ok(None);
                };
                job = excess_job;
            }
            if outer.depth.get() >= max_depth {
                return Err(job);
            }
            frame.depth.set(outer.depth.get() + 1);
        }
        frame.older.set(self.newest.replace(Some(frame)));
        Ok(Some(job))
    }

    /// Returns the next job to run in `frame`, or else unlinks that.
    #[inline(always)]
    pub fn continue_frame(&self, frame: Ref<InlineFrame<W, I>>) -> Option<Job<W>> {
        let job = frame.take_job(|_| true);
        if job.is_none() {
            self.unlink_frame(frame);
        }
        job
    }

    #[inline(always)]
    pub fn unlink_frame(&self, frame: Ref<InlineFrame<W, I>>) {
        match self.iter().take_while(|&newer| newer != frame).last() {
            Some(newer) => newer.older.set(frame.older.get()),
            None => self.newest.set(frame.older.get()),
        }
    }

    /// Takes the buffered job with this `id`.
    pub fn take_job(&self, id: usize) -> Option<Job<W>> {
        self.iter()
            .find_map(|frame| frame.take_job(|job| job.matches_id(id)))
    }
}
