//! Submitters that block until the pool has free capacity.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use staticpool::backend::{ManualClock, Std};
use staticpool::{Event, Pool, Reason, Submitter, policy::BLOCK};

use crate::support::{
    EventLog, Latch, TEST_TIMEOUT, define_recording_config, get_rejection_reason, leak_value,
    wait_until,
};

/// Fills `pool` with jobs that block on the returned latch.
fn fill_pool(pool: Submitter) -> &'static Latch {
    let latch = Latch::new();
    while pool.try_execute(latch.create_blocking_job()).is_ok() {}
    latch
}

/// Spawns a thread that submits `job` to `pool`, and returns once that thread is blocked.
fn spawn_blocked_submitter(
    pool: Submitter,
    job: impl FnOnce() + Send + 'static,
) -> JoinHandle<Option<Reason>> {
    let blocked_count = pool.stats().blocked;
    let thread = thread::spawn(move || get_rejection_reason(pool.execute(job)));
    wait_until(|| pool.stats().blocked > blocked_count);
    thread
}

#[test]
fn blocked_submitters_are_admitted_in_fifo_order() {
    const THREAD_COUNT: usize = if cfg!(miri) { 3 } else { 12 };
    fn assert_fifo_admission<const QUEUE: usize>() {
        let pool = leak_value(Pool::<Std, 1, QUEUE, BLOCK>::new());
        let run_order = leak_value(EventLog::new());
        let latch = fill_pool(pool.submitter());
        let threads = Vec::from_iter(
            (0..THREAD_COUNT)
                .map(|id| spawn_blocked_submitter(pool.submitter(), run_order.create_job(id))),
        );
        latch.release();
        while pool
            .try_execute(run_order.create_job(THREAD_COUNT))
            .is_err()
        {}
        for thread in threads {
            assert_eq!(thread.join().unwrap(), None);
        }
        assert!(pool.await_idle(TEST_TIMEOUT));
        // The later submitter may use capacity that the last waiter does not need.
        let run_order = run_order.get_entries();
        assert_eq!(
            run_order[..THREAD_COUNT - QUEUE],
            Vec::from_iter(0..THREAD_COUNT - QUEUE)
        );
        assert_eq!(run_order.len(), THREAD_COUNT + 1);
    }
    assert_fifo_admission::<0>();
    assert_fifo_admission::<1>();
}

#[test]
fn blocked_submitter_is_admitted_when_only_one_slot_is_freed() {
    static POOL: Pool<Std, 1, 64, BLOCK> = Pool::new();
    let first_latch = Latch::new();
    POOL.execute(first_latch.create_blocking_job()).unwrap();
    let latch = fill_pool(POOL.submitter());
    let thread = spawn_blocked_submitter(POOL.submitter(), || ());
    first_latch.release();
    assert_eq!(thread.join().unwrap(), None);
    assert_eq!(POOL.stats().queued, 64);
    latch.release();
}

#[test]
fn block_timeout_follows_clock_and_wait_time_is_reported() {
    define_recording_config!(ShortBlockTimeout {
        const BLOCK_TIMEOUT: Option<Duration> = Some(Duration::from_secs(5));
    });
    static POOL: Pool<Std<ManualClock>, 1, 1, BLOCK, ShortBlockTimeout> = Pool::new();
    let latch = fill_pool(POOL.submitter());
    let first_submitter = spawn_blocked_submitter(POOL.submitter(), || ());
    POOL.advance(Duration::from_secs(3));
    let second_submitter = spawn_blocked_submitter(POOL.submitter(), || ());
    POOL.advance(Duration::from_secs(2));
    assert_eq!(first_submitter.join().unwrap(), Some(Reason::TimedOut));
    latch.release();
    assert_eq!(second_submitter.join().unwrap(), None);

    assert_eq!(POOL.stats().time_blocked, Duration::from_secs(7));
    let waits = EVENTS
        .get_entries()
        .into_iter()
        .filter_map(|event| match event {
            Event::Unblocked(wait_time) => Some(wait_time.as_secs()),
            _ => None,
        });
    assert_eq!(Vec::from_iter(waits), [5, 2]);
}

#[test]
fn interrupt_blocked_affects_only_current_waiters() {
    static POOL: Pool<Std, 1, 1, BLOCK> = Pool::new();
    let latch = fill_pool(POOL.submitter());
    let threads = [(); 3].map(|()| spawn_blocked_submitter(POOL.submitter(), || ()));
    assert_eq!(POOL.interrupt_blocked(), 3);
    for thread in threads {
        assert_eq!(thread.join().unwrap(), Some(Reason::Interrupted));
    }
    let later_submitter = spawn_blocked_submitter(POOL.submitter(), || ());
    latch.release();
    assert_eq!(later_submitter.join().unwrap(), None);
}

#[test]
fn shutdown_and_shutdown_now_wake_all_blocked_submitters() {
    for is_immediate in [false, true] {
        let pool = leak_value(Pool::<Std, 1, 1, BLOCK>::new());
        let latch = fill_pool(pool.submitter());
        let threads = [(); 3].map(|()| spawn_blocked_submitter(pool.submitter(), || ()));
        match is_immediate {
            true => assert_eq!(pool.shutdown_now().len(), 1),
            false => pool.shutdown(),
        }
        for thread in threads {
            assert_eq!(thread.join().unwrap(), Some(Reason::ShutDown));
        }
        latch.release();
    }
}

#[test]
fn blocked_submitter_is_admitted_when_max_is_raised_or_pool_resumes() {
    static POOL: Pool<Std, 2, 0, BLOCK> = Pool::new();
    POOL.resize(1, 1).unwrap();
    let latch = fill_pool(POOL.submitter());
    let thread = spawn_blocked_submitter(POOL.submitter(), || ());
    POOL.resize(1, 2).unwrap();
    assert_eq!(thread.join().unwrap(), None);

    latch.release();
    POOL.pause();
    let thread = spawn_blocked_submitter(POOL.submitter(), || ());
    POOL.resume();
    assert_eq!(thread.join().unwrap(), None);
}

#[test]
fn worker_blocks_on_other_pool_but_never_on_its_own() {
    static POOL: Pool<Std, 1, 0, BLOCK> = Pool::new();
    static OTHER_POOL: Pool<Std, 1, 0, BLOCK> = Pool::new();
    static OBSERVED: EventLog<Option<Reason>> = EventLog::new();
    let latch = fill_pool(OTHER_POOL.submitter());
    let job = || {
        OBSERVED.push(get_rejection_reason(POOL.execute(|| ())));
        OBSERVED.push(get_rejection_reason(
            POOL.execute_timeout(|| (), Duration::MAX),
        ));
        assert!(!POOL.await_idle(Duration::MAX) && !POOL.await_termination(Duration::MAX));
        OBSERVED.push(get_rejection_reason(OTHER_POOL.execute(|| ())));
    };
    POOL.execute(job).unwrap();
    wait_until(|| OTHER_POOL.stats().blocked == 1);
    latch.release();
    assert!(POOL.await_idle(TEST_TIMEOUT));
    let would_deadlock = Some(Reason::WouldDeadlock);
    assert_eq!(
        OBSERVED.get_entries(),
        [would_deadlock, would_deadlock, None]
    );
}
