//! Storage for an item that gets its pool and its owner at run time.

use core::{cell::UnsafeCell, fmt, mem::MaybeUninit, time::Duration};

use crate::error::{Reason, Rejected};
use crate::node::Scheduled;
use crate::util::sync::Ordering::{Acquire, Relaxed, Release};
use crate::util::sync::{AccessTracker, AtomicUsize};
use crate::work::{ImmediateWork, Work};

const UNBOUND: usize = 0;
const BINDING: usize = 1;
const BOUND: usize = 2;

/// Holds a [`Work`] item, an [`ImmediateWork`], a lane or an async task that is created at run time.
///
/// A new cell is all zero bytes, so a driver that consists of them is stored in `.bss`. The driver's
/// `init` passes `self` to its items, so each handler reaches its own instance. No method blocks, and
/// interrupts may call them all.
///
/// ```
/// use staticpool::{BindCell, ImmediateWork, Reason, WorkQueue, backend::Polled, pool};
///
/// struct Uart {
///     receive: BindCell<ImmediateWork<&'static Uart>>,
/// }
///
/// impl Uart {
///     fn init(&'static self, queue: &'static dyn WorkQueue) -> Result<(), Reason> {
///         let item = ImmediateWork::with(queue, self, |item| item.data().read_fifo());
///         self.receive.bind(item).map(drop).map_err(|rejected| rejected.reason)
///     }
///
///     fn read_fifo(&self) {}
/// }
///
/// pool!(static POOL: Polled {});
/// static UART: Uart = Uart { receive: BindCell::new() };
///
/// assert_eq!(UART.receive.submit(), Err(Reason::Unbound));
/// UART.init(&POOL).unwrap();
/// UART.receive.submit().unwrap();
/// assert_eq!(POOL.poll(), 1);
/// ```
pub struct BindCell<I> {
    state: AtomicUsize,
    access: AccessTracker,
    item: UnsafeCell<MaybeUninit<I>>,
}

// SAFETY: the item is written once, before `BOUND` publishes it, and is then only shared. It is never
// dropped or moved out, since the cell is then static.
unsafe impl<I: Sync> Sync for BindCell<I> {}

impl<I> BindCell<I> {
    /// Creates an unbound cell.
    pub const fn new() -> Self {
        Self {
            state: AtomicUsize::new(UNBOUND),
            access: AccessTracker::new(),
            item: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    /// Stores `item` permanently, and returns it.
    ///
    /// # Errors
    /// `item` itself, with [`Reason::InUse`], if the cell is bound already.
    pub fn bind(&'static self, item: I) -> Result<&'static I, Rejected<I>> {
        let is_claimed = cfg_select! {
            target_has_atomic = "ptr" => self.state.compare_exchange(UNBOUND, BINDING, Relaxed, Relaxed).is_ok(),
            _ => critical_section::with(|_| {
                let is_unbound = self.state.load(Relaxed) == UNBOUND;
                is_unbound.then(|| self.state.store(BINDING, Relaxed)).is_some()
            }),
        };
        if !is_claimed {
            return Err(Rejected {
                job: item,
                reason: Reason::InUse,
            });
        }
        self.access.record_access();
        // SAFETY: only one caller claims the cell, and nothing reads it before `BOUND`.
        unsafe { self.item.get().write(MaybeUninit::new(item)) };
        self.state.store(BOUND, Release);
        // SAFETY: it has just been written.
        Ok(unsafe { (*self.item.get()).assume_init_ref() })
    }

    /// Returns the item.
    ///
    /// # Errors
    /// [`Reason::Unbound`] before [`bind`](Self::bind).
    #[inline]
    pub fn get(&self) -> Result<&I, Reason> {
        (self.state.load(Acquire) == BOUND).ok_or(Reason::Unbound)?;
        self.access.record_read();
        // SAFETY: `BOUND` follows the write.
        Ok(unsafe { (*self.item.get()).assume_init_ref() })
    }
}

/// Each method is that of the [`Work`] item, and also fails with [`Reason::Unbound`].
impl<T: Sync> BindCell<Work<T>> {
    /// See [`Work::submit`].
    #[inline]
    pub fn submit(&'static self) -> Result<Scheduled, Reason> {
        self.get()?.submit().map_err(|rejected| rejected.reason)
    }

    /// See [`Work::submit_after`].
    #[inline]
    pub fn submit_after(&'static self, delay: Duration) -> Result<Scheduled, Reason> {
        self.get()?
            .submit_after(delay)
            .map_err(|rejected| rejected.reason)
    }

    /// See [`Work::reschedule`].
    #[inline]
    pub fn reschedule(&'static self, delay: Duration) -> Result<Scheduled, Reason> {
        self.get()?
            .reschedule(delay)
            .map_err(|rejected| rejected.reason)
    }
}

impl<T: Sync> BindCell<ImmediateWork<T>> {
    /// As [`ImmediateWork::submit`], and also fails with [`Reason::Unbound`].
    #[inline]
    pub fn submit(&'static self) -> Result<Scheduled, Reason> {
        self.get()?.submit().map_err(|rejected| rejected.reason)
    }
}

impl<I> Default for BindCell<I> {
    fn default() -> Self {
        Self::new()
    }
}

impl<I> fmt::Debug for BindCell<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BindCell")
            .field("is_bound", &self.get().is_ok())
            .finish()
    }
}
