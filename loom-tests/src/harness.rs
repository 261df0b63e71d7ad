//! What every model shares: a pool, jobs whose outcomes are checked, and a clock.
//!
//! The bookkeeping uses `std`'s primitives, which loom cannot see, so it adds neither branches nor
//! ordering that could hide a fault.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::Mutex;
use std::time::Duration;

use loom::sync::Notify;
pub use loom::thread::spawn;
use staticpool::backend::{Clock, Std};
use staticpool::policy::FullPool;
use staticpool::{
    Admission, Config, Event, Executor, Failure, NoForks, Pool, Reason, Rejected, Spec, Task,
};

use crate::backends::stop_preallocated_threads;

pub const NO_TIMEOUT: Duration = Duration::MAX;
/// A timeout that can expire at any point of a model.
pub const SHORT_TIMEOUT: Duration = Duration::from_secs(1);
/// A delay that never ends, although its deadline is finite.
pub const LONG_DELAY: Duration = Duration::from_secs(5000);

/// Advances to any deadline below 1000 times `SHORT_TIMEOUT` for which a thread parks. It never
/// reaches a later one.
pub struct AutoAdvanceClock;

impl Clock for AutoAdvanceClock {
    const NEW: Self = Self;
    // Disables wake batching, whose timeout would hide a lost wakeup.
    const IS_REAL: bool = false;

    fn now(&self) -> Duration {
        get_time()
    }

    fn real_time_until(&self, deadline: Duration) -> Option<Duration> {
        (deadline < SHORT_TIMEOUT * 1000).then(|| {
            advance_time_to(deadline);
            SHORT_TIMEOUT
        })
    }
}

pub fn get_time() -> Duration {
    TIME.get()
}

/// It wakes no thread, so `time` must be below the limit of [`AutoAdvanceClock`].
pub fn advance_time_to(time: Duration) {
    TIME.set(time.max(TIME.get()));
}

pub struct ModelConfig<const CORE: usize, const EXPIRES: bool = false>;

impl<const CORE: usize, const EXPIRES: bool> Config for ModelConfig<CORE, EXPIRES> {
    const CORE: usize = CORE;
    const KEEP_ALIVE: Duration = if EXPIRES { SHORT_TIMEOUT } else { NO_TIMEOUT };
    const STACK_SIZE: Option<usize> = Some(1 << 13);

    fn on_event(event: Event) {
        EVENTS.with_borrow_mut(|events| events.push(event));
        if let (Event::WorkerStopped(_), Some(latch)) = (event, WORKER_EXIT_LATCH.get()) {
            latch.release();
        }
    }

    fn on_failure(failure: &Failure<'_>) {
        FAILURE.set(Some(failure.to_string()));
    }

    fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
        pool.try_execute(job)
    }
}

pub type ModelPool<
    const WORKERS: usize,
    const QUEUE: usize,
    const POLICY: u8,
    C,
    F = NoForks,
    L = (),
> = Pool<Std<AutoAdvanceClock>, WORKERS, QUEUE, POLICY, C, 3, F, L>;

// loom runs all the threads of a model on one real thread.
thread_local! {
    static SCHEDULE_COUNT: Cell<usize> = Cell::default();
    static TIME: Cell<Duration> = Cell::default();
    static WORKER_EXIT_LATCH: Cell<Option<&'static Latch>> = Cell::default();
    static EVENTS: RefCell<Vec<Event>> = RefCell::default();
    static FAILURE: Cell<Option<String>> = Cell::default();
    static JOB_PROBES: RefCell<Vec<JobProbe>> = RefCell::default();
    static ALLOCATIONS: RefCell<Vec<Box<dyn Any>>> = RefCell::default();
}

#[derive(Debug, Default)]
struct JobProbe {
    run_count: usize,
    drop_count: usize,
}

/// A capture whose drop is counted.
struct DropCounter(usize);

impl Drop for DropCounter {
    fn drop(&mut self) {
        JOB_PROBES.with_borrow_mut(|probes| probes[self.0].drop_count += 1);
    }
}

/// Returns a job that runs `body`, and whose runs and drops are counted.
pub fn create_job_with(body: impl FnOnce() + Send) -> impl FnOnce() + Send {
    let drop_counter = JOB_PROBES.with_borrow_mut(|probes| {
        probes.push(JobProbe::default());
        DropCounter(probes.len() - 1)
    });
    move || {
        let drop_counter = drop_counter;
        JOB_PROBES.with_borrow_mut(|probes| probes[drop_counter.0].run_count += 1);
        body();
    }
}

pub fn create_job() -> impl FnOnce() + Send {
    create_job_with(|| ())
}

/// Runs a rejected job, as its submitter would.
pub fn run_if_rejected(
    result: Result<Admission, Rejected<impl FnOnce()>>,
) -> Result<Admission, Reason> {
    result.map_err(|rejected| {
        (rejected.job)();
        rejected.reason
    })
}

pub fn count_events(predicate: impl Fn(&Event) -> bool) -> usize {
    EVENTS.with_borrow(|events| events.iter().filter(|event| predicate(event)).count())
}

/// Stores `value` for the rest of this run of the model.
pub fn allocate_for_run<T: 'static>(value: T) -> &'static T {
    ALLOCATIONS.with_borrow_mut(|allocations| {
        allocations.push(Box::new(value));
        let value: *const T = allocations.last().unwrap().downcast_ref().unwrap();
        // SAFETY: `ALLOCATIONS` is cleared only once every thread of this run has ended.
        unsafe { &*value }
    })
}

/// Blocks one thread until another releases it.
pub struct Latch(Notify, Mutex<bool>);

impl Latch {
    pub fn new() -> &'static Self {
        allocate_for_run(Self(Notify::new(), Mutex::new(false)))
    }

    /// Returns a latch that the next worker to exit releases.
    pub fn for_worker_exit() -> &'static Self {
        let latch = Self::new();
        WORKER_EXIT_LATCH.set(Some(latch));
        latch
    }

    pub fn release(&self) {
        *self.1.lock().unwrap() = true;
        self.0.notify();
    }

    pub fn wait(&self) {
        while !*self.1.lock().unwrap() {
            self.0.wait();
        }
    }

    pub fn create_blocking_job(&'static self) -> impl FnOnce() + Send {
        create_job_with(|| self.wait())
    }
}

/// Runs `model` under every schedule with at most `preemption_bound` preemptions. loom fails a run
/// that hangs.
pub fn explore_schedules(preemption_bound: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemption_bound);
    builder.max_branches = 5000;
    builder.check(move || {
        SCHEDULE_COUNT.set(SCHEDULE_COUNT.get() + 1);
        WORKER_EXIT_LATCH.take();
        ALLOCATIONS.take();
        JOB_PROBES.take();
        EVENTS.take();
        TIME.take();
        staticpool::prepare_for_loom();
        model();
        assert_eq!(FAILURE.take(), None);
    });
    println!("{} schedules", SCHEDULE_COUNT.take());
}

/// [`explore_schedules`] for a pool with threads. Each run ends with a shutdown, and with checks of
/// the events, the statistics and every job's outcome.
pub fn check_model<S: Spec>(preemption_bound: usize, model: fn(&'static Executor<S>)) {
    explore_schedules(preemption_bound, move || {
        let pool = allocate_for_run(Executor::new());
        model(pool);

        // Before the shutdown, which would wake a worker whose wakeup was lost.
        assert!(pool.await_idle(NO_TIMEOUT));
        // The models in `shutdown` explore this part.
        loom::skip_branch();
        pool.shutdown();
        assert!(pool.await_termination(NO_TIMEOUT));
        stop_preallocated_threads();

        let stats = pool.stats();
        assert_eq!(
            (stats.queued, stats.held, stats.active, stats.blocked),
            (0, 0, 0, 0)
        );
        // Forks emit the same events, but `completed` excludes them.
        let worker_run_count = count_events(
            |event| matches!(event, Event::JobStarting(worker) if worker.slot.is_some()),
        );
        assert!(
            (stats.completed..=stats.completed + stats.forked).contains(&worker_run_count),
            "{worker_run_count} runs, {stats:?}"
        );
        assert!(
            stats.peak_queued <= S::QUEUE && stats.peak_workers <= S::WORKERS,
            "{stats:?}"
        );
        assert_eq!(count_events(|event| *event == Event::Terminated), 1);
        let started_count = count_events(|event| matches!(event, Event::WorkerStarted(_)));
        assert_eq!(
            count_events(|event| matches!(event, Event::WorkerStopped(_))),
            started_count
        );
        JOB_PROBES.with_borrow(|probes| {
            assert!(
                probes
                    .iter()
                    .all(|probe| probe.run_count <= 1 && probe.drop_count == 1),
                "{probes:?}"
            );
            let unexecuted_count = probes.iter().filter(|probe| probe.run_count == 0).count();
            assert_eq!(
                unexecuted_count,
                stats.discarded + stats.evicted,
                "{probes:?}"
            );
        });
    });
}
