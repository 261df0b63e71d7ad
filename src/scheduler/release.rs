//! Whether the pool still points to a node, whose owner is about to free it.
//!
//! A cancelled node stays in the change list and the timer heap until the next pass over the timers.

use super::Scheduler;
use crate::node::TimerRef;
use crate::node::flag::{CHANGED, DELAYED, READY, RETURNED, RUNNING};
use crate::spec::Spec;

/// Why the pool points to a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeUse {
    /// It does not, and will not until the node is submitted.
    Released,
    /// A run is pending or in progress.
    Active,
    /// The node is among the unstarted jobs that a shutdown has returned.
    Returned,
    /// The next pass over the timers releases the node, and the heap is not claimed.
    NeedsPass,
    /// Another context has claimed the heap, and may access the node.
    InPass,
}

impl<S: Spec> Scheduler<S> {
    /// Also removes a node that is not active from the report at exit.
    /// After [`NodeUse::InPass`], the end of that pass notifies the observers.
    pub fn watch_node_use(&mut self, node: TimerRef) -> NodeUse {
        if node.is_pending() || node.has_flag(RUNNING) {
            return NodeUse::Active;
        }
        if node.has_flag(READY | DELAYED | RETURNED) || node.is_detached.get() {
            return NodeUse::Returned;
        }
        #[cfg(feature = "std")]
        for last_node in self.running_nodes.iter_mut() {
            last_node.take_if(|last_node| *last_node == node.as_node());
        }
        let Some(timers) = self.timers.first_mut() else {
            return NodeUse::Released;
        };
        // A stopped pool records no changes, and begins no further pass.
        let is_stale = if self.run_state.is_stopped() {
            timers.is_heap_claimed
        } else {
            node.has_flag(CHANGED) || timers.updated_node == Some(node)
        };
        if !is_stale {
            NodeUse::Released
        } else if timers.is_heap_claimed {
            timers.is_heap_contended = true;
            NodeUse::InPass
        } else {
            NodeUse::NeedsPass
        }
    }

    /// Records that the heap's owner is about to update the entry of `node`, outside the lock.
    #[inline(always)]
    pub(super) fn begin_heap_update(&mut self, node: TimerRef) {
        if let Some(timers) = self.timers.first_mut() {
            timers.updated_node = Some(node);
        }
    }

    /// Ends a pass. If the heap `is_contended`, a caller may be waiting for that.
    #[inline(always)]
    pub(super) fn end_heap_updates(&mut self, is_contended: bool) {
        if let Some(timers) = self.timers.first_mut() {
            timers.updated_node = None;
        }
        if is_contended {
            self.notify_observers();
        }
    }
}
