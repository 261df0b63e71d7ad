//! Awaiting job results and free capacity.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::{pin::Pin, thread, time::Duration};

use staticpool::backend::{Std, Stepped};
use staticpool::handle::{JoinError, Slots};
use staticpool::policy::{ABORT, BLOCK};
use staticpool::{Admission, Pool, Reason};

use crate::support::{AsyncConfig, EventLog, JobProbe, Latch, get_rejection_reason, wait_until};

#[tokio::test]
async fn tokio_runtime_keeps_ticking_when_task_awaits_blocking_job() {
    static POOL: Pool<Std, 1, 1> = Pool::new();
    static SLOTS: Slots<Std, u32, 3> = Slots::new();
    // The jobs complete only after ten ticks of the single-threaded runtime.
    let latch = Latch::new();
    let ticker = async {
        for _ in 0..10 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        assert_eq!(POOL.stats().blocked, 1);
        latch.release();
    };
    let submit_and_await = |number| async move {
        POOL.submit_async(&SLOTS, move |_| (latch.wait(), number).1)
            .await
            .unwrap()
            .await
    };
    assert_eq!(
        tokio::join!(
            ticker,
            submit_and_await(1),
            submit_and_await(2),
            submit_and_await(3)
        ),
        ((), Ok(1), Ok(2), Ok(3))
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn stress_async_submissions_lose_no_job_when_cancelled() {
    static POOL: Pool<Std, 2, 1> = Pool::new();
    static SLOTS: Slots<Std, (), 8, ()> = Slots::new();
    const JOBS_PER_TASK: usize = if cfg!(miri) { 4 } else { 1000 };
    let tasks = JobProbe::create_probes(8 * JOBS_PER_TASK)
        .chunks(JOBS_PER_TASK)
        .map(|probes| {
            tokio::spawn(async move {
                for (index, probe) in probes.iter().enumerate() {
                    let job = probe.create_job();
                    let submit = POOL.submit_fallible_async(&SLOTS, |_| (job(), Ok(())).1);
                    let short_timeout_task = async {
                        if index % 3 == 0 {
                            tokio::task::yield_now().await
                        } else {
                            std::future::pending().await
                        }
                    };
                    let submitted_handle = tokio::select! {
                        handle = submit => Some(handle.unwrap()),
                        () = short_timeout_task => None,
                    };
                    let run_count = match submitted_handle {
                        Some(handle) => handle.await.map(|()| 1).unwrap(),
                        None => 0,
                    };
                    assert_eq!(probe.get_counts(), (run_count, 1));
                }
            })
        });
    for task in Vec::from_iter(tasks) {
        task.await.unwrap();
    }
    assert_eq!(POOL.stats().blocked, 0);
}

#[derive(Default)]
struct WakeCounter(AtomicUsize);

impl Wake for WakeCounter {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// A future that the test polls manually.
struct ManualTask<F>(Pin<Box<F>>, Arc<WakeCounter>);

impl<F: Future> ManualTask<F> {
    /// Polls `future` once and asserts that it is pending.
    fn start_pending(future: F) -> Self {
        let mut task = Self(Box::pin(future), Arc::default());
        assert!(task.poll().is_pending());
        task
    }

    fn poll(&mut self) -> Poll<F::Output> {
        self.0
            .as_mut()
            .poll(&mut Context::from_waker(&Waker::from(self.1.clone())))
    }

    fn is_woken(&self) -> bool {
        self.1.0.load(SeqCst) > 0
    }

    fn take_output(mut self) -> F::Output {
        assert!(self.is_woken());
        match self.poll() {
            Poll::Ready(output) => output,
            Poll::Pending => panic!("the task was woken, but its future is still pending"),
        }
    }
}

#[test]
fn submit_future_wakes_next_waiter_and_submits_nothing_when_dropped() {
    static POOL: Pool<Stepped, 1, 1, ABORT, AsyncConfig> = Pool::new();
    let probes = JobProbe::create_probes(3);
    POOL.execute(|| ()).unwrap();
    let [first, second, third] =
        [0, 1, 2].map(|id| ManualTask::start_pending(POOL.execute_async(probes[id].create_job())));
    POOL.poll();
    assert!(first.is_woken() && !second.is_woken());
    assert_eq!(
        get_rejection_reason(POOL.execute(|| ())),
        Some(Reason::Full)
    );
    drop(first);
    assert_eq!(second.take_output().unwrap(), Admission::Accepted);
    POOL.shutdown();
    assert_eq!(
        get_rejection_reason(third.take_output()),
        Some(Reason::ShutDown)
    );
    POOL.poll();
    assert_eq!(
        Vec::from_iter(probes.iter().map(JobProbe::get_counts)),
        [(0, 1), (1, 1), (0, 1)]
    );
}

#[test]
fn unpolled_task_reserves_only_its_own_queue_slot() {
    static POOL: Pool<Std, 1, 1, BLOCK> = Pool::new();
    static RUN_LOG: EventLog<()> = EventLog::new();
    let latch = Latch::new();
    (0..2).for_each(|_| assert!(POOL.execute(latch.create_blocking_job()).is_ok()));
    let stalled = ManualTask::start_pending(POOL.execute_async(|| ()));
    let thread = thread::spawn(|| POOL.execute(RUN_LOG.create_job(())).is_ok());
    wait_until(|| POOL.stats().blocked == 2);
    latch.release();
    assert!(thread.join().unwrap());
    assert!(stalled.take_output().is_ok());
}

#[test]
fn handle_wakes_task_when_job_completes_or_is_dropped() {
    static POOL: Pool<Stepped, 1, 2> = Pool::new();
    static SLOTS: Slots<Stepped, u8, 2> = Slots::new();
    let [executed, dropped] =
        [1, 2].map(|value| ManualTask::start_pending(POOL.submit(&SLOTS, move |_| value).unwrap()));
    assert!(POOL.poll_one() && !dropped.is_woken());
    drop(POOL.shutdown_now());
    assert_eq!(
        (executed.take_output(), dropped.take_output()),
        (Ok(1), Err(JoinError::Cancelled))
    );
}
