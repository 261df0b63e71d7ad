//! Faults that occur while the backlog is recovering from another fault.

use std::sync::{Barrier, Mutex};
use std::{cell::RefCell, thread};

use serde::{Deserialize, Serialize};
use staticpool::backend::Stepped;
use staticpool::backlog::{Error, Id, Request, Status};

use crate::mock_flash::MockFlash;
use crate::support::*;

#[test]
fn open_recovers_when_any_read_fails() {
    // The first request waits for its retry, on a page that other requests have filled.
    let environment =
        TestEnvironment::new(|number, _| if number == 0 { Err("rejected") } else { Ok(()) });
    let device = Device::<Stepped, TestRequest, 2>::new();
    for last_number in 0..10 {
        let id = device
            .backlog
            .submit(environment.create_request(last_number))
            .unwrap();
        device.pool.poll();
        for fault_index in 0.. {
            let flash = device.flash.copy_after_reset();
            flash.lock_state().failing_reads = fault_index..fault_index + 5;
            let booted = <Device>::boot(&flash);
            if booted.is_ok() {
                break;
            }
            let backlog = <Device>::boot(&flash).unwrap().backlog;
            let statuses = [Id(1), id].map(|id| backlog.status(id).unwrap());
            assert_eq!(
                statuses[0],
                Some(Status::Waiting),
                "read {fault_index} after {last_number}"
            );
            assert!(last_number == 0 || statuses[1] == Some(Status::Succeeded));
        }
    }
}

#[test]
fn close_is_rejected_during_handler_when_flash_fails() {
    let device = <Device>::new();
    let (backlog, flash) = (device.backlog, device.flash.clone());
    let close_errors = leak_value(Mutex::new(Vec::new()));
    let environment = TestEnvironment::new(move |_, _| {
        flash.lock_state().failing_reads = 0..usize::MAX;
        backlog.message(Id(1)).unwrap_err();
        // The flash is now read again, and that fails too.
        backlog.counts().unwrap_err();
        close_errors.lock().unwrap().push(backlog.close().err());
        flash.lock_state().failing_reads = 0..0;
        Ok(())
    });
    backlog.submit(environment.create_request(1)).unwrap();
    device.pool.poll();
    assert_eq!(*close_errors.lock().unwrap(), [Some(Error::Busy)]);
}

#[test]
fn runner_continues_when_driver_panics() {
    let inject_driver_panic = |flash: &MockFlash| {
        flash.lock_state().before_write = Some(Box::new(|| panic!("injected panic")))
    };
    let device = <Device>::new();
    let flash = device.flash.clone();
    // Once as the first request starts, and once as it ends.
    let environment = TestEnvironment::new(move |number, _| {
        (number == 1).then(|| inject_driver_panic(&flash));
        Ok(())
    });
    (1..=2).for_each(|number| {
        _ = device
            .backlog
            .submit(environment.create_request(number))
            .unwrap()
    });
    inject_driver_panic(&device.flash);
    device.drain();
    assert_eq!(take_failures(), ["job panicked: injected panic"; 2]);
    assert_eq!(environment.get_numbers(), [1, 2]);
}

#[test]
fn runner_retains_outcome_when_it_cannot_block_on_flash() {
    let (device, barrier) = (<Device>::new(), leak_value(Barrier::new(2)));
    let environment = TestEnvironment::new(|number, attempt_index| {
        if (number, attempt_index) == (1, 0) {
            (0..2).for_each(|_| _ = barrier.wait());
        }
        Ok(())
    });
    let Device { backlog, pool, .. } = device;
    backlog.submit(environment.create_request(1)).unwrap();
    let poller = thread::spawn(|| (pool.poll(), take_failures()));
    barrier.wait();
    // The handler returns while this thread holds the flash mutex.
    device.flash.lock_state().before_write = Some(Box::new(|| {
        barrier.wait();
        assert_eq!(poller.join().unwrap(), (1, vec!["WouldDeadlock".into()]));
    }));
    backlog.submit(environment.create_request(2)).unwrap();
    device.drain();
    assert_eq!(environment.get_numbers(), [1, 2]);
}

thread_local! {
    /// The flash, and its contents when a `ResetOnDecode` was first decoded.
    static CRASH: RefCell<Option<(MockFlash, Option<MockFlash>)>> = const { RefCell::new(None) };
}

/// Too short to decode as a `TestRequest`.
#[derive(Serialize, Deserialize)]
struct Byte(u8);

/// A request that resets the device when it is decoded.
#[derive(Serialize, Deserialize)]
#[serde(from = "Byte")]
struct ResetOnDecode(u8);

impl From<Byte> for ResetOnDecode {
    fn from(Byte(byte): Byte) -> Self {
        CRASH.with_borrow_mut(|crash| {
            let (flash, snapshot) = crash.as_mut().unwrap();
            snapshot.get_or_insert(flash.copy_after_reset());
        });
        Self(byte)
    }
}

impl Request for ResetOnDecode {
    type Error = ();

    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        Ok(())
    }
}

#[test]
fn retained_record_causes_no_boot_loop_when_decoding_resets_device() {
    let first = Device::<Stepped, ResetOnDecode>::new();
    let id = first.backlog.submit(ResetOnDecode(1)).unwrap();
    let second = <Device>::boot(&first.flash.copy_after_reset()).unwrap();
    second.drain();
    assert_eq!(second.backlog.status(id), Ok(Some(Status::Undecodable)));

    let (mut flash, mut reset_count) = (second.flash.copy_after_reset(), 0);
    let status = loop {
        CRASH.set(Some((flash.clone(), None)));
        let third = Device::<Stepped, ResetOnDecode>::boot(&flash).unwrap();
        third.drain();
        match CRASH.take().unwrap().1 {
            Some(snapshot) => (flash, reset_count) = (snapshot, reset_count + 1),
            None => break third.backlog.status(id),
        }
        assert!(reset_count < 10, "boot loop: {reset_count} resets");
    };
    assert_eq!((reset_count, status), (4, Ok(Some(Status::Failed))));
}

/// The request is stored by this firmware, among many that it cannot decode.
#[test]
fn waiting_record_causes_no_boot_loop_when_decoding_resets_device() {
    let first = <Device>::new();
    TestEnvironment::with_succeeding_handler().submit_requests(&first, 1..=20);
    let mut flash = first.flash.copy_after_reset();
    let id = Device::<Stepped, ResetOnDecode>::boot(&flash)
        .unwrap()
        .backlog
        .submit(ResetOnDecode(1))
        .unwrap();
    let mut status = None;
    // Decoding the others also reaches the code that resets the device.
    for _ in 0..=21 * 4 {
        CRASH.set(Some((flash.clone(), None)));
        let device = Device::<Stepped, ResetOnDecode>::boot(&flash).unwrap();
        device.drain();
        match CRASH.take().unwrap().1 {
            Some(snapshot) => flash = snapshot,
            None => status = device.backlog.status(id).unwrap(),
        }
    }
    assert_eq!(status, Some(Status::Failed));
}
