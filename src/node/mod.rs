//! The intrusive node through which a pool schedules a work item, a lane or a delayed closure.
//!
//! A node has *inputs*, which say when it must run, and a *location*, which the scheduler derives
//! from them in `Scheduler::place_node`. `docs/internals/architecture.md` draws the states.
//!
//! Every cell is accessed only under the lock of the node's pool, except for the heap links, which
//! belong to the context that has claimed the pool's timer heap.

mod listeners;
mod queue;
mod timer;

use core::{cell::Cell, mem::DropGuard};

pub use listeners::{Listeners, ShutdownHook, await_condition};
pub use queue::{Access, PushFunction, RawImmediateQueue, RawLaneQueue, RawTimerQueue};
pub use queue::{Scheduled, TimerQueue, WorkQueue};
pub use timer::{TimerNode, TimerRef};

use crate::error::{Cancel, Unrun};
use crate::job::{Outcome, RawTask, RunContext};
use crate::util::list::{Linked, Links, Ref};
use crate::util::storage::ConstInit;

/// The bits of a node's state word.
pub mod flag {
    /// Location: a context is running the node.
    pub const RUNNING: usize = 1 << 0;
    /// Location: it is in the ready list. It is then not running.
    pub const READY: usize = 1 << 1;
    /// Location: it is in the delayed list. It may also be running.
    pub const DELAYED: usize = 1 << 2;
    /// Location: it is delayed and not running, so it belongs in the timer heap.
    pub const ARMED: usize = 1 << 3;
    /// Location: it is in the change list, so its entry in the timer heap may be out of date.
    pub const CHANGED: usize = 1 << 4;
    /// Location: it became ready after `shutdown_now`, so it belongs to the workers.
    pub const CONTINUED: usize = 1 << 5;

    /// Input: the periodic deadline has passed.
    pub const PERIOD_DUE: usize = 1 << 6;
    /// Input: a one-shot run is due at an absolute deadline.
    pub const ONE_SHOT: usize = 1 << 7;
    /// Input: a one-shot run is due at a relative deadline.
    pub const RELATIVE_ONE_SHOT: usize = 1 << 8;
    /// Input: it has a periodic schedule.
    pub const PERIODIC: usize = 1 << 9;
    /// Input: the periodic deadline is relative.
    pub const RELATIVE_PERIODIC: usize = 1 << 10;
    /// Input: the periodic deadline will be set when the current run ends.
    pub const AWAITS_RUN_END: usize = 1 << 11;

    /// The current run has been asked to stop.
    pub const CANCELED: usize = 1 << 12;
    /// A caller waits for the current run to stop, so submissions are rejected.
    pub const CANCELING: usize = 1 << 13;
    /// A caller waits for the node's progress count.
    pub const WATCHED: usize = 1 << 14;

    /// Location: it has left a draining pool's delayed list, and belongs to the caller of the shutdown.
    pub const RETURNED: usize = 1 << 15;
    /// Location: a shutdown has returned it, and its holder has submitted it to another pool.
    pub const RESUBMITTED: usize = 1 << 16;
    /// Input: the bits from here on count the runs that are due. A lane has one for each of its jobs,
    /// and any other node at most one.
    pub const PENDING_RUN: usize = 1 << 17;
    pub const ANY_PENDING: usize = !(PENDING_RUN - 1);

    pub const RELATIVE: usize = RELATIVE_ONE_SHOT | RELATIVE_PERIODIC;
    pub const ANY_ONE_SHOT: usize = ONE_SHOT | RELATIVE_ONE_SHOT;
    pub const ANY_PERIODIC: usize = PERIODIC | RELATIVE_PERIODIC | AWAITS_RUN_END;
    pub const ANY_DEADLINE: usize = ANY_ONE_SHOT | PERIODIC;
}

/// What embeds a node.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum NodeKind {
    DelayedClosure = 0,
    /// A work item or an async task.
    Work,
    /// Its periodic deadline is that of its next job.
    TimedLane,
    /// A lane or an immediate item, which is no `TimerNode`.
    Untimed,
}

/// What a timed lane does with its jobs during a shutdown.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Disposal {
    None = 0,
    /// It runs them without delay.
    RunAll,
    DropAll,
}

/// Runs the node's next job in the context, or drops that job if there is no context.
///
/// # Safety
/// The node must be embedded in the type that the function was instantiated for, and the caller
/// must have called [`NodeRef::begin_run`] for this call.
pub type RunFunction = unsafe fn(NodeRef, Option<&RunContext>) -> Outcome;

#[repr(C)]
pub struct Node {
    links: Links<Self>,
    pub state: Cell<usize>,
    /// While ready: the closure queue's push count when the node was linked. While armed: the rank
    /// among equal deadlines.
    pub sequence: Cell<usize>,
    /// `None` for a delayed closure, which leaves its slot to run.
    run: Cell<Option<RunFunction>>,

    pub kind: NodeKind,
    pub disposal: Cell<Disposal>,
    /// Whether a job that a shutdown has returned points to the node.
    pub is_detached: Cell<bool>,
    /// With `RELATIVE_ONE_SHOT`: that delay. Otherwise, for a monitor: when the node became ready.
    pub timestamp: Cell<u64>,
}

// SAFETY: only the node's one pool accesses the cells, as the module's documentation says.
unsafe impl Sync for Node {}

impl Linked for Node {
    fn get_links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Node {
    pub const fn new(kind: NodeKind, run: Option<RunFunction>) -> Self {
        Self {
            links: Links::INIT,
            state: Cell::new(0),
            sequence: Cell::new(0),
            run: Cell::new(run),

            kind,
            disposal: Cell::new(Disposal::None),
            is_detached: Cell::new(false),
            timestamp: Cell::new(0),
        }
    }

    /// Returns whether any bit of `mask` is set.
    #[inline(always)]
    pub fn has_flag(&self, mask: usize) -> bool {
        self.state.get() & mask != 0
    }

    #[inline(always)]
    pub fn set_flags(&self, mask: usize) {
        self.state.update(|state| state | mask);
    }

    #[inline(always)]
    pub fn clear_flags(&self, mask: usize) {
        self.state.update(|state| state & !mask);
    }

    /// # Safety
    /// `run` must be instantiated for the type that embeds this node.
    pub unsafe fn set_run_function(&self, run: RunFunction) {
        self.run.set(Some(run));
    }

    #[inline(always)]
    pub fn count_pending_runs(&self) -> usize {
        self.state.get() / flag::PENDING_RUN
    }

    /// Returns when the node became ready, in a pool with a monitor.
    #[inline(always)]
    pub fn get_ready_tick(&self) -> Option<u64> {
        (!self.has_flag(flag::RELATIVE_ONE_SHOT)).then(|| self.timestamp.get())
    }

    /// Returns whether a run is due and has not started.
    #[inline]
    pub fn is_due(&self) -> bool {
        self.has_flag(flag::ANY_PENDING | flag::PERIOD_DUE)
    }

    /// Returns whether a run is due or scheduled.
    #[inline]
    pub fn is_pending(&self) -> bool {
        self.has_flag(flag::ANY_PENDING | flag::PERIOD_DUE | flag::ANY_DEADLINE)
    }

    /// Makes a one-shot run due now. It coalesces with any other one-shot run.
    #[inline]
    pub fn set_due(&self) {
        self.state
            .update(|state| state & !flag::ANY_ONE_SHOT | flag::PENDING_RUN);
    }

    /// Cancels the pending runs of a work item. If it is running, it gets `running_flags`.
    pub fn cancel_runs(&self, running_flags: usize) -> Cancel {
        let was_pending = self.is_pending();
        self.clear_schedule();
        if self.has_flag(flag::RUNNING) {
            self.set_flags(running_flags);
            Cancel::AskedToStop
        } else if was_pending {
            Cancel::Removed
        } else {
            Cancel::AlreadyEnded
        }
    }

    /// Cancels every run of a work item or delayed closure that has not started.
    pub fn clear_schedule(&self) {
        self.clear_flags(
            flag::ANY_PENDING | flag::PERIOD_DUE | flag::ANY_ONE_SHOT | flag::ANY_PERIODIC,
        );
    }
}

/// A node, with the provenance of the `'static` object that embeds it.
pub type NodeRef = Ref<Node>;

impl NodeRef {
    /// Consumes one due run, and returns the permission to perform it. The node must be due, and
    /// must not be running or in the ready list.
    pub fn begin_run(self) -> NodeRun {
        self.clear_flags(flag::CONTINUED | flag::PERIOD_DUE);
        self.set_flags(if self.has_flag(flag::ANY_PENDING) {
            flag::READY
        } else {
            flag::READY | flag::PENDING_RUN
        });
        self.begin_pending_run()
    }

    /// [`begin_run`](Self::begin_run) for a node that has a pending run and has just left the ready
    /// list, and has neither `CONTINUED` nor `PERIOD_DUE`.
    #[inline(always)]
    pub fn begin_pending_run(self) -> NodeRun {
        debug_assert!(self.has_flag(flag::ANY_PENDING) && !self.has_flag(flag::RUNNING));
        self.state
            .update(|state| state - (flag::PENDING_RUN + flag::READY - flag::RUNNING));
        NodeRun {
            node: self,
            run: self.run.get(),
        }
    }
}

/// One run of a node. It must be run or dropped with a reason before `Scheduler::finish_node`, since a
/// lane consumes one job in each. A destructor would do that too, but makes the worker loop slower.
pub struct NodeRun {
    pub node: NodeRef,
    run: Option<RunFunction>,
}

impl NodeRun {
    #[inline(always)]
    fn call(self, context: Option<&RunContext>) -> Outcome {
        // SAFETY: the function is the node's own, and `begin_run` has created this value. Only a
        // delayed closure has no function, and the scheduler never begins a run of one.
        unsafe { self.run.unwrap_unchecked()(self.node, context) }
    }
}

// SAFETY: the node is `'static`.
unsafe impl RawTask for NodeRun {
    #[inline(always)]
    fn run(self, context: &RunContext) -> Outcome {
        self.call(Some(context))
    }

    fn drop_with_reason(self, _: Unrun) {
        self.call(None);
    }
}

/// A run that is dropped with a reason if a hook unwinds before it.
pub struct GuardedRun(DropGuard<NodeRun, fn(NodeRun)>);

impl NodeRun {
    #[inline(always)]
    pub fn into_guarded(self) -> GuardedRun {
        GuardedRun(DropGuard::new(self, |run| _ = run.call(None)))
    }
}

// SAFETY: the node is `'static`.
unsafe impl RawTask for GuardedRun {
    #[inline(always)]
    fn run(self, context: &RunContext) -> Outcome {
        DropGuard::dismiss(self.0).run(context)
    }
}
