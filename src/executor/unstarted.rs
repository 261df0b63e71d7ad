//! The jobs that a shutdown returns to its caller.

use core::{fmt, iter::FusedIterator, marker::PhantomData};

use super::Executor;
use crate::backend::{Polled, Wait};
use crate::config::{Config, DefaultConfig};
use crate::error::Unrun;
use crate::hooks::Hooks;
use crate::job::{Job, Outcome, Ownership, RawTask, RunContext, Task};
use crate::layer::forks::StealDeque;
use crate::node::{Node, NodeRef, NodeRun, flag};
use crate::scheduler::UnstartedJob;
use crate::spec::{HooksOf, JobOf, Spec, TimerSlots};
use crate::util::fifo::Search;
use crate::util::list::List;
use crate::util::storage::{Capacity, Count};

#[cfg(feature = "std")]
std::thread_local! {
    /// `Backend::PROPAGATES_PANICS` of the pool from which this thread has last fetched a job. An
    /// [`Unstarted`] cannot store it, since it must have the size of its job.
    static PROPAGATES_PANICS: core::cell::Cell<bool> = const { core::cell::Cell::new(false) };
}

impl<S: Spec> Executor<S> {
    /// Returns whether the caller holds the unstarted jobs, and they include the closure with
    /// `id`. If it `is_fetched`, it has left the pool already.
    #[cold]
    pub(crate) fn is_held_by_caller(&self, id: usize, is_fetched: bool) -> bool {
        let thread_id = self.platform.wait.get_thread_id();
        let is_holder = || self.lock_scheduler(|scheduler| scheduler.unstarted_holder == thread_id);
        let is_queued = || {
            let mut search = Search::default();
            while !search.is_finished {
                if self.lock_scheduler(|scheduler| scheduler.find_queued(&mut search, id)) {
                    return self.lock_scheduler(|scheduler| scheduler.was_stopped);
                }
            }
            false
        };
        let is_delayed = || {
            (0..TimerSlots::<S>::COUNT).any(|index| {
                self.lock_scheduler(|scheduler| scheduler.is_delayed_returned(index, id))
            })
        };
        is_holder() && (is_fetched || is_queued() || is_delayed()) && is_holder()
    }
}

pub(super) trait UnstartedSource<W: Capacity>: Sync {
    /// Takes the first of `returned`, or if that is empty, the next job of a stopped pool.
    fn pop_unstarted(&'static self, returned: &mut List<Node>) -> Option<Job<W>>;

    fn drop_unstarted(&self, jobs: &mut dyn Iterator<Item = Job<W>>);
}

impl<S: Spec> UnstartedSource<S::Words> for Executor<S> {
    fn pop_unstarted(&'static self, returned: &mut List<Node>) -> Option<JobOf<S>> {
        // Selected in a constant, so that a pool whose jobs are too small for nodes still compiles.
        let erase: Option<fn(DetachedNode<S>) -> JobOf<S>> = const {
            if S::Words::COUNT >= 2 {
                Some(Job::new)
            } else {
                None
            }
        };
        #[cfg(feature = "std")]
        PROPAGATES_PANICS.set(<S::Backend as crate::backend::Backend>::PROPAGATES_PANICS);
        let thread_id = self.platform.wait.get_thread_id();
        let unstarted = self.lock_scheduler(|scheduler| {
            scheduler.unstarted_holder = thread_id;
            match returned.pop_front() {
                Some(node) => scheduler.detach_node(node),
                None => scheduler.pop_unstarted(),
            }
        });
        match unstarted {
            Some(UnstartedJob::Closure(job)) => Some(job),
            Some(UnstartedJob::Node(node)) => {
                erase.map(|erase| erase(DetachedNode { pool: self, node }))
            }
            None => (0..S::WORKERS)
                .find_map(|index| self.lock_deque(index, StealDeque::pop_unstarted)?),
        }
    }

    fn drop_unstarted(&self, jobs: &mut dyn Iterator<Item = JobOf<S>>) {
        jobs.for_each(|job| HooksOf::<S>::CALLER.drop_job(job, Unrun::Abandoned));
        HooksOf::<S>::propagate_panic();
    }
}

/// A lane or work item that a shutdown has returned, as one job that performs all its runs.
struct DetachedNode<S: Spec> {
    pool: &'static Executor<S>,
    node: NodeRef,
}

impl<S: Spec> DetachedNode<S> {
    fn for_each_run(self, is_dropping: bool, mut perform: impl FnMut(NodeRun)) {
        let mut has_run = false;
        while let Some(run) = self.pool.update_state(|scheduler, now| {
            scheduler.continue_detached(self.node, has_run, is_dropping, now)
        }) {
            perform(run);
            has_run = true;
        }
    }
}

impl<S: Spec> Task for DetachedNode<S> {}

// SAFETY: the pool and the node are `'static`.
unsafe impl<S: Spec> RawTask for DetachedNode<S> {
    fn run(self, context: &RunContext) -> Outcome {
        let mut outcome = Outcome::Succeeded;
        self.for_each_run(false, |run| {
            if context.catch_job_panic(|| run.run(context)) != Outcome::Succeeded {
                outcome = Outcome::Reported;
            }
        });
        outcome
    }

    fn set_ownership(&self, ownership: Ownership) {
        self.pool.lock_scheduler(|_| match ownership {
            Ownership::Caller => self.node.clear_flags(flag::RESUBMITTED),
            _ => self.node.set_flags(flag::RESUBMITTED),
        });
    }

    fn drop_with_reason(self, reason: Unrun) {
        self.for_each_run(true, |run| HooksOf::<S>::CALLER.drop_job(run, reason));
    }
}

/// The jobs that [`shutdown_now`](Executor::shutdown_now) or
/// [`shutdown_and_take_delayed`](Executor::shutdown_and_take_delayed) returns. Dropping it drops the
/// rest.
///
/// They stay in the pool's storage until they are fetched, so this takes little stack. No method
/// blocks, and interrupts may call them all.
#[must_use = "these jobs were accepted and have not run"]
pub struct UnstartedJobs<C: Config = DefaultConfig, const WORDS: usize = 3> {
    pool: &'static dyn UnstartedSource<Count<WORDS>>,
    remaining: usize,
    /// The delayed nodes that have left a pool which still runs its other jobs.
    returned: List<Node>,
    config: PhantomData<fn() -> C>,
}

impl<C: Config, const WORDS: usize> UnstartedJobs<C, WORDS> {
    /// `stopped_count` jobs are in the lists of a stopped pool.
    pub(super) fn new(
        pool: &'static dyn UnstartedSource<Count<WORDS>>,
        stopped_count: usize,
        returned: List<Node>,
    ) -> Self {
        Self {
            pool,
            remaining: stopped_count + returned.len(),
            returned,
            config: PhantomData,
        }
    }
}

impl<C: Config, const WORDS: usize> Iterator for UnstartedJobs<C, WORDS> {
    type Item = Unstarted<C, WORDS>;

    fn next(&mut self) -> Option<Self::Item> {
        self.remaining = self.remaining.checked_sub(1)?;
        let job = self.pool.pop_unstarted(&mut self.returned)?;
        job.set_ownership(Ownership::Caller);
        Some(Unstarted {
            job,
            config: PhantomData,
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl<C: Config, const WORDS: usize> ExactSizeIterator for UnstartedJobs<C, WORDS> {}

impl<C: Config, const WORDS: usize> FusedIterator for UnstartedJobs<C, WORDS> {}

impl<C: Config, const WORDS: usize> Drop for UnstartedJobs<C, WORDS> {
    fn drop(&mut self) {
        self.pool
            .drop_unstarted(&mut self.map(|unstarted| unstarted.job));
    }
}

impl<C: Config, const WORDS: usize> fmt::Debug for UnstartedJobs<C, WORDS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UnstartedJobs")
            .field("remaining", &self.remaining)
            .finish()
    }
}

/// A job from [`UnstartedJobs`]. Run it, drop it, or submit it to another pool as a [`Task`].
#[repr(transparent)]
pub struct Unstarted<C: Config = DefaultConfig, const WORDS: usize = 3> {
    job: Job<Count<WORDS>>,
    config: PhantomData<fn() -> C>,
}

impl<C: Config, const WORDS: usize> Unstarted<C, WORDS> {
    /// Runs the job here, with its pool's hooks and failure handler.
    ///
    /// # Panics
    /// As a poll of `Stepped` does, if the calling thread has last fetched a job from such a pool.
    pub fn run(self) {
        #[cfg(feature = "std")]
        if PROPAGATES_PANICS.get() {
            Hooks::<C, crate::backend::Stepped>::CALLER.run_job(self.job);
            return Hooks::<C, crate::backend::Stepped>::propagate_panic();
        }
        Hooks::<C, Polled>::CALLER.run_job(self.job);
    }
}

impl<C: Config, const WORDS: usize> Task for Unstarted<C, WORDS> {}

// SAFETY: this is a transparent wrapper of a `Job` of `WORDS` words, and only forwards calls to it.
unsafe impl<C: Config, const WORDS: usize> RawTask for Unstarted<C, WORDS> {
    const ERASED_WORDS: Option<usize> = Some(WORDS);

    fn run(self, context: &RunContext) -> Outcome {
        self.job.run(context)
    }

    fn drop_with_reason(self, reason: Unrun) {
        self.job.drop_with_reason(reason);
    }

    fn set_submitted(&self, is_submitted: bool) {
        self.job.set_ownership(if is_submitted {
            Ownership::Detached
        } else {
            Ownership::Caller
        });
    }

    fn matches_id(&self, id: usize) -> bool {
        self.job.matches_id(id)
    }
}

impl<C: Config, const WORDS: usize> fmt::Debug for Unstarted<C, WORDS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unstarted").finish_non_exhaustive()
    }
}
