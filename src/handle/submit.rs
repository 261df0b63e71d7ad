//! Submitting jobs that have handles.

use core::time::Duration;

use super::job::{HandleJob, ReturnKind, ReturnsResult, ReturnsValue};
use super::{Handle, Progress, Slots};
use crate::error::{Reason, Rejected};
use crate::executor::{Executor, SubmitResult};
use crate::failure::JobError;
use crate::fork::Scope;
use crate::spec::Spec;
use crate::util::storage::Count;

/// The two holders of a slot, or the job if no slot is free.
type AllocateResult<'a, B, T, E, F, K> =
    Result<(Handle<'a, B, T, E>, HandleJob<'a, B, T, E, F, K>), Rejected<F>>;

/// Defines two methods with one body: for a job that returns a `T`, and for one that returns a `Result`.
/// In the body, `Kind` is the job's [`ReturnKind`].
macro_rules! define_submit_pair {
    (
        $(#[$value_attribute:meta])* $value_name:ident,
        $(#[$result_attribute:meta])* $result_name:ident
        = $($definition:tt)*
    ) => {
        define_submit_pair!(@method $(#[$value_attribute])* $value_name, ReturnsValue, T, $($definition)*);
        define_submit_pair!(@method $(#[$result_attribute])* $result_name, ReturnsResult, Result<T, E>, $($definition)*);
    };
    (
        @method $(#[$attribute:meta])* $name:ident, $kind:ty, $returned:ty,
        $($qualifier:ident)? |$pool:ident, $([$delay:ident],)? $slots:ident, $job:ident| $body:expr
    ) => {
        $(#[$attribute])*
        pub $($qualifier)? fn $name<T: Send + 'static, E: JobError + Send, J, const N: usize>(
            &'static $pool,
            $($delay: Duration,)?
            $slots: &'static Slots<S::Backend, T, N, E>,
            $job: J,
        ) -> Result<Handle<'static, S::Backend, T, E>, Rejected<J>>
        where
            J: FnOnce(&Progress<'_>) -> $returned + Send + 'static,
        {
            type Kind = $kind;
            $body
        }
    };
}

impl<S: Spec> Executor<S> {
    define_submit_pair! {
        /// Like [`execute`](Self::execute), but returns a [`Handle`] on the job's result, which is kept
        /// in one of `slots`. That takes one of the job's words.
        ///
        /// If the policy runs or drops the job at once, the handle is already in its final state.
        ///
        /// ```
        /// # use staticpool::{Pool, backend::Polled, handle::Slots};
        /// static POOL: Pool<Polled, 1, 4> = Pool::new();
        /// static SLOTS: Slots<Polled, u32, 2> = Slots::new();
        /// let handle = POOL.submit(&SLOTS, |_| 6 * 7).unwrap();
        /// assert_eq!(handle.join(), Ok(42));
        /// ```
        ///
        /// # Errors
        /// The job itself, as from `execute`, or with [`NoSlot`](crate::Reason::NoSlot).
        #[inline]
        submit,

        /// Like [`submit`](Self::submit), for a job that can fail.
        ///
        /// ```
        /// # use staticpool::{Pool, backend::Polled, handle::{JoinError, Slots}};
        /// static POOL: Pool<Polled, 1, 4> = Pool::new();
        /// static SLOTS: Slots<Polled, u32, 2, &str> = Slots::new();
        /// let handle = POOL.submit_fallible(&SLOTS, |_| Err("no card")).unwrap();
        /// assert_eq!(handle.join(), Err(JoinError::Failed("no card")));
        /// ```
        #[inline]
        submit_fallible = |self, slots, job| {
            self.submit_as::<_, _, _, Kind, N>(slots, job, |_, job| self.execute_task(job))
        }
    }

    define_submit_pair! {
        /// Like [`submit`](Self::submit), for a job that becomes runnable after `delay`, as in
        /// [`execute_after`](Self::execute_after). A worker of this pool cannot `join` it before it starts.
        submit_after,

        /// Like [`submit_after`](Self::submit_after), for a job that can fail.
        submit_fallible_after = |self, [delay], slots, job| {
            self.submit_as::<_, _, _, Kind, N>(slots, job, |handle, job| {
                handle.set_delayed();
                self.execute_after(delay, job)
            })
        }
    }

    define_submit_pair! {
        /// Like [`submit`](Self::submit), but awaits capacity as [`execute_async`](Self::execute_async)
        /// does. It holds a slot while it waits.
        ///
        /// ```
        /// # #[cfg(feature = "std")] {
        /// # use staticpool::{Pool, backend::Std, handle::Slots};
        /// static POOL: Pool<Std, 1, 4> = Pool::new();
        /// static SLOTS: Slots<Std, u32, 2> = Slots::new();
        /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        /// let handle = POOL.submit_async(&SLOTS, |_| 6 * 7).await.unwrap();
        /// assert_eq!(handle.await, Ok(42));
        /// # });
        /// # }
        /// ```
        submit_async,

        /// Like [`submit_async`](Self::submit_async), for a job that can fail.
        submit_fallible_async = async |self, slots, job| {
            self.submit_async_as::<_, _, _, Kind, N>(slots, job).await
        }
    }

    /// Takes a slot for the job. Finding none counts as a rejection.
    #[inline]
    fn allocate_handle<'a, T: Send, E: JobError + Send, J, K, const N: usize>(
        &'static self,
        slots: &'a Slots<S::Backend, T, N, E>,
        job: J,
    ) -> AllocateResult<'a, S::Backend, T, E, J, K> {
        match slots.allocate_slot(self) {
            Some(slot) => Ok((Handle::new(slot), HandleJob::new(slot, job))),
            None => Err(self.record_rejection(Rejected {
                job,
                reason: Reason::NoSlot,
            })),
        }
    }

    #[inline]
    fn submit_as<T: Send + 'static, E: JobError + Send, J, K: ReturnKind<T, E>, const N: usize>(
        &'static self,
        slots: &'static Slots<S::Backend, T, N, E>,
        job: J,
        execute: impl FnOnce(
            &Handle<'static, S::Backend, T, E>,
            HandleJob<'static, S::Backend, T, E, J, K>,
        ) -> SubmitResult<HandleJob<'static, S::Backend, T, E, J, K>>,
    ) -> Result<Handle<'static, S::Backend, T, E>, Rejected<J>>
    where
        J: FnOnce(&Progress<'_>) -> K::Returned + Send + 'static,
    {
        let (handle, job) = self.allocate_handle::<_, _, _, K, N>(slots, job)?;
        execute(&handle, job).map_err(|rejected| rejected.map(HandleJob::into_closure))?;
        Ok(handle)
    }

    async fn submit_async_as<
        T: Send + 'static,
        E: JobError + Send,
        J,
        K: ReturnKind<T, E>,
        const N: usize,
    >(
        &'static self,
        slots: &'static Slots<S::Backend, T, N, E>,
        job: J,
    ) -> Result<Handle<'static, S::Backend, T, E>, Rejected<J>>
    where
        J: FnOnce(&Progress<'_>) -> K::Returned + Send + 'static,
    {
        let (handle, job) = self.allocate_handle::<_, _, _, K, N>(slots, job)?;
        self.execute_async(job)
            .await
            .map_err(|rejected| rejected.map(HandleJob::into_closure))?;
        Ok(handle)
    }
}

impl<S: Spec<Words = Count<WORDS>>, const WORDS: usize> Executor<S> {
    /// [Spawns](Scope::spawn) a job in one of this pool's scopes, and returns its handle. The job
    /// and its result may borrow, and `slots` may be stored on the stack.
    ///
    /// ```
    /// # use staticpool::{DefaultConfig, Forks, Pool, backend::Polled, handle::Slots};
    /// # use staticpool::policy::ABORT;
    /// static POOL: Pool<Polled, 1, 4, ABORT, DefaultConfig, 3, Forks<4>> = Pool::new();
    /// let (text, slots) = (String::from("on the stack"), Slots::<Polled, usize, 1>::new());
    /// let length = POOL.scope(|scope| {
    ///     POOL.submit_in(scope, &slots, |_| text.len()).unwrap().join()
    /// });
    /// assert_eq!(length, Ok(12));
    /// ```
    ///
    /// # Errors
    /// The job itself, if there is no free slot.
    pub fn submit_in<'scope, T: Send + 'scope, E: JobError + Send, J, const N: usize>(
        &'static self,
        scope: &'scope Scope<'scope, '_, WORDS>,
        slots: &'scope Slots<S::Backend, T, N, E>,
        job: J,
    ) -> Result<Handle<'scope, S::Backend, T, E>, Rejected<J>>
    where
        J: FnOnce(&Progress<'_>) -> T + Send + 'scope,
    {
        let (handle, job) = self.allocate_handle::<_, _, _, ReturnsValue, N>(slots, job)?;
        Ok(handle.with_scope(scope.spawn_task(job)))
    }

    /// Like [`submit_in`](Self::submit_in), for a job that can fail.
    pub fn submit_fallible_in<'scope, T: Send + 'scope, E: JobError + Send, J, const N: usize>(
        &'static self,
        scope: &'scope Scope<'scope, '_, WORDS>,
        slots: &'scope Slots<S::Backend, T, N, E>,
        job: J,
    ) -> Result<Handle<'scope, S::Backend, T, E>, Rejected<J>>
    where
        J: FnOnce(&Progress<'_>) -> Result<T, E> + Send + 'scope,
    {
        let (handle, job) = self.allocate_handle::<_, _, _, ReturnsResult, N>(slots, job)?;
        Ok(handle.with_scope(scope.spawn_task(job)))
    }
}
