//! `join`, whose second closure is shared with the workers only when they may need it.
//!
//! A shared closure costs two acquisitions of a deque's lock. With thread-locals, a thread keeps its joins
//! in a private list instead. Whenever it enters or leaves one and its deque is short, it shares the oldest
//! private closures, which in a recursion are the largest. Without them, it shares each closure at once.

#[cfg_attr(feature = "std", path = "lazy.rs")]
#[cfg_attr(not(feature = "std"), path = "eager.rs")]
mod sharing;

use core::mem::{self, ManuallyDrop};
use core::{cell::OnceCell, ptr::NonNull};

use sharing::Link;

use super::scope::{ScopeState, ScopedJob, Spawner, propagate_panic};
use crate::executor::Executor;
use crate::job::Job;
use crate::spec::{HooksOf, JobOf, Spec};
use crate::util::list::Ref;
use crate::util::unwind::{Panic, catch, defer};

impl<S: Spec> Executor<S> {
    /// Runs two closures, in parallel if a worker is free, and returns both results. They may borrow from
    /// the caller, and their captures may be of any size. Neither may wait for the other, since they may
    /// also run one after the other.
    ///
    /// It blocks until a worker that has taken `second` has finished it. In an interrupt, it runs both itself.
    ///
    /// ```
    /// # use staticpool::{DefaultConfig, Forks, Pool, backend::Polled, policy::ABORT};
    /// static POOL: Pool<Polled, 1, 4, ABORT, DefaultConfig, 3, Forks<4>> = Pool::new();
    /// let (left, right) = [1, 2, 3, 4].split_at(2);
    /// let sums = POOL.join(|| left.iter().sum::<u8>(), || right.iter().sum::<u8>());
    /// assert_eq!(sums, (3, 7));
    /// ```
    ///
    /// # Panics
    /// With the panic of `first`, or else that of `second`, once both have ended.
    #[inline]
    pub fn join<RA, RB: Send>(
        &'static self,
        first: impl FnOnce() -> RA,
        second: impl FnOnce() -> RB + Send,
    ) -> (RA, RB) {
        const { Self::check_forks() };
        let (mut second, mut second_result) = (Some(second), None);
        let mut run_second = || second_result = second.take().map(|second| second());
        let mut run_second = NonNull::from_mut(&mut run_second);
        let frame = JoinFrame {
            link: Link::new(self),
            second: SecondClosure(run_second),
            scope: ManuallyDrop::new(OnceCell::new()),
        };
        // SAFETY: `finish_first` unlinks the frame on both paths, and nested joins have done so before.
        unsafe { frame.link_frame() };
        // Without the `std` feature a panic is not caught, but it may still unwind.
        let unwinding = defer(|| _ = frame.finish_first());
        let result = catch(|| {
            frame.share_if_needed();
            first()
        });
        mem::forget(unwinding);
        let second_panic = frame.finish_first().unwrap_or_else(|| {
            // SAFETY: the closure is not shared, and no other join can reach it any more.
            let job = ScopedJob(unsafe { run_second.as_mut() });
            HooksOf::<S>::new(self.get_worker_index()).run_scoped_job(job)
        });
        let first_result = propagate_panic(result, second_panic);
        (
            first_result,
            second_result.expect("the second closure did not return"),
        )
    }
}

struct SecondClosure<'a>(NonNull<dyn FnMut() + Send + 'a>);

// SAFETY: the closure is `Send`, and only one context calls it.
unsafe impl Sync for SecondClosure<'_> {}

/// A join whose first closure is running. Other threads access only `second`, and the state of `scope`.
#[repr(C)] // A pointer to it is also a pointer to its link.
struct JoinFrame<'a, S: Spec> {
    link: Link<S>,
    second: SecondClosure<'a>,
    /// It is set by the one attempt to share `second`, and that of each older frame is then set too. It owns nothing
    /// once its panic has been taken.
    scope: ManuallyDrop<OnceCell<ScopeState<S>>>,
}

impl<S: Spec> JoinFrame<'_, S> {
    /// Pushes the second closure onto the deque, or runs it as [`Scope::spawn`](super::Scope::spawn) may.
    /// The first closure must not have started.
    fn spawn_second(&self) {
        let (scope, job) = self.create_scope();
        scope.spawn_job(job);
    }

    /// Also returns the job that runs the second closure. It must be called at most once.
    #[inline(always)]
    fn create_scope(&self) -> (&ScopeState<S>, JobOf<S>) {
        // SAFETY: `join` waits for the scope before the frame is dropped.
        let second = unsafe { Ref::new(&self.second) };
        let job = ScopedJob(move || {
            // SAFETY: this is the only call, since the scope is set once.
            unsafe { (*second.0.as_ptr())() }
        });
        let pool = self.link.pool;
        // The reference that `get_or_init` returns would be invalidated by a write through a later `get`.
        _ = self
            .scope
            .set(ScopeState::new(pool, pool.get_worker_index()));
        let scope = self.scope.get().expect("the scope has just been set");
        (scope, Job::new(job))
    }

    /// Unlinks the frame. If its second closure is shared, ends that and returns its panic.
    #[inline(always)]
    fn finish_first(&self) -> Option<Option<Panic>> {
        // A call keeps the private path short, but where each join is shared, it would only cost stack.
        #[cfg_attr(feature = "std", inline(never))]
        #[cfg_attr(not(feature = "std"), inline(always))]
        fn finish_scope<S: Spec>(pool: &Executor<S>, scope: &ScopeState<S>) -> Option<Panic> {
            scope.finish_jobs(pool.get_worker_index());
            scope.take_panic()
        }
        self.unlink_frame();
        self.scope
            .get()
            .filter(|_| !self.link.is_returned())
            .map(|scope| finish_scope(self.link.pool, scope))
    }
}
