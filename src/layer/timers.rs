//! The nodes that wait for a deadline, and the slots of delayed closures.
//!
//! Scheduling or cancelling a node only links it into the *change list* and lowers the *alarm*, in
//! constant time. The context that claims the heap applies the changes to it outside the lock.

use core::{cell::Cell, mem, ptr};

use super::LayerStorage;
use crate::job::Job;
use crate::node::{Node, NodeKind, NodeRef, TimerNode, TimerRef, flag};
use crate::time::NEVER;
use crate::util::heap::Heap;
use crate::util::list::{List, Ref};
use crate::util::storage::{Absent, Capacity, ConstInit, Count};

/// Lets a pool run [`Work`](crate::Work) items, and gives it `N` slots for closures from
/// [`execute_after`](crate::Executor::execute_after). `N` may be 0.
///
/// A closure occupies its slot until it starts. A work item has its own storage, and needs no slot.
#[derive(Debug)]
pub struct Timers<const N: usize>;

impl<const N: usize> LayerStorage for Timers<N> {
    type Urgent = Absent;
    type Timers = Count<N>;
    type Reservations = Absent;
    type Monitor = Absent;
    type RateLimit = Absent;
}

/// A delayed closure. The slots are stored outside the scheduler, since lists point to them.
pub struct TimerSlot<W: Capacity> {
    node: TimerNode,
    job: Cell<Option<Job<W>>>,
}

// SAFETY: `job` is accessed only through `TimerState`, under the pool's lock, and is `Send`.
unsafe impl<W: Capacity> Sync for TimerSlot<W> {}

impl<W: Capacity> ConstInit for TimerSlot<W> {
    const INIT: Self = Self {
        node: TimerNode::new(NodeKind::DelayedClosure, None),
        job: Cell::new(None),
    };
}

pub struct TimerState<W: Capacity> {
    /// Whether `alarm` is set. Without it, a worker need not read the clock.
    has_alarm: bool,
    /// Not after any deadline in the change list, nor, unless it is claimed, any in the heap.
    alarm: u64,
    /// Every node that has a deadline and is not ready, in the order of submission.
    pub delayed: List<Node>,
    first_change: Option<TimerRef>,
    heap: Heap<TimerNode>,
    pub is_heap_claimed: bool,
    /// Whether another context has needed the heap since it was claimed.
    pub is_heap_contended: bool,
    /// The node that the heap's owner has taken from the change list last. Its entry in the heap may
    /// still be out of date.
    #[cfg(feature = "ffi")]
    pub updated_node: Option<TimerRef>,

    /// Whether a shutdown takes the delayed nodes. A run that starts then coalesces with a later one.
    pub is_taken: bool,
    next_sequence: usize,
    /// Set by the first delayed closure.
    slots: Option<&'static [TimerSlot<W>]>,
    free_slots: List<Node>,
    /// The slots from this index on have never been used.
    next_unused_index: usize,
}

impl<W: Capacity> ConstInit for TimerState<W> {
    const INIT: Self = Self {
        has_alarm: false,
        alarm: 0,
        delayed: List::INIT,
        first_change: None,
        heap: Heap::INIT,
        is_heap_claimed: false,
        is_heap_contended: false,
        #[cfg(feature = "ffi")]
        updated_node: None,

        is_taken: false,
        next_sequence: 0,
        slots: None,
        free_slots: List::INIT,
        next_unused_index: 0,
    };
}

impl<W: Capacity> TimerState<W> {
    /// Links `node` into the change list, unless it is there already.
    #[inline(always)]
    pub fn record_change(&mut self, node: TimerRef) {
        if !node.has_flag(flag::CHANGED) {
            node.set_flags(flag::CHANGED);
            node.next_change.set(self.first_change.replace(node));
        }
    }

    /// Records that `node` belongs in the heap, after every other that has the same `deadline`.
    #[inline(always)]
    pub fn arm_node(&mut self, node: TimerRef, deadline: u64) {
        self.record_change(node);
        self.next_sequence = self.next_sequence.wrapping_add(1);
        node.sequence.set(self.next_sequence);
        self.lower_alarm(deadline);
    }

    #[inline(always)]
    pub fn get_alarm(&self) -> u64 {
        if self.has_alarm { self.alarm } else { NEVER }
    }

    #[inline(always)]
    pub fn is_alarm_due(&self, tick: u64) -> bool {
        self.has_alarm && self.alarm <= tick
    }

    #[inline(always)]
    pub fn lower_alarm(&mut self, tick: u64) {
        if !self.is_alarm_due(tick) {
            (self.has_alarm, self.alarm) = (true, tick);
        }
    }

    pub fn clear_alarm(&mut self) {
        self.has_alarm = false;
    }

    /// Clears the alarm with the last node, so that no worker or poller waits for it.
    #[inline(always)]
    pub fn unlink_delayed(&mut self, node: NodeRef) {
        self.delayed.remove(node);
        // An alarm of zero is for a relative deadline, which a ready node can have too.
        if self.delayed.is_empty() && self.alarm != 0 {
            self.clear_alarm();
        }
    }

    /// Returns the heap, unless another context has it.
    #[inline]
    pub fn claim_heap(&mut self) -> Option<Heap<TimerNode>> {
        self.is_heap_contended = mem::replace(&mut self.is_heap_claimed, true);
        (!self.is_heap_contended).then(|| {
            self.clear_alarm();
            mem::replace(&mut self.heap, Heap::INIT)
        })
    }

    /// Returns the first node of the change list, and begins a new list.
    #[inline]
    pub fn take_changes(&mut self) -> Option<TimerRef> {
        self.first_change.take()
    }

    #[inline]
    pub fn release_heap(&mut self, heap: Heap<TimerNode>) {
        if let Some((_, deadline)) = heap.peek().filter(|_| !self.delayed.is_empty()) {
            self.lower_alarm(deadline);
        }
        (self.heap, self.is_heap_claimed) = (heap, false);
    }

    /// Stores `job` in a free slot, and returns that slot's node.
    #[inline]
    pub fn store_closure(
        &mut self,
        slots: &'static [TimerSlot<W>],
        job: Job<W>,
    ) -> Result<TimerRef, Job<W>> {
        self.slots = Some(slots);
        let slot = match self.free_slots.pop_front() {
            Some(node) => self.find_slot(node),
            None => slots
                .get(self.next_unused_index)
                .inspect(|_| self.next_unused_index += 1),
        };
        let Some(slot) = slot else { return Err(job) };
        // The slot was empty. Forgetting its value keeps drop code out of the critical section.
        mem::forget(slot.job.replace(Some(job)));
        Ok(Ref::from_static(&slot.node))
    }

    /// Frees the slot of `node`, which must not be in the ready or delayed list.
    #[inline]
    pub fn take_closure(&mut self, node: NodeRef) -> Option<Job<W>> {
        let job = self.find_slot(node)?.job.take()?;
        node.clear_schedule();
        node.clear_flags(flag::READY | flag::DELAYED | flag::ARMED);
        self.free_slots.push_back(node);
        Some(job)
    }

    /// Returns the node of the slot at `index`, if that holds a closure for which `predicate` holds.
    pub fn inspect_closure(
        &self,
        index: usize,
        predicate: impl FnOnce(&Job<W>) -> bool,
    ) -> Option<TimerRef> {
        let slot = self.slots?.get(index)?;
        let job = slot.job.take()?;
        let is_match = predicate(&job);
        mem::forget(slot.job.replace(Some(job)));
        is_match.then(|| Ref::from_static(&slot.node))
    }

    #[inline]
    fn find_slot(&self, node: NodeRef) -> Option<&'static TimerSlot<W>> {
        let slots = self.slots?;
        let offset = ptr::from_ref::<Node>(&node)
            .addr()
            .wrapping_sub(slots.as_ptr().addr());
        slots.get(offset / size_of::<TimerSlot<W>>())
    }
}
