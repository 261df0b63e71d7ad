//! Jobs that borrow.

use core::{fmt, marker::PhantomData, mem};

use portable_atomic::{AtomicUsize, Ordering::Relaxed};

use super::inline::{InlineFrame, InlineFrames, get_buffering_depth};

use crate::backend::Wait;
use crate::config::Config;
use crate::executor::Executor;
use crate::job::{Job, Outcome, RawTask, RunContext, Task};
use crate::layer::forks::{Fork, Latch};
use crate::spec::{HooksOf, JobOf, Spec, ThreadIdOf, TokenOf};
use crate::time::NEVER;
use crate::util::increment_counter;
use crate::util::list::Ref;
use crate::util::storage::{Capacity, Count};
use crate::util::unwind::{Panic, catch, defer, drop_panic_payload, resume};

impl<S: Spec<Words = Count<WORDS>>, const WORDS: usize> Executor<S> {
    /// Runs `body` with a [`Scope`], whose jobs may borrow from the caller, and returns when they
    /// have all ended.
    ///
    /// Scoped jobs are never rejected. Idle workers steal them, and the caller runs the rest, so a
    /// scope ends whatever the pool's policy, load or run state.
    ///
    /// ```
    /// use staticpool::{DefaultConfig, Forks, Pool, backend::Polled, policy::ABORT};
    ///
    /// static POOL: Pool<Polled, 1, 8, ABORT, DefaultConfig, 3, Forks<4>> = Pool::new();
    ///
    /// let mut squares = [1, 2, 3];
    /// POOL.scope(|scope| {
    ///     for value in &mut squares {
    ///         scope.spawn(move || *value *= *value);
    ///     }
    /// });
    /// assert_eq!(squares, [1, 4, 9]);
    /// ```
    ///
    /// # Panics
    /// With the panic of `body`, or else the first panic of a job, once every job has ended.
    pub fn scope<'env, R>(
        &'static self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env, WORDS>) -> R,
    ) -> R {
        const { Self::check_forks() };
        let worker_index = self.get_worker_index();
        let state = ScopeState::new(self, worker_index);
        let scope = Scope {
            spawner: &state,
            lifetimes: PhantomData,
        };
        let result = {
            // The guard waits for every job, whether `body` returns or unwinds. `body` has only a
            // reference to the scope, and cannot forget the guard.
            let _finish = defer(|| state.finish_jobs(worker_index));
            catch(|| body(&scope))
        };
        propagate_panic(result, state.take_panic())
    }
}

/// The owner's panic has precedence over that of a job.
#[inline(always)]
pub(super) fn propagate_panic<R>(result: Result<R, Panic>, job_panic: Option<Panic>) -> R {
    match (result, job_panic) {
        (Ok(value), None) => value,
        (Ok(value), Some(panic)) => {
            drop(value);
            resume(panic)
        }
        (Err(panic), job_panic) => {
            job_panic.into_iter().for_each(drop_panic_payload);
            resume(panic)
        }
    }
}

/// Spawns jobs that may borrow anything that outlives the call of [`scope`](Executor::scope), which
/// has an example.
pub struct Scope<'scope, 'env: 'scope, const WORDS: usize = 3> {
    spawner: &'scope dyn Spawner<Count<WORDS>>,
    /// Both lifetimes are invariant, so a job cannot borrow from inside the scope's closure.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl<'scope, const WORDS: usize> Scope<'scope, '_, WORDS> {
    /// Runs `job` before the scope ends: on another worker, on the scope's owner, or inline if the
    /// deque is full or the owner cannot wait. A job may capture the scope and spawn more.
    ///
    /// An inline job runs at once, until 8 of them are nested. Deeper ones may run after the spawning
    /// job has returned, so a chain of jobs that spawn their successors takes bounded stack.
    ///
    /// # Panics
    /// If inline jobs would still nest deeper than [`Config::MAX_SCOPE_DEPTH`].
    #[inline]
    pub fn spawn(&'scope self, job: impl FnOnce() + Send + 'scope) {
        self.spawn_task(ScopedJob(job));
    }

    #[inline]
    pub(crate) fn spawn_task(&'scope self, job: impl Task + 'scope) -> &'scope dyn ScopeRunner {
        self.spawner.spawn_job(Job::new(job));
        self.spawner
    }
}

impl<const WORDS: usize> fmt::Debug for Scope<'_, '_, WORDS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

pub(super) struct ScopedJob<F>(pub F);

impl<F: FnOnce() + Send> Task for ScopedJob<F> {}

// SAFETY: only `Scope::spawn` and `join` create one, and they wait for it.
unsafe impl<F: FnOnce() + Send> RawTask for ScopedJob<F> {
    #[inline]
    fn run(self, _: &RunContext) -> Outcome {
        (self.0)();
        Outcome::Succeeded
    }
}

pub(crate) trait ScopeRunner: Sync {
    /// Runs the scope's job with this id if no worker has taken it, and returns whether it did.
    fn try_run_job(&self, id: usize) -> bool;
}

pub(super) trait Spawner<W: Capacity>: ScopeRunner {
    fn spawn_job(&self, job: Job<W>);
}

/// The part of a scope that knows its pool.
pub(super) struct ScopeState<S: Spec> {
    pool: &'static Executor<S>,
    latch: Latch<TokenOf<S>>,
    frames: InlineFrames<S::Words, ThreadIdOf<S>>,
    /// If the owner cannot block, it runs every job, and the outer runs only count their depth.
    frameless_depth: AtomicUsize,
    /// If the owner cannot block, no job may be left for another context to take.
    can_block: bool,
}

impl<S: Spec> ScopeState<S> {
    #[inline(always)]
    pub fn new(pool: &'static Executor<S>, worker_index: Option<usize>) -> Self {
        Self {
            pool,
            latch: Latch::new(worker_index.unwrap_or(S::WORKERS)),
            frames: InlineFrames::new(),
            frameless_depth: AtomicUsize::new(0),
            can_block: pool.platform.can_block(),
        }
    }

    /// Returns the first panic of a job. They must all have ended.
    #[inline(always)]
    pub fn take_panic(&self) -> Option<Panic> {
        self.latch.panic.take()
    }

    #[inline(always)]
    fn get_latch(&self) -> Ref<Latch<TokenOf<S>>> {
        // SAFETY: `finish_jobs` returns only when no deque or worker has a copy.
        unsafe { Ref::new(&self.latch) }
    }

    /// Runs the scope's jobs that are still in the deque, and waits for the others. It runs no other
    /// job, so the stack grows only with the nesting of scopes.
    #[inline]
    pub fn finish_jobs(&self, worker_index: Option<usize>) {
        // Returning early would let jobs outlive what they borrow. A second panic aborts instead.
        let abort = defer(|| panic!("a backend panicked while a scope was ending"));
        let mut token = None;
        loop {
            let step = self.pool.lock_deque(self.latch.deque_index, |deque| {
                let job = deque.pop_for_scope(self.get_latch(), |_| true);
                self.latch.owner_token.set(token.filter(|_| job.is_none()));
                (job, self.latch.running_count.get())
            });
            match step {
                Some((Some(job), _)) => self.run_inline(job, worker_index),
                Some((None, 1..)) => {
                    token.inspect(|&token| self.pool.platform.block_until(token, NEVER));
                    token = Some(self.pool.platform.wait.prepare_wait());
                }
                _ => return mem::forget(abort),
            }
        }
    }

    /// Counts a fork, and returns whether `job` is in the deque. Otherwise it is dropped, not run.
    #[cfg(feature = "std")]
    pub fn try_push_job(&self, job: JobOf<S>) -> bool {
        let mut is_pushed = self.can_block;
        if self.can_block {
            self.push_job(job, |_| is_pushed = false);
        } else {
            self.count_fork();
        }
        is_pushed
    }

    #[inline(always)]
    fn count_fork(&self) {
        self.pool.lock_deque(self.latch.deque_index, |deque| {
            increment_counter(&mut deque.fork_count)
        });
    }

    /// The scope must be able to wait for a worker.
    #[inline(always)]
    fn push_job(&self, job: JobOf<S>, on_full: impl FnOnce(JobOf<S>)) {
        let deque_index = self.latch.deque_index;
        let pushed = self.pool.lock_deque_and_notify(deque_index, |deque| {
            let latch = Some(self.get_latch());
            (
                deque.push_fork(Fork { job, latch }),
                self.latch.owner_token.take(),
            )
        });
        match pushed {
            Some(Ok(true)) => self
                .pool
                .signal_forks(deque_index < S::WORKERS, deque_index == S::WORKERS),
            Some(Err(job)) => on_full(job),
            _ => {}
        }
    }

    /// For a job that is not in the deque.
    #[inline(never)]
    fn run_in_frame(&self, job: JobOf<S>) {
        let (pool, deque_index) = (self.pool, self.latch.deque_index);
        let worker_index = pool.get_worker_index();
        let frame = InlineFrame::new(
            pool.platform.wait.get_thread_id(),
            self.frameless_depth.load(Relaxed),
        );
        // SAFETY: the frame is unlinked before it is dropped: by the last step, or by the guard.
        let frame = unsafe { Ref::new(&frame) };
        let entered = pool.lock_deque(deque_index, |_| {
            self.frames
                .enter_frame(frame, job, S::Config::MAX_SCOPE_DEPTH)
        });
        let Some(Ok(mut next_job)) = entered else {
            drop(entered);
            panic!(
                "inline scoped jobs nest deeper than `Config::MAX_SCOPE_DEPTH`: raise it, or the N of `Forks<N>`"
            );
        };
        while let Some(job) = next_job {
            let unwinding =
                defer(|| _ = pool.lock_deque(deque_index, |_| self.frames.unlink_frame(frame)));
            self.run_inline(job, worker_index);
            mem::forget(unwinding);
            next_job = pool
                .lock_deque(deque_index, |_| self.frames.continue_frame(frame))
                .flatten();
        }
    }

    #[inline]
    fn run_inline(&self, job: JobOf<S>, worker_index: Option<usize>) {
        self.pool
            .run_scoped_job(&HooksOf::<S>::new(worker_index), job, &self.latch);
    }
}

impl<S: Spec> Spawner<S::Words> for ScopeState<S> {
    #[inline]
    fn spawn_job(&self, job: JobOf<S>) {
        if self.can_block {
            return self.push_job(job, |job| self.run_in_frame(job));
        }
        self.count_fork();
        let depth = self.frameless_depth.load(Relaxed);
        if depth >= get_buffering_depth(S::Config::MAX_SCOPE_DEPTH) {
            return self.run_in_frame(job);
        }
        self.frameless_depth.store(depth + 1, Relaxed);
        self.run_inline(job, self.pool.get_worker_index());
        self.frameless_depth.store(depth, Relaxed);
    }
}

impl<S: Spec> ScopeRunner for ScopeState<S> {
    fn try_run_job(&self, id: usize) -> bool {
        let job = self.pool.lock_deque(self.latch.deque_index, |deque| {
            deque
                .pop_for_scope(self.get_latch(), |job| job.matches_id(id))
                .or_else(|| self.frames.take_job(id))
        });
        job.flatten()
            .map(|job| self.run_inline(job, self.pool.get_worker_index()))
            .is_some()
    }
}
