//! Every kind of job, policy and shutdown at once, with panics in jobs, hooks and destructors.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};
use std::{pin::pin, thread, time::Duration};

use fastrand::Rng;
use staticpool::handle::{Cancel, Slots};
use staticpool::layer::{Monitor, RateLimit, Reservations, Timers, Urgent};
use staticpool::policy::{ABORT, BLOCK, CALLER_RUNS, CUSTOM, DISCARD, DISCARD_OLDEST, FullPool};
use staticpool::{Admission, Config, Event, Failure, Forks, Lane, Pool, Rejected};
use staticpool::{Scheduled, Task, TimedLane, Tracked, Work, backend::Std, task::AsyncTask};

use crate::support::{TEST_TIMEOUT, leak_value};

const PRODUCER_COUNT: usize = 3;
const JOBS_PER_PRODUCER: usize = 400;
const SHUTDOWN_KIND_COUNT: u64 = 5;

/// Unlike `panic!`, this prints nothing.
fn raise_panic() -> ! {
    resume_unwind(Box::new("an injected panic"))
}

struct PanickingHooks;

impl PanickingHooks {
    fn panic_sometimes() {
        static CALL_COUNT: AtomicUsize = AtomicUsize::new(0);
        if CALL_COUNT.fetch_add(1, SeqCst).is_multiple_of(7) {
            raise_panic();
        }
    }
}

impl Config for PanickingHooks {
    const CORE: usize = 1;
    const KEEP_ALIVE: Duration = Duration::from_micros(50);

    fn on_event(_: Event) {
        Self::panic_sometimes();
    }

    fn on_failure(_: &Failure<'_>) {
        Self::panic_sometimes();
    }

    fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
        pool.execute_timeout(job, Duration::from_micros(30))
            .or_else(|rejected| pool.run_on_caller(rejected.job))
    }
}

type Layers = (
    Urgent<2>,
    Timers<4>,
    RateLimit<50, 1, 8>,
    Reservations,
    Monitor<1>,
);
type MixedPool<const POLICY: u8> = Pool<Std, 3, 6, POLICY, PanickingHooks, 4, Forks<2>, Layers>;

/// What the pool has promised for a job.
mod promise {
    /// It was rejected, discarded, removed or cancelled.
    pub const NO_RUN: u8 = 1;
    pub const RUN: u8 = 2;
    pub const RUN_UNLESS_EVICTED: u8 = 3;
}
use promise::*;

#[derive(Default)]
struct Probe {
    promise: AtomicU8,
    run_count: AtomicU8,
    drop_count: AtomicU8,
}

impl Probe {
    /// Records the result of a submission. `promise` applies if the job was queued.
    fn record_result<J>(&self, promise: u8, result: Result<Admission, Rejected<J>>) {
        let promise = match result {
            Ok(Admission::Accepted | Admission::EvictedOldest) => promise,
            Ok(Admission::RanOnCaller) => RUN,
            Ok(Admission::Discarded) | Err(_) => NO_RUN,
        };
        self.promise.store(promise, SeqCst);
        _ = catch_unwind(AssertUnwindSafe(|| drop(result)));
    }
}

struct Capture {
    probe: &'static Probe,
    /// 0 panics in the job, and 1 in the destructor.
    behavior: u8,
}

impl Capture {
    fn run_job(self) {
        self.probe.run_count.fetch_add(1, SeqCst);
        if self.behavior == 0 {
            raise_panic();
        }
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.probe.drop_count.fetch_add(1, SeqCst);
        if self.behavior == 1 && !thread::panicking() {
            raise_panic();
        }
    }
}

struct Fixture<const POLICY: u8> {
    pool: &'static MixedPool<POLICY>,
    lane: &'static Lane<(), 4>,
    timed_lane: &'static TimedLane<(), 4, RateLimit<20, 1>>,
    task: &'static AsyncTask<64>,
    slots: &'static Slots<Std, (), 8>,
    /// It counts its runs.
    item: &'static Work<AtomicUsize>,
    new_run_count: AtomicUsize,
    cancelled_count: AtomicUsize,
    submitted_count: AtomicUsize,
}

impl<const POLICY: u8> Fixture<POLICY> {
    fn submit_job(&'static self, probe: &'static Probe, rng: &mut Rng) {
        let pool = self.pool;
        let capture = Capture {
            probe,
            behavior: rng.u8(..10),
        };
        let delay = Duration::from_micros(rng.u64(..400));
        let kind = rng.u8(..14);
        match kind {
            0 => probe.record_result(RUN_UNLESS_EVICTED, pool.execute(|| capture.run_job())),
            1 => probe.record_result(
                RUN_UNLESS_EVICTED,
                pool.execute_fallible(|| Err((capture.run_job(), "an injected error"))),
            ),
            2 => probe.record_result(
                RUN_UNLESS_EVICTED,
                pool.execute_timeout(|| capture.run_job(), delay),
            ),
            3 => probe.record_result(RUN, pool.execute_urgent(|| capture.run_job())),
            4 => probe.record_result(RUN, pool.execute_after(delay, || capture.run_job())),
            5 => probe.record_result(RUN, self.lane.execute(|()| capture.run_job())),
            6 => {
                let id = std::ptr::from_ref(probe).addr();
                let job = |result: Result<(), _>| {
                    if result.is_ok() {
                        capture.run_job();
                    }
                };
                probe.record_result(RUN_UNLESS_EVICTED, pool.execute_task(Tracked { id, job }));
                if rng.bool() && pool.remove(id) {
                    probe.promise.store(NO_RUN, SeqCst);
                }
            }
            7 => match pool.reserve(1) {
                Ok(mut reservation) => probe.record_result(
                    RUN_UNLESS_EVICTED,
                    reservation.execute(|| capture.run_job()),
                ),
                Err(_) => {
                    probe.record_result(RUN_UNLESS_EVICTED, pool.try_execute(|| capture.run_job()))
                }
            },
            8 => {
                let mut future = pin!(pool.execute_async(|| capture.run_job()));
                loop {
                    match future
                        .as_mut()
                        .poll(&mut Context::from_waker(Waker::noop()))
                    {
                        Poll::Ready(result) => {
                            break probe.record_result(RUN_UNLESS_EVICTED, result);
                        }
                        Poll::Pending => thread::yield_now(),
                    }
                }
            }
            9 => {
                // The promise is for the parent until that runs, and then for its fork.
                probe.promise.store(RUN, SeqCst);
                let fork = move || {
                    probe.record_result(RUN_UNLESS_EVICTED, pool.fork(|| capture.run_job()))
                };
                if let result @ Err(_) = pool.execute_urgent(fork) {
                    probe.record_result(NO_RUN, result);
                }
            }
            10 => {
                probe.promise.store(RUN, SeqCst);
                _ = catch_unwind(AssertUnwindSafe(|| {
                    pool.scope(|scope| scope.spawn(|| capture.run_job()))
                }));
            }
            11 => probe.record_result(
                RUN,
                self.timed_lane
                    .execute_after(delay * rng.u32(..2), |()| capture.run_job()),
            ),
            12 => probe.record_result(
                RUN,
                self.task
                    .spawn(async { capture.run_job() })
                    .map(|_| Admission::Accepted),
            ),
            _ => self.submit_with_handle(capture, rng),
        }
        let scheduled = match kind % 4 {
            0 => self.item.submit().ok(),
            1 => self.item.reschedule(delay).ok(),
            _ => None,
        };
        self.new_run_count
            .fetch_add((scheduled == Some(Scheduled::New)).into(), SeqCst);
        self.submitted_count.fetch_add(1, SeqCst);
    }

    fn submit_with_handle(&self, capture: Capture, rng: &mut Rng) {
        let probe = capture.probe;
        let handle = match self.pool.submit(self.slots, |_| capture.run_job()) {
            Ok(handle) => handle,
            Err(rejected) => return probe.record_result(NO_RUN, Err(rejected)),
        };
        let is_discarded = handle.status() == staticpool::handle::Status::Discarded;
        probe.promise.store(
            if POLICY == DISCARD && is_discarded {
                NO_RUN
            } else {
                RUN_UNLESS_EVICTED
            },
            SeqCst,
        );
        match rng.u8(..4) {
            0 => _ = handle.join(),
            1 => handle.on_complete(|_| raise_panic_if_on_worker()),
            2 if handle.cancel() == Cancel::Removed => {
                probe.promise.store(NO_RUN, SeqCst);
                self.cancelled_count.fetch_add(1, SeqCst);
            }
            _ => {}
        }
    }

    /// Returns whether the unstarted jobs were dropped.
    fn shut_down_pool(&self, kind: u64) -> bool {
        match kind {
            0 => self.pool.shutdown(),
            1 => drop(self.pool.drain_on_drop()),
            2 => self
                .pool
                .shutdown_and_take_delayed()
                .for_each(|job| job.run()),
            3 => self.pool.shutdown_now().for_each(|job| job.run()),
            _ => drop(self.pool.shutdown_now()),
        }
        kind > 3
    }
}

/// A callback that runs at once panics into the caller of `on_complete`.
fn raise_panic_if_on_worker() {
    if thread::current()
        .name()
        .is_some_and(|name| name.starts_with("pool-"))
    {
        raise_panic();
    }
}

fn run_mixed_case<const POLICY: u8>(seed: u64) {
    let pool = leak_value(MixedPool::<POLICY>::new());
    let fixture = leak_value(Fixture {
        pool,
        lane: leak_value(Lane::new(pool, ())),
        timed_lane: leak_value(TimedLane::new(pool, ())),
        task: leak_value(AsyncTask::new(pool)),
        slots: leak_value(Slots::new()),
        item: leak_value(Work::with(pool, AtomicUsize::new(0), |item| {
            if item.data().fetch_add(1, SeqCst).is_multiple_of(5) {
                raise_panic();
            }
        })),
        new_run_count: AtomicUsize::new(0),
        cancelled_count: AtomicUsize::new(0),
        submitted_count: AtomicUsize::new(0),
    });
    let periodic_item = leak_value(Work::new(pool, |_| PanickingHooks::panic_sometimes()));
    periodic_item
        .submit_at_fixed_rate(Duration::ZERO, Duration::from_micros(300))
        .unwrap();
    let probes: &[Probe] =
        Vec::from_iter((0..PRODUCER_COUNT * JOBS_PER_PRODUCER).map(|_| Probe::default())).leak();

    let mut rng = Rng::with_seed(seed);
    let drops_unstarted = thread::scope(|scope| {
        for partition in probes.chunks(JOBS_PER_PRODUCER) {
            let mut rng = rng.fork();
            scope.spawn(move || {
                partition
                    .iter()
                    .for_each(|probe| fixture.submit_job(probe, &mut rng))
            });
        }
        let shutdown_count = rng.usize(probes.len() / 2..probes.len());
        while fixture.submitted_count.load(SeqCst) < shutdown_count {
            let max = rng.usize(1..=3);
            pool.resume();
            match rng.u8(..6) {
                0 => pool.pause(),
                1 => _ = pool.interrupt_blocked(),
                2 => _ = pool.supervise(),
                _ => pool.resize(rng.usize(..=max), max).unwrap(),
            }
            thread::sleep(Duration::from_micros(100));
        }
        fixture.shut_down_pool(seed % SHUTDOWN_KIND_COUNT)
    });
    let case = format!("policy {POLICY}, seed {seed}");
    assert!(pool.await_termination(TEST_TIMEOUT), "{case}: {pool:?}");

    let mut evicted_count = 0;
    for (index, probe) in probes.iter().enumerate() {
        let run_count = probe.run_count.load(SeqCst);
        assert_eq!(
            probe.drop_count.load(SeqCst),
            1,
            "{case}: drops of job {index}"
        );
        match (probe.promise.load(SeqCst), run_count) {
            (NO_RUN, 0) | (RUN | RUN_UNLESS_EVICTED, 1) => {}
            (RUN | RUN_UNLESS_EVICTED, 0) if drops_unstarted => {}
            (RUN_UNLESS_EVICTED, 0) => evicted_count += 1,
            (promise, _) => {
                panic!("{case}: job {index} has promise {promise} and {run_count} runs")
            }
        }
    }
    let stats = pool.stats();
    assert_eq!(
        (stats.active, stats.queued, stats.held),
        (0, 0, 0),
        "{case}"
    );
    let item_run_count = fixture.item.data().load(SeqCst);
    let missing_run_count = fixture
        .new_run_count
        .load(SeqCst)
        .checked_sub(item_run_count);
    assert!(
        missing_run_count.is_some_and(|count| count <= drops_unstarted.into()),
        "{case}: {missing_run_count:?}"
    );
    if !drops_unstarted {
        // A job can be evicted while it is being cancelled.
        let expected = evicted_count..=evicted_count + fixture.cancelled_count.load(SeqCst);
        assert!(
            expected.contains(&stats.evicted),
            "{case}: {expected:?}, {stats:?}"
        );
    }
}

#[test]
fn stress_every_kind_of_job_has_one_outcome_and_one_drop() {
    let seed_count = std::env::var("STATICPOOL_SEED_COUNT")
        .map_or(2 * SHUTDOWN_KIND_COUNT, |count| count.parse().unwrap());
    for seed in 0..seed_count {
        run_mixed_case::<ABORT>(seed);
        run_mixed_case::<CALLER_RUNS>(seed);
        run_mixed_case::<DISCARD>(seed);
        run_mixed_case::<DISCARD_OLDEST>(seed);
        run_mixed_case::<BLOCK>(seed);
        run_mixed_case::<CUSTOM>(seed);
    }
}
