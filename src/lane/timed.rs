//! Lanes with delayed jobs, and a rate limit of their own.
//!
//! While such a lane has jobs, its node has a periodic deadline: the time at which the next may start.
//! Unlike a one-shot deadline, that stays set during a run, so a shutdown always finds the lane.

use core::cell::{Cell, UnsafeCell};
use core::{fmt, mem, time::Duration};

use crate::error::{Admission, Reason, Rejected, Unrun};
use crate::failure::JobError;
use crate::job::{Fallible, Job, Outcome, RawTask, RunContext, Task};
use crate::layer::Layer;
use crate::layer::rate::TokenBuckets;
use crate::node::flag::{ANY_PENDING, PERIOD_DUE, PERIODIC};
use crate::node::{Access, Disposal, NodeKind, NodeRef, TimerNode, TimerQueue};
use crate::time::{Deadline, Now};
use crate::util::heap::{Heap, HeapLinked, HeapLinks};
use crate::util::list::{Linked, Links, List, Ref};
use crate::util::storage::{Capacity, ConstInit, Count};
use crate::work::Work;

/// A [`Lane`](crate::Lane) whose jobs can be delayed, and that can have a rate limit `R` of its own. Its
/// pool needs [`Timers`](crate::layer::Timers).
///
/// `R` is `()`, a [`RateLimit`](crate::layer::RateLimit) or a tuple of them. It slows no other job of
/// the pool. `N` jobs can wait, and start in the order in which they became due, so a delayed job does
/// not block later ones. No method blocks, and interrupts may call them all.
///
/// `shutdown` runs each job at its time. The other shutdowns return the lane as one job, which runs all
/// its jobs without delay, or drops them; `shutdown_and_take_delayed` only if none is due.
///
/// ```
/// # #[cfg(feature = "std")] {
/// use core::time::Duration;
/// use staticpool::{Simulation, TimedLane, backend::Stepped, layer::RateLimit, pool};
///
/// pool!(static POOL: Stepped { timers: 0 });
/// static MODEM: TimedLane<u32, 4, RateLimit<1, 1000>> = TimedLane::new(&POOL, 0);
///
/// fn send_message(attempt_count: &mut u32) {
///     *attempt_count += 1;
///     if *attempt_count < 3 {
///         MODEM.execute_after(Duration::from_millis(100), send_message).unwrap();
///     }
/// }
///
/// MODEM.execute(send_message).unwrap();
/// Simulation::new(&[&POOL]).run_for(Duration::from_secs(2));
/// assert_eq!(POOL.stats().completed, 3);
/// # }
/// ```
pub struct TimedLane<T: 'static, const N: usize, R: Layer = (), const WORDS: usize = 4>(
    Work<LaneData<T, N, R::RateLimit, WORDS>>,
);

struct LaneData<T, const N: usize, B, const WORDS: usize> {
    /// It is protected by the pool's lock.
    shared: UnsafeCell<Shared<B, WORDS>>,
    /// The jobs that a run has taken from the inbox, by deadline. Only runs access it.
    waiting: UnsafeCell<Heap<JobSlot<WORDS>>>,
    slots: [JobSlot<WORDS>; N],
    value: UnsafeCell<T>,
}

// SAFETY: each cell has one owner at a time, and the value and the jobs only move between threads.
unsafe impl<T: Send, const N: usize, B: Send, const WORDS: usize> Sync
    for LaneData<T, N, B, WORDS>
{
}

struct Shared<B, const WORDS: usize> {
    /// The jobs that were submitted with no delay, oldest first. They need no sorting.
    undelayed: List<JobSlot<WORDS>>,
    /// The delayed jobs that no run has sorted yet.
    inbox: List<JobSlot<WORDS>>,
    free_slots: List<JobSlot<WORDS>>,
    /// The slots from this index on have never been used.
    next_unused_index: usize,
    /// The rank of the latest job among equal deadlines.
    sequence: usize,
    rate_limits: B,
}

struct JobSlot<const WORDS: usize> {
    links: Links<Self>,
    heap_links: HeapLinks<Self>,
    deadline: Cell<Deadline>,
    job: Cell<Option<Job<Count<WORDS>>>>,
}

// SAFETY: a slot belongs to the runs while it is in their heap or has started, and otherwise needs the pool's lock.
unsafe impl<const WORDS: usize> Sync for JobSlot<WORDS> {}

impl<const WORDS: usize> Linked for JobSlot<WORDS> {
    fn get_links(&self) -> &Links<Self> {
        &self.links
    }
}

impl<const WORDS: usize> HeapLinked for JobSlot<WORDS> {
    fn get_heap_links(&self) -> &HeapLinks<Self> {
        &self.heap_links
    }
}

/// The result of one critical section of a run.
enum Step<const WORDS: usize> {
    Sort(Ref<JobSlot<WORDS>>, usize),
    /// The job of this slot starts. The slot belongs to the run, and may still be in the heap.
    Start(Ref<JobSlot<WORDS>>, Disposal),
    /// No job may start, and setting the next deadline needs [`Access::Update`].
    NeedsUpdate,
    /// The node has its next deadline.
    Finish,
}

impl<T: Send, const N: usize, R: Layer, const WORDS: usize> TimedLane<T, N, R, WORDS> {
    /// Creates an empty lane of `pool` that owns `value`.
    pub const fn new(pool: &'static dyn TimerQueue, value: T) -> Self {
        const {
            let () = R::CHECK;
            assert!(
                N > 0,
                "a `TimedLane` must hold a job: set its N to 1 or more"
            );
            assert!(
                !(R::Urgent::IS_PRESENT
                    || R::Timers::IS_PRESENT
                    || R::Reservations::IS_PRESENT
                    || R::Monitor::IS_PRESENT
                    || R::RateLimit::IS_ADJUSTABLE),
                "a `TimedLane` takes no layer but `RateLimit`: change its parameter R"
            );
        }
        let data = LaneData {
            shared: UnsafeCell::new(Shared {
                undelayed: List::INIT,
                inbox: List::INIT,
                free_slots: List::INIT,
                next_unused_index: 0,
                sequence: 0,
                rate_limits: ConstInit::INIT,
            }),
            waiting: UnsafeCell::new(Heap::INIT),
            slots: [const {
                JobSlot {
                    links: Links::INIT,
                    heap_links: HeapLinks::INIT,
                    deadline: Cell::new(Deadline::Immediate(0)),
                    job: Cell::new(None),
                }
            }; N],
            value: UnsafeCell::new(value),
        };
        // SAFETY: the function is instantiated for this type.
        Self(unsafe {
            Work::with_run_function(pool, NodeKind::TimedLane, data, Self::run_next_job)
        })
    }

    /// Submits a job that is due now.
    ///
    /// # Errors
    /// The job itself, if `N` jobs are waiting, or the pool is shut down or has no worker.
    pub fn execute<F>(&'static self, job: F) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce(&mut T) + Send + 'static,
    {
        self.execute_after(Duration::ZERO, job)
    }

    /// Like [`execute`](Self::execute), for a job that is due after `delay`.
    pub fn execute_after<F>(
        &'static self,
        delay: Duration,
        job: F,
    ) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce(&mut T) + Send + 'static,
    {
        // SAFETY: only `run_next_job` runs the closure.
        self.submit_job(delay, job, |job| move || job(unsafe { self.get_value() }))
    }

    /// Like [`execute_after`](Self::execute_after), for a job whose error goes to
    /// [`Config::on_failure`](crate::Config::on_failure).
    pub fn execute_fallible_after<F, E>(
        &'static self,
        delay: Duration,
        job: F,
    ) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce(&mut T) -> Result<(), E> + Send + 'static,
        E: JobError,
    {
        self.submit_job(delay, job, |job| {
            // SAFETY: as in `execute_after`.
            Fallible(move || job(unsafe { self.get_value() }))
        })
    }

    /// Returns the number of jobs that have not started.
    pub fn count_waiting(&'static self) -> usize {
        self.0.read_node(|_| {
            // SAFETY: the lock is held.
            let shared = unsafe { &*self.0.data().shared.get() };
            shared.next_unused_index - shared.free_slots.len()
        })
    }

    /// # Safety
    /// The caller must be a job of this lane.
    #[expect(clippy::mut_from_ref)]
    unsafe fn get_value(&self) -> &mut T {
        // SAFETY: the jobs run one at a time, and the pool's lock orders them.
        unsafe { &mut *self.0.data().value.get() }
    }

    fn submit_job<F, J: Task>(
        &'static self,
        delay: Duration,
        job: F,
        bind: impl Fn(F) -> J,
    ) -> Result<Admission, Rejected<F>> {
        let data = self.0.data();
        let (now, deadline) = if delay.is_zero() {
            let now = self.0.read_time();
            (now, Deadline::Immediate(now.tick))
        } else {
            self.0.read_clock(delay)
        };
        let mut job = Some(job);
        let result = self.0.try_submit_with(&mut |node| {
            // SAFETY: the lock is held.
            let shared = unsafe { &mut *data.shared.get() };
            let slot = shared.free_slots.pop_front().or_else(|| {
                let slot = data.slots.get(shared.next_unused_index)?;
                shared.next_unused_index += 1;
                Some(Ref::from_static(slot))
            });
            let Some(slot) = slot else { return false };
            // The slot was empty. Forgetting its value keeps drop code out of the critical section.
            mem::forget(slot.job.replace(job.take().map(|job| Job::new(bind(job)))));
            slot.deadline.set(deadline);
            match deadline {
                Deadline::Immediate(_) => shared.undelayed.push_back(slot),
                _ => shared.inbox.push_back(slot),
            }
            // A run resolves a relative deadline.
            let tick = if let Deadline::Absolute(tick) = deadline {
                tick
            } else {
                now.tick
            };
            let tick = tick.max(shared.rate_limits.get_token_time());
            if !node.has_flag(PERIODIC) || !node.is_due() && tick < node.get_deadline() {
                set_start_time(node, tick, now);
            }
            true
        });
        job.map_or(Ok(Admission::Accepted), |job| {
            Err(Rejected {
                job,
                reason: result.err().unwrap_or(Reason::Full),
            })
        })
    }

    /// # Safety
    /// As for `RunFunction`.
    unsafe fn run_next_job(node: NodeRef, context: Option<&RunContext>) -> Outcome {
        // SAFETY: the caller guarantees the node's type.
        let work = unsafe { Work::<LaneData<T, N, R::RateLimit, WORDS>>::from_node(node) };
        // SAFETY: this is the lane's only run in progress.
        let waiting = unsafe { &mut *work.data().waiting.get() };
        let now = work.read_time();
        let (mut started_slot, mut job, mut disposal) = (None, None, Disposal::None);
        let mut access = Access::Read;
        loop {
            let step = work.access_node(access, |_| {
                // SAFETY: the lock is held.
                let shared = unsafe { &mut *work.data().shared.get() };
                shared.take_step(&work.get_node(), access, waiting, started_slot, now)
            });
            match step {
                Step::Sort(slot, sequence) => {
                    let tick = match slot.deadline.get() {
                        Deadline::Immediate(tick) | Deadline::Absolute(tick) => tick,
                        Deadline::Relative(ticks) => {
                            work.read_time().tick.saturating_add(ticks + 1)
                        }
                    };
                    waiting.insert(slot, tick, sequence);
                }
                Step::Start(slot, start_disposal) => {
                    waiting.remove(slot);
                    (started_slot, job) = (Some(slot), slot.job.take());
                    (disposal, access) = (start_disposal, Access::Update);
                }
                Step::NeedsUpdate => access = Access::Update,
                Step::Finish => break,
            }
        }
        match (job, context) {
            (Some(job), Some(context)) if disposal != Disposal::DropAll => return job.run(context),
            (Some(job), Some(context)) => {
                context.catch_drop_panic(|| job.drop_with_reason(Unrun::Abandoned))
            }
            (job, _) => drop(job),
        }
        Outcome::Succeeded
    }
}

impl<B: TokenBuckets, const WORDS: usize> Shared<B, WORDS> {
    /// A run sorts the inbox, takes at most one `started_slot`, and then sets the next deadline.
    #[inline(always)]
    fn take_step(
        &mut self,
        node: &TimerNode,
        access: Access,
        waiting: &Heap<JobSlot<WORDS>>,
        started_slot: Option<Ref<JobSlot<WORDS>>>,
        now: Now,
    ) -> Step<WORDS> {
        if let Some(slot) = self.inbox.pop_front() {
            self.sequence = self.sequence.wrapping_add(1);
            return Step::Sort(slot, self.sequence);
        }
        let disposal = node.disposal.get();
        match self.find_next_job(waiting, disposal) {
            Some((slot, tick)) if started_slot.is_none() && tick <= now.tick => {
                self.rate_limits.consume_token(now);
                if self.undelayed.front() == Some(slot) {
                    self.undelayed.pop_front();
                }
                return Step::Start(slot, disposal);
            }
            _ if access != Access::Update => return Step::NeedsUpdate,
            Some((_, tick)) => set_start_time(node, tick, now),
            None => node.clear_schedule(),
        }
        if let Some(slot) = started_slot {
            self.free_slots.push_back(slot);
        }
        Step::Finish
    }

    /// Returns the job that became due first, and the tick at which it may start. Of two that have
    /// the same deadline, the delayed one was submitted first.
    #[inline(always)]
    fn find_next_job(
        &self,
        waiting: &Heap<JobSlot<WORDS>>,
        disposal: Disposal,
    ) -> Option<(Ref<JobSlot<WORDS>>, u64)> {
        let delayed = waiting.peek();
        let (slot, tick) = match self
            .undelayed
            .front()
            .map(|slot| (slot, slot.deadline.get()))
        {
            Some((slot, Deadline::Immediate(tick)))
                if delayed.is_none_or(|(_, deadline)| tick < deadline) =>
            {
                (slot, tick)
            }
            _ => delayed?,
        };
        Some(match disposal {
            Disposal::None => (slot, tick.max(self.rate_limits.get_token_time())),
            Disposal::RunAll | Disposal::DropAll => (slot, 0),
        })
    }
}

fn set_start_time(node: &TimerNode, tick: u64, now: Now) {
    node.clear_flags(ANY_PENDING | PERIOD_DUE);
    node.set_periodic(if tick <= now.tick {
        Deadline::Immediate(tick)
    } else {
        Deadline::Absolute(tick)
    });
}

impl<T, const N: usize, R: Layer, const WORDS: usize> fmt::Debug for TimedLane<T, N, R, WORDS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimedLane").finish_non_exhaustive()
    }
}
