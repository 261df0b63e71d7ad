//! A node with deadlines: that of a work item or a delayed closure.

use core::{cell::Cell, ops::Deref};

use super::flag::*;
use super::{Node, NodeKind, NodeRef, RunFunction};
use crate::time::{Deadline, ExactTicks, NEVER};
use crate::util::heap::{HeapLinked, HeapLinks};
use crate::util::list::{Link, Ref};
use crate::util::storage::ConstInit;

#[repr(C)] // A pointer to it is also a pointer to its node.
pub struct TimerNode {
    node: Node,
    /// Valid with `ONE_SHOT`.
    pub one_shot_deadline: Cell<u64>,
    /// Valid with `PERIODIC`. With `RELATIVE_PERIODIC` it is a delay.
    periodic_deadline: Cell<u64>,
    heap_links: HeapLinks<Self>,
    /// The fraction of a tick in the exact periodic time, which `periodic_deadline` rounds up.
    periodic_fraction: Cell<u32>,
    /// The next node in the change list.
    pub next_change: Link<Self>,
    /// While `WATCHED`: increases by one when a run ends, and by [`Self::MAX_OUTSTANDING_RUNS`] when
    /// no run is due or in progress any more.
    pub progress_count: Cell<u32>,
}

// SAFETY: as for `Node`.
unsafe impl Sync for TimerNode {}

impl Deref for TimerNode {
    type Target = Node;

    #[inline(always)]
    fn deref(&self) -> &Node {
        &self.node
    }
}

impl HeapLinked for TimerNode {
    fn get_heap_links(&self) -> &HeapLinks<Self> {
        &self.heap_links
    }
}

impl TimerNode {
    /// One run can be in progress and another due.
    pub const MAX_OUTSTANDING_RUNS: u32 = 2;

    pub const fn new(kind: NodeKind, run: Option<RunFunction>) -> Self {
        Self {
            node: Node::new(kind, run),
            one_shot_deadline: Cell::new(0),
            periodic_deadline: Cell::new(0),
            periodic_fraction: Cell::new(0),
            heap_links: HeapLinks::INIT,
            next_change: Cell::new(None),
            progress_count: Cell::new(0),
        }
    }

    /// Returns the earliest absolute deadline, or `NEVER`.
    #[inline(always)]
    pub fn get_deadline(&self) -> u64 {
        if self.state.get() & (ONE_SHOT | PERIODIC) == ONE_SHOT {
            return self.one_shot_deadline.get();
        }
        self.get_earlier_deadline()
    }

    #[cold]
    fn get_earlier_deadline(&self) -> u64 {
        let one_shot_deadline = if self.has_flag(ONE_SHOT) {
            self.one_shot_deadline.get()
        } else {
            NEVER
        };
        if self.is_period_due(one_shot_deadline) {
            self.periodic_deadline.get()
        } else {
            one_shot_deadline
        }
    }

    /// Returns `NEVER` if no deadline is set.
    pub fn count_ticks_until_due(&self, tick: u64) -> u64 {
        let deadline = self.get_deadline();
        [
            self.is_due().then_some(0),
            (deadline != NEVER).then(|| deadline.saturating_sub(tick)),
            self.has_flag(RELATIVE_ONE_SHOT)
                .then(|| self.timestamp.get()),
            self.has_flag(RELATIVE_PERIODIC)
                .then(|| self.periodic_deadline.get()),
        ]
        .into_iter()
        .flatten()
        .fold(NEVER, u64::min)
    }

    /// Makes `deadline` that of the next run. A periodic schedule continues from there.
    #[inline]
    pub fn replace_next_run(&self, deadline: Deadline) {
        let is_periodic = self.has_flag(PERIODIC);
        self.clear_schedule();
        if is_periodic {
            self.set_periodic(deadline)
        } else {
            self.add_one_shot(deadline)
        }
    }

    /// Adds a one-shot run. It coalesces with another one at the earlier of their deadlines.
    #[inline]
    pub fn add_one_shot(&self, deadline: Deadline) {
        let (mask, cell, value) = match deadline {
            Deadline::Immediate(_) | Deadline::Relative(0) => return self.set_due(),
            _ if self.has_flag(ANY_PENDING) => return,
            Deadline::Absolute(tick) => (ONE_SHOT, &self.one_shot_deadline, tick),
            Deadline::Relative(delay) => (RELATIVE_ONE_SHOT, &self.timestamp, delay),
        };
        if !self.has_flag(mask) || value < cell.get() {
            cell.set(value);
        }
        self.set_flags(mask);
    }

    /// Sets the next deadline of the periodic schedule.
    pub fn set_periodic(&self, deadline: Deadline) {
        let (mask, value) = match deadline {
            Deadline::Immediate(tick) => (PERIOD_DUE, tick),
            Deadline::Absolute(tick) => (0, tick),
            Deadline::Relative(delay) => (RELATIVE_PERIODIC, delay),
        };
        self.clear_flags(ANY_PERIODIC | PERIOD_DUE);
        self.set_flags(PERIODIC | mask);
        self.set_periodic_time(ExactTicks::from_whole(value));
    }

    pub fn get_periodic_time(&self) -> ExactTicks {
        let fraction = self.periodic_fraction.get();
        let whole = self.periodic_deadline.get() - u64::from(fraction != 0);
        ExactTicks { whole, fraction }
    }

    pub fn set_periodic_time(&self, time: ExactTicks) {
        self.periodic_deadline.set(time.round_up());
        self.periodic_fraction.set(time.fraction);
    }

    /// Cancels a one-shot run whose deadline is not after `tick`, since a run is starting.
    pub fn cancel_one_shot_until(&self, tick: u64) {
        if self.one_shot_deadline.get() <= tick {
            self.clear_flags(ONE_SHOT);
        }
    }

    /// Makes the relative deadlines absolute.
    pub fn resolve_deadlines(&self, base_tick: u64) {
        if self.has_flag(RELATIVE_ONE_SHOT) {
            let delay = self.timestamp.replace(base_tick);
            self.add_one_shot(Deadline::Absolute(base_tick.saturating_add(delay)));
        }
        if self.has_flag(RELATIVE_PERIODIC) {
            self.periodic_deadline
                .update(|delay| base_tick.saturating_add(delay));
        }
        self.clear_flags(RELATIVE);
    }

    /// Makes the runs due whose deadlines are not after `tick`.
    #[inline]
    pub fn expire_deadlines(&self, tick: u64) {
        if self.has_flag(ONE_SHOT) && self.one_shot_deadline.get() <= tick {
            self.set_due();
        }
        if self.is_period_due(tick) {
            self.set_flags(PERIOD_DUE);
        }
    }

    #[inline]
    pub fn is_period_due(&self, tick: u64) -> bool {
        self.state.get() & ANY_PERIODIC == PERIODIC && self.periodic_deadline.get() <= tick
    }
}

pub type TimerRef = Ref<TimerNode>;

impl TimerRef {
    #[inline(always)]
    pub fn as_node(self) -> NodeRef {
        // SAFETY: the node is the first field.
        unsafe { self.cast() }
    }
}

impl NodeRef {
    #[inline(always)]
    pub fn as_timer(self) -> Option<TimerRef> {
        // SAFETY: every other kind embeds a `TimerNode`, and the reference covers the whole object.
        (self.kind != NodeKind::Untimed).then(|| unsafe { self.cast() })
    }
}
