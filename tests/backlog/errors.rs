//! Every error is reported, and has no other effect.

use serde::{Deserialize, Serialize};
use staticpool::backend::{Std, Stepped};
use staticpool::backlog::{Backlog, Error, Id, Request, nor_flash::NorFlashErrorKind};
use staticpool::{Config, Failure, NoForks, Pool, layer::Timers, policy::ABORT};

use crate::mock_flash::{MockFlash, TornWritePattern};
use crate::support::*;

#[test]
fn full_backlog_rejects_request_and_recovers() {
    let (environment, mut device) = (TestEnvironment::with_succeeding_handler(), <Device>::new());
    let mut stored = 0;
    for _ in 0..4 {
        let before = stored;
        let rejected = loop {
            match device.backlog.submit(environment.create_request(stored)) {
                Ok(id) => stored = id.0 as u32,
                Err(rejected) => break rejected,
            }
        };
        assert_eq!(rejected.reason, Error::Full);
        assert_eq!(rejected.request, environment.create_request(stored));
        assert!(stored - before > 45, "{before} to {stored}");
        device = device.reset();
        device.drain();
    }
    assert_eq!(environment.get_numbers(), Vec::from_iter(0..stored));
}

#[test]
fn message_is_accepted_up_to_exactly_bytes() {
    let (environment, device) = (
        TestEnvironment::with_succeeding_handler(),
        Device::<Stepped, ForeignRequest>::new(),
    );
    let create_foreign_request =
        |bytes: usize| ForeignRequest(environment.create_request(bytes as u32), vec![0; bytes - 7]);
    let rejected = device
        .backlog
        .submit(create_foreign_request(13))
        .unwrap_err();
    assert_eq!(
        (rejected.reason, rejected.request),
        (Error::TooLarge, create_foreign_request(13))
    );
    assert_eq!(
        device.backlog.submit(create_foreign_request(12)).unwrap(),
        Id(1)
    );
    device.drain();
    assert_eq!(environment.get_numbers(), [12]);
}

#[test]
fn submit_rejects_request_when_serialize_fails() {
    #[derive(Debug, Serialize, Deserialize)]
    enum UnencodableRequest {
        #[serde(skip_serializing)]
        Skipped,
    }

    impl Request for UnencodableRequest {
        type Error = &'static str;

        fn run(&self, _: Option<Id>) -> Result<(), Self::Error> {
            panic!("a rejected request was run")
        }
    }

    let device = Device::<Stepped, UnencodableRequest>::new();
    let result = device.backlog.submit(UnencodableRequest::Skipped);
    assert_eq!(result.unwrap_err().reason, Error::Unencodable);
}

/// Runs 40 requests after `inject_fault` has set operations to fail. Returns whether the fault
/// was reached.
fn run_with_fault(
    max_error_count: usize,
    inject_fault: impl FnOnce(&mut crate::mock_flash::FlashState),
) -> bool {
    let environment =
        TestEnvironment::new(|number, attempt_index| match (number % 8, attempt_index) {
            (0, 0) => Err("rejected"),
            _ => Ok(()),
        });
    let device = Device::<Stepped, TestRequest, 2>::new();
    inject_fault(&mut device.flash.lock_state());
    let (mut stored, mut error_count) = (Vec::new(), 0);
    for number in 0..40 {
        match device.backlog.submit(environment.create_request(number)) {
            Ok(id) => stored.push((Some(id), number)),
            Err(rejected) => {
                assert_eq!(rejected.reason, Error::Flash(NorFlashErrorKind::Other));
                error_count += 1;
            }
        }
        if number % 20 == 19 {
            device.drain();
        }
    }
    error_count += take_failures()
        .iter()
        .filter(|text| *text != "rejected")
        .count();
    // Without a reset no request is repeated, even after the next boot.
    device.reset().drain();
    let calls = environment.get_calls();
    for call in stored {
        let count = calls.iter().filter(|other| other.0 == call.0).count();
        assert!(calls.contains(&call) && count == 1 + usize::from(call.1 % 8 == 0));
    }
    let state = device.flash.lock_state();
    let has_failed =
        state.power_loss.is_none() && state.operations.reads >= state.failing_reads.end;
    assert!(
        error_count <= max_error_count && (error_count > 0 || !has_failed || max_error_count == 0)
    );
    has_failed
}

#[test]
fn backlog_recovers_when_any_write_or_erase_fails() {
    for pattern in [
        TornWritePattern::Nothing,
        TornWritePattern::Back,
        TornWritePattern::Middle,
        TornWritePattern::All,
    ] {
        let reaches_fault = |&fault_index: &usize| {
            run_with_fault(1, |state| {
                (state.power_loss, state.is_transient) = (Some((fault_index, pattern)), true)
            })
        };
        assert!((0..).take_while(reaches_fault).count() > 120);
    }
}

/// One failure is retried at once. Five in a row are an error, and never count as damage.
#[test]
fn backlog_recovers_when_any_read_fails() {
    for (failure_count, max_error_count) in [(1, 0), (5, 1)] {
        let reaches_fault = |&fault_index: &usize| {
            run_with_fault(max_error_count, |state| {
                let first_index = state.operations.reads + fault_index;
                state.failing_reads = first_index..first_index + failure_count;
            })
        };
        assert!((0..).take_while(reaches_fault).count() > 80);
    }
}

#[test]
fn open_leaves_foreign_region_unchanged() {
    let valid_image = <Device>::new().flash.lock_state().bytes.clone();
    let erased = vec![0xFF; valid_image.len()];
    let replace_byte = |bytes: &[u8], index: usize, value| {
        let mut bytes = bytes.to_vec();
        bytes[index] = value;
        bytes
    };
    let replace_header_byte = |index, value| {
        let mut bytes = replace_byte(&valid_image, index, value);
        seal_block(&mut bytes, 0..24);
        bytes
    };
    for (bytes, error) in [
        (replace_byte(&erased, 0, 0), Error::NotABacklog),
        (
            replace_byte(&erased, valid_image.len() - 1, 0),
            Error::NotABacklog,
        ),
        (replace_header_byte(7, 3), Error::Version(3)),
        (replace_header_byte(13, !valid_image[13]), Error::Layout),
        ([b"backlog\x01\0", &erased[9..]].concat(), Error::Layout),
        ([b"backlog\x06", &erased[8..]].concat(), Error::Version(6)),
        (
            valid_image[..valid_image.len() - 256].to_vec(),
            Error::OutOfBounds,
        ),
    ] {
        let flash = MockFlash::from_image(bytes.clone());
        assert_eq!(<Device>::boot(&flash).err(), Some(error));
        assert_eq!(flash.lock_state().bytes, bytes);
    }
}

#[test]
fn backlog_writes_only_inside_its_region() {
    let (environment, device) = (TestEnvironment::with_succeeding_handler(), <Device>::new());
    let Device { backlog, pool, .. } = device;
    let flash =
        MockFlash::from_image([vec![7; 512], vec![0xFF; PAGES * 256], vec![7; 256]].concat());
    backlog.close().unwrap();
    assert_eq!(
        backlog.open(pool, flash.clone(), 500),
        Err(Error::OutOfBounds)
    );
    backlog.open(pool, flash.clone(), 512).unwrap();
    for number in 0..200 {
        backlog.submit(environment.create_request(number)).unwrap();
        assert_eq!(pool.poll(), 1);
    }
    let bytes = &flash.lock_state().bytes;
    let outside_bytes = [&bytes[..512], &bytes[512 + PAGES * 256..]].concat();
    assert_eq!(outside_bytes, [7; 768]);
}

#[test]
fn submit_retries_spawn_after_spawn_failure() {
    struct OversizedStack;
    impl Config for OversizedStack {
        const STACK_SIZE: Option<usize> = Some(usize::MAX / 2);
        fn on_failure(failure: &Failure<'_>) {
            RecordingConfig::on_failure(failure);
        }
    }
    static POOL: Pool<Std, 1, 1, ABORT, OversizedStack, 3, NoForks, Timers<1>> = Pool::new();
    static BACKLOG: Backlog<Std, TestRequest, MockFlash, PAGES, 1, 6, 12> = Backlog::new();

    let (environment, flash) = (
        TestEnvironment::with_succeeding_handler(),
        MockFlash::create_erased(PAGES),
    );
    BACKLOG.open(&POOL, flash.clone(), 0).unwrap();
    (1..=2).for_each(|number| _ = BACKLOG.submit(environment.create_request(number)).unwrap());
    assert_eq!(take_failures(), ["NoWorker"; 2]);
    <Device>::boot(&flash.copy_after_reset()).unwrap().drain();
    assert_eq!(environment.get_numbers(), [1, 2]);
}
