//! Removing every pointer to a work item, so that its storage can be freed.

use core::time::Duration;

use super::Executor;
use crate::error::Reason;
use crate::node::TimerRef;
use crate::scheduler::NodeUse;
use crate::spec::Spec;

impl<S: Spec> Executor<S> {
    /// Releases `node` if that needs no wait, and returns its use then. It runs no job.
    pub(crate) fn try_release_node(&'static self, node: TimerRef) -> NodeUse {
        loop {
            match self.lock_scheduler(|scheduler| scheduler.watch_node_use(node)) {
                // The workers would do this only between jobs, and only at the next deadline.
                NodeUse::NeedsPass => {
                    self.expire_timers(self.read_clock());
                    self.update_state(|_, _| ());
                }
                node_use => return node_use,
            }
        }
    }

    /// Waits until `is_done`, as `RawTimerQueue::wait_for_work` does, and then until `node` is
    /// released, unless it has another run. Both waits share `timeout`.
    pub(crate) fn wait_for_release(
        &'static self,
        node: TimerRef,
        timeout: Duration,
        is_done: &dyn Fn() -> bool,
    ) -> Result<(), Reason> {
        let deadline = self.platform.get_timeout_tick(timeout);
        loop {
            self.wait_for_node(node, deadline, |scheduler| {
                is_done() && scheduler.watch_node_use(node) != NodeUse::InPass
            })?;
            match self.try_release_node(node) {
                NodeUse::Released | NodeUse::Active => return Ok(()),
                NodeUse::Returned => return Err(Reason::ShutDown),
                NodeUse::NeedsPass | NodeUse::InPass => {}
            }
        }
    }
}
