//! The state machine that every backend shares.
//!
//! Its methods run under the pool's lock, each in constant time. They decide, and return the effects
//! that the executor must apply. They never run or drop a job, call a hook, read the clock or enter
//! a kernel.

#![forbid(unsafe_code)]

mod admission;
mod dispatch;
mod lifecycle;
mod nodes;
#[cfg(feature = "ffi")]
mod release;
mod run_queue;
mod settings;
mod stall;
mod statistics;
mod waiters;
mod worker_loop;
mod workers;

pub use admission::{AdmitResult, SubmitContext, WorkerClaim};
pub use dispatch::{Effect, Effects};
pub use lifecycle::{RunState, UnstartedJob};
use nodes::SuspendedPass;
pub use nodes::TimerPass;
#[cfg(feature = "ffi")]
pub use release::NodeUse;
use run_queue::QueueEntry;
pub use run_queue::{JobBuffer, Runnable};
use statistics::Counters;
pub use waiters::WaitCondition;
use waiters::{Epochs, Observers, Submitters};
pub use worker_loop::IdleAction;
use workers::{WorkerState, WorkerTable};

use crate::layer::monitor::JobTimers;
use crate::layer::timers::TimerState;
use crate::layer::urgent::UrgentQueue;
use crate::node::{Listeners, Node};
use crate::spec::*;
use crate::util::fifo::Fifo;
use crate::util::list::List;
use crate::util::storage::{Array, ConstInit, Optional};

/// A new one is all zero bytes. The fields that every job accesses come first.
#[repr(C)]
pub struct Scheduler<S: Spec> {
    run_state: RunState,
    /// Whether `shutdown_now` has been called, which `run_state` does not show after termination.
    pub was_stopped: bool,
    /// Whether the pool is shut down, or is being drained for that. It then has no periodic schedules.
    pub is_closing: bool,
    /// Whether `start` has created every preallocated thread.
    pub is_started: bool,
    /// Whether a worker's deque may hold a fork that no thief is searching for.
    has_worker_forks: bool,
    /// The same for the deque of external threads.
    has_external_forks: bool,
    /// Whether a submitter that has been granted capacity is a thread.
    has_granted_thread: bool,
    /// The thread that last called `shutdown_now`, or fetched a job from its result.
    pub unstarted_holder: ThreadIdOf<S>,
    /// The core and maximum sizes, each xor its default.
    core_size: u16,
    max_size: u16,
    workers: WorkerTable<S>,
    /// The work items, lanes and delayed closures that are due, oldest first.
    ready: List<Node>,
    pub counters: Counters,
    submitters: Submitters<S>,
    observers: Optional<HasThreads<S>, Observers<S>>,
    /// The earliest deadline for which a worker or poller is known to wake.
    armed_deadline: Optional<HasDeadlines<S>, ArmedDeadline>,
    timers: Optional<TimerSlots<S>, TimerState<S::Words>>,
    rate_limits: RateLimits<S>,
    reserved_count: Optional<HasReservations<S>, usize>,
    queue: Fifo<S::Queue, QueueEntry<S>>,
    urgent: Optional<UrgentSlots<S>, UrgentQueue<UrgentSlots<S>, JobOf<S>>>,
    suspended_pass: Optional<UrgentSlots<S>, Optional<TimerSlots<S>, Option<SuspendedPass>>>,
    pub listeners: Optional<HasListeners<S>, Listeners>,
    epochs: Optional<HasListeners<S>, Epochs>,
    /// `QUEUE` less the limit that was set at run time.
    disabled_slot_count: usize,
    /// The seconds and nanoseconds of the keep-alive, each xor its default.
    keep_alive: Optional<HasThreads<S>, [u64; 2]>,
    /// Jobs that are assigned to workers which have not started them yet.
    handoff_jobs: Optional<HasThreads<S>, HandoffJobs<S>>,
    /// The node that each worker has last run, for the report at exit.
    #[cfg(feature = "std")]
    running_nodes: Array<S::Workers, Option<crate::node::NodeRef>>,
    pub job_timers: Optional<HasMonitor<S>, JobTimers<S::Workers>>,
}

type HandoffJobs<S> = Array<<S as Settings>::Workers, Option<JobOf<S>>>;

struct ArmedDeadline {
    /// Inverted, so that zero bytes are `NEVER`.
    inverted_tick: u64,
    /// With threads: the index plus one of the idle worker that parks until then, or zero.
    owner_number: u16,
}

impl ConstInit for ArmedDeadline {
    const INIT: Self = Self {
        inverted_tick: 0,
        owner_number: 0,
    };
}

impl<S: Spec> ConstInit for Scheduler<S> {
    const INIT: Self = Self {
        run_state: RunState::Running,
        was_stopped: false,
        is_closing: false,
        is_started: false,
        has_worker_forks: false,
        has_external_forks: false,
        has_granted_thread: false,
        unstarted_holder: ConstInit::INIT,
        core_size: 0,
        max_size: 0,
        workers: ConstInit::INIT,
        ready: ConstInit::INIT,
        counters: ConstInit::INIT,
        submitters: ConstInit::INIT,
        observers: ConstInit::INIT,
        armed_deadline: ConstInit::INIT,
        timers: ConstInit::INIT,
        rate_limits: ConstInit::INIT,
        reserved_count: ConstInit::INIT,
        queue: ConstInit::INIT,
        urgent: ConstInit::INIT,
        suspended_pass: ConstInit::INIT,
        listeners: ConstInit::INIT,
        epochs: ConstInit::INIT,
        disabled_slot_count: 0,
        keep_alive: ConstInit::INIT,
        handoff_jobs: ConstInit::INIT,
        #[cfg(feature = "std")]
        running_nodes: ConstInit::INIT,
        job_timers: ConstInit::INIT,
    };
}
