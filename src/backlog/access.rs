//! Exclusive access to the store. Whoever ends it wakes the runners that the store then needs.

use core::mem::{self, ManuallyDrop};
use core::pin::pin;
use core::task::{Context, Poll, Waker};

use super::mutex::Guard;
use super::runner::Runner;
use super::store::Store;
use super::{Backlog, Error, Flash, Request, error::LogError};
use crate::backend::Backend;
use crate::time::NEVER;
use crate::work::Work;

/// What the mutex protects.
pub(super) struct SharedState<S, const RUNNERS: usize> {
    pub store: MountState<S>,
    /// The pool's address and whether the runners are tasks, from the first `open`.
    pub owner: (usize, bool),
    /// The tick for which the timer of each idle runner is armed, or 0.
    pub armed_ticks: [u64; RUNNERS],
}

impl<S, const RUNNERS: usize> SharedState<S, RUNNERS> {
    pub const NEW: Self = Self {
        store: MountState::Closed,
        owner: (0, false),
        armed_ticks: [0; _],
    };
}

/// Unlike `None`, the first variant is guaranteed to be all zero bytes.
#[repr(u8)]
pub(super) enum MountState<S> {
    Closed = 0,
    Open(S),
}

/// What a runner is told once the mutex is released, since that calls hooks and may run a job.
#[derive(Clone, Copy)]
enum Wakeup {
    None,
    Now,
    Timer,
}

pub(super) struct Access<
    B,
    R,
    F,
    const PAGES: usize,
    const RUNNERS: usize,
    const HISTORY: usize,
    const BYTES: usize,
> where
    B: Backend,
    R: Request,
    F: Flash,
{
    backlog: &'static Backlog<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>,
    guard:
        ManuallyDrop<Guard<B, SharedState<Store<R, F, PAGES, RUNNERS, HISTORY, BYTES>, RUNNERS>>>,
    /// Whether an operation has begun and not finished. If it fails, panics or is dropped, the amount
    /// that it has written is unknown.
    is_incomplete: bool,
    /// Whether to close the store, unless `open` completes.
    pub is_opening: bool,
}

impl<B, R, F, const PAGES: usize, const RUNNERS: usize, const HISTORY: usize, const BYTES: usize>
    Backlog<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>
where
    B: Backend,
    R: Request,
    F: Flash,
{
    #[inline]
    pub(super) fn lock(
        &'static self,
    ) -> Result<Access<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>, Error<F::Error>> {
        const {
            assert!(
                !F::IS_ASYNC,
                "this method blocks: on an `AsyncFlash`, call its `_async` variant"
            )
        };
        Ok(Access::new(self, self.shared.lock(R::LOCK_TIMEOUT)?))
    }

    pub(super) async fn lock_async(
        &'static self,
    ) -> Result<Access<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>, Error<F::Error>> {
        Ok(Access::new(self, self.shared.lock_async().await?))
    }

    /// It is empty before the first `open`.
    #[inline]
    pub(super) fn get_runners(&'static self) -> &'static [Work<Runner<B, Self>>] {
        self.runners.get().map_or(&[], |runners| runners)
    }
}

impl<B, R, F, const PAGES: usize, const RUNNERS: usize, const HISTORY: usize, const BYTES: usize>
    Access<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>
where
    B: Backend,
    R: Request,
    F: Flash,
{
    fn new(
        backlog: &'static Backlog<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>,
        guard: Guard<B, SharedState<Store<R, F, PAGES, RUNNERS, HISTORY, BYTES>, RUNNERS>>,
    ) -> Self {
        Self {
            backlog,
            guard: ManuallyDrop::new(guard),
            is_incomplete: false,
            is_opening: false,
        }
    }

    pub fn get_shared(
        &mut self,
    ) -> &mut SharedState<Store<R, F, PAGES, RUNNERS, HISTORY, BYTES>, RUNNERS> {
        &mut self.guard
    }

    pub fn get_store(
        &mut self,
    ) -> Result<&mut Store<R, F, PAGES, RUNNERS, HISTORY, BYTES>, LogError<F::Error>> {
        match &mut self.guard.store {
            MountState::Open(store) => Ok(store),
            MountState::Closed => Err(LogError::Closed),
        }
    }

    /// Returns a store that is consistent with its flash, and has recorded each outcome that a runner
    /// has reported. [`finish_operation`](Self::finish_operation) must follow.
    pub async fn begin_operation(
        &mut self,
    ) -> Result<&mut Store<R, F, PAGES, RUNNERS, HISTORY, BYTES>, LogError<F::Error>> {
        self.is_incomplete = true;
        let store = self.collect_outcomes()?;
        if store.log.is_stale {
            store.log.mount().await?;
        }
        if store.has_outcome() {
            store.commit_outcomes().await?;
        }
        Ok(store)
    }

    pub fn finish_operation<T>(
        &mut self,
        result: Result<T, LogError<F::Error>>,
    ) -> Result<T, Error<F::Error>> {
        self.is_incomplete = matches!(result, Err(LogError::Flash(_) | LogError::Corrupt));
        result.map_err(LogError::into_public)
    }

    pub async fn commit_outcomes(mut self) -> Result<(), Error<F::Error>> {
        self.begin_operation()
            .await
            .map_err(LogError::into_public)?;
        self.finish_operation(Ok(()))
    }

    fn collect_outcomes(
        &mut self,
    ) -> Result<&mut Store<R, F, PAGES, RUNNERS, HISTORY, BYTES>, LogError<F::Error>> {
        let runners = self.backlog.get_runners();
        let store = self.get_store()?;
        for (index, runner) in runners.iter().enumerate() {
            if let Some(outcome) = runner.data().take_outcome() {
                store.set_outcome(index, outcome);
            }
        }
        Ok(store)
    }

    pub async fn close_store(mut self) -> Result<F, Error<F::Error>> {
        let store = self.collect_outcomes().map_err(LogError::into_public)?;
        if store.is_running() {
            return Err(Error::Busy);
        }
        if store.count_attempts() > 0 {
            self.begin_operation()
                .await
                .map_err(LogError::into_public)?;
        }
        match mem::replace(&mut self.guard.store, MountState::Closed) {
            MountState::Open(store) => Ok(store.log.into_flash()),
            MountState::Closed => Err(Error::Closed),
        }
    }

    /// Selects an idle runner for each startable request that no notified runner will take, and one for
    /// the end of the next delay, whose tick it returns.
    fn plan_wakeups(&mut self, wakeups: &mut [Wakeup; RUNNERS]) -> u64 {
        let runners = self.backlog.get_runners();
        let SharedState {
            store,
            owner: (_, is_task),
            armed_ticks,
        } = &mut **self.guard;
        if self.is_opening {
            *store = MountState::Closed;
        }
        let MountState::Open(store) = store else {
            // A task returns from `run_requests`.
            wakeups.fill(if *is_task { Wakeup::Now } else { Wakeup::None });
            return NEVER;
        };
        store.log.is_stale |= self.is_incomplete;
        let is_available = |index| {
            !store.has_attempt(index)
                && runners
                    .get(index)
                    .is_some_and(|runner| runner.data().is_idle())
        };
        if !(0..RUNNERS).any(is_available) {
            return NEVER;
        }
        let schedule = store.get_schedule();
        let notified_count = runners
            .iter()
            .filter(|runner| runner.data().is_notified())
            .count();
        let mut needed_count = schedule.startable_count.saturating_sub(notified_count);
        let mut needs_timer = schedule.next_tick != NEVER;
        for (index, (runner, (wakeup, armed_tick))) in runners
            .iter()
            .zip(wakeups.iter_mut().zip(armed_ticks))
            .enumerate()
        {
            if !is_available(index) {
                continue;
            }
            if needed_count > 0 {
                runner.data().set_notified(true);
                (*wakeup, needed_count) = (Wakeup::Now, needed_count - 1);
            } else if mem::take(&mut needs_timer) && !(1..=schedule.next_tick).contains(armed_tick)
            {
                (*wakeup, *armed_tick) = (Wakeup::Timer, schedule.next_tick);
            }
        }
        schedule.next_tick
    }
}

impl<B, R, F, const PAGES: usize, const RUNNERS: usize, const HISTORY: usize, const BYTES: usize>
    Drop for Access<B, R, F, PAGES, RUNNERS, HISTORY, BYTES>
where
    B: Backend,
    R: Request,
    F: Flash,
{
    #[inline(never)]
    fn drop(&mut self) {
        let mut wakeups = [Wakeup::None; RUNNERS];
        let next_tick = self.plan_wakeups(&mut wakeups);
        // SAFETY: the guard is not used again.
        unsafe { ManuallyDrop::drop(&mut self.guard) };
        for (runner, wakeup) in self.backlog.get_runners().iter().zip(wakeups) {
            match wakeup {
                Wakeup::None => {}
                Wakeup::Now => Runner::notify_runner(runner),
                Wakeup::Timer => Runner::arm_timer(runner, next_tick),
            }
        }
    }
}

/// Runs a future that awaits only blocking flash, and so is ready at its first poll.
#[inline(always)]
pub(super) fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            return output;
        }
    }
}
