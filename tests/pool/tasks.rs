//! Async tasks, and the async forms of the waits.

use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::{thread, time::Duration};

use staticpool::backend::{Std, Stepped};
use staticpool::handle::{Cancel, JoinError, Slots};
use staticpool::task::{AsyncTask, sleep, sleep_until, timeout};
use staticpool::{Reason, Simulation, Work, layer::Timers, pool};

use crate::support::*;

type SteppedPool = LayeredPool<Stepped, 1, 1, Timers<0>>;

/// Returns a future that is always pending, and stores its waker.
fn store_waker(wakers: &'static EventLog<Waker>) -> impl Future<Output = ()> {
    poll_fn(|context| {
        wakers.push(context.waker().clone());
        Poll::Pending
    })
}

#[test]
fn task_awaits_chain_of_handles() {
    pool!(static POOL: Std { timers: 0 });
    static SLOTS: Slots<Std, u32, 1> = Slots::new();
    static TASK: AsyncTask<256> = AsyncTask::new(&POOL);
    let handle = TASK.spawn(async {
        let mut value = 1;
        for _ in 0..5 {
            value = POOL
                .submit(&SLOTS, move |_| value * 2)
                .unwrap()
                .await
                .unwrap();
        }
        value
    });
    assert_eq!(handle.unwrap().join(), Ok(32));
}

#[test]
fn sleeps_and_timeouts_end_on_pool_clock() {
    static POOL: SteppedPool = SteppedPool::new();
    static TASK: AsyncTask<512> = AsyncTask::new(&POOL);
    let handle = TASK.spawn(async {
        let get_millis = || to_millis(POOL.now());
        sleep(10 * MILLISECOND).await;
        let slept = get_millis();
        let expired = timeout(5 * MILLISECOND, sleep(Duration::MAX)).await;
        let completed = timeout(50 * MILLISECOND, sleep_until(POOL.now() + MILLISECOND)).await;
        (slept, expired, completed, get_millis())
    });
    assert_eq!(Simulation::new(&[&POOL]).run_for(100 * MILLISECOND), 4);
    assert_eq!(
        handle.unwrap().join(),
        Ok((10, Err(Reason::TimedOut), Ok(()), 16))
    );
}

#[test]
fn wake_during_sleep_neither_ends_nor_loses_it() {
    static POOL: SteppedPool = SteppedPool::new();
    static TASK: AsyncTask<256> = AsyncTask::new(&POOL);
    static WAKERS: EventLog<Waker> = EventLog::new();
    let handle = TASK
        .spawn(timeout(10 * MILLISECOND, store_waker(&WAKERS)))
        .unwrap();
    let simulation = Simulation::new(&[&POOL]);
    simulation.run_for(4 * MILLISECOND);
    Stepped::interrupt(|| WAKERS.get_entries()[0].wake_by_ref());
    assert_eq!(
        (simulation.run_for(5 * MILLISECOND), handle.is_finished()),
        (1, false)
    );
    assert_eq!(
        (simulation.run_for(MILLISECOND), handle.is_finished()),
        (1, true)
    );
}

#[test]
fn task_is_reusable_once_future_and_handle_are_gone_and_ignores_stale_waker() {
    static POOL: SteppedPool = SteppedPool::new();
    static TASK: AsyncTask<64> = AsyncTask::new(&POOL);
    static WAKERS: EventLog<Waker> = EventLog::new();
    let (probe, spawn_next) = (&JobProbe::create_probes(1)[0], || {
        TASK.spawn(async { String::from("next") })
    });
    let capture = probe.create_job();
    let handle = TASK.spawn(async move {
        store_waker(&WAKERS).await;
        capture();
    });
    let handle = handle.unwrap();
    POOL.poll();
    assert_eq!(get_rejection_reason(spawn_next()), Some(Reason::InUse));
    assert_eq!(
        (handle.cancel(), POOL.poll(), probe.get_counts()),
        (Cancel::AskedToStop, 1, (0, 1))
    );
    assert_eq!(get_rejection_reason(spawn_next()), Some(Reason::InUse));
    assert_eq!(
        (handle.cancel(), handle.join()),
        (Cancel::AlreadyEnded, Err(JoinError::Cancelled))
    );

    WAKERS.get_entries()[0].wake_by_ref();
    assert_eq!((POOL.poll(), WAKERS.get_entries().len()), (1, 1));
    drop(spawn_next().unwrap());
    POOL.poll();
    assert_eq!(spawn_next().unwrap().join().unwrap(), "next");
}

#[test]
fn panic_ends_task_and_reaches_handle_and_failure_handler() {
    define_recording_config!(RecordingConfig {});
    pool!(static POOL: Stepped { timers: 0, config: RecordingConfig });
    static TASK: AsyncTask<64> = AsyncTask::new(&POOL);
    let outcome: Result<(), _> = TASK.spawn(async { panic!("injected") }).unwrap().join();
    assert_eq!(outcome, Err(JoinError::Panicked));
    assert_eq!(FAILURES.get_entries(), ["test-0: job panicked: injected"]);
    assert_eq!(TASK.spawn(async { 1 }).unwrap().join(), Ok(1));
}

#[test]
fn pause_defers_poll_and_retains_wake() {
    static POOL: SteppedPool = SteppedPool::new();
    static TASK: AsyncTask<64> = AsyncTask::new(&POOL);
    static WAKERS: EventLog<Waker> = EventLog::new();
    TASK.spawn(store_waker(&WAKERS)).unwrap();
    POOL.poll();
    POOL.pause();
    WAKERS.get_entries()[0].wake_by_ref();
    assert_eq!(POOL.poll(), 0);
    POOL.resume();
    assert_eq!(POOL.poll(), 1);
}

#[test]
fn every_shutdown_polls_task_once_more_and_then_cancels_it() {
    let shutdowns: [fn(&'static SteppedPool); _] = [
        |pool| pool.shutdown(),
        |pool| assert_eq!(pool.shutdown_and_take_delayed().len(), 0),
        |pool| pool.shutdown_now().for_each(|job| job.run()),
    ];
    for shut_down in shutdowns {
        let pool = leak_value(SteppedPool::new());
        let [suspended, sleeping, new, unused] =
            [(); _].map(|()| leak_value(AsyncTask::<64>::new(pool)));
        let handles = [
            suspended.spawn(pending()).unwrap(),
            sleeping.spawn(sleep(TEST_TIMEOUT)).unwrap(),
        ];
        pool.poll();
        let new_handle = new.spawn(async { 1 }).unwrap();
        shut_down(pool);
        pool.poll();
        assert!(pool.is_terminated());
        assert_eq!(
            handles.map(|handle| handle.join()),
            [Err(JoinError::Cancelled); 2]
        );
        assert_eq!(new_handle.join(), Ok(1));
        assert_eq!(
            get_rejection_reason(unused.spawn(async {})),
            Some(Reason::ShutDown)
        );
    }
}

#[test]
fn dropping_returned_poll_cancels_task() {
    static POOL: SteppedPool = SteppedPool::new();
    static TASK: AsyncTask<64> = AsyncTask::new(&POOL);
    let handle = TASK.spawn(async { 1 }).unwrap();
    drop(POOL.shutdown_now());
    assert_eq!(handle.join(), Err(JoinError::Cancelled));
}

#[test]
fn shutdown_reports_detached_task_that_it_cancels() {
    define_recording_config!(RecordingConfig {});
    pool!(static POOL: Std { timers: 0, config: RecordingConfig });
    static TASK: AsyncTask<64> = AsyncTask::new(&POOL);
    TASK.spawn(pending::<()>()).unwrap();
    drop(POOL.drain_on_drop());
    assert_eq!(FAILURES.get_entries(), ["test-0: job failed: ShutDown"]);
}

#[test]
fn task_awaits_flush_cancellation_and_idleness_of_its_own_polled_pool() {
    pool!(static POOL: Stepped { timers: 0, config: AsyncConfig });
    static LOG: EventLog<&str> = EventLog::new();
    static ITEM: Work = Work::new(&POOL, |_| LOG.push("item"));
    static TASK: AsyncTask<1024> = AsyncTask::new(&POOL);
    let handle = TASK.spawn(async {
        ITEM.submit_after(TEST_TIMEOUT).unwrap();
        ITEM.flush_async().await;
        LOG.push("flushed");
        ITEM.submit().unwrap();
        ITEM.cancel_and_wait_async().await;
        POOL.execute(|| _ = POOL.execute(LOG.create_job("successor")).unwrap())
            .unwrap();
        POOL.await_idle_async().await;
        LOG.push("idle");
    });
    assert_eq!(handle.unwrap().join(), Ok(()));
    assert_eq!(LOG.get_entries(), ["item", "flushed", "successor", "idle"]);
}

#[test]
fn async_waits_end_only_after_run_in_progress() {
    pool!(static POOL: Std { timers: 0 });
    pool!(static OTHER_POOL: Std { timers: 0 });
    static TASKS: [AsyncTask<1024>; 3] = [const { AsyncTask::new(&OTHER_POOL) }; _];
    let latch = Latch::new();
    let item = leak_value(Work::with(&POOL, latch, |item| item.data().wait()));
    item.submit().unwrap();
    wait_until(|| item.is_running());
    let handles = [
        TASKS[0].spawn(item.flush_async()).unwrap(),
        TASKS[1].spawn(item.cancel_and_wait_async()).unwrap(),
        TASKS[2].spawn(POOL.await_idle_async()).unwrap(),
    ];
    assert!(OTHER_POOL.await_idle(TEST_TIMEOUT) && item.is_cancelled());
    assert!(!handles.iter().any(|handle| handle.is_finished()));
    latch.release();
    assert_eq!(handles.map(|handle| handle.join()), [Ok(()); 3]);
}

#[test]
fn stress_task_misses_no_wake_from_threads_across_reuse() {
    const ROUND_COUNT: usize = if cfg!(miri) { 2 } else { 200 };
    const THREAD_COUNT: usize = 3;
    pool!(static POOL: Std { workers: 2, timers: 0 });
    static TASK: AsyncTask<64> = AsyncTask::new(&POOL);
    for round in 0..ROUND_COUNT {
        let (count, mut has_spawned) = (leak_value(AtomicUsize::new(0)), false);
        let future = poll_fn(move |context| {
            for _ in (0..THREAD_COUNT).filter(|_| !has_spawned) {
                let waker = context.waker().clone();
                thread::spawn(move || {
                    count.fetch_add(1, SeqCst);
                    // The second wake may be stale.
                    waker.wake_by_ref();
                    waker.wake();
                });
            }
            has_spawned = true;
            if count.load(SeqCst) == THREAD_COUNT {
                Poll::Ready(round)
            } else {
                Poll::Pending
            }
        });
        let outcome = TASK
            .spawn(future)
            .unwrap()
            .join_timeout(TEST_TIMEOUT)
            .unwrap();
        assert_eq!(outcome, Ok(round));
    }
}

#[test]
fn await_idle_async_wakes_when_cancellation_makes_polled_pool_idle() {
    struct WakeCounter(AtomicUsize);
    impl Wake for WakeCounter {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, SeqCst);
        }
    }
    pool!(static POOL: Stepped { timers: 0, config: AsyncConfig });
    static ITEMS: [Work; 2] = [const { Work::new(&POOL, |_| ()) }; _];
    let counter = Arc::new(WakeCounter(AtomicUsize::new(0)));
    let waker = Waker::from(counter.clone());
    let start_wait = || {
        let mut future = Box::pin(POOL.await_idle_async());
        assert!(
            future
                .as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        );
        future
    };
    ITEMS[0].submit_after(TEST_TIMEOUT).unwrap();

    ITEMS[1].submit().unwrap();
    let _first_wait = start_wait();
    ITEMS[1].cancel();
    assert_eq!(counter.0.load(SeqCst), 1);

    // The cancelled deadline leaves an alarm that has passed.
    ITEMS[1].submit_after(MILLISECOND).unwrap();
    ITEMS[1].cancel();
    POOL.advance(MILLISECOND);
    let _second_wait = start_wait();
    assert!(POOL.next_deadline() == Some(POOL.now()) && POOL.needs_poll());
    assert_eq!(
        (POOL.poll(), counter.0.load(SeqCst), POOL.needs_poll()),
        (0, 2, false)
    );
}

#[test]
fn dropping_await_idle_async_reads_no_clock() {
    static READ_COUNT: AtomicUsize = AtomicUsize::new(0);
    struct CountingClock;
    impl staticpool::backend::Clock for CountingClock {
        const NEW: Self = Self;
        const IS_REAL: bool = false;
        fn now(&self) -> Duration {
            READ_COUNT.fetch_add(1, SeqCst);
            Duration::ZERO
        }
    }
    pool!(static POOL: Std<CountingClock> { timers: 0 });
    POOL.pause();
    POOL.execute(|| ()).unwrap();
    let mut future = Box::pin(POOL.await_idle_async());
    assert!(
        future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    );
    // A clock that panicked there would leave the waiter linked.
    let read_count = READ_COUNT.load(SeqCst);
    drop(future);
    assert_eq!(READ_COUNT.load(SeqCst), read_count);
    assert_eq!(POOL.shutdown_now().len(), 1);
}
