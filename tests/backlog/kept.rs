//! Failed and undecodable requests, which only the user removes.

use staticpool::backend::Stepped;
use staticpool::backlog::{Id, Status};

use crate::support::*;

/// Returns a device that keeps the requests from 1 to `count`, which fail in their first three attempts.
fn create_failed_requests(count: u32) -> (&'static TestEnvironment, Device) {
    let environment = TestEnvironment::new(move |number, attempt_index| {
        (number > count || attempt_index >= 3).ok_or("rejected")
    });
    let device = <Device>::new();
    environment.submit_requests(&device, 1..=count);
    device.drain();
    take_failures();
    (environment, device)
}

/// Stores `record_count` foreign requests, and then boots with `TestRequest` as the request type.
fn boot_with_foreign_records(environment: &TestEnvironment, record_count: u32) -> Device {
    let foreign_device = Device::<Stepped, ForeignRequest>::new();
    for number in 1..=record_count {
        foreign_device
            .backlog
            .submit(ForeignRequest(environment.create_request(number), vec![]))
            .unwrap();
    }
    Device::boot(&foreign_device.flash.copy_after_reset()).unwrap()
}

/// Runs 400 requests, which reuse the rest of the flash many times over.
fn cycle_requests(environment: &TestEnvironment, mut device: Device) -> Device {
    for number in 100..500 {
        environment.submit_requests(&device, [number]);
        device.pool.poll();
        if number % 100 == 0 {
            device = device.reset();
        }
    }
    device
}

#[test]
fn failed_requests_are_kept_beyond_history() {
    let (environment, device) = create_failed_requests(30);
    let device = cycle_requests(environment, device);
    assert_eq!(
        device.list_ids(Status::Failed),
        Vec::from_iter((1..=30).map(Id))
    );
    for number in 1..=30 {
        assert_eq!(
            device.backlog.read_request(Id(number.into())),
            Ok(Some(environment.create_request(number)))
        );
    }
}

#[test]
fn full_backlog_keeps_every_request_when_all_fail_and_then_delivers_them() {
    let environment =
        TestEnvironment::new(|_, attempt_index| (attempt_index == 3).ok_or("rejected"));
    let device = <Device>::new();
    let end_number = environment.fill_backlog(&device, 1);
    device.drain();
    let (device, count) = (device.reset(), end_number as usize - 1);
    assert_eq!(device.backlog.counts().unwrap().failed, count);
    assert_eq!(device.backlog.retry_all(), Ok(count));
    device.drain();
    assert_eq!(
        environment.get_numbers()[3 * count..],
        Vec::from_iter(1..end_number)
    );
    assert_eq!(device.backlog.counts(), Ok(Default::default()));
}

#[test]
fn retry_runs_only_the_given_kept_request() {
    let (environment, device) = create_failed_requests(3);
    assert_eq!(
        [2, 2, 4].map(|id| device.backlog.retry(Id(id)).unwrap()),
        [true, false, false]
    );
    let device = device.reset();
    device.drain();
    assert_eq!(environment.get_numbers()[9..], [2]);
    assert_eq!(device.list_ids(Status::Failed), [Id(1), Id(3)]);
}

#[test]
fn discard_removes_only_kept_requests() {
    let (environment, device) = create_failed_requests(20);
    environment.submit_requests(&device, [21]);
    assert_eq!(
        [2, 2, 21].map(|id| device.backlog.discard(Id(id)).unwrap()),
        [true, false, false]
    );
    assert_eq!(device.backlog.status(Id(2)), Ok(None));
    assert_eq!(device.backlog.discard_all(), Ok(19));
    let counts = device.reset().backlog.counts().unwrap();
    assert_eq!((counts.failed, counts.waiting), (0, 1));
}

#[test]
fn kept_requests_leave_the_rest_of_the_capacity_usable() {
    let environment = TestEnvironment::new(|number, _| (number >= 1000).ok_or("rejected"));
    let (capacity, device) = (
        environment.fill_backlog(&Device::new(), 1000) - 1000,
        <Device>::new(),
    );
    for failed_count in 0..capacity {
        let device_copy = device.reset();
        let free_count = environment.fill_backlog(&device_copy, 1000) - 1000;
        assert!(
            free_count + failed_count + 1 >= capacity,
            "{free_count} free beside {failed_count} of {capacity}"
        );
        // Successes separate the failed requests, so that those are spread over all pages.
        for number in [1000, 1000, failed_count] {
            environment.submit_requests(&device, [number]);
            device.drain();
        }
    }
}

#[test]
fn undecodable_requests_run_in_firmware_that_can_decode_them() {
    let environment = TestEnvironment::with_succeeding_handler();
    let device = cycle_requests(environment, boot_with_foreign_records(environment, 20));
    assert_eq!(
        take_failures(),
        Vec::from_iter((1..=20).map(|id| format!("Undecodable(Id({id}))")))
    );
    assert_eq!(environment.get_numbers(), Vec::from_iter(100..500));
    assert_eq!(device.backlog.counts().unwrap().undecodable, 20);

    Device::<Stepped, ForeignRequest>::boot(&device.flash.copy_after_reset())
        .unwrap()
        .drain();
    assert_eq!(
        environment.get_calls()[400..],
        Vec::from_iter((1..=20).map(|number| (Some(Id(number.into())), number)))
    );
}

#[test]
fn boot_writes_the_same_for_any_number_of_undecodable_requests() {
    let write_counts = [1, 30].map(|record_count| {
        let device =
            boot_with_foreign_records(TestEnvironment::with_succeeding_handler(), record_count);
        device.drain();
        let device = device.reset();
        device.drain();
        device.flash.lock_state().operations.writes
    });
    assert!(
        write_counts[0] == 3 && write_counts[1] <= 4,
        "{write_counts:?}"
    );
}

#[test]
fn undecodable_requests_can_be_read_and_discarded() {
    let environment = TestEnvironment::with_succeeding_handler();
    let device = boot_with_foreign_records(environment, 20);
    device.drain();
    let backlog = device.backlog;
    for number in 1..=20 {
        let id = backlog.oldest_undecodable().unwrap().unwrap();
        assert_eq!(
            (backlog.status(id), backlog.read_request(id)),
            (Ok(Some(Status::Undecodable)), Ok(None))
        );
        let decoded = postcard::from_bytes(&backlog.message(id).unwrap().unwrap());
        assert_eq!(
            decoded,
            Ok(ForeignRequest(environment.create_request(number), vec![]))
        );
        assert_eq!(backlog.discard(id), Ok(true));
        assert_eq!(backlog.status(id), Ok(Some(Status::Failed)));
    }
    assert_eq!(backlog.oldest_undecodable(), Ok(None));
    assert_eq!(device.reset().backlog.counts(), Ok(Default::default()));
}
