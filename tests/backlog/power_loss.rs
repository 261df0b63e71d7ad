//! Power loss at every write and erase.

use std::collections::HashMap;
use std::thread;

use staticpool::backend::{Std, Stepped};
use staticpool::backlog::{Error, Id};

use crate::mock_flash::{MockFlash, SharedFlash, TornWritePattern};
use crate::support::*;
use crate::target::Geometry;
use crate::workload::{GEOMETRIES, Journal, Scripted, run_in_parallel};

/// Returns the journal and the flash after each power loss in the workload. Blocking flash gets each
/// pattern at each operation, and async flash the patterns in rotation.
fn run_with_power_losses(
    geometry: &Geometry<Scripted>,
    pattern_index: usize,
) -> impl Iterator<Item = (Journal, SharedFlash)> {
    (0..).map_while(move |operation_index| {
        let pattern = TornWritePattern::VARIANTS[(pattern_index + operation_index) % 7];
        let flash = geometry
            .create_erased()
            .copy_with_power_loss(operation_index, pattern);
        let target = geometry.boot(&flash).ok();
        let journal = Journal::record(target.as_ref());
        let is_powered_off = flash.lock_state().is_powered_off;
        assert!(
            is_powered_off || operation_index > 120 && flash.lock_state().operations.erases > 3
        );
        is_powered_off.then(|| (journal, flash.copy_after_reset()))
    })
}

#[test]
fn nothing_is_lost_when_power_fails_at_any_operation() {
    run_in_parallel(&GEOMETRIES, |geometry| {
        for pattern_index in 0..if geometry.is_async { 1 } else { 7 } {
            for (index, (journal, flash)) in
                run_with_power_losses(geometry, pattern_index).enumerate()
            {
                journal.assert_nothing_is_lost(
                    geometry,
                    &flash,
                    true,
                    format_args!("operation {index}, pattern {pattern_index}"),
                );
            }
        }
    });
}

#[test]
fn nothing_is_lost_when_power_fails_again_during_open() {
    run_in_parallel(&GEOMETRIES[..5], |geometry| {
        let mut case_count = 0;
        for (index, (journal, flash)) in run_with_power_losses(geometry, 5).enumerate() {
            for second_index in 0.. {
                let flash = flash
                    .copy_with_power_loss(second_index, TornWritePattern::VARIANTS[case_count % 7]);
                if geometry.boot(&flash).is_ok() {
                    break;
                }
                journal.assert_nothing_is_lost(
                    geometry,
                    &flash,
                    true,
                    format_args!("operations {index} and {second_index}"),
                );
                case_count += 1;
            }
        }
        assert!(case_count > 200, "{case_count}");
    });
}

/// A torn write leaves the first bytes of a record, which the next record must not complete.
#[test]
fn record_after_torn_record_is_never_lost() {
    let geometry = &GEOMETRIES[0];
    let target = geometry.boot(&geometry.create_erased()).unwrap();
    let before = target.flash.lock_state().bytes.clone();
    target.submit_request(Scripted::new(2)).unwrap();
    let after = target.flash.lock_state().bytes.clone();
    let written = Vec::from_iter((0..after.len()).filter(|&index| before[index] != after[index]));
    assert!(written.len() > 16);
    for end in written {
        let torn = SharedFlash::from_image([&after[..end], &before[end..]].concat(), 1);
        for number in (0..32).map(|index| 42 * index) {
            let target = geometry.boot_copy(&torn);
            let mut journal = Journal::default();
            journal.acknowledged.insert(
                target.submit_request(Scripted::new(number + 2000)).unwrap(),
                number + 2000,
            );
            journal.assert_nothing_is_lost(
                geometry,
                &target.flash,
                false,
                format_args!("{end} bytes"),
            );
        }
    }
}

/// Submits from two threads while three workers run. Returns the acknowledged requests.
fn run_on_threads(environment: &'static TestEnvironment, flash: &MockFlash) -> Vec<(Id, u32)> {
    let Ok(Device { backlog, pool, .. }) = Device::<Std, TestRequest, 3>::boot(flash) else {
        return Vec::new();
    };
    let submit = |number| loop {
        match backlog.submit(environment.create_request(number)) {
            Err(rejected) if rejected.reason == Error::Full => thread::yield_now(),
            result => break result.ok().map(|id| (id, number)),
        }
    };
    let stored = thread::scope(|scope| {
        let submitters =
            [0..40, 40..80].map(|numbers| scope.spawn(|| numbers.map_while(submit).collect()));
        submitters
            .map(|thread| -> Vec<_> { thread.join().unwrap() })
            .concat()
    });
    wait_until(|| {
        flash.lock_state().is_powered_off || backlog.counts().is_ok_and(|counts| counts.is_idle())
    });
    pool.shutdown_now().for_each(drop);
    assert!(pool.await_termination(TEST_TIMEOUT));
    stored
}

#[test]
fn nothing_is_lost_when_power_fails_with_several_workers() {
    for operation_index in 0.. {
        let environment = TestEnvironment::new(|number, attempt_index| {
            (number % 8 > 0 || attempt_index > 0).ok_or("rejected")
        });
        let flash = MockFlash::create_erased(PAGES);
        flash.lock_state().power_loss = Some((
            operation_index,
            TornWritePattern::VARIANTS[operation_index % 7],
        ));
        let stored = run_on_threads(environment, &flash);
        let device = Device::<Stepped, TestRequest, 3>::boot(&flash.copy_after_reset()).unwrap();
        device.drain();
        assert_eq!(device.backlog.counts(), Ok(Default::default()));
        let numbers = HashMap::<_, _>::from_iter(environment.get_calls());
        for &(id, number) in &stored {
            assert_eq!(numbers[&Some(id)], number);
            assert!(environment.get_attempt_count(number) > usize::from(number % 8 == 0));
        }
        if !flash.lock_state().is_powered_off {
            return assert!(stored.len() == 80 && flash.lock_state().operations.erases > 10);
        }
    }
}
