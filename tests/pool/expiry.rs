//! Keep-alive, on a manual clock.

use std::time::Duration;

use staticpool::backend::{ManualClock, Std};
use staticpool::{Config, Event, Pool, policy::ABORT};

use crate::support::{EventLog, Latch, MINUTE, TEST_TIMEOUT, leak_value, wait_until};

const TICK: Duration = Duration::from_nanos(1);

struct CoreConfig<const CORE: usize, const TIMEOUT: bool = false>;
impl<const CORE: usize, const TIMEOUT: bool> Config for CoreConfig<CORE, TIMEOUT> {
    const CORE: usize = CORE;
    const CORE_TIMEOUT: bool = TIMEOUT;
}

/// Returns a pool with four idle workers.
fn create_grown_pool<C: Config>() -> &'static Pool<Std<ManualClock>, 4, 0, ABORT, C> {
    let pool = leak_value(Pool::new());
    let latch = Latch::new();
    while pool.execute(latch.create_blocking_job()).is_ok() {}
    latch.release();
    assert!(pool.await_idle(TEST_TIMEOUT));
    pool
}

#[test]
fn excess_workers_expire_exactly_at_keep_alive() {
    let pool = create_grown_pool::<CoreConfig<2>>();
    pool.advance(MINUTE - TICK);
    assert_eq!(pool.stats().workers, 4);
    pool.advance(TICK);
    assert_eq!(pool.stats().workers, 2);
    pool.advance(Duration::MAX);
    assert_eq!((pool.stats().workers, pool.stats().peak_workers), (2, 4));
}

#[test]
fn job_restarts_keep_alive_of_its_worker_only() {
    let pool = create_grown_pool::<CoreConfig<0>>();
    pool.advance(MINUTE / 2);
    pool.execute(|| ()).unwrap();
    assert!(pool.await_idle(TEST_TIMEOUT));
    pool.advance(MINUTE / 2);
    assert_eq!(pool.stats().workers, 1);
    pool.advance(MINUTE / 2);
    assert_eq!(pool.stats().workers, 0);
}

#[test]
fn core_workers_expire_and_respawn_when_core_timeout_is_set() {
    let pool = create_grown_pool::<CoreConfig<4, true>>();
    pool.advance(MINUTE);
    assert_eq!(pool.stats().workers, 0);
    pool.execute(|| ()).unwrap();
    assert!(pool.await_idle(TEST_TIMEOUT));
    assert_eq!((pool.stats().workers, pool.stats().completed), (1, 5));
}

#[test]
fn keep_alive_starts_when_core_is_lowered_and_is_cancelled_when_raised() {
    let pool = create_grown_pool::<CoreConfig<4>>();
    pool.advance(MINUTE * 10);
    pool.resize(1, 4).unwrap();
    pool.advance(MINUTE - TICK);
    assert_eq!(pool.stats().workers, 4);
    pool.resize(3, 4).unwrap();
    pool.advance(TICK);
    assert_eq!(pool.stats().workers, 3);
}

#[test]
fn queued_job_survives_worker_expiry_when_paused() {
    static POOL: Pool<Std<ManualClock>, 2, 2, ABORT, CoreConfig<0>> = Pool::new();
    POOL.execute(|| ()).unwrap();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    POOL.pause();
    POOL.execute(|| ()).unwrap();
    POOL.advance(MINUTE);
    assert_eq!((POOL.stats().workers, POOL.stats().queued), (0, 1));
    POOL.resume();
    wait_until(|| POOL.stats().completed == 2);
}

struct ShortKeepAlive;
impl Config for ShortKeepAlive {
    const CORE: usize = 0;
    const KEEP_ALIVE: Duration = Duration::from_millis(1);
}

#[test]
fn worker_thread_exits_when_keep_alive_expires() {
    static POOL: Pool<Std, 1, 1, ABORT, ShortKeepAlive> = Pool::new();
    static EXIT_LOG: EventLog<()> = EventLog::new();
    struct ThreadExitProbe;
    impl Drop for ThreadExitProbe {
        fn drop(&mut self) {
            EXIT_LOG.push(());
        }
    }
    thread_local!(static EXIT_PROBE: ThreadExitProbe = const { ThreadExitProbe });
    POOL.execute(|| EXIT_PROBE.with(|_| ())).unwrap();
    wait_until(|| EXIT_LOG.get_entries().len() == 1);
    assert_eq!(POOL.stats().workers, 0);
}

#[test]
fn job_runs_when_submitted_during_stop_hook_of_last_worker() {
    static LATCH: std::sync::LazyLock<&Latch> = std::sync::LazyLock::new(Latch::new);
    static OBSERVED: EventLog<&str> = EventLog::new();
    struct BlockingStopHook;
    impl Config for BlockingStopHook {
        const CORE: usize = 0;
        const KEEP_ALIVE: Duration = Duration::ZERO;
        fn on_event(event: Event) {
            match event {
                Event::WorkerStarted(_) => OBSERVED.push("start"),
                Event::WorkerStopped(_) => {
                    OBSERVED.push("stop");
                    LATCH.wait();
                }
                _ => {}
            }
        }
    }
    static POOL: Pool<Std, 1, 0, ABORT, BlockingStopHook> = Pool::new();
    POOL.execute(OBSERVED.create_job("first")).unwrap();
    wait_until(|| OBSERVED.get_entries().contains(&"stop"));
    POOL.execute(OBSERVED.create_job("second")).unwrap();
    LATCH.release();
    drop(POOL.drain_on_drop());
    assert_eq!(
        OBSERVED.get_entries(),
        ["start", "first", "stop", "start", "second", "stop"]
    );
}
