//! Overflow mode, which stores only the requests that the pool rejects.

use staticpool::backlog::{Error, Id, Placed, Status};
use staticpool::{Admission, Pool, Reason, backend::Stepped, policy::DISCARD_OLDEST};

use crate::support::*;

#[test]
fn request_is_stored_only_when_pool_rejects_it() {
    let (environment, device) = (TestEnvironment::with_succeeding_handler(), <Device>::new());
    let submit_request = |number| {
        let (backlog, pool) = (device.backlog, device.pool.submitter());
        backlog
            .execute_or_store(pool, environment.create_request(number))
            .unwrap()
    };
    let initial_operations = device.flash.lock_state().operations;
    assert_eq!([1, 2, 3, 4].map(submit_request), [Placed::InPool; 4]);
    assert_eq!(device.flash.lock_state().operations, initial_operations);
    assert_eq!(
        [5, 6].map(submit_request),
        [1, 2].map(|id| Placed::Stored(Id(id)))
    );
    device.drain();
    let ids = Vec::from_iter(environment.get_calls().iter().map(|call| call.0));
    assert_eq!(ids, [None, None, None, None, Some(Id(1)), Some(Id(2))]);
    assert_eq!(environment.get_numbers(), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn volatile_request_is_stored_for_retries_when_it_fails() {
    let (environment, device) = (
        TestEnvironment::new(|_, _| Err("rejected")),
        <Device>::new(),
    );
    let (backlog, pool) = (device.backlog, device.pool.submitter());
    backlog
        .execute_or_store(pool, environment.create_request(1))
        .unwrap();
    assert_eq!(device.pool.poll(), 1);
    device.drain();
    assert_eq!(
        environment.get_calls(),
        [None, Some(Id(1)), Some(Id(1))].map(|id| (id, 1))
    );
    assert_eq!(backlog.status(Id(1)), Ok(Some(Status::Failed)));
    assert_eq!(take_failures(), ["rejected"; 3]);
}

#[test]
fn volatile_request_is_stored_when_it_is_unavailable() {
    let environment =
        TestEnvironment::new(|_, attempt_index| (attempt_index == 4).ok_or("offline"));
    let device = <Device>::new();
    device
        .backlog
        .execute_or_store(device.pool.submitter(), environment.create_request(1))
        .unwrap();
    assert_eq!(device.pool.poll(), 1);
    device.drain();
    assert_eq!(device.backlog.status(Id(1)), Ok(Some(Status::Succeeded)));
    assert_eq!(take_failures(), [""; 0]);
}

#[test]
fn volatile_request_is_never_evicted() {
    static POOL: Pool<Stepped, 1, 2, DISCARD_OLDEST> = Pool::new();
    let (environment, device) = (TestEnvironment::with_succeeding_handler(), <Device>::new());
    POOL.execute(|| unreachable!("it is evicted")).unwrap();
    let placed = device
        .backlog
        .execute_or_store(POOL.submitter(), environment.create_request(1));
    assert_eq!(placed.unwrap(), Placed::InPool);
    assert_eq!(POOL.execute(|| ()).unwrap(), Admission::EvictedOldest);
    assert_eq!(
        Stepped::interrupt(|| POOL.execute(|| ()))
            .unwrap_err()
            .reason,
        Reason::Full
    );
    assert_eq!((POOL.poll(), environment.get_numbers()), (2, vec![1]));
}

#[test]
fn interrupt_never_accesses_flash() {
    let (environment, device) = (TestEnvironment::with_succeeding_handler(), <Device>::new());
    let (backlog, pool) = (device.backlog, device.pool.submitter());
    let initial_operations = device.flash.lock_state().operations;
    Stepped::interrupt(|| {
        let submit_request = || backlog.execute_or_store(pool, environment.create_request(1));
        (0..4).for_each(|_| assert_eq!(submit_request().unwrap(), Placed::InPool));
        for rejected in [
            submit_request().unwrap_err(),
            backlog.submit(environment.create_request(1)).unwrap_err(),
        ] {
            assert_eq!(rejected.reason, Error::InInterrupt);
            assert_eq!(rejected.request, environment.create_request(1));
        }
        assert_eq!(backlog.status(Id(1)), Err(Error::InInterrupt));
    });
    assert_eq!(device.flash.lock_state().operations, initial_operations);
}

#[test]
fn runner_retries_later_when_polled_in_interrupt() {
    let (environment, device) = (TestEnvironment::with_succeeding_handler(), <Device>::new());
    device
        .backlog
        .submit(environment.create_request(1))
        .unwrap();
    let initial_operations = device.flash.lock_state().operations;
    Stepped::interrupt(|| device.pool.poll());
    assert_eq!(device.flash.lock_state().operations, initial_operations);
    assert_eq!(take_failures(), ["InInterrupt"]);
    device.drain();
    assert_eq!(environment.get_numbers(), [1]);
}
