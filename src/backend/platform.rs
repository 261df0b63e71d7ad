//! One pool's values of its backend's types, and the operations that combine them.

use core::time::Duration;

use super::traits::WorkerParts;
use super::{Backend, Context, Threads, TickSource, Wait};
use crate::time::{Deadline, NEVER, Now, TickRate};
use crate::util::{lock::Locked, storage::ConstInit};

pub type ThreadsOf<B> = <<B as Backend>::Workers as WorkerParts>::Threads;
pub type ThreadSlot<B> = <ThreadsOf<B> as Threads>::Slot;
pub type WaitToken<B> = <<B as Backend>::Wait as Wait>::Token;

pub struct Platform<B: Backend> {
    pub(crate) clock: B::Clock,
    pub(crate) context: B::Context,
    pub(crate) poller: <B::Workers as WorkerParts>::Poller,
    pub(crate) wait: B::Wait,
}

impl<B: Backend> ConstInit for Platform<B> {
    const INIT: Self = Self {
        clock: ConstInit::INIT,
        context: ConstInit::INIT,
        poller: ConstInit::INIT,
        wait: ConstInit::INIT,
    };
}

impl<B: Backend> Platform<B> {
    #[inline(always)]
    pub(crate) fn get_rate(&self) -> TickRate {
        TickRate(self.clock.get_rate())
    }

    #[inline(always)]
    pub(crate) fn read_clock(&self) -> Now {
        Now {
            tick: self.clock.read_ticks(),
            rate: self.get_rate(),
        }
    }

    /// Returns the first tick at which `delay` has certainly passed.
    pub(crate) fn get_deadline(&self, delay: Duration) -> Deadline {
        let ticks = self.get_rate().to_ticks(delay).round_up();
        match self.clock.read_base_tick() {
            None if B::Clock::CAN_LAG && ticks != NEVER => Deadline::Relative(ticks),
            _ if ticks == 0 => Deadline::Immediate(self.clock.read_ticks()),
            base_tick => Deadline::Absolute(base_tick.unwrap_or(NEVER).saturating_add(ticks)),
        }
    }

    /// [`get_deadline`](Self::get_deadline) for the timeout of a wait. The clock does not lag for a
    /// caller that may block.
    pub(crate) fn get_timeout_tick(&self, timeout: Duration) -> u64 {
        match self.get_deadline(timeout) {
            Deadline::Immediate(tick) | Deadline::Absolute(tick) => tick,
            Deadline::Relative(ticks) => self.clock.read_ticks().saturating_add(ticks),
        }
    }

    /// Returns whether the clock has reached `deadline`, which may be `NEVER`.
    #[inline]
    pub(crate) fn has_passed(&self, deadline: u64) -> bool {
        deadline != NEVER && self.clock.read_ticks() >= deadline
    }

    /// Returns the timeout with which to park or block until `deadline`, which may be `NEVER`.
    #[inline]
    pub(crate) fn get_timeout(&self, deadline: u64) -> Option<u64> {
        (deadline != NEVER).then(|| self.clock.count_ticks_until(deadline))?
    }

    #[inline]
    pub(crate) fn can_block(&self) -> bool {
        B::Wait::IS_PRESENT && !self.context.is_in_interrupt() && self.wait.can_block()
    }

    /// Returns a token for the caller, if it may block.
    #[inline]
    pub(crate) fn prepare_wait(&'static self) -> Option<WaitToken<B>> {
        self.can_block().then(|| self.wait.prepare_wait())
    }

    pub(crate) fn block_until(&self, token: WaitToken<B>, deadline: u64) {
        self.wait.block_thread(token, self.get_timeout(deadline));
    }

    /// Runs `body` under `lock`, and notifies the thread whose token it returns.
    ///
    /// # Safety
    /// `body` must not take `lock` again. A thread that stores its token in the data must take
    /// `lock` to clear it before it stops waiting.
    #[inline(always)]
    pub(crate) unsafe fn lock_and_notify<T, R>(
        &self,
        lock: &Locked<B::Lock, T>,
        body: impl FnOnce(&mut T) -> (R, Option<WaitToken<B>>),
    ) -> R {
        // SAFETY: the caller guarantees that `body` does not re-enter. If the backend requires it,
        // the notification happens under the lock that the thread needs in order to stop waiting.
        unsafe {
            lock.with_then(B::NOTIFIES_UNDER_LOCK, body, |(result, token)| {
                token.inspect(|&token| self.wait.notify_thread(token));
                result
            })
        }
    }
}

/// A backend whose clock a test advances.
#[cfg(feature = "std")]
pub trait ManualBackend: Backend {
    /// Also wakes every blocked caller, so that it reads the clock.
    fn advance_clock(platform: &Platform<Self>, duration: Duration);

    /// Returns whether the slot's thread is blocked in a park.
    fn is_parked(slot: &ThreadSlot<Self>) -> bool;
}
