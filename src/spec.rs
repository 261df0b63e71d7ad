//! A pool's compile-time settings as one type parameter, and the checks on them.

use core::marker::PhantomData;

use crate::backend::{
    Backend, Context, Threads, ThreadsOf, TickSource, Wait, WaitToken, WorkerParts,
};
use crate::config::{ALL_WORKERS, Config};
use crate::hooks::Hooks;
use crate::job::Job;
use crate::layer::forks::Forking;
use crate::layer::{Layer, LayerStorage, rate::TokenBuckets};
use crate::policy::{BLOCK, CALLER_RUNS, CUSTOM, DISCARD_OLDEST};
use crate::util::assertion::assert_at_least;
use crate::util::storage::{Capacity, Count};

/// The settings of an [`Executor`](crate::Executor). Use it as the bound in code that is generic
/// over pools. Only [`Params`] implements it.
///
/// ```
/// use staticpool::{Executor, Pool, Spec, backend::Polled};
///
/// fn get_queue_length<S: Spec>(pool: &Executor<S>) -> usize {
///     pool.stats().queued
/// }
///
/// static POOL: Pool<Polled, 1, 4> = Pool::new();
/// assert_eq!(get_queue_length(&POOL), 0);
/// ```
pub trait Spec: Settings {}

impl<S: Settings> Spec for S {}

/// The [`Spec`] of a [`Pool`](crate::Pool), which describes the parameters.
#[derive(Debug)]
pub struct Params<
    B,
    const WORKERS: usize,
    const QUEUE: usize,
    const POLICY: u8,
    C,
    const WORDS: usize,
    F,
    L,
>(PhantomData<fn() -> (B, C)>, PhantomData<fn() -> (F, L)>);

impl<B, const WORKERS: usize, const QUEUE: usize, const POLICY: u8, C, const WORDS: usize, F, L>
    Settings for Params<B, WORKERS, QUEUE, POLICY, C, WORDS, F, L>
where
    B: Backend,
    C: Config,
    F: Forking,
    L: Layer,
{
    const POLICY: u8 = POLICY;

    type Backend = B;
    type Config = C;
    type Layers = L;
    type Workers = Count<WORKERS>;
    type Queue = Count<QUEUE>;
    type Words = Count<WORDS>;
    type Forks = F::Capacity;
}

/// Users cannot name this trait, which seals [`Spec`].
pub trait Settings: Sized + 'static {
    const POLICY: u8;

    type Backend: Backend;
    type Config: Config;
    type Layers: Layer;
    type Workers: Capacity;
    type Queue: Capacity;
    type Words: Capacity;
    type Forks: Capacity;

    const WORKERS: usize = Self::Workers::COUNT;
    const QUEUE: usize = Self::Queue::COUNT;
    const DEFAULT_CORE_SIZE: usize = match Self::Config::CORE {
        ALL_WORKERS => Self::WORKERS,
        core_size => core_size,
    };

    const HAS_THREADS: bool = HasThreads::<Self>::IS_PRESENT;
    /// Whether starting a worker creates a thread, which can fail.
    const SPAWNS_THREADS: bool = !ThreadsOf::<Self::Backend>::IS_PREALLOCATED;
    /// Whether a submitter can wait for capacity.
    const HAS_WAITERS: bool = Self::HAS_THREADS || Self::Config::ASYNC;
    const HAS_FORKS: bool = Self::Forks::IS_PRESENT;
    const HAS_URGENT: bool = UrgentSlots::<Self>::IS_PRESENT;
    const HAS_TIMERS: bool = TimerSlots::<Self>::IS_PRESENT;
    const HAS_TIMER_SLOTS: bool = TimerSlots::<Self>::COUNT > 0;
    const HAS_RATE_LIMIT: bool = <RateLimits<Self> as TokenBuckets>::Presence::IS_PRESENT;
    const HAS_RESERVATIONS: bool = HasReservations::<Self>::IS_PRESENT;
    const HAS_MONITOR: bool = HasMonitor::<Self>::IS_PRESENT;
    const HAS_DEADLINES: bool = Self::HAS_TIMERS || Self::HAS_RATE_LIMIT;
    /// Whether each job needs a reading of the clock.
    const TIMES_JOBS: bool = Self::HAS_RATE_LIMIT || Self::HAS_MONITOR;

    /// Whether workers only run queued closures and park, until the program does something else
    /// with the pool. `executor/slow_path.rs` then lets the linker drop all other code.
    const HAS_OPTIONAL_SLOW_PATH: bool = !(Self::HAS_DEADLINES
        || Self::HAS_MONITOR
        || Self::HAS_URGENT
        || Self::HAS_FORKS
        || Self::Config::ASYNC
        || Self::SPAWNS_THREADS
        || Self::HAS_THREADS
            && (Self::DEFAULT_CORE_SIZE < Self::WORKERS || Self::Config::CORE_TIMEOUT));
}

pub type JobOf<S> = Job<<S as Settings>::Words>;
pub(crate) type HooksOf<S> = Hooks<<S as Settings>::Config, <S as Settings>::Backend>;
pub type LockOf<S> = <<S as Settings>::Backend as Backend>::Lock;
pub type ClockOf<S> = <<S as Settings>::Backend as Backend>::Clock;
pub type WaitOf<S> = <<S as Settings>::Backend as Backend>::Wait;
pub type ThreadIdOf<S> = <WaitOf<S> as Wait>::ThreadId;
pub type TokenOf<S> = WaitToken<<S as Settings>::Backend>;
pub type HasThreads<S> =
    <<<S as Settings>::Backend as Backend>::Workers as WorkerParts>::HasThreads;
pub type UrgentSlots<S> = <<S as Settings>::Layers as LayerStorage>::Urgent;
pub type TimerSlots<S> = <<S as Settings>::Layers as LayerStorage>::Timers;
pub type RateLimits<S> = <<S as Settings>::Layers as LayerStorage>::RateLimit;
pub type HasDeadlines<S> =
    <TimerSlots<S> as Capacity>::Or<<RateLimits<S> as TokenBuckets>::Presence>;
pub type HasListeners<S> = <HasThreads<S> as Capacity>::Or<TimerSlots<S>>;
pub type HasReservations<S> = <<S as Settings>::Layers as LayerStorage>::Reservations;
pub type HasMonitor<S> = <<S as Settings>::Layers as LayerStorage>::Monitor;

/// Evaluate it in a `const` block, so that each invalid setting is a compile error.
pub const fn check_settings<S: Spec>() {
    let () = S::Layers::CHECK;
    assert!(
        S::WORKERS > 0,
        "a pool needs a worker: set WORKERS to 1 or more"
    );
    assert!(
        S::WORKERS <= u16::MAX as usize,
        "too many worker slots: set WORKERS to 65535 or less"
    );
    assert_at_least(
        S::WORKERS,
        S::DEFAULT_CORE_SIZE,
        "`Config::CORE` is above WORKERS: lower CORE or raise WORKERS to ",
    );
    assert!(
        S::POLICY <= CUSTOM,
        "unknown POLICY: use a constant from `staticpool::policy`"
    );
    assert!(
        S::POLICY != DISCARD_OLDEST || S::QUEUE > 0,
        "DISCARD_OLDEST needs a queue to discard from: set QUEUE to 1 or more"
    );
    assert!(
        S::HAS_THREADS || S::QUEUE > 0,
        "a polled pool has no direct hand-off: set QUEUE to 1 or more"
    );
    assert!(
        S::HAS_THREADS || S::POLICY != BLOCK,
        "a polled backend cannot block: choose a POLICY other than BLOCK"
    );
    assert!(
        !S::HAS_THREADS || WaitOf::<S>::IS_PRESENT && ClockOf::<S>::IS_PRESENT,
        "a backend with threads must block callers and tell the time: set its `Wait` and `Clock`"
    );
    if S::POLICY == CALLER_RUNS || S::HAS_FORKS {
        check_detects_interrupts::<S>();
    }
    assert!(
        !S::HAS_FORKS || S::Forks::COUNT > 0,
        "`Forks<0>` holds nothing: raise its capacity, or use `NoForks`"
    );
    assert!(
        !(S::HAS_RATE_LIMIT || S::HAS_RESERVATIONS) || S::QUEUE > 0,
        "`RateLimit` and `Reservations` need a queue: set QUEUE to 1 or more"
    );
    assert!(
        !(S::HAS_DEADLINES || S::HAS_MONITOR) || ClockOf::<S>::IS_PRESENT,
        "timers, rate limits and monitors need a clock: set `Chip::CLOCK` for a type `Board`, and pass that to the backend, as in `Polled<Board>`"
    );
    assert!(
        !matches!(S::Config::STACK_SIZE, Some(size) if size > ThreadsOf::<S::Backend>::MAX_STACK_SIZE),
        "`Config::STACK_SIZE` is more than a slot holds: raise the backend's STACK parameter"
    );
    let mut name = S::Config::NAME.as_bytes();
    while let [first, rest @ ..] = name {
        assert!(
            *first != 0,
            "`Config::NAME` must not contain a NUL character"
        );
        name = rest;
    }
}

pub const fn check_detects_interrupts<S: Spec>() {
    assert!(
        <S::Backend as Backend>::Context::DETECTS_INTERRUPTS,
        "CALLER_RUNS and forks must know whether their caller is an interrupt: set `Chip::INTERRUPT`"
    );
}
