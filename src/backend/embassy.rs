//! An Embassy task is the worker.

use core::task::{Context, Poll, Waker};
use core::{cell::Cell, fmt, marker::PhantomData, num::NonZeroU32, pin::pin};

use critical_section::Mutex;
use embassy_time::{Instant, TICK_HZ, Timer};

use super::{Backend, Chip, ChipContext, CriticalSection, Native, NoWait};
use super::{Poller, Polling, TickSource, WorkerSettings};
use crate::error::Refused;
use crate::util::storage::ConstInit;

/// The backend whose worker is one async task that awaits [`Pool::run`](crate::Executor::run), on
/// embassy-time's clock and timers. Otherwise it is like [`Polled`](super::Polled).
///
/// A job blocks the other tasks of that executor, so run the pool on the lowest-priority executor.
/// `examples/firmware/src/bin/scheduling_embassy.rs` is a complete program.
pub struct Embassy<H: Chip = Native> {
    waker: Mutex<Cell<Option<Waker>>>,
    chip: PhantomData<fn() -> H>,
}

// SAFETY: it has no threads, and nothing waits.
unsafe impl<H: Chip> Backend for Embassy<H> {
    const NOTIFIES_UNDER_LOCK: bool = false;

    type Lock = CriticalSection;
    type Clock = EmbassyClock;
    type Context = ChipContext<H>;
    type Workers = Polling<Self>;
    type Wait = NoWait;
}

impl<H: Chip> Embassy<H> {
    /// Registers the task that [`Poller::request_poll`] wakes.
    pub(crate) fn register_task(&self, context: &Context<'_>) {
        self.replace_waker(Some(context.waker().clone()));
    }

    pub(crate) fn wake_task_at(tick: u64, context: &mut Context<'_>) {
        if pin!(Timer::at(Instant::from_ticks(tick))).poll(context) == Poll::Ready(()) {
            context.waker().wake_by_ref();
        }
    }

    fn replace_waker(&self, waker: Option<Waker>) -> Option<Waker> {
        critical_section::with(|section| self.waker.borrow(section).replace(waker))
    }
}

impl<H: Chip> ConstInit for Embassy<H> {
    const INIT: Self = Self {
        waker: Mutex::new(Cell::new(None)),
        chip: PhantomData,
    };
}

impl<H: Chip> Poller for Embassy<H> {
    fn start_poller(&self, _: WorkerSettings) -> Result<(), Refused> {
        Ok(())
    }

    fn request_poll(&self) {
        self.replace_waker(None).into_iter().for_each(Waker::wake);
    }

    fn sleep_unless(&self, _: impl FnOnce() -> bool) {}
}

impl<H: Chip> fmt::Debug for Embassy<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embassy").finish_non_exhaustive()
    }
}

pub struct EmbassyClock;

impl ConstInit for EmbassyClock {
    const INIT: Self = Self;
}

impl TickSource for EmbassyClock {
    const CAN_LAG: bool = false;

    #[inline]
    fn get_rate(&self) -> NonZeroU32 {
        const {
            assert!(
                TICK_HZ <= u32::MAX as u64,
                "embassy-time's TICK_HZ must fit in 32 bits"
            );
            NonZeroU32::new(TICK_HZ as u32).unwrap()
        }
    }

    #[inline]
    fn read_ticks(&self) -> u64 {
        Instant::now().as_ticks()
    }

    #[inline]
    fn read_base_tick(&self) -> Option<u64> {
        Some(self.read_ticks() + 1)
    }

    fn count_ticks_until(&self, deadline: u64) -> Option<u64> {
        Some(deadline.saturating_sub(self.read_ticks()))
    }
}
