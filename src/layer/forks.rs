//! The deques for the jobs that jobs fork. Each has its own lock, which is never held together with
//! the pool's.

use core::{cell::Cell, mem};

use heapless::deque::DequeView;

use crate::job::Job;
use crate::util::fifo::{remove_at, shift_entries};
use crate::util::increment_counter;
use crate::util::list::Ref;
use crate::util::storage::{Absent, Capacity, ConstInit, Count, DequeStorage};
use crate::util::unwind::Panic;

/// Whether a pool's workers have deques: [`Forks`] or [`NoForks`].
pub trait Forking: ForkStorage {
    /// The number of forks that a deque holds.
    const CAPACITY: usize = Self::Capacity::COUNT;
}

impl<F: ForkStorage> Forking for F {}

/// Users cannot name this trait, which seals [`Forking`].
pub trait ForkStorage: 'static {
    type Capacity: Capacity;
}

/// Gives each worker a deque of `CAPACITY` jobs, for [`fork`](crate::Executor::fork) and
/// [`scope`](crate::Executor::scope). Callers that are not workers share one more.
#[derive(Debug)]
pub struct Forks<const CAPACITY: usize>;

impl<const CAPACITY: usize> ForkStorage for Forks<CAPACITY> {
    type Capacity = Count<CAPACITY>;
}

/// A pool that does not fork, and has no deques. The default.
#[derive(Debug)]
pub struct NoForks;

impl ForkStorage for NoForks {
    type Capacity = Absent;
}

/// Tracks the jobs of one scope. `T` is the backend's wait token.
///
/// It is stored on the owner's stack, but is protected by the lock of the scope's deque, which is
/// static. So the last job never accesses the latch after the owner can see that the job has ended.
pub struct Latch<T> {
    /// The deque that holds all the scope's jobs.
    pub deque_index: usize,
    /// Jobs that workers have taken from the deque and not finished.
    pub running_count: Cell<usize>,
    /// The owner, if it is blocked. The context that takes the token must notify it.
    pub owner_token: Cell<Option<T>>,
    /// The first panic of a job.
    pub panic: Cell<Option<Panic>>,
}

// SAFETY: while other contexts can reach the latch, its cells are accessed only under its deque's lock.
unsafe impl<T: Send> Sync for Latch<T> {}

impl<T> Latch<T> {
    pub fn new(deque_index: usize) -> Self {
        Self {
            deque_index,
            running_count: Cell::new(0),
            owner_token: Cell::new(None),
            panic: Cell::new(None),
        }
    }

    /// Stores the first panic. Returns a later one, to be dropped outside the lock.
    pub fn record_panic(&self, panic: Panic) -> Option<Panic> {
        let (first, later) = match self.panic.take() {
            None => (panic, None),
            Some(first) => (first, Some(panic)),
        };
        self.panic.set(Some(first));
        later
    }
}

pub struct Fork<W: Capacity, T> {
    pub job: Job<W>,
    /// That of the job's scope, which outlives the job.
    pub latch: Option<Ref<Latch<T>>>,
}

/// After this many of its own forks in a row, a worker takes a job from the shared queue.
const MAX_CONSECUTIVE_FORKS: u8 = 32;

/// What a worker's own deque holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnForks {
    None,
    /// Forks that run before the shared queue's next job.
    BeforeQueue,
    /// Forks that run after it.
    AfterQueue,
}

pub struct StealDeque<C: Capacity, W: Capacity, T> {
    /// Whether the scheduler has been told of a fork since a thief last found this deque empty.
    pub is_signalled: bool,
    /// After `shutdown_now`: jobs without a scope belong to its iterator.
    pub is_closed: bool,
    consecutive_count: u8,
    /// The polls that are using this deque. Polls on several threads can make a single-core context
    /// report a wrong worker, and a fork must not be left in a deque that has none.
    pub poll_count: usize,
    /// The nesting depth of forks that run inline.
    pub inline_depth: usize,
    /// Forks and scoped jobs so far, inline ones included.
    pub fork_count: usize,
    pub steal_count: usize,
    /// The stored forks that have no scope.
    pub unscoped_count: usize,
    forks: C::Deque<Fork<W, T>>,
}

// SAFETY: the deque stores jobs, which are `Send`, and references to latches, which are `Sync`.
unsafe impl<C: Capacity, W: Capacity, T: Send> Send for StealDeque<C, W, T> {}

impl<C: Capacity, W: Capacity, T> ConstInit for StealDeque<C, W, T> {
    const INIT: Self = Self {
        is_signalled: false,
        is_closed: false,
        consecutive_count: 0,
        poll_count: 0,
        inline_depth: 0,
        fork_count: 0,
        steal_count: 0,
        unscoped_count: 0,
        forks: ConstInit::INIT,
    };
}

impl<C: Capacity, W: Capacity, T> StealDeque<C, W, T> {
    /// Returns whether the caller must signal the scheduler, or the job if the deque is full.
    #[inline(always)]
    pub fn push_fork(&mut self, fork: Fork<W, T>) -> Result<bool, Job<W>> {
        increment_counter(&mut self.fork_count);
        let is_unscoped = fork.latch.is_none();
        match self.forks.get_view_mut() {
            Some(forks) => forks.push_back(fork).map_err(|fork| fork.job)?,
            None => return Err(fork.job),
        }
        self.unscoped_count += usize::from(is_unscoped);
        Ok(!mem::replace(&mut self.is_signalled, true))
    }

    pub fn is_full(&self) -> bool {
        self.forks.get_view().is_none_or(DequeView::is_full)
    }

    #[inline(always)]
    pub fn count_forks(&self) -> usize {
        self.forks.get_view().map_or(0, DequeView::storage_len)
    }

    /// Returns whether it holds a fork that a worker may take.
    pub fn has_runnable_fork(&self) -> bool {
        self.count_forks()
            > if self.is_closed {
                self.unscoped_count
            } else {
                0
            }
    }

    /// For the owner, before it goes to the shared queue. This renews an exhausted budget.
    pub fn check_own_forks(&mut self) -> OwnForks {
        let own_forks = match self.consecutive_count {
            _ if !self.has_runnable_fork() => OwnForks::None,
            MAX_CONSECUTIVE_FORKS.. => OwnForks::AfterQueue,
            _ => return OwnForks::BeforeQueue,
        };
        self.consecutive_count = 0;
        own_forks
    }

    /// Takes the newest fork for the owner, unless its budget is exhausted.
    #[inline(always)]
    pub fn pop_within_budget(&mut self) -> Option<Fork<W, T>> {
        if self.consecutive_count == MAX_CONSECUTIVE_FORKS {
            return None;
        }
        let fork = if self.is_closed {
            self.remove_newest(|fork| fork.latch.is_some())?
        } else {
            self.forks.get_view_mut()?.pop_back()?
        };
        self.consecutive_count += 1;
        Some(self.record_start(fork))
    }

    /// Takes the oldest fork for a thief.
    pub fn steal_fork(&mut self) -> Option<Fork<W, T>> {
        let is_closed = self.is_closed;
        let fork = self.remove_oldest(|fork| !is_closed || fork.latch.is_some())?;
        increment_counter(&mut self.steal_count);
        Some(self.record_start(fork))
    }

    /// Takes the scope's newest job for which `predicate` holds. The latch does not count it.
    #[inline]
    pub fn pop_for_scope(
        &mut self,
        latch: Ref<Latch<T>>,
        predicate: impl Fn(&Job<W>) -> bool,
    ) -> Option<Job<W>> {
        let fork = self.remove_newest(|fork| fork.latch == Some(latch) && predicate(&fork.job))?;
        Some(fork.job)
    }

    /// Returns the number of jobs that the caller now owns, for [`Self::pop_unstarted`].
    pub fn close_deque(&mut self) -> usize {
        if mem::replace(&mut self.is_closed, true) {
            0
        } else {
            self.unscoped_count
        }
    }

    pub fn pop_unstarted(&mut self) -> Option<Job<W>> {
        let fork = self.remove_oldest(|fork| fork.latch.is_none())?;
        Some(self.record_start(fork).job)
    }

    #[inline(always)]
    fn record_start(&mut self, fork: Fork<W, T>) -> Fork<W, T> {
        match fork.latch {
            Some(latch) => latch.running_count.update(|count| count + 1),
            None => self.unscoped_count -= 1,
        }
        fork
    }

    fn remove_oldest(&mut self, predicate: impl Fn(&Fork<W, T>) -> bool) -> Option<Fork<W, T>> {
        let forks = self.forks.get_view_mut()?;
        match forks.iter().position(predicate)? {
            0 => forks.pop_front(),
            index => remove_at(forks, index),
        }
    }

    #[inline]
    fn remove_newest(&mut self, predicate: impl Fn(&Fork<W, T>) -> bool) -> Option<Fork<W, T>> {
        let forks = self.forks.get_view_mut()?;
        if predicate(forks.back()?) {
            return forks.pop_back();
        }
        let newer_count = forks.iter().rev().position(predicate)?;
        let newest = forks.pop_back()?;
        Some(shift_entries(
            newest,
            forks.iter_mut().rev().take(newer_count),
        ))
    }
}
