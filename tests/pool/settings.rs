//! Named settings, and settings that change at run time.

use std::{thread, time::Duration};

use staticpool::backend::{ManualClock, Std, Stepped};
use staticpool::{Admission, Reason, SettingError, Simulation, pool};

use crate::support::*;

#[test]
fn named_settings_override_config_and_select_layers() {
    define_recording_config!(RecordingConfig { const CORE: usize = 1; });
    const DEPTH: usize = 2;
    pool! {
        static POOL: Stepped {
            monitor: 5, words: 5, rate_limit: (1, 10, 8), name: "named", config: RecordingConfig,
            queue: DEPTH + 1, forks: 2, urgent: 1, policy: DISCARD, reservations: true, timers: 1, workers: 3,
        }
    }
    let (large_capture, _reservation) = ([0usize; 5], POOL.reserve(2).unwrap());
    POOL.execute(move || _ = POOL.join(|| large_capture, || POOL.advance(6 * MILLISECOND)))
        .unwrap();
    assert_eq!(POOL.execute(|| ()).unwrap(), Admission::Discarded);
    POOL.execute_urgent(|| ()).unwrap();
    POOL.execute_after(Duration::ZERO, staticpool::Fallible(|| Err(1)))
        .unwrap();
    assert_eq!(
        (POOL.poll(), POOL.stats().core, POOL.stats().max),
        (3, 1, 3)
    );
    assert!(POOL.supervise().is_err());
    assert_eq!(FAILURES.get_entries(), ["named-0: job failed: 1"]);
}

#[test]
fn pool_with_no_settings_has_defaults_and_size_of_explicit_type() {
    pool!(static POOL: Stepped {});
    assert_eq!((0..9).filter(|_| POOL.execute(|| ()).is_ok()).count(), 8);
    assert_eq!(size_of_val(&POOL), staticpool::Pool::<Stepped, 1, 8>::RAM);
}

#[test]
fn keep_alive_applies_to_worker_that_is_already_idle() {
    pool!(static POOL: Std<ManualClock> { core: 0, keep_alive: TEST_TIMEOUT });
    POOL.execute(|| ()).unwrap();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    POOL.set_keep_alive(SECOND + MILLISECOND);
    POOL.advance(SECOND);
    assert_eq!(POOL.stats().workers, 1);
    POOL.advance(MILLISECOND);
    assert_eq!(POOL.stats().workers, 0);
}

#[test]
fn lower_queue_limit_retains_jobs() {
    pool!(static POOL: Stepped { queue: 4 });
    let count_accepted = || (0..5).filter(|_| POOL.execute(|| ()).is_ok()).count();
    assert_eq!(count_accepted(), 4);
    POOL.set_queue_limit(2).unwrap();
    assert_eq!(
        (POOL.poll_one(), count_accepted(), POOL.poll()),
        (true, 0, 3)
    );
    assert_eq!(count_accepted(), 2);
}

#[test]
fn invalid_queue_limit_changes_nothing() {
    pool!(static POOL: Stepped { queue: 4 });
    POOL.set_queue_limit(2).unwrap();
    assert_eq!(
        POOL.set_queue_limit(5),
        Err(SettingError::AboveQueueCapacity)
    );
    assert_eq!(POOL.set_queue_limit(0), Err(SettingError::Zero));
    assert_eq!((0..5).filter(|_| POOL.execute(|| ()).is_ok()).count(), 2);
}

#[test]
fn higher_queue_limit_admits_blocked_submitter() {
    pool!(static POOL: Std { queue: 4, policy: BLOCK });
    POOL.pause();
    POOL.set_queue_limit(0).unwrap();
    assert_eq!(
        get_rejection_reason(POOL.try_execute(|| ())),
        Some(Reason::Full)
    );
    let submitter = thread::spawn(|| POOL.execute(|| ()).is_ok());
    wait_until(|| POOL.stats().blocked == 1);
    POOL.set_queue_limit(1).unwrap();
    assert!(submitter.join().unwrap());
}

#[test]
fn new_rate_applies_to_waiting_jobs() {
    pool!(static POOL: Stepped { adjustable_rate_limit: (1, 60_000) });
    let simulation = Simulation::new(&[&POOL]);
    (0..8).for_each(|_| _ = POOL.execute(|| ()).unwrap());
    assert_eq!(simulation.run_for(SECOND), 1);
    POOL.set_rate_limit(100, SECOND, 1).unwrap();
    assert_eq!(simulation.run_for(30 * MILLISECOND), 3);
}

#[test]
fn new_burst_limits_starts_after_idle_interval() {
    pool!(static POOL: Stepped { queue: 16, adjustable_rate_limit: (1, 60_000) });
    POOL.set_rate_limit(1, SECOND, 3).unwrap();
    (0..16).for_each(|_| _ = POOL.execute(|| ()).unwrap());
    let count_starts_after = |delay| {
        POOL.advance(delay);
        POOL.poll()
    };
    let delays = [
        Duration::ZERO,
        SECOND - MILLISECOND,
        MILLISECOND,
        2 * SECOND,
        MINUTE,
    ];
    assert_eq!(delays.map(count_starts_after), [3, 0, 1, 2, 3]);
}

#[test]
fn new_burst_grants_no_token_that_has_not_accrued() {
    pool!(static POOL: Stepped { adjustable_rate_limit: (1, 60_000) });
    (0..8).for_each(|_| _ = POOL.execute(|| ()).unwrap());
    assert_eq!(POOL.poll(), 1);
    POOL.set_rate_limit(1, SECOND, 3).unwrap();
    assert_eq!(POOL.poll(), 0);
    POOL.advance(SECOND);
    assert_eq!(POOL.poll(), 1);
}

#[test]
fn invalid_rate_changes_nothing() {
    pool!(static POOL: Stepped { adjustable_rate_limit: (1, 60_000) });
    let simulation = Simulation::new(&[&POOL]);
    POOL.set_rate_limit(100, SECOND, 1).unwrap();
    (0..8).for_each(|_| _ = POOL.execute(|| ()).unwrap());
    assert_eq!(POOL.poll(), 1);
    for (start_count, period, burst) in [(0, SECOND, 1), (1, Duration::ZERO, 1), (1, SECOND, 0)] {
        assert_eq!(
            POOL.set_rate_limit(start_count, period, burst),
            Err(SettingError::Zero)
        );
    }
    assert_eq!(
        POOL.set_rate_limit(u32::MAX, Duration::MAX, 1),
        Err(SettingError::RefillTooLong)
    );
    assert_eq!(simulation.run_for(20 * MILLISECOND), 2);
}
