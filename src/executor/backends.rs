//! The methods that a pool has only on some backends.

#[cfg(feature = "std")]
mod manual_clock {
    use core::time::Duration;

    use crate::backend::ManualBackend;
    use crate::executor::Executor;
    use crate::spec::Spec;

    impl<S: Spec<Backend: ManualBackend>> Executor<S> {
        /// Advances the clock of a [`Stepped`](crate::backend::Stepped) or `Std<ManualClock>` pool.
        /// Call it from the test, not from a hook. See [`now`](Self::now) for an example.
        ///
        /// On `Stepped`, nothing runs until the next [`poll`](Self::poll). With threads, every worker
        /// that was due to expire has stopped on return, and every thread that waits with a timeout
        /// has been woken to read the clock.
        pub fn advance(&'static self, by: Duration) {
            self.wait_until_quiescent();
            S::Backend::advance_clock(&self.platform, by);
            if S::HAS_THREADS {
                self.review_workers();
                self.wait_until_quiescent();
            }
        }

        /// An idle worker has fixed its deadline by the time that it blocks.
        fn wait_until_quiescent(&self) {
            // One critical section, since a worker that wakes can notify one that was checked.
            let is_quiescent = || {
                self.lock_scheduler(|scheduler| {
                    let mut slots = self.thread_slots.iter().enumerate();
                    slots.all(|(index, slot)| {
                        scheduler.is_worker_quiescent(index, S::Backend::is_parked(slot))
                    })
                })
            };
            while !is_quiescent() {
                std::thread::sleep(Duration::from_micros(20));
            }
        }
    }
}

#[cfg(feature = "embassy-time")]
mod embassy {
    use core::{future::poll_fn, task::Poll};

    use crate::backend::{Chip, Embassy};
    use crate::executor::Executor;
    use crate::spec::Spec;

    impl<S: Spec<Backend = Embassy<H>>, H: Chip> Executor<S> {
        /// Runs jobs until the pool has terminated. It yields after each job, and sleeps until the next
        /// one or the next deadline. Await it in one task.
        pub async fn run(&'static self) {
            poll_fn(|context| {
                self.platform.poller.register_task(context);
                self.poll_one();
                if self.is_terminated() {
                    return Poll::Ready(());
                }
                if let Some(tick) = self.arm_deadline() {
                    Embassy::<H>::wake_task_at(tick, context);
                }
                Poll::Pending
            })
            .await;
        }
    }
}

#[cfg(feature = "interrupt")]
mod interrupt {
    use crate::backend::{Chip, Interrupt};
    use crate::config::Config;
    use crate::executor::Executor;
    use crate::spec::Spec;

    impl<S: Spec<Backend = Interrupt<IRQ, H>>, const IRQ: u16, H: Chip> Executor<S> {
        /// Sets the priority of interrupt `IRQ` to [`Config::PRIORITY`], and enables the interrupt. Jobs
        /// that were submitted earlier then run. The priority is the NVIC's byte, in which lower is more
        /// urgent; the default is the least urgent.
        ///
        /// # Safety
        /// No other code may depend on the priority of `IRQ`, or on its being disabled, for mutual
        /// exclusion. RTIC depends on both for every interrupt that is bound to a task or a dispatcher,
        /// and enables those itself.
        pub unsafe fn enable_interrupt(&self) {
            // SAFETY: the caller guarantees that no lock depends on this interrupt.
            unsafe { Interrupt::<IRQ, H>::enable_interrupt(S::Config::PRIORITY) }
        }
    }
}
