//! A pool's settings and hooks.

use core::time::Duration;

use crate::error::{Admission, Rejected};
use crate::event::Event;
use crate::failure::Failure;
use crate::job::Task;
use crate::policy::FullPool;

/// The value of [`Config::CORE`] that selects every worker slot.
pub const ALL_WORKERS: usize = usize::MAX;

/// Settings and hooks of a pool. Every item has a default.
///
/// Hooks run with the pool's lock released, so they may call the pool. A hook that causes the event
/// that it is handling, for example by submitting to a full pool on a rejection, is called
/// recursively. A hook runs in the context that causes its event, which may be an interrupt.
///
/// ```
/// # use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
/// # use staticpool::{Config, Event, Pool, backend::Polled, policy::ABORT};
/// static ENDED_COUNT: AtomicU32 = AtomicU32::new(0);
///
/// struct CountingConfig;
/// impl Config for CountingConfig {
///     const NAME: &'static str = "radio";
///
///     fn on_event(event: Event) {
///         if let Event::JobEnded { worker, .. } = event {
///             assert_eq!(worker.to_string(), "radio-0");
///             ENDED_COUNT.fetch_add(1, Relaxed);
///         }
///     }
/// }
///
/// static POOL: Pool<Polled, 1, 4, ABORT, CountingConfig> = Pool::new();
/// POOL.execute(|| ()).unwrap();
/// POOL.poll();
/// assert_eq!(ENDED_COUNT.load(Relaxed), 1);
/// ```
pub trait Config: 'static {
    /// Workers are named `NAME-0`, `NAME-1` and so on.
    const NAME: &'static str = "pool";

    /// The number of workers that start before jobs are queued, and that remain when idle.
    const CORE: usize = ALL_WORKERS;

    /// How long a worker above [`CORE`](Self::CORE) stays idle before it exits.
    const KEEP_ALIVE: Duration = Duration::from_secs(60);

    /// Whether core workers also exit after [`KEEP_ALIVE`](Self::KEEP_ALIVE).
    const CORE_TIMEOUT: bool = false;

    /// How long [`BLOCK`](crate::policy::BLOCK) waits for free capacity. `None` waits indefinitely.
    const BLOCK_TIMEOUT: Option<Duration> = None;

    /// With the `std` feature: how long the exit of the process waits for the pool while no job ends.
    /// The jobs that are left then go to [`on_failure`](Self::on_failure) as one
    /// [`Cause::Unfinished`](crate::Cause::Unfinished).
    const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

    /// A worker's stack size in bytes. `None` is the backend's default.
    const STACK_SIZE: Option<usize> = None;

    /// A worker's priority, where the backend has one. `None` is the backend's default.
    const PRIORITY: Option<u8> = None;

    /// The cores on which each worker may run, as masks in which bit 0 is core 0. The list repeats, so
    /// `&[0b10]` keeps every worker on core 1, and `&[0b01, 0b10]` alternates. An empty list is the
    /// kernel's default.
    #[cfg(feature = "freertos-smp")]
    const AFFINITY: &'static [u32] = &[];

    /// The maximum nesting depth, on one stack, of [forks](crate::Executor::fork) that run inline
    /// because their deque is full. A deeper fork is rejected.
    const MAX_INLINE_DEPTH: usize = 32;

    /// The maximum nesting depth, on one stack, of a [scope](crate::Executor::scope)'s jobs that run
    /// inline. A deeper spawn panics. The default is 32 on bare metal, and otherwise 256.
    const MAX_SCOPE_DEPTH: usize = if cfg!(target_os = "none") { 32 } else { 256 };

    /// Whether async tasks may [await capacity](crate::Executor::execute_async) in a polled pool,
    /// which costs each job a few instructions. A threaded pool always allows it.
    const ASYNC: bool = false;

    /// Called for every event, in the context where it occurs.
    #[inline]
    fn on_event(event: Event) {
        let _ = event;
    }

    /// Called after [`Event::JobEnded`] for an error or panic that is not otherwise observed.
    ///
    /// The default calls [`Failure::report`]. On the `Stepped` backend it then propagates a panic to
    /// the caller, so that the test fails.
    #[inline]
    fn on_failure(failure: &Failure<'_>) {
        failure.report();
        #[cfg(feature = "std")]
        failure.is_unhandled.set(true);
    }

    /// The [`CUSTOM`](crate::policy::CUSTOM) policy: decides what `execute` does and returns when
    /// the pool is full. It runs in the submitter's context.
    ///
    /// ```
    /// # use staticpool::{Admission, Config, Pool, Rejected, Task, backend::Polled};
    /// # use staticpool::policy::{CUSTOM, FullPool};
    /// struct InlinePolicy;
    /// impl Config for InlinePolicy {
    ///     fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
    ///         match pool.stats().ran_on_caller {
    ///             0..10 => pool.run_on_caller(job),
    ///             _ => pool.try_execute(job),
    ///         }
    ///     }
    /// }
    ///
    /// static POOL: Pool<Polled, 1, 1, CUSTOM, InlinePolicy> = Pool::new();
    /// POOL.execute(|| ()).unwrap();
    /// assert_eq!(POOL.execute(|| ()).unwrap(), Admission::RanOnCaller);
    /// ```
    // `J` has no `'static` bound, so a handler cannot downcast it or obtain a second one: the job
    // that it returns is the one that it received. `Job::with_erased` relies on that.
    fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
        const { panic!("the policy CUSTOM needs a handler: define `Config::on_full`") }
        pool.try_execute(job)
    }
}

/// The [`Config`] with every default.
#[derive(Debug)]
pub struct DefaultConfig;

impl Config for DefaultConfig {}
