//! A handler that is unavailable, and a backlog that fills up meanwhile.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use staticpool::backend::Stepped;
use staticpool::backlog::{Error, Id, Request, Status, WhenFull};

use crate::support::*;

/// Returns an environment whose handler is unavailable until the flag is set.
fn create_link() -> (&'static TestEnvironment, &'static AtomicBool) {
    let is_online = leak_value(AtomicBool::new(false));
    (
        TestEnvironment::new(|_, _| is_online.load(SeqCst).ok_or("offline")),
        is_online,
    )
}

#[test]
fn requests_are_delivered_in_order_after_outage() {
    let ((environment, is_online), device) =
        (create_link(), Device::<Stepped, TestRequest, 3>::new());
    environment.submit_requests(&device, 1..=45);
    device.run_for(5 * MINUTE);
    assert!(environment.get_numbers().iter().all(|&number| number == 1));
    assert_eq!(device.backlog.counts().unwrap().waiting, 45);
    let attempt_count = environment.get_calls().len();
    is_online.store(true, SeqCst);
    device.run_for(MINUTE + Duration::from_secs(1));
    assert_eq!(
        environment.get_numbers()[attempt_count..],
        Vec::from_iter(1..=45)
    );
    assert_eq!(take_failures(), [""; 0]);
}

#[test]
fn backoff_doubles_up_to_its_limit_and_restarts_after_success() {
    let (device, seconds) = (<Device>::new(), leak_value(Mutex::new(Vec::new())));
    let environment = TestEnvironment::new(move |number, attempt_index| {
        seconds
            .lock()
            .unwrap()
            .push(device.pool.now().as_nanos() / 1_000_000_000);
        (attempt_index == [8, 2][number as usize]).ok_or("offline")
    });
    environment.submit_requests(&device, 0..2);
    device.run_for(4 * MINUTE);
    assert_eq!(
        *seconds.lock().unwrap(),
        [0, 1, 3, 7, 15, 31, 63, 123, 183, 183, 184, 186]
    );
}

#[test]
fn outage_wears_no_flash() {
    let ((environment, _), device) = (create_link(), <Device>::new());
    environment.submit_requests(&device, 1..=5);
    device.pool.poll();
    let before = device.flash.lock_state().operations;
    device.run_for(60 * MINUTE);
    let after = device.flash.lock_state().operations;
    assert!(environment.get_calls().len() > 60);
    assert_eq!((after.writes, after.erases), (before.writes, before.erases));
}

#[test]
fn end_backoff_retries_at_once() {
    let ((environment, is_online), device) = (create_link(), <Device>::new());
    environment.submit_requests(&device, 1..=2);
    device.run_for(2 * MINUTE);
    is_online.store(true, SeqCst);
    assert_eq!(device.pool.poll(), 0);
    device.backlog.end_backoff().unwrap();
    assert_eq!(device.pool.poll(), 2);
}

#[test]
fn resets_during_outage_fail_no_request() {
    let ((environment, is_online), mut device) = (create_link(), <Device>::new());
    environment.submit_requests(&device, 1..=5);
    for _ in 0..40 {
        device.run_for(MINUTE);
        device = device.reset();
    }
    is_online.store(true, SeqCst);
    device.drain();
    assert_eq!(device.list_ids(Status::Succeeded), [1, 2, 3, 4, 5].map(Id));
}

/// The link is down at each boot, so the attempt that resets the device is never the first.
#[test]
fn request_that_resets_device_after_each_outage_causes_no_boot_loop() {
    let mut device = <Device>::new();
    let (flash, snapshot) = (
        leak_value(Mutex::new(device.flash.clone())),
        leak_value(Mutex::new(None)),
    );
    let is_online = leak_value(AtomicBool::new(false));
    let environment = TestEnvironment::new(|_, _| {
        is_online.swap(true, SeqCst).ok_or("offline")?;
        *snapshot.lock().unwrap() = Some(flash.lock().unwrap().copy_after_reset());
        Ok(())
    });
    environment.submit_requests(&device, [1]);
    for _ in 0..10 {
        is_online.store(false, SeqCst);
        device.drain();
        let Some(snapshot) = snapshot.lock().unwrap().take() else {
            return assert_eq!(take_failures(), ["ResetLimit(Id(1))"]);
        };
        device = Device::boot(&snapshot).unwrap();
        *flash.lock().unwrap() = snapshot;
    }
    panic!("the request has reset the device 10 times");
}

#[derive(Debug, Serialize, Deserialize)]
struct LossyRequest(TestRequest);

impl Request for LossyRequest {
    const RETRIES: u8 = 0;
    const WHEN_FULL: WhenFull = WhenFull::DropOldest;
    type Error = &'static str;

    fn run(&self, id: Option<Id>) -> Result<(), Self::Error> {
        self.0.run(id)
    }
}

#[test]
fn drop_oldest_keeps_newest_requests_and_counts_the_others() {
    let (environment, device) = (
        TestEnvironment::with_succeeding_handler(),
        Device::<Stepped, LossyRequest>::new(),
    );
    for number in 1..=500 {
        device
            .backlog
            .submit(LossyRequest(environment.create_request(number)))
            .unwrap();
    }
    let counts = device.backlog.counts().unwrap();
    assert!(
        counts.waiting > 45 && counts.waiting + counts.dropped == 500,
        "{counts:?}"
    );
    device.reset().drain();
    assert_eq!(
        environment.get_numbers(),
        Vec::from_iter(counts.dropped as u32 + 1..=500)
    );
}

#[test]
fn drop_oldest_never_drops_failed_request() {
    let (environment, device) = (
        TestEnvironment::new(|_, _| Err("rejected")),
        Device::<Stepped, LossyRequest>::new(),
    );
    let submit = || {
        device
            .backlog
            .submit(LossyRequest(environment.create_request(0)))
    };
    let stored_count = (0..)
        .take_while(|_| submit().is_ok() && device.pool.poll() == 1)
        .count();
    assert_eq!(submit().unwrap_err().reason, Error::Full);
    let counts = device.backlog.counts().unwrap();
    assert_eq!((counts.failed, counts.dropped), (stored_count, 0));
}

#[test]
fn volatile_request_is_kept_when_it_fails_with_no_retries() {
    let (environment, device) = (
        TestEnvironment::new(|_, _| Err("rejected")),
        Device::<Stepped, LossyRequest>::new(),
    );
    device
        .backlog
        .execute_or_store(
            device.pool.submitter(),
            LossyRequest(environment.create_request(0)),
        )
        .unwrap();
    device.drain();
    assert_eq!(
        (
            device.list_ids(Status::Failed),
            environment.get_calls().len()
        ),
        (vec![Id(1)], 1)
    );
}
