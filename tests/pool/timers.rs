//! Delayed closures, deadlines and clocks.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use staticpool::backend::{Chip, Clock, Counter, ManualClock, Polled, Std, Stepped};
use staticpool::layer::{Timers, Urgent};
use staticpool::policy::{ABORT, CALLER_RUNS};
use staticpool::{DefaultConfig, Event, Instant, NoForks, Pool, Reason, Tracked, Unrun};

use crate::support::{
    EventLog, JobProbe, Latch, LayeredPool, MILLISECOND, ZeroCoreConfig, define_recording_config,
    get_rejection_reason, leak_value, to_millis, wait_until,
};

#[test]
fn delayed_jobs_run_in_deadline_then_fifo_order_and_never_early() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..if cfg!(miri) { 2 } else { 50 } {
        let pool = leak_value(LayeredPool::<Stepped, 1, 3, Timers<16>>::new());
        let run_log = leak_value(EventLog::new());
        let mut expected = Vec::from_iter((0..16u32).map(|id| (random.u32(0..8), id)));
        for &(delay, id) in &expected {
            let job = move || run_log.push((to_millis(pool.now()) as u32, id));
            pool.execute_after(MILLISECOND * delay, job).unwrap();
        }
        expected.sort();
        while let Some(deadline) = pool.next_deadline() {
            if let Some(time_before_deadline) =
                (deadline - pool.now()).checked_sub(Duration::from_nanos(1))
            {
                pool.advance(time_before_deadline);
                assert_eq!(pool.poll(), 0);
                pool.advance(Duration::from_nanos(1));
            }
            assert_ne!(pool.poll(), 0);
        }
        assert_eq!(run_log.get_entries(), expected);
    }
}

#[test]
fn full_timer_layer_rejects_job_until_removal_frees_slot() {
    static POOL: LayeredPool<Stepped, 1, 1, Timers<1>, CALLER_RUNS> = Pool::new();
    static OUTCOMES: EventLog<Result<(), Unrun>> = EventLog::new();
    let job = |outcome| OUTCOMES.push(outcome);
    POOL.execute_after(Duration::MAX, Tracked { id: 1, job })
        .unwrap();
    assert_eq!(
        get_rejection_reason(POOL.execute_after(MILLISECOND, || ())),
        Some(Reason::Full)
    );
    assert!(POOL.remove(1) && POOL.execute_after(MILLISECOND, || ()).is_ok());
    assert_eq!(OUTCOMES.get_entries(), [Err(Unrun::Removed)]);
}

#[test]
fn due_closure_needs_no_queue_slot_and_precedes_later_submissions() {
    static POOL: LayeredPool<Stepped, 1, 2, Timers<1>> = Pool::new();
    static RUN_ORDER: EventLog<&str> = EventLog::new();
    POOL.execute_after(MILLISECOND, RUN_ORDER.create_job("due"))
        .unwrap();
    POOL.execute(|| assert!(POOL.execute(RUN_ORDER.create_job("late")).is_ok()))
        .unwrap();
    POOL.execute(RUN_ORDER.create_job("queued")).unwrap();
    POOL.advance(MILLISECOND);
    assert_eq!((POOL.poll(), POOL.stats().failed), (4, 0));
    assert_eq!(RUN_ORDER.get_entries(), ["queued", "due", "late"]);
}

#[test]
fn delayed_closure_can_reuse_its_own_slot() {
    static POOL: LayeredPool<Stepped, 1, 1, Timers<1>> = Pool::new();
    fn resubmit_job() {
        POOL.execute_after(MILLISECOND, resubmit_job).unwrap();
    }
    resubmit_job();
    for _ in 0..3 {
        POOL.advance(MILLISECOND);
        assert_eq!((POOL.poll(), POOL.stats().failed), (1, 0));
    }
}

#[test]
fn layers_store_jobs_of_pool_job_size() {
    type Layers = (Timers<1>, Urgent<1>);
    static POOL: Pool<Stepped, 1, 1, ABORT, DefaultConfig, 8, NoForks, Layers> = Pool::new();
    static SUMS: EventLog<usize> = EventLog::new();
    let words = [1; 8];
    let job = move || SUMS.push(words.iter().sum());
    assert!(POOL.execute_after(Duration::ZERO, job).is_ok() && POOL.execute_urgent(job).is_ok());
    assert_eq!((POOL.poll(), SUMS.get_entries()), (2, vec![8, 8]));
}

#[test]
fn remove_takes_earliest_delayed_closure_with_id() {
    static POOL: LayeredPool<Stepped, 1, 1, Timers<3>> = Pool::new();
    static REMOVED: EventLog<u32> = EventLog::new();
    for delay in [3, 1, 2] {
        let job = move |_| REMOVED.push(delay);
        POOL.execute_after(MILLISECOND * delay, Tracked { id: 7, job })
            .unwrap();
    }
    while POOL.remove(7) {}
    assert_eq!(
        (REMOVED.get_entries(), POOL.next_deadline()),
        (vec![1, 2, 3], None)
    );
}

#[test]
fn one_worker_remains_for_deadline_even_when_it_moves_earlier() {
    static POOL: LayeredPool<Std<ManualClock>, 2, 2, Timers<2>, ABORT, ZeroCoreConfig> =
        Pool::new();
    static RUN_LOG: EventLog<u64> = EventLog::new();
    let job = || RUN_LOG.push(to_millis(POOL.now()));
    POOL.execute_after(MILLISECOND * 100, job).unwrap();
    POOL.advance(MILLISECOND);
    POOL.execute_after(MILLISECOND * 2, job).unwrap();
    for (step, completed, workers) in [(1, 0, 1), (1, 1, 1), (96, 1, 1), (1, 2, 0)] {
        POOL.advance(MILLISECOND * step);
        wait_until(|| (POOL.stats().completed, POOL.stats().workers) == (completed, workers));
    }
    assert_eq!(RUN_LOG.get_entries(), [3, 100]);
}

#[test]
fn only_one_idle_worker_parks_with_timeout() {
    static TIMED_PARK_COUNT: AtomicUsize = AtomicUsize::new(0);
    struct FrozenClock;
    impl Clock for FrozenClock {
        const NEW: Self = Self;
        const IS_REAL: bool = false;
        fn now(&self) -> Duration {
            Duration::ZERO
        }
        fn real_time_until(&self, deadline: Duration) -> Option<Duration> {
            assert_eq!(deadline, MILLISECOND * 500);
            TIMED_PARK_COUNT.fetch_add(1, SeqCst);
            None
        }
    }
    static POOL: LayeredPool<Std<FrozenClock>, 4, 2, Timers<4>> = Pool::new();
    assert_eq!(POOL.prestart(), 4);
    POOL.execute_after(MILLISECOND * 500, || ()).unwrap();
    wait_until(|| TIMED_PARK_COUNT.load(SeqCst) > 0);
    (1..4).for_each(|offset| {
        assert!(
            POOL.execute_after(MILLISECOND * 500 + MILLISECOND * offset, || ())
                .is_ok()
        )
    });
    assert_eq!(POOL.shutdown_now().len(), 4);
    wait_until(|| POOL.is_terminated());
    // The wakeup that started the timer owner may end its first timed park.
    assert!(TIMED_PARK_COUNT.load(SeqCst) <= 2);
}

#[test]
fn delayed_jobs_run_on_time_after_shutdown_and_are_returned_by_shutdown_now() {
    static POOL: LayeredPool<Std<ManualClock>, 2, 2, Timers<2>> = Pool::new();
    let probes = JobProbe::create_probes(2);
    POOL.execute_after(MILLISECOND, probes[0].create_job())
        .unwrap();
    POOL.execute_after(MILLISECOND * 9, probes[1].create_job())
        .unwrap();
    assert!(POOL.is_idle());
    POOL.shutdown();
    assert_eq!(
        get_rejection_reason(POOL.execute_after(MILLISECOND, || ())),
        Some(Reason::ShutDown)
    );
    POOL.advance(MILLISECOND);
    wait_until(|| POOL.stats().completed == 1);
    assert!(!POOL.is_terminated());
    assert_eq!(POOL.shutdown_now().len(), 1);
    wait_until(|| POOL.is_terminated());
    assert_eq!(
        (probes[0].get_counts(), probes[1].get_counts()),
        ((1, 1), (0, 1))
    );
}

#[test]
fn poller_is_notified_once_of_earlier_deadline() {
    static POOL: LayeredPool<Stepped, 1, 2, Timers<4>> = Pool::new();
    let submit_delayed =
        |delay| Stepped::interrupt(|| POOL.execute_after(MILLISECOND * delay, || ()).unwrap());
    submit_delayed(10);
    assert!(POOL.needs_poll());
    assert_eq!(
        POOL.next_deadline(),
        Some(Instant::START + MILLISECOND * 10)
    );
    submit_delayed(20);
    assert!(!POOL.needs_poll());
    submit_delayed(5);
    assert!(POOL.needs_poll() && POOL.poll() == 0 && !POOL.needs_poll());
    POOL.advance(MILLISECOND * 7);
    assert_eq!(POOL.next_deadline(), Some(POOL.now()));
}

#[test]
fn coarse_counter_never_expires_timer_early_when_it_wraps() {
    static NANOS: AtomicU64 = AtomicU64::new(0);
    const TICK_RATE: u64 = 32_768;
    fn read_ticks() -> u64 {
        NANOS.load(SeqCst) * TICK_RATE / 1_000_000_000
    }
    static UPTIME: Counter = Counter::new(|| read_ticks() % 256, TICK_RATE as u32, 8);
    struct Board;
    impl Chip for Board {
        const CLOCK: Option<fn() -> &'static Counter> = Some(|| &UPTIME);
    }
    static POOL: LayeredPool<Polled<Board>, 1, 1, Timers<1>> = Pool::new();

    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..if cfg!(miri) { 20 } else { 500 } {
        let (idle_nanos, delay) = (random.u64(..20_000_000), random.u64(1..50_000_000));
        let start_time = NANOS.fetch_add(idle_nanos, SeqCst) + idle_nanos;
        POOL.execute_after(Duration::from_nanos(delay), || ())
            .unwrap();
        while POOL.poll() == 0 {
            let alarm_tick = read_ticks() + UPTIME.ticks_until(POOL.next_deadline().unwrap());
            NANOS.store((alarm_tick * 1_000_000_000).div_ceil(TICK_RATE), SeqCst);
        }
        let wait_nanos = NANOS.load(SeqCst) - start_time;
        assert!((delay..delay + 2 * 30_518).contains(&wait_nanos));
    }
}

#[test]
fn pool_is_not_idle_when_timer_is_due_and_not_polled() {
    static POOL: LayeredPool<Stepped, 1, 1, Timers<1>> = Pool::new();
    POOL.execute_after(MILLISECOND, || ()).unwrap();
    POOL.advance(MILLISECOND);
    assert!(!POOL.is_idle());
    assert_eq!(POOL.poll(), 1);
}

#[test]
fn timer_owner_does_not_expire_when_other_worker_is_busy() {
    define_recording_config!(ZeroKeepAlive {
        const CORE_TIMEOUT: bool = true;
        const KEEP_ALIVE: Duration = Duration::ZERO;
    });
    static POOL: LayeredPool<Std<ManualClock>, 2, 2, Timers<1>, ABORT, ZeroKeepAlive> = Pool::new();
    let latch = Latch::new();
    POOL.execute(latch.create_blocking_job()).unwrap();
    POOL.execute_after(MILLISECOND * 9, latch.create_blocking_job())
        .unwrap();
    (0..3).for_each(|_| POOL.advance(MILLISECOND));
    let has_stopped = |event: &Event| matches!(event, Event::WorkerStopped(_));
    assert!(POOL.stats().workers == 2 && !EVENTS.get_entries().iter().any(has_stopped));
    latch.release();
}

#[test]
fn due_closures_start_worker_above_core_when_core_worker_is_blocked() {
    struct OneCoreConfig;
    impl staticpool::Config for OneCoreConfig {
        const CORE: usize = 1;
    }
    static POOL: LayeredPool<Std, 2, 1, Timers<2>, { staticpool::policy::ABORT }, OneCoreConfig> =
        Pool::new();
    let latch = Latch::new();
    POOL.execute(latch.create_blocking_job()).unwrap();
    (0..2).for_each(|_| _ = POOL.execute_after(MILLISECOND, || ()).unwrap());
    wait_until(|| POOL.stats().completed == 2);
    assert_eq!(POOL.stats().workers, 2);
    latch.release();
}
