//! Run order, status, retries and resets.

use std::sync::{Barrier, Mutex};
use std::{collections::BTreeMap, time::Duration};

use staticpool::backend::{Std, Stepped};
use staticpool::backlog::{Error, Id, Status};

use crate::mock_flash::MockFlash;
use crate::support::*;

#[test]
fn requests_run_oldest_first_and_status_survives_reset() {
    let (environment, device) = (TestEnvironment::with_succeeding_handler(), <Device>::new());
    for number in 1..=5 {
        let id = device
            .backlog
            .submit(environment.create_request(number))
            .unwrap();
        assert_eq!(id, Id(number.into()));
    }
    assert!(device.pool.poll_one() && device.pool.poll_one());

    let device = device.reset();
    let get_statuses = || [0, 2, 3, 5, 6].map(|id| device.backlog.status(Id(id)).unwrap());
    let (waiting, succeeded) = (Some(Status::Waiting), Some(Status::Succeeded));
    assert_eq!(get_statuses(), [None, succeeded, waiting, waiting, None]);
    assert_eq!(device.backlog.counts().unwrap().waiting, 3);
    // No run of the pool is empty, so none wastes a rate limit's token.
    assert_eq!(device.pool.poll(), 3);
    assert_eq!(
        get_statuses(),
        [None, succeeded, succeeded, succeeded, None]
    );
    let expected = Vec::from_iter((1..=5).map(|number| (Some(Id(number.into())), number)));
    assert_eq!(environment.get_calls(), expected);
    assert_eq!(device.pool.next_deadline(), None);
    assert_eq!(
        device
            .reset()
            .backlog
            .submit(environment.create_request(6))
            .unwrap(),
        Id(6)
    );
}

#[test]
fn multiple_runners_make_no_empty_runs() {
    let (environment, device) = (
        TestEnvironment::with_succeeding_handler(),
        Device::<Stepped, TestRequest, 3>::new(),
    );
    for count in [1, 2, 3, 4, 10] {
        (0..count).for_each(|number| {
            _ = device
                .backlog
                .submit(environment.create_request(number))
                .unwrap()
        });
        assert_eq!(device.pool.poll(), count as usize);
    }
}

#[test]
fn history_retains_latest_successes_when_their_pages_are_reused() {
    let (environment, mut device) = (TestEnvironment::with_succeeding_handler(), <Device>::new());
    let mut next_number = 1;
    for last_id in 0..=200u64 {
        assert_eq!(device.pool.poll_one(), last_id > 0);
        // A full backlog reuses each page at once.
        next_number = environment.fill_backlog(&device, next_number);
        if last_id % 10 == 0 {
            device = device.reset();
        }
        for id in last_id.saturating_sub(6) + 1..=last_id {
            assert_eq!(
                device.backlog.status(Id(id)),
                Ok(Some(Status::Succeeded)),
                "{id} after {last_id}"
            );
        }
    }
    assert_eq!(device.backlog.status(Id(100)), Ok(None));
}

#[test]
fn replay_is_not_starved_by_ordinary_jobs() {
    let (environment, device) = (TestEnvironment::with_succeeding_handler(), <Device>::new());
    let fill_queue = || while device.pool.execute(|| ()).is_ok() {};
    fill_queue();
    (0..10).for_each(|number| {
        _ = device
            .backlog
            .submit(environment.create_request(number))
            .unwrap()
    });
    // At worst each request waits behind one full queue.
    for _ in 0..10 * 5 {
        assert!(device.pool.poll_one());
        fill_queue();
    }
    assert_eq!(environment.get_numbers(), Vec::from_iter(0..10));
}

#[test]
fn slow_request_blocks_neither_other_requests_nor_page_reuse() {
    let barrier = leak_value(Barrier::new(2));
    let environment = TestEnvironment::new(|number, _| {
        (0..2)
            .filter(|_| number == 0)
            .for_each(|_| _ = barrier.wait());
        Ok(())
    });
    let Device { backlog, pool, .. } = Device::<Std, TestRequest, 2>::new();
    let slow_id = backlog.submit(environment.create_request(0)).unwrap();
    barrier.wait();
    // These requests total several times the flash's capacity.
    for number in 1..400 {
        let id = backlog.submit(environment.create_request(number)).unwrap();
        wait_until(|| backlog.status(id) == Ok(Some(Status::Succeeded)));
    }
    assert_eq!(backlog.status(slow_id), Ok(Some(Status::Running)));
    assert_eq!(backlog.close().err(), Some(Error::Busy));
    barrier.wait();
    assert!(pool.await_idle(TEST_TIMEOUT));
    backlog.submit(environment.create_request(400)).unwrap();
    assert!(pool.await_idle(TEST_TIMEOUT));
    assert_eq!(backlog.status(slow_id), Ok(Some(Status::Succeeded)));
}

#[test]
fn failed_request_is_retried_after_delay_and_then_retained() {
    let (environment, device) = (
        TestEnvironment::new(|_, _| Err("rejected")),
        <Device>::new(),
    );
    let id = device
        .backlog
        .submit(environment.create_request(7))
        .unwrap();
    assert_eq!(device.pool.poll(), 1);
    assert_eq!(device.backlog.status(id), Ok(Some(Status::Waiting)));
    device.pool.advance(RETRY_DELAY / 2);
    assert_eq!(device.pool.poll(), 0);
    device.pool.advance(RETRY_DELAY / 2);
    assert_eq!(device.pool.poll(), 1);

    // The count of failures is on the flash.
    let device = device.reset();
    device.drain();
    assert_eq!(environment.get_calls(), [(Some(id), 7); 3]);
    assert_eq!(take_failures(), ["rejected"; 3]);
    let backlog = device.reset().backlog;
    assert_eq!(backlog.status(id), Ok(Some(Status::Failed)));
    let message = backlog.message(id).unwrap().unwrap();
    assert_eq!(
        postcard::from_bytes(&message),
        Ok(environment.create_request(7))
    );
}

#[test]
fn retry_delay_does_not_hold_up_later_requests() {
    const FAILING_COUNT: u32 = 40;
    let environment = TestEnvironment::new(|number, _| (number == FAILING_COUNT).ok_or("rejected"));
    let device = <Device>::new();
    environment.submit_requests(&device, 0..=FAILING_COUNT);
    device.pool.poll();
    assert_eq!(environment.get_numbers(), Vec::from_iter(0..=FAILING_COUNT));
    device.drain();
    assert!((0..FAILING_COUNT).all(|number| environment.get_attempt_count(number) == 3));
}

#[test]
fn retry_is_never_early_and_at_most_one_delay_late() {
    const STEP: Duration = RETRY_DELAY.checked_div(20).unwrap();
    let device = <Device>::new();
    let (pool, times) = (
        device.pool,
        leak_value(Mutex::new(BTreeMap::<_, Vec<_>>::new())),
    );
    let environment = TestEnvironment::new(|number, attempt_index| {
        times
            .lock()
            .unwrap()
            .entry(number)
            .or_default()
            .push(pool.now());
        (attempt_index == 2).ok_or("rejected")
    });
    let mut random = fastrand::Rng::with_seed(3);
    for step in 0..600 {
        if step < 400 && random.u8(..3) == 0 {
            environment.submit_requests(&device, [step]);
        }
        pool.poll();
        pool.advance(STEP);
    }
    for times in times.lock().unwrap().values() {
        let delays = Vec::from_iter(
            times
                .array_windows()
                .map(|&[earlier, later]| later - earlier),
        );
        assert!(
            delays.len() == 2
                && delays
                    .iter()
                    .all(|delay| (RETRY_DELAY..=2 * RETRY_DELAY).contains(delay)),
            "{delays:?}"
        );
    }
}

#[test]
fn cancel_removes_only_waiting_requests() {
    let device = <Device>::new();
    let backlog = device.backlog;
    let environment = TestEnvironment::new(move |number, _| {
        assert_eq!(backlog.cancel(Id(number.into())), Ok(false));
        (number != 2).ok_or("rejected")
    });
    environment.submit_requests(&device, 1..=5);
    assert!(device.pool.poll_one() && device.pool.poll_one());
    let cancelled = [1, 2, 4, 4, 6].map(|id| backlog.cancel(Id(id)).unwrap());
    assert_eq!(cancelled, [false, true, true, false, false]);
    assert_eq!(device.reset().list_ids(Status::Waiting), [Id(3), Id(5)]);
    device.drain();
    assert_eq!(environment.get_numbers(), [1, 2, 3, 5]);
    assert_eq!(backlog.status(Id(4)), Ok(None));
}

#[test]
fn handler_panic_counts_as_failure() {
    let environment = TestEnvironment::new(|_, attempt_index| match attempt_index {
        0 => panic!("injected panic"),
        _ => Ok(()),
    });
    let device = <Device>::new();
    let id = device
        .backlog
        .submit(environment.create_request(1))
        .unwrap();
    device.drain();
    assert_eq!(take_failures(), ["job panicked: injected panic"]);
    assert_eq!(device.backlog.status(id), Ok(Some(Status::Succeeded)));
    assert_eq!(device.backlog.message(id), Ok(None));
}

#[test]
fn only_faulting_request_fails_when_it_resets_device() {
    const FAULTING_NUMBER: u32 = 2;
    // Each handler polls the pool, so the first three requests run concurrently and the reset
    // interrupts all of them.
    let current_device = leak_value(Mutex::new(None::<(&TestPool<Stepped>, MockFlash)>));
    let next_boot = leak_value(Mutex::new(None));
    let environment = TestEnvironment::new(|number, _| {
        let (pool, flash) = current_device.lock().unwrap().clone().unwrap();
        pool.poll_one();
        if number == FAULTING_NUMBER {
            next_boot
                .lock()
                .unwrap()
                .get_or_insert(flash.copy_after_reset());
        }
        Ok(())
    });
    let mut device = Device::<Stepped, TestRequest, 3>::new();
    (1..=3).for_each(|number| {
        _ = device
            .backlog
            .submit(environment.create_request(number))
            .unwrap()
    });
    let mut reset_count = 0;
    loop {
        *current_device.lock().unwrap() = Some((device.pool, device.flash.clone()));
        device.drain();
        let Some(flash) = next_boot.lock().unwrap().take() else {
            break;
        };
        device = Device::boot(&flash).unwrap();
        reset_count += 1;
        assert!(reset_count < 10, "boot loop: {reset_count} resets");
    }
    assert_eq!(reset_count, 4);
    assert_eq!(take_failures(), ["ResetLimit(Id(2))"]);
    assert_eq!(
        [1, 2, 3].map(|id| device.backlog.status(Id(id)).unwrap().unwrap()),
        [Status::Succeeded, Status::Failed, Status::Succeeded]
    );
}

#[test]
fn handler_can_submit_request() {
    let device = <Device>::new();
    let (backlog, second) = (device.backlog, TestEnvironment::with_succeeding_handler());
    let first = TestEnvironment::new(move |number, _| {
        assert_eq!(backlog.status(Id(1)), Ok(Some(Status::Running)));
        backlog.submit(second.create_request(number + 1)).unwrap();
        Ok(())
    });
    backlog.submit(first.create_request(1)).unwrap();
    device.drain();
    assert_eq!(second.get_calls(), [(Some(Id(2)), 2)]);
}

#[test]
fn closed_backlog_can_be_reopened() {
    let (environment, device) = (TestEnvironment::with_succeeding_handler(), <Device>::new());
    let Device { backlog, pool, .. } = device;
    backlog.submit(environment.create_request(1)).unwrap();
    let second_open = backlog.open(pool, MockFlash::create_erased(PAGES), 0);
    assert_eq!(second_open, Err(Error::AlreadyOpen));
    let flash = backlog.close().unwrap();
    pool.poll();
    assert_eq!(
        backlog
            .submit(environment.create_request(2))
            .unwrap_err()
            .reason,
        Error::Closed
    );
    let other_pool: &TestPool<Stepped> = leak_value(staticpool::Pool::new());
    assert_eq!(
        backlog.open(other_pool, flash.clone(), 0),
        Err(Error::OtherPool)
    );
    backlog.open(pool, flash, 0).unwrap();
    device.drain();
    assert_eq!(environment.get_numbers(), [1]);
}

#[test]
fn requests_run_when_timer_slots_are_exhausted() {
    let (environment, device) = (
        TestEnvironment::with_succeeding_handler(),
        Device::<Stepped, TestRequest, 2>::new(),
    );
    while device.pool.execute_after(TEST_TIMEOUT, || ()).is_ok() {}
    for number in 0..2 {
        device
            .backlog
            .submit(environment.create_request(number))
            .unwrap();
        assert_eq!(device.pool.poll(), 1);
    }
    assert_eq!(environment.get_numbers(), [0, 1]);
}

#[test]
fn backlog_recovers_when_driver_polls_pool_during_write() {
    let (environment, device) = (TestEnvironment::with_succeeding_handler(), <Device>::new());
    let Device { backlog, pool, .. } = device;
    backlog.submit(environment.create_request(1)).unwrap();
    device.flash.lock_state().before_write = Some(Box::new(move || {
        assert_eq!(backlog.counts(), Err(Error::WouldDeadlock));
        assert_eq!(pool.poll(), 1);
    }));
    backlog.submit(environment.create_request(2)).unwrap();
    assert_eq!(take_failures(), ["WouldDeadlock"]);
    device.drain();
    assert_eq!(environment.get_numbers(), [1, 2]);
}

#[test]
fn requests_wait_for_next_boot_after_shutdown() {
    let (environment, device) = (TestEnvironment::with_succeeding_handler(), <Device>::new());
    device
        .backlog
        .submit(environment.create_request(1))
        .unwrap();
    device.pool.shutdown_now().for_each(drop);
    device
        .backlog
        .submit(environment.create_request(2))
        .unwrap();
    device.pool.poll();
    assert_eq!(environment.get_numbers(), []);
    device.reset().drain();
    assert_eq!(environment.get_numbers(), [1, 2]);
}
