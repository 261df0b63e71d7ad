//! Takes the lock, asks the [`Scheduler`] what to do, applies the effects, and runs the jobs.

mod backends;
mod control;
mod dispatch;
#[cfg(feature = "std")]
mod exit;
mod forks;
mod nodes;
mod poll;
mod rejection;
#[cfg(feature = "ffi")]
mod release;
mod settings;
mod shutdown;
mod slow_path;
mod submit;
mod thread;
mod timers;
mod unstarted;
mod wait;
mod worker_loop;

use core::fmt;

pub(crate) use nodes::JoinProgress;
pub use shutdown::DrainGuard;
pub(crate) use submit::SubmitResult;
pub use unstarted::{Unstarted, UnstartedJobs};

use crate::backend::{Context, Platform, ThreadSlot, TickSource};
use crate::config::{Config, DefaultConfig};
use crate::layer::forks::NoForks;
use crate::layer::timers::TimerSlot;
use crate::policy::ABORT;
use crate::scheduler::Scheduler;
use crate::spec::{ClockOf, LockOf, Params, Spec, TimerSlots, check_settings};
use crate::stats::Stats;
use crate::time::{Instant, Now};
use crate::util::lock::Locked;
use crate::util::storage::{Array, ConstInit};

/// A pool of workers with a queue, meant for a `static`. **Its methods are those of [`Executor`].**
///
/// | Parameter | Meaning |
/// |---|---|
/// | `B` | The [backend](crate::backend) |
/// | `WORKERS` | Worker slots, from 1 to 65,535 |
/// | `QUEUE` | How many closures can wait. 0 is direct hand-off to a worker |
/// | `POLICY` | The [policy](crate::policy) for a full pool |
/// | `C` | The [`Config`] |
/// | `WORDS` | How many pointer-sized words a job's captures may take |
/// | `F` | [`Forks<N>`](crate::Forks) for a pool whose jobs fork jobs |
/// | `L` | The [layers](crate::layer) that control when jobs start, or time them |
///
/// A new closure goes to a new core worker, even if another is idle; else to the queue; else to a
/// new worker above core; else to the policy.
///
/// ```
/// # use staticpool::{Pool, backend::Polled};
/// static POOL: Pool<Polled, 1, 8> = Pool::new();
/// POOL.execute(|| println!("the slow part")).unwrap();
/// assert_eq!(POOL.poll(), 1);
/// ```
pub type Pool<
    B,
    const WORKERS: usize,
    const QUEUE: usize,
    const POLICY: u8 = ABORT,
    C = DefaultConfig,
    const WORDS: usize = 3,
    F = NoForks,
    L = (),
> = Executor<Params<B, WORKERS, QUEUE, POLICY, C, WORDS, F, L>>;

/// The type behind [`Pool`], with all the settings in one parameter. Declare a pool as a `Pool`.
///
/// # Blocking and interrupts
///
/// Only these methods block. An interrupt may call every method but [`start`](Self::start) on FreeRTOS.
///
/// | Method | Blocks | In an interrupt |
/// |---|---|---|
/// | [`execute`](Self::execute), [`submit`](Self::submit), their `_fallible` and `_task` variants, and [`fork`](Self::fork) outside a job | If the pool is full and its [policy](crate::policy) waits or runs the job | Rejects the job instead |
/// | [`execute_timeout`](Self::execute_timeout) | If the pool is full | Rejects the job instead |
/// | [`invoke_any`](Self::invoke_any) | Until a job succeeds or all have ended | Fails instead |
/// | [`scope`](Self::scope), [`join`](Self::join), [`for_each_chunk`](Self::for_each_chunk) and its `_mut` variant | Until their jobs have ended | Runs the jobs in the interrupt |
/// | [`await_idle`](Self::await_idle), [`await_paused`](Self::await_paused), [`await_termination`](Self::await_termination) | Until the state or the timeout is reached | Returns whether the pool is in that state now |
/// | [`poll`](Self::poll), [`poll_one`](Self::poll_one) | While they run jobs | Makes the interrupt a worker |
/// | [`sleep`](Self::sleep) | Until an interrupt | Only an interrupt of higher priority ends it |
/// | `advance`, with threads | Until the idle workers have read the clock | |
///
/// # Process exit
///
/// The exit of the process drains every `Std` pool, within [`Config::EXIT_TIMEOUT`]. Rust lets only one
/// thread exit, so a job that calls `process::exit` after `main` has returned blocks, and its status is
/// lost. To preserve that status, hold a [`DrainGuard`] in `main`. A forked child has none of its
/// parent's threads, so it may use only pools that the parent has not used.
#[repr(C)] // The scheduler precedes the stacks, so that short offsets reach it.
pub struct Executor<S: Spec> {
    scheduler: Locked<LockOf<S>, Scheduler<S>>,
    slow_path: slow_path::SlowPathPointer<S>,
    pub(crate) platform: Platform<S::Backend>,
    #[cfg(feature = "std")]
    exit_registration: exit::Registration,
    timer_slots: Array<TimerSlots<S>, TimerSlot<S::Words>>,
    deques: forks::Deques<S>,
    thread_slots: Array<S::Workers, ThreadSlot<S::Backend>>,
}

impl<S: Spec> Executor<S> {
    /// The bytes of RAM that this pool takes. It uses no other memory, except for the threads of
    /// the `Std` backend.
    ///
    /// ```
    /// use staticpool::{Pool, backend::Polled};
    ///
    /// type Sensors = Pool<Polled, 1, 8>;
    /// const _: () = assert!(Sensors::RAM <= 512);
    /// ```
    pub const RAM: usize = size_of::<Self>();

    /// Creates an empty pool with no workers yet. Invalid settings are compile errors.
    #[expect(
        clippy::new_without_default,
        reason = "a pool is of use only in a static"
    )]
    pub const fn new() -> Self {
        const { check_settings::<S>() };
        Self {
            scheduler: ConstInit::INIT,
            slow_path: ConstInit::INIT,
            platform: ConstInit::INIT,
            #[cfg(feature = "std")]
            exit_registration: ConstInit::INIT,
            timer_slots: ConstInit::INIT,
            deques: ConstInit::INIT,
            thread_slots: ConstInit::INIT,
        }
    }

    /// Returns one consistent snapshot of the pool's statistics. See [`Stats`].
    pub fn stats(&self) -> Stats {
        let (mut stats, blocked_nanos) = self.lock_scheduler(|scheduler| scheduler.get_stats());
        stats.time_blocked = core::time::Duration::from_nanos(blocked_nanos);
        for deque_index in (0..=S::WORKERS).filter(|_| S::HAS_FORKS) {
            self.lock_deque(deque_index, |deque| {
                stats.forked = stats.forked.wrapping_add(deque.fork_count);
                stats.steals = stats.steals.wrapping_add(deque.steal_count);
            });
        }
        stats
    }

    /// Returns the time on the backend's clock. Without a clock, this is a compile error.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use core::time::Duration;
    /// # use staticpool::{Pool, backend::Stepped};
    /// static POOL: Pool<Stepped, 1, 4> = Pool::new();
    /// let start_time = POOL.now();
    /// POOL.advance(Duration::from_secs(2));
    /// assert_eq!(POOL.now() - start_time, Duration::from_secs(2));
    /// # }
    /// ```
    pub fn now(&self) -> Instant {
        const {
            assert!(
                ClockOf::<S>::IS_PRESENT,
                "this backend has no clock: set `Chip::CLOCK`"
            )
        };
        let now = self.platform.read_clock();
        now.rate.to_instant(now.tick)
    }

    /// Reads the clock if `is_needed`. The clock is users' code, so it is never read under the lock.
    #[inline(always)]
    fn read_clock_if(&self, is_needed: bool) -> Now {
        if is_needed {
            self.platform.read_clock()
        } else {
            Now::UNREAD
        }
    }

    /// Reads the clock for a submission or the start of a job.
    #[inline(always)]
    pub(crate) fn read_job_clock(&self) -> Now {
        self.read_clock_if(S::TIMES_JOBS)
    }

    /// Reads the clock for a decision that may also depend on the timers.
    #[inline(always)]
    fn read_clock(&self) -> Now {
        self.read_clock_if(S::TIMES_JOBS || S::HAS_TIMERS)
    }

    /// Returns the calling worker's index. A backend's invalid answer is ignored.
    #[inline]
    pub(crate) fn get_worker_index(&self) -> Option<usize> {
        let worker_index = self.platform.context.get_worker_index(&self.thread_slots);
        worker_index.filter(|&worker_index| worker_index < S::WORKERS)
    }
}

impl<S: Spec> fmt::Debug for Executor<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("name", &S::Config::NAME)
            .field("stats", &self.stats())
            .finish()
    }
}
