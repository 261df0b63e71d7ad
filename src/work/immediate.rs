//! Work items that have no timer.

use core::fmt;

use super::WorkState;
use crate::error::{Cancel, Rejected};
use crate::job::{Outcome, RunContext};
use crate::node::{Node, NodeKind, NodeRef, RawImmediateQueue, Scheduled, WorkQueue};
use crate::util::list::Ref;

/// A [`Work`](crate::Work) item with no delays. It is smaller, and works on any pool.
///
/// Submitting it while it is pending adds no run, and submitting it while it runs makes it run once
/// more. It is never rejected as full. No method blocks, and interrupts may call them all.
///
/// ```
/// use staticpool::{ImmediateWork, Scheduled, backend::Polled, pool};
///
/// pool!(static POOL: Polled {});
/// static RECEIVE: ImmediateWork = ImmediateWork::new(&POOL, |_| println!("reading the FIFO"));
///
/// assert_eq!(RECEIVE.submit().unwrap(), Scheduled::New);
/// assert_eq!(RECEIVE.submit().unwrap(), Scheduled::Coalesced);
/// assert_eq!(POOL.poll(), 1);
/// ```
#[repr(C)] // A pointer to it is also a pointer to its node.
pub struct ImmediateWork<T: 'static = ()> {
    node: Node,
    queue: &'static dyn RawImmediateQueue,
    handler: fn(&'static Self),
    data: T,
}

impl ImmediateWork {
    /// Creates an idle item of `pool`. `handler` is given the item itself.
    pub const fn new(pool: &'static dyn WorkQueue, handler: fn(&'static Self)) -> Self {
        Self::with(pool, (), handler)
    }
}

impl<T: Sync> ImmediateWork<T> {
    /// Creates an idle item that carries [`data`](Self::data).
    pub const fn with(pool: &'static dyn WorkQueue, data: T, handler: fn(&'static Self)) -> Self {
        Self {
            node: Node::new(NodeKind::Untimed, Some(Self::run_handler)),
            queue: pool,
            handler,
            data,
        }
    }

    /// Returns the data that was passed to [`with`](Self::with).
    pub const fn data(&self) -> &T {
        &self.data
    }

    /// Makes a run due now.
    ///
    /// # Errors
    /// [`Reason::ShutDown`](crate::Reason::ShutDown) or [`Reason::NoWorker`](crate::Reason::NoWorker).
    #[inline]
    pub fn submit(&'static self) -> Result<Scheduled, Rejected<&'static Self>> {
        let result = self.queue.submit_immediate(self.get_node());
        result.map_err(|reason| Rejected { job: self, reason })
    }

    /// Cancels the pending run. A run in progress continues, and is reported as
    /// [`Cancel::AskedToStop`].
    pub fn cancel(&'static self) -> Cancel {
        self.queue.cancel_immediate(self.get_node())
    }

    /// Returns whether the item is idle, queued or running.
    pub fn get_state(&'static self) -> WorkState {
        WorkState::from_flags(self.queue.read_flags(&self.node))
    }

    #[inline(always)]
    fn get_node(&'static self) -> NodeRef {
        // SAFETY: the node is the first field.
        unsafe { Ref::from_static(self).cast() }
    }

    /// # Safety
    /// As for `RunFunction`.
    unsafe fn run_handler(node: NodeRef, context: Option<&RunContext>) -> Outcome {
        // SAFETY: the pointer was derived from a `'static` reference to the whole item.
        let item: &'static Self = unsafe { node.get_pointer().cast().as_ref() };
        if context.is_some() {
            (item.handler)(item);
        }
        Outcome::Succeeded
    }
}

impl<T: fmt::Debug> fmt::Debug for ImmediateWork<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ImmediateWork").field(&self.data).finish()
    }
}
