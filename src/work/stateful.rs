//! Work items whose handlers own mutable state.

use core::{cell::UnsafeCell, convert::Infallible, fmt, time::Duration};

use super::Work;
use crate::failure::JobError;
use crate::job::{Outcome, RunContext};
use crate::node::{NodeKind, NodeRef, TimerQueue, flag};

/// What follows a successful run of a [`Stateful`] item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Next {
    /// The item runs again only if it is submitted, or is periodic.
    Done,
    /// As [`Work::submit_after`], unless the item was cancelled during the run.
    RunAfter(Duration),
}

/// The data of a [`Work`] item from [`Work::with_state`]: a state `S` that only the handler accesses.
pub struct Stateful<S, E = Infallible> {
    state: UnsafeCell<S>,
    handler: fn(&mut S) -> Result<Next, E>,
}

// SAFETY: only the item's runs access the state. They never overlap, and the pool's lock orders them.
unsafe impl<S: Send, E> Sync for Stateful<S, E> {}

impl<S: Send, E: JobError> Work<Stateful<S, E>> {
    /// Creates an idle item whose `handler` has exclusive access to `state`. Its error goes to
    /// [`Config::on_failure`](crate::Config::on_failure).
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// use core::time::Duration;
    /// use staticpool::{Next, Simulation, Stateful, Work, backend::Stepped, pool};
    ///
    /// pool!(static POOL: Stepped { timers: 0 });
    /// static CONNECT: Work<Stateful<u32, &str>> = Work::with_state(&POOL, 0, |attempt_count| {
    ///     *attempt_count += 1;
    ///     match *attempt_count {
    ///         ..4 => Ok(Next::RunAfter(Duration::from_secs(1 << *attempt_count))),
    ///         _ => Err("the modem does not respond"),
    ///     }
    /// });
    ///
    /// CONNECT.submit().unwrap();
    /// Simulation::new(&[&POOL]).run_for(Duration::from_secs(2 + 4 + 8));
    /// assert_eq!((POOL.stats().completed, POOL.stats().failed), (4, 1));
    /// # }
    /// ```
    pub const fn with_state(
        pool: &'static dyn TimerQueue,
        state: S,
        handler: fn(&mut S) -> Result<Next, E>,
    ) -> Self {
        let data = Stateful {
            state: UnsafeCell::new(state),
            handler,
        };
        // SAFETY: the function is instantiated for this type.
        unsafe { Self::with_run_function(pool, NodeKind::Work, data, Self::run_stateful) }
    }

    /// # Safety
    /// As for `RunFunction`.
    unsafe fn run_stateful(node: NodeRef, context: Option<&RunContext>) -> Outcome {
        let Some(context) = context else {
            return Outcome::Succeeded;
        };
        // SAFETY: the caller guarantees the node's type.
        let work = unsafe { Self::from_node(node) };
        // SAFETY: this is the item's only run in progress.
        match (work.data.handler)(unsafe { &mut *work.data.state.get() }) {
            Ok(Next::Done) => {}
            Ok(Next::RunAfter(delay)) => {
                let (_, deadline) = work.queue.read_clock(&delay);
                // The pool counts and reports a rejection.
                _ = work.submit_with(|node| {
                    if !node.has_flag(flag::CANCELED) {
                        node.add_one_shot(deadline);
                    }
                });
            }
            Err(error) => return context.report_error(error),
        }
        Outcome::Succeeded
    }
}

impl<S, E> fmt::Debug for Stateful<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stateful").finish_non_exhaustive()
    }
}
