//! Java's `ThreadPoolExecutor` in a `static`, with no heap.
//!
//! A [`Pool`] has a fixed number of worker slots and a queue of fixed capacity. When both are full,
//! its [`policy`] decides, and the caller gets the result. Every job runs, is returned, or is
//! dropped by a policy that reports and counts it.
//!
//! ```
//! # #[cfg(feature = "std")] {
//! use staticpool::{Config, Pool, backend::Std, policy::CALLER_RUNS};
//!
//! struct Signal;
//! impl Config for Signal {
//!     const NAME: &'static str = "signal";
//!     const CORE: usize = 2;
//! }
//!
//! // Backend, worker slots, queue capacity, policy, config.
//! static POOL: Pool<Std, 4, 16, CALLER_RUNS, Signal> = Pool::new();
//!
//! let drain = POOL.drain_on_drop();
//! for sample in 0..100 {
//!     POOL.execute(move || println!("{}", sample * 2)).unwrap();
//! }
//! drop(drain);
//! assert_eq!(POOL.stats().completed + POOL.stats().ran_on_caller, 100);
//! # }
//! ```
//!
//! | For | See |
//! |---|---|
//! | Threads, or a main loop that runs the jobs | [`backend`] |
//! | Results, progress and cancellation | [`handle`] |
//! | Jobs that fork jobs, or borrow | [`Pool::fork`](crate::Executor::fork), [`Pool::scope`](crate::Executor::scope) |
//! | Urgent and timed jobs, rate limits, reservations and supervision | [`layer`] |
//! | A job that runs repeatedly | [`Work`], [`ImmediateWork`] |
//! | A driver that owns its items | [`TimerQueue`], [`BindCell`] |
//! | Futures on the workers | [`task`] |
//! | Jobs that share a value, in order | [`Lane`], [`TimedLane`] |
//! | Requests that survive a reset | `backlog`, with the feature of that name |
//! | Calls from C and C++ | `ffi`, with the feature of that name |
//!
//! # Blocking and interrupts
//!
//! A function never blocks, and an interrupt may call it, unless its documentation or that of its type
//! says otherwise. [`Executor`] lists the methods of a pool that block. An interrupt that submits a job
//! never waits and never runs it, but may run the pool's [hooks](Config) and the destructor of a dropped
//! job. On FreeRTOS, only interrupts that may call the kernel may use a pool.

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "std")]
extern crate std;

pub mod backend;
#[cfg(feature = "backlog")]
pub mod backlog;
#[cfg(feature = "ffi")]
pub mod ffi;
pub mod handle;
pub mod layer;
pub mod policy;
pub mod task;

mod bind_cell;
mod config;
mod error;
mod event;
mod executor;
mod failure;
mod fork;
mod hooks;
mod job;
mod lane;
mod monitor;
mod named;
mod node;
mod reservation;
mod scheduler;
#[cfg(feature = "std")]
mod simulation;
mod spec;
mod stats;
mod submitter;
mod time;
mod timing;
mod util;
mod work;

pub use bind_cell::BindCell;
pub use config::{ALL_WORKERS, Config, DefaultConfig};
pub use error::{Admission, Reason, Rejected, ResizeError, SettingError, Unrun};
pub use event::{Event, RunningJob, WorkerId};
pub use executor::{DrainGuard, Executor, Pool, Unstarted, UnstartedJobs};
pub use failure::{Cause, Failure, JobError};
pub use fork::Scope;
pub use job::{Fallible, Task, Tracked};
pub use lane::{Lane, TimedLane};
pub use layer::forks::{Forking, Forks, NoForks};
pub use node::{Scheduled, TimerQueue, WorkQueue};
pub use reservation::Reservation;
#[cfg(feature = "std")]
pub use simulation::{Simulation, SteppedPool};
pub use spec::{Params, Spec};
pub use stats::Stats;
pub use submitter::Submitter;
pub use time::Instant;
pub use timing::{Activity, Spans, Timing};
#[cfg(staticpool_loom)]
#[doc(hidden)]
pub use util::sync::prepare as prepare_for_loom;
pub use work::{ImmediateWork, Next, Stateful, Work, WorkState};

/// For the expansion of [`pool!`].
#[doc(hidden)]
pub mod __named {
    pub use crate::named::{NamedConfig, NamedSettings};
}

/// Runs the examples in the manual.
#[cfg(all(doctest, feature = "std", not(published)))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/handles.md")]
#[doc = include_str!("../docs/scheduling.md")]
#[doc = include_str!("../docs/clocks.md")]
#[doc = include_str!("../docs/firmware.md")]
#[doc = include_str!("../docs/drivers.md")]
#[doc = include_str!("../docs/monitoring.md")]
#[doc = include_str!("../docs/sizing.md")]
#[cfg_attr(feature = "backlog", doc = include_str!("../docs/backlog.md"))]
struct Manual;
