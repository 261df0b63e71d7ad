//! A shutdown runs or returns every job, and no wait around it hangs.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::{thread, time::Duration};

use staticpool::backend::{Backend, ConstInit, Std, Stepped, Wait};
use staticpool::handle::{JoinError, Slots};
use staticpool::{Config, Event, Pool, Reason, Tracked, Unrun, Work, layer::Timers, policy::ABORT};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn drain_guard_ends_job_that_polls_is_shut_down() {
    static POOL: Pool<Std, 2, 4> = Pool::new();
    static LOG: EventLog<&str> = EventLog::new();
    let guard = POOL.drain_on_drop();
    POOL.execute(|| {
        wait_until(|| POOL.is_shut_down());
        POOL.pause();
        POOL.execute(LOG.create_job("successor")).unwrap();
    })
    .unwrap();
    drop(guard);
    assert_eq!(LOG.get_entries(), ["successor"]);
}

#[test]
fn termination_follows_thread_local_destructors() {
    static DROP_COUNT: AtomicUsize = AtomicUsize::new(0);
    static COUNT_AT_EVENT: AtomicUsize = AtomicUsize::new(0);
    struct SlowDrop;
    impl Drop for SlowDrop {
        fn drop(&mut self) {
            thread::sleep(20 * MILLISECOND);
            DROP_COUNT.fetch_add(1, SeqCst);
        }
    }
    thread_local!(static VALUE: SlowDrop = const { SlowDrop });
    struct ExpiringConfig;
    impl Config for ExpiringConfig {
        const CORE: usize = 0;
        const KEEP_ALIVE: Duration = Duration::ZERO;
        fn on_event(event: Event) {
            if event == Event::Terminated {
                COUNT_AT_EVENT.store(DROP_COUNT.load(SeqCst), SeqCst);
            }
        }
    }
    static POOL: Pool<Std, 1, 1, ABORT, ExpiringConfig> = Pool::new();
    static THREAD_IDS: EventLog<thread::ThreadId> = EventLog::new();

    // The slot's earlier threads are still in their destructors.
    for _ in 0..3 {
        wait_until(|| POOL.stats().workers == 0);
        POOL.execute(|| VALUE.with(|_| THREAD_IDS.push(thread::current().id())))
            .unwrap();
    }
    POOL.shutdown();
    assert!(POOL.await_termination(TEST_TIMEOUT));
    let mut thread_ids = THREAD_IDS.get_entries();
    thread_ids.dedup();
    assert_eq!(COUNT_AT_EVENT.load(SeqCst), thread_ids.len());
}

#[test]
fn every_waiter_observes_idle_state_that_has_passed() {
    static BLOCKED_THREADS: EventLog<thread::ThreadId> = EventLog::new();
    type StdWait = <Std as Backend>::Wait;
    struct RecordingWait(StdWait);
    impl ConstInit for RecordingWait {
        const INIT: Self = Self(StdWait::INIT);
    }
    impl Wait for RecordingWait {
        const WAKE_BATCH_TICKS: u64 = 0;
        type Token = <StdWait as Wait>::Token;
        type ThreadId = usize;
        fn get_thread_id(&self) -> usize {
            self.0.get_thread_id()
        }
        fn can_block(&self) -> bool {
            true
        }
        fn prepare_wait(&'static self) -> Self::Token {
            self.0.prepare_wait()
        }
        fn block_thread(&self, token: Self::Token, timeout: Option<u64>) {
            BLOCKED_THREADS.push(thread::current().id());
            self.0.block_thread(token, timeout);
        }
        unsafe fn notify_thread(&self, token: Self::Token) {
            // SAFETY: `Std` needs no lock for this.
            unsafe { self.0.notify_thread(token) };
        }
    }
    struct RecordingBackend;
    // SAFETY: none of its parts needs a lock for a notification.
    unsafe impl Backend for RecordingBackend {
        const NOTIFIES_UNDER_LOCK: bool = false;
        type Lock = <Std as Backend>::Lock;
        type Clock = <Std as Backend>::Clock;
        type Context = <Std as Backend>::Context;
        type Workers = <Std as Backend>::Workers;
        type Wait = RecordingWait;
    }
    static POOL: Pool<RecordingBackend, 1, 4> = Pool::new();

    let (first_latch, second_latch) = (Latch::new(), Latch::new());
    POOL.execute(first_latch.create_blocking_job()).unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            let waiter = scope.spawn(|| {
                assert!(POOL.await_idle(TEST_TIMEOUT));
                POOL.execute(second_latch.create_blocking_job()).unwrap();
            });
            wait_until(|| {
                BLOCKED_THREADS
                    .get_entries()
                    .contains(&waiter.thread().id())
            });
        }
        first_latch.release();
    });
    second_latch.release();
}

#[test]
fn join_would_deadlock_when_caller_holds_unstarted_job() {
    static POOL: Pool<Std, 1, 4> = Pool::new();
    static SLOTS: Slots<Std, u32, 2> = Slots::new();
    POOL.pause();
    let [fetched, queued] = [1, 2].map(|value| POOL.submit(&SLOTS, move |_| value).unwrap());
    let mut unstarted = POOL.shutdown_now();
    let job = unstarted.next().unwrap();
    assert_eq!(queued.join(), Err(JoinError::WouldDeadlock));

    let rejected = fetched.join_timeout(Duration::MAX).unwrap_err();
    assert_eq!(rejected.reason, Reason::WouldDeadlock);
    let job = POOL.execute_task(job).unwrap_err().job;
    let rejected = rejected.job.join_timeout(Duration::MAX).unwrap_err();
    job.run();
    assert_eq!(rejected.job.join(), Ok(1));
}

#[test]
fn join_waits_for_unstarted_job_that_other_pool_or_thread_has() {
    static POOL: Pool<Std, 1, 4> = Pool::new();
    static OTHER_POOL: Pool<Std, 1, 4> = Pool::new();
    static SLOTS: Slots<Std, u32, 2> = Slots::new();
    POOL.pause();
    let [moved, held] = [1, 2].map(|value| POOL.submit(&SLOTS, move |_| value).unwrap());
    let mut unstarted = POOL.shutdown_now();
    let other_joiner = thread::spawn(|| held.join());
    OTHER_POOL
        .execute(|| thread::sleep(20 * MILLISECOND))
        .unwrap();
    OTHER_POOL.execute_task(unstarted.next().unwrap()).unwrap();
    assert_eq!(moved.join(), Ok(1));
    unstarted.next().unwrap().run();
    assert_eq!(other_joiner.join().unwrap(), Ok(2));
}

#[test]
fn flush_would_deadlock_when_caller_holds_item() {
    for takes_delayed in [false, true] {
        let pool = leak_value(LayeredPool::<Std, 1, 1, Timers<0>>::new());
        let item = leak_value(Work::with(pool, AtomicBool::new(false), |item| {
            item.data().store(true, SeqCst)
        }));
        item.submit_after(HOUR).unwrap();
        let unstarted = if takes_delayed {
            pool.shutdown_and_take_delayed()
        } else {
            pool.shutdown_now()
        };
        assert_eq!(item.flush(Duration::MAX), Err(Reason::WouldDeadlock));
        assert!(pool.await_termination(TEST_TIMEOUT) && !item.data().load(SeqCst));
        unstarted.for_each(|job| job.run());
        assert!(item.data().load(SeqCst) && item.flush(Duration::MAX).is_ok());
    }
}

#[test]
fn shutdown_and_take_delayed_runs_due_jobs_and_returns_others() {
    static POOL: LayeredPool<Stepped, 1, 2, Timers<3>> = Pool::new();
    static LOG: EventLog<&str> = EventLog::new();
    static PERIODIC: Work = Work::new(&POOL, |_| LOG.push("periodic"));
    POOL.execute(LOG.create_job("queued")).unwrap();
    POOL.execute_after(MILLISECOND, LOG.create_job("due"))
        .unwrap();
    POOL.execute_after(HOUR, LOG.create_job("delayed")).unwrap();
    POOL.execute_after(Duration::MAX, LOG.create_job("never"))
        .unwrap();
    PERIODIC.submit_at_fixed_rate(HOUR, HOUR).unwrap();
    POOL.advance(MILLISECOND);

    let returned = POOL.shutdown_and_take_delayed();
    assert_eq!((returned.len(), POOL.stats().withdrawn), (3, 3));
    POOL.advance(2 * HOUR);
    assert_eq!(POOL.poll(), 2);
    assert!(POOL.is_terminated() && POOL.shutdown_now().len() == 0);
    returned.for_each(|job| job.run());
    assert_eq!(
        LOG.get_entries(),
        ["queued", "due", "delayed", "never", "periodic"]
    );
    assert!(!PERIODIC.is_pending());
}

#[test]
fn delayed_rerun_that_is_taken_and_run_waits_for_run_in_progress() {
    static POOL: LayeredPool<Stepped, 1, 1, Timers<0>> = Pool::new();
    static LOG: EventLog<&str> = EventLog::new();
    static ITEM: Work = Work::new(&POOL, |item| {
        LOG.push("start");
        if item.submit_after(HOUR).is_ok() {
            POOL.shutdown_and_take_delayed().for_each(|job| job.run());
        }
        LOG.push("end");
    });
    ITEM.submit().unwrap();
    assert_eq!(POOL.poll(), 2);
    assert_eq!(LOG.get_entries(), ["start", "end", "start", "end"]);
    assert!(POOL.is_terminated());
}

#[test]
fn deadline_of_never_does_not_expire_or_delay_termination() {
    static POOL: LayeredPool<Stepped, 1, 1, Timers<1>> = Pool::new();
    static RESULTS: EventLog<Result<(), Unrun>> = EventLog::new();
    static ITEMS: [Work; 5] = [const { Work::new(&POOL, |_| ()) }; _];
    static POSTPONED: Work = Work::new(&POOL, |item| _ = item.reschedule(Duration::MAX).unwrap());
    const NEVER: Duration = Duration::MAX;
    POOL.advance(HOUR);
    let job = |result| RESULTS.push(result);
    POOL.execute_after(NEVER, Tracked { id: 0, job }).unwrap();
    ITEMS[0].submit_after(NEVER).unwrap();
    ITEMS[1].reschedule(NEVER).unwrap();
    ITEMS[2].submit_at_fixed_rate(NEVER, MILLISECOND).unwrap();
    ITEMS[3]
        .submit_at_fixed_rate(Duration::ZERO, NEVER)
        .unwrap();
    ITEMS[4]
        .submit_with_fixed_delay(Duration::ZERO, NEVER)
        .unwrap();
    POSTPONED
        .submit_with_fixed_delay(Duration::ZERO, MILLISECOND)
        .unwrap();
    assert_eq!(POOL.poll(), 3);
    POOL.advance(HOUR * 24 * 365 * 100);
    assert_eq!((POOL.poll(), POOL.next_deadline()), (0, None));

    POOL.shutdown();
    assert!(POOL.poll() == 0 && POOL.is_terminated());
    assert_eq!(RESULTS.get_entries(), [Err(Unrun::Abandoned)]);
}

#[test]
fn flush_waits_for_returned_item_that_other_pool_has() {
    static POOL: LayeredPool<Std, 1, 1, Timers<0>> = Pool::new();
    static OTHER_POOL: Pool<Std, 1, 4> = Pool::new();
    static ITEM: Work = Work::new(&POOL, |_| ());
    ITEM.submit_after(HOUR).unwrap();
    OTHER_POOL
        .execute(|| thread::sleep(20 * MILLISECOND))
        .unwrap();
    OTHER_POOL
        .execute_task(POOL.shutdown_and_take_delayed().next().unwrap())
        .unwrap();
    assert_eq!(ITEM.flush(Duration::MAX), Ok(()));
}

#[test]
fn due_run_coalesces_with_later_one_when_delayed_jobs_are_taken() {
    static POOL: LayeredPool<Stepped, 1, 1, Timers<0>> = Pool::new();
    static ITEM: Work = Work::new(&POOL, |_| ());
    ITEM.submit_at_fixed_rate(Duration::ZERO, MILLISECOND)
        .unwrap();
    ITEM.submit_after(HOUR).unwrap();
    assert_eq!(
        (POOL.shutdown_and_take_delayed().len(), POOL.poll()),
        (0, 1)
    );
    assert!(POOL.is_terminated());
}

#[test]
fn drain_guard_in_thread_local_of_worker_does_not_block_termination() {
    static POOL: Pool<Std, 1, 1> = Pool::new();
    thread_local!(static GUARD: staticpool::DrainGuard = POOL.drain_on_drop());
    POOL.execute(|| GUARD.with(|_| ())).unwrap();
    POOL.shutdown();
    assert!(POOL.await_termination(TEST_TIMEOUT));
}
