//! Jobs that fork jobs.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use staticpool::backend::{Backend, Polled, Std, Stepped};
use staticpool::{Admission, Config, DefaultConfig, Forks, Pool, Reason, policy::ABORT};

use crate::support::{
    EventLog, JobProbe, Latch, TEST_TIMEOUT, define_recording_config, get_rejection_reason,
    leak_value, wait_until,
};

type ForkingPool<B, const WORKERS: usize, const FORKS: usize, C = DefaultConfig> =
    Pool<B, WORKERS, 4, ABORT, C, 3, Forks<FORKS>>;

#[test]
fn owner_pops_newest_fork_and_runs_fork_inline_when_deque_is_full() {
    fn assert_fork_order<B: Backend>() {
        let (pool, run_order) = (
            leak_value(ForkingPool::<B, 1, 2>::new()),
            leak_value(EventLog::new()),
        );
        let parent = move || {
            let admissions = [0, 1, 2].map(|id| pool.fork(run_order.create_job(id)).unwrap());
            assert_eq!(
                admissions,
                [
                    Admission::Accepted,
                    Admission::Accepted,
                    Admission::RanOnCaller
                ]
            );
        };
        pool.execute(parent).unwrap();
        pool.shutdown();
        assert!(pool.poll_one() && !pool.is_idle() && !pool.is_terminated());
        assert_eq!(pool.poll(), 2);
        assert_eq!(run_order.get_entries(), [2, 1, 0]);
        let stats = pool.stats();
        assert_eq!(
            (stats.forked, stats.steals, stats.completed, stats.failed),
            (3, 0, 1, 0)
        );
        assert!(pool.is_terminated());
    }
    assert_fork_order::<Polled>();
    assert_fork_order::<Stepped>();
}

#[test]
fn forks_are_stolen_oldest_first_when_owner_is_busy() {
    for is_thief_idle in [false, true] {
        let (pool, run_order) = (
            leak_value(ForkingPool::<Std, 2, 8>::new()),
            leak_value(EventLog::new()),
        );
        if is_thief_idle {
            assert_eq!(pool.prestart(), 2);
        }
        let latch = Latch::new();
        let parent = move || {
            (0..5).for_each(|id| assert!(pool.fork(run_order.create_job(id)).is_ok()));
            latch.wait();
        };
        pool.execute(parent).unwrap();
        wait_until(|| run_order.get_entries().len() == 5);
        assert_eq!(
            (run_order.get_entries(), pool.stats().steals),
            (vec![0, 1, 2, 3, 4], 5)
        );
        latch.release();
    }
}

#[test]
fn worker_steals_when_it_becomes_idle_or_core_is_raised() {
    static POOL: ForkingPool<Std, 3, 8> = Pool::new();
    static RUN_LOG: EventLog<u8> = EventLog::new();
    POOL.resize(2, 3).unwrap();
    let other_latch = Latch::new();
    POOL.execute(other_latch.create_blocking_job()).unwrap();
    let final_latch = Latch::new();
    let parent = move || {
        for id in 0..2 {
            POOL.fork(move || (RUN_LOG.push(id), final_latch.wait()).1)
                .unwrap();
        }
        final_latch.wait();
    };
    POOL.execute(parent).unwrap();
    wait_until(|| POOL.stats().forked == 2);
    other_latch.release();
    wait_until(|| RUN_LOG.get_entries() == [0]);
    POOL.resize(3, 3).unwrap();
    wait_until(|| RUN_LOG.get_entries() == [0, 1]);
    final_latch.release();
}

#[test]
fn endless_forks_do_not_starve_queue() {
    static POOL: ForkingPool<Std, 1, 2> = Pool::new();
    static SHOULD_STOP: AtomicBool = AtomicBool::new(false);
    fn fork_until_stopped() {
        if !SHOULD_STOP.load(SeqCst) {
            POOL.fork(fork_until_stopped).unwrap();
        }
    }
    POOL.execute(fork_until_stopped).unwrap();
    wait_until(|| POOL.stats().forked > 100);
    assert_eq!(POOL.stats().completed, 1);
    POOL.execute(|| SHOULD_STOP.store(true, SeqCst)).unwrap();
    assert!(POOL.await_idle(TEST_TIMEOUT));
}

#[test]
fn fork_is_ordinary_submission_when_called_outside_job() {
    static POOL: ForkingPool<Stepped, 1, 8> = Pool::new();
    POOL.execute(|| Stepped::interrupt(|| POOL.fork(|| ()).map(drop).unwrap()))
        .unwrap();
    assert!(POOL.poll_one());
    let accepted = (0..).take_while(|_| POOL.fork(|| ()).is_ok());
    assert_eq!((accepted.count(), POOL.stats().forked), (3, 0));
}

#[test]
fn fork_is_rejected_after_shutdown_when_polls_overlapped_on_two_threads() {
    static POOL: ForkingPool<Polled, 2, 4> = Pool::new();
    let latches = [Latch::new(), Latch::new()];
    let polls = [0, 1].map(|index| {
        POOL.execute(latches[index].create_blocking_job()).unwrap();
        let poll = std::thread::spawn(|| POOL.poll_one());
        wait_until(|| POOL.stats().active == index + 1);
        poll
    });
    for (latch, poll) in latches.into_iter().zip(polls) {
        latch.release();
        assert!(poll.join().unwrap());
    }
    POOL.shutdown();
    assert_eq!(
        get_rejection_reason(POOL.fork(|| ())),
        Some(Reason::ShutDown)
    );
}

#[test]
fn inline_fork_depth_is_limited() {
    static POOL: ForkingPool<Stepped, 1, 1> = Pool::new();
    static DEPTH: AtomicUsize = AtomicUsize::new(0);
    fn fork_recursively() {
        DEPTH.fetch_add(1, SeqCst);
        assert!(matches!(
            get_rejection_reason(POOL.fork(fork_recursively)),
            None | Some(Reason::Full)
        ));
    }
    let parent = || {
        POOL.fork(|| ()).unwrap();
        (0..2).for_each(|_| assert!(POOL.fork(fork_recursively).is_ok()));
    };
    POOL.execute(parent).unwrap();
    POOL.poll();
    assert_eq!(DEPTH.load(SeqCst), 2 * DefaultConfig::MAX_INLINE_DEPTH);
    assert_eq!((POOL.stats().rejected, POOL.stats().failed), (2, 0));
}

#[test]
fn forks_survive_parent_panic_and_report_own_panics() {
    define_recording_config!(RecordingConfig {});
    static POOL: ForkingPool<Std, 1, 2, RecordingConfig> = Pool::new();
    let probe = &JobProbe::create_probes(1)[0];
    let parent = move || {
        POOL.fork(probe.create_job()).unwrap();
        POOL.fork(|| panic!("queued")).unwrap();
        POOL.fork(|| panic!("inline")).unwrap();
        panic!("parent");
    };
    POOL.execute(parent).unwrap();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    let expected =
        ["inline", "parent", "queued"].map(|message| format!("test-0: job panicked: {message}"));
    assert_eq!(FAILURES.get_entries(), expected);
    assert_eq!((probe.get_counts(), POOL.stats().failed), ((1, 1), 3));
}

#[test]
fn shutdown_now_returns_queued_forks_and_rejects_new_forks() {
    static POOL: ForkingPool<Std, 1, 4> = Pool::new();
    static RUN_ORDER: EventLog<u8> = EventLog::new();
    let latch = Latch::new();
    let parent = || {
        (1..3).for_each(|id| assert!(POOL.fork(RUN_ORDER.create_job(id)).is_ok()));
        latch.wait();
        assert_eq!(
            get_rejection_reason(POOL.fork(|| ())),
            Some(Reason::ShutDown)
        );
        POOL.scope(|scope| (0..4).for_each(|_| scope.spawn(RUN_ORDER.create_job(9))));
    };
    POOL.execute(parent).unwrap();
    POOL.execute(RUN_ORDER.create_job(0)).unwrap();
    wait_until(|| POOL.stats().forked == 2);
    let unstarted = POOL.shutdown_now();
    latch.release();
    assert!(POOL.await_termination(TEST_TIMEOUT));
    unstarted.for_each(|job| job.run());
    assert_eq!(
        (RUN_ORDER.get_entries(), POOL.stats().failed),
        (vec![9, 9, 9, 9, 0, 1, 2], 0)
    );
}

#[test]
fn stress_fork_trees_lose_no_job_on_worker_exit_pause_or_shutdown() {
    struct ShortKeepAlive;
    impl Config for ShortKeepAlive {
        const KEEP_ALIVE: Duration = Duration::from_micros(10);
    }
    fn fork_tree(
        pool: &'static ForkingPool<Std, 4, 3, ShortKeepAlive>,
        probes: &'static [JobProbe],
    ) {
        let (root, descendants) = probes.split_first().unwrap();
        for branch in descendants.chunks(descendants.len().div_ceil(2).max(1)) {
            if let Err(rejected) = pool.fork(move || fork_tree(pool, branch)) {
                (rejected.job)();
            }
        }
        pool.join(|| (), root.create_job());
    }
    const JOB_COUNT: usize = if cfg!(miri) { 60 } else { 20_000 };
    for seed in 0..if cfg!(miri) { 2 } else { 12 } {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (pool, probes) = (leak_value(Pool::new()), JobProbe::create_probes(JOB_COUNT));
        pool.execute(move || fork_tree(pool, probes)).unwrap();
        while pool.stats().forked < rng.usize(JOB_COUNT / 2..JOB_COUNT) {
            let max = rng.usize(1..=4);
            pool.resize(rng.usize(..=max), max).unwrap();
            pool.pause();
            pool.resume();
        }
        match seed % 2 {
            0 => pool.shutdown(),
            _ => pool.shutdown_now().for_each(|job| job.run()),
        }
        assert!(pool.await_termination(TEST_TIMEOUT));
        assert!(
            probes.iter().all(|probe| probe.get_counts() == (1, 1)),
            "seed {seed}"
        );
    }
}
