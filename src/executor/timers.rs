//! A pass over the timers. The heap is updated outside the lock, which is held for one node at a time.

use super::Executor;
use crate::backend::{Poller, TickSource};
use crate::scheduler::TimerPass;
use crate::spec::{ClockOf, Spec};
use crate::time::Now;

impl<S: Spec> Executor<S> {
    /// Applies the changes to the timer heap, and makes the due nodes ready. With threads, a dispatch
    /// must follow.
    ///
    /// It returns false if it has yielded to an urgent job. The alarm is then still due. Each call
    /// updates or expires at least one node, so urgent jobs cannot starve the timers.
    #[inline(never)]
    pub(super) fn expire_timers(&self, now: Now) -> bool {
        while let Some(mut pass) = self.lock_scheduler(|scheduler| scheduler.claim_timer_heap(now))
        {
            let is_complete =
                self.apply_changes(&mut pass, now) && self.expire_due_nodes(&mut pass, now);
            let is_resumed = pass.is_resumed;
            if self.lock_scheduler(|scheduler| scheduler.release_timer_heap(pass, now))
                || S::WORKERS > 1
            {
                self.platform.poller.request_poll();
            }
            if !(is_complete && is_resumed) {
                return is_complete;
            }
        }
        true
    }

    /// Returns false if it has left changes, because an urgent job can start.
    #[inline(always)]
    fn apply_changes(&self, pass: &mut TimerPass, now: Now) -> bool {
        let has_lagging_clock = ClockOf::<S>::CAN_LAG && pass.next_change.is_some();
        let base_tick = has_lagging_clock
            .then(|| self.platform.clock.read_base_tick())
            .flatten();
        let mut must_yield = false;
        while let Some(node) = pass.next_change {
            if must_yield {
                return false;
            }
            let entry;
            ((pass.next_change, entry), must_yield) = self.lock_scheduler(|scheduler| {
                (
                    scheduler.take_change(node, base_tick),
                    scheduler.can_start_urgent(now),
                )
            });
            pass.heap.remove(node);
            if let Some((deadline, sequence)) = entry {
                pass.heap.insert(node, deadline, sequence);
            }
        }
        true
    }

    /// Returns false if it has left due nodes, because an urgent job can start.
    #[inline(always)]
    fn expire_due_nodes(&self, pass: &mut TimerPass, now: Now) -> bool {
        let mut must_yield = false;
        while let Some((node, deadline)) = pass.heap.peek()
            && deadline <= pass.expiry_tick
        {
            if must_yield {
                return false;
            }
            pass.heap.remove(node);
            // A monitor counts the node's wait from its deadline.
            let tick = if S::HAS_MONITOR {
                deadline
            } else {
                pass.expiry_tick
            };
            must_yield = self.lock_scheduler(|scheduler| {
                scheduler.expire_timer(node, Now { tick, ..now });
                scheduler.can_start_urgent(now)
            });
        }
        true
    }
}
