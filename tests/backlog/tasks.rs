//! Async flash, async handlers, and futures that are dropped.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Waker};
use std::{future::pending, pin::pin, time::Duration};

use staticpool::Pool;
use staticpool::backend::{Backend, Std, Stepped};
use staticpool::backlog::{AsyncFlash, Backlog, Error, Id, Request, Status};
use staticpool::task::{self, AsyncTask, TaskHandle};

use crate::mock_flash::MockFlash;
use crate::support::*;
use crate::target::run_beside;

type AsyncBacklog<B> = Backlog<B, TestRequest, AsyncFlash<MockFlash>, PAGES, 2, 6, 12>;

fn open_backlog() -> (&'static TestPool<Stepped>, &'static AsyncBacklog<Stepped>) {
    let (pool, backlog): (&TestPool<Stepped>, _) =
        (leak_value(Pool::new()), leak_value(AsyncBacklog::new()));
    run_beside(
        pool,
        backlog.open_async(pool, AsyncFlash(MockFlash::create_erased(PAGES)), 0),
    )
    .unwrap();
    (pool, backlog)
}

fn spawn_runner<B: Backend>(
    pool: &'static TestPool<B>,
    backlog: &'static AsyncBacklog<B>,
) -> TaskHandle<Result<(), BacklogError>>
where
    TestPool<B>: staticpool::TimerQueue,
{
    let runner = backlog.run_requests(async |request: TestRequest, id| request.run(Some(id)));
    leak_value(AsyncTask::<2048>::new(pool))
        .spawn(runner)
        .unwrap()
}

#[test]
fn async_handler_does_not_hold_its_worker() {
    let ((pool, backlog), environment) =
        (open_backlog(), TestEnvironment::with_succeeding_handler());
    let runner = backlog.run_requests(async |request: TestRequest, id| {
        task::sleep(Duration::from_secs(60)).await;
        request.run(Some(id))
    });
    leak_value(AsyncTask::<2048>::new(pool))
        .spawn(runner)
        .unwrap();
    let id = run_beside(pool, backlog.submit_async(environment.create_request(1))).unwrap();
    pool.poll();
    assert_eq!(
        run_beside(pool, backlog.status_async(id)),
        Ok(Some(Status::Running))
    );
    assert_eq!(
        run_beside(pool, backlog.close_async()).err(),
        Some(Error::Busy)
    );
    pool.advance(Duration::from_secs(60));
    pool.poll();
    assert_eq!(
        run_beside(pool, backlog.status_async(id)),
        Ok(Some(Status::Succeeded))
    );
}

#[test]
fn runner_returns_when_backlog_is_closed() {
    let (pool, backlog) = open_backlog();
    let runners = [(); 3].map(|()| spawn_runner(pool, backlog));
    pool.poll();
    run_beside(pool, backlog.close_async()).unwrap();
    assert_eq!(
        runners.map(|runner| run_beside(pool, runner).unwrap()),
        [Ok(()), Ok(()), Err(Error::Busy)]
    );
}

#[test]
fn runner_continues_when_handler_panics() {
    let (pool, backlog) = open_backlog();
    let environment = TestEnvironment::new(|_, attempt_index| match attempt_index {
        0 => panic!("injected panic"),
        _ => Ok(()),
    });
    spawn_runner(pool, backlog);
    run_beside(pool, backlog.submit_async(environment.create_request(1))).unwrap();
    pool.poll();
    pool.advance(RETRY_DELAY);
    pool.poll();
    assert_eq!(
        (environment.get_numbers(), take_failures()),
        (vec![1, 1], vec!["job panicked: injected panic".into()])
    );
}

#[test]
fn other_runner_takes_request_when_runner_is_dropped_at_any_poll() {
    for poll_count in 0.. {
        let ((pool, backlog), environment) =
            (open_backlog(), TestEnvironment::with_succeeding_handler());
        run_beside(pool, backlog.submit_async(environment.create_request(1))).unwrap();
        let is_in_handler = AtomicBool::new(false);
        {
            let mut runner = pin!(backlog.run_requests(async |_, _| {
                is_in_handler.store(true, SeqCst);
                pending().await
            }));
            (0..poll_count).for_each(|_| {
                assert!(
                    runner
                        .as_mut()
                        .poll(&mut Context::from_waker(Waker::noop()))
                        .is_pending()
                )
            });
            spawn_runner(pool, backlog);
            pool.poll();
        }
        pool.poll();
        assert_eq!(environment.get_numbers(), [1], "{poll_count} polls");
        if is_in_handler.into_inner() {
            return assert!(poll_count > 3);
        }
    }
}

#[test]
fn backlog_is_consistent_when_submit_is_dropped_at_any_poll() {
    let ((pool, backlog), environment) =
        (open_backlog(), TestEnvironment::with_succeeding_handler());
    spawn_runner(pool, backlog);
    // The submissions that open a page take the most polls.
    for number in 0..if cfg!(miri) { 4 } else { 200 } {
        let mut submission = Box::pin(backlog.submit_async(environment.create_request(1000)));
        let _is_ready = (0..number % 13).any(|_| {
            submission
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))
                .is_ready()
        });
        drop(submission);
        let id = run_beside(
            pool,
            backlog.submit_async(environment.create_request(number)),
        )
        .unwrap();
        pool.poll();
        assert_eq!(environment.get_calls().last(), Some(&(Some(id), number)));
    }
    assert!(
        environment
            .get_calls()
            .is_sorted_by(|earlier, later| earlier.0 < later.0)
    );
}

#[test]
fn tasks_on_threads_deliver_every_request_once() {
    const COUNT: u32 = if cfg!(miri) { 2 } else { 300 };
    let (pool, backlog): (&TestPool<Std>, _) =
        (leak_value(Pool::new()), leak_value(AsyncBacklog::new()));
    let environment = TestEnvironment::with_succeeding_handler();
    embassy_futures::block_on(backlog.open_async(
        pool,
        AsyncFlash(MockFlash::create_erased(PAGES)),
        0,
    ))
    .unwrap();
    let runners = [(); 2].map(|()| spawn_runner(pool, backlog));
    let submitters = [0, COUNT].map(|first_number| {
        let submit_all = async move {
            for number in first_number..first_number + COUNT {
                while let Err(rejected) = backlog
                    .submit_async(environment.create_request(number))
                    .await
                {
                    assert_eq!(rejected.reason, Error::Full);
                    embassy_futures::yield_now().await;
                }
            }
        };
        leak_value(AsyncTask::<2048>::new(pool))
            .spawn(submit_all)
            .unwrap()
    });
    submitters
        .into_iter()
        .for_each(|submitter| submitter.join().unwrap());
    assert!(pool.await_idle(TEST_TIMEOUT));
    let mut ids = Vec::from_iter(environment.get_calls().iter().map(|call| call.0.unwrap()));
    ids.sort();
    assert_eq!(ids, Vec::from_iter((1..=2 * u64::from(COUNT)).map(Id)));
    embassy_futures::block_on(backlog.close_async()).unwrap();
    runners
        .into_iter()
        .for_each(|runner| runner.join().unwrap().unwrap());
}
