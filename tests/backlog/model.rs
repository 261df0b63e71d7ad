//! Random calls, outcomes, flash errors, power losses and flipped bits, checked against a model.
//! `MODEL_SEEDS` sets the number of seeds for each geometry.

use std::{cell::RefCell, collections::BTreeMap, time::Duration};

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use staticpool::backlog::{Error, Id, Request, Status};

use crate::mock_flash::{SharedFlash, TornWritePattern};
use crate::support::take_failures;
use crate::target::{Call, Geometry, Reply, Target};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Payload(Vec<u8>);

/// What the application knows about an acknowledged request.
struct Entry {
    payload: Payload,
    has_succeeded: bool,
    /// A cancellation or a discard has returned an error.
    is_possibly_removed: bool,
    /// It has been removed, or its status has been `Succeeded`.
    has_ended: bool,
}

#[derive(Default)]
struct Model {
    entries: BTreeMap<Id, Entry>,
    failure_percent: u8,
    /// The injected write faults, less those that have been reported as a torn record.
    unreported_fault_count: usize,
}

thread_local! {
    static MODEL: RefCell<Model> = RefCell::default();
}

impl Request for Payload {
    const RETRIES: u8 = 1;
    type Error = &'static str;

    fn run(&self, id: Option<Id>) -> Result<(), Self::Error> {
        MODEL.with_borrow_mut(|model| {
            if let Some(entry) = model.entries.get(&id.unwrap()) {
                assert_eq!(entry.payload, *self, "{id:?} has another payload");
                assert!(!entry.has_ended, "{id:?} runs after its end");
            }
            if fastrand::u8(..100) < model.failure_percent {
                return Err(["rejected", "rejected", "offline"][fastrand::usize(..3)]);
            }
            let entry = model.entries.entry(id.unwrap());
            entry.and_modify(|entry| entry.has_succeeded = true);
            Ok(())
        })
    }

    fn is_unavailable(error: &Self::Error) -> bool {
        *error == "offline"
    }
}

/// Each has the maximum length of a payload.
const GEOMETRIES: [(Geometry<Payload>, usize); 6] = [
    (Geometry::blocking::<256, 4, 4, 6, 40>(), 39),
    (Geometry::blocking::<128, 1, 2, 0, 20>(), 19),
    (Geometry::blocking::<1023, 3, 3, 6, 300>(), 290),
    (Geometry::blocking::<512, 32, 3, 3, 60>(), 59),
    (Geometry::suspending::<256, 8, 3, 4, 40>(), 39),
    (Geometry::suspending::<1024, 2, 2, 6, 100>(), 99),
];

fn create_payload(max_length: usize) -> Payload {
    let create_byte = [|| 0xFF, || 0, || fastrand::u8(..)][fastrand::usize(..3)];
    Payload(
        (0..fastrand::usize(..=max_length))
            .map(|_| create_byte())
            .collect(),
    )
}

fn inject_fault(flash: &SharedFlash) {
    let mut state = flash.lock_state();
    if fastrand::u8(..4) == 0 {
        let first_read = state.operations.reads + fastrand::usize(..40);
        state.failing_reads = first_read..first_read + fastrand::usize(1..12);
    } else if !state.is_powered_off {
        let pattern = fastrand::choice(TornWritePattern::VARIANTS).unwrap();
        state.power_loss = Some((fastrand::usize(..6), pattern));
        state.is_transient = fastrand::bool();
        MODEL.with_borrow_mut(|model| model.unreported_fault_count += 1);
    }
}

/// Boots until `open` succeeds. A failed `open` must be due to an injected fault.
fn reboot_target(geometry: &Geometry<Payload>, flash: &SharedFlash) -> Target<Payload> {
    let mut flash = flash.copy_after_reset();
    while fastrand::bool() {
        inject_fault(&flash);
        match geometry.boot(&flash) {
            Ok(target) => return target,
            Err(error) => assert!(matches!(error, Error::Flash(_)), "{error:?}"),
        }
        flash = flash.copy_after_reset();
    }
    geometry.boot(&flash).unwrap()
}

fn update_entry(id: Id, update: impl FnOnce(&mut Entry)) {
    MODEL.with_borrow_mut(|model| model.entries.get_mut(&id).map(update));
}

fn submit_payload(target: &Target<Payload>, payload: Payload) {
    match target.submit_request(payload.clone()) {
        Ok(id) => MODEL.with_borrow_mut(|model| {
            assert!(
                model.entries.range(id..).next().is_none(),
                "{id} is assigned twice"
            );
            let entry = Entry {
                payload,
                has_succeeded: false,
                is_possibly_removed: false,
                has_ended: false,
            };
            model.entries.insert(id, entry);
        }),
        Err(error) => assert!(matches!(error, Error::Full | Error::Flash(_)), "{error:?}"),
    }
}

fn check_status(target: &Target<Payload>, id: Id) {
    let Ok(Reply::Status(status)) = target.call(Call::Status(id)) else {
        return;
    };
    update_entry(id, |entry| match status {
        Some(Status::Succeeded) => {
            assert!(entry.has_succeeded, "{id} has not succeeded");
            entry.has_ended = true;
        }
        Some(status) => assert!(!entry.has_ended, "{id} is {status:?} after its end"),
        None => {
            assert!(
                entry.has_succeeded || entry.is_possibly_removed,
                "{id} is lost"
            );
            entry.has_ended = true;
        }
    });
}

fn check_reports() {
    let mut reports = take_failures();
    reports.retain(|report| {
        !["rejected", "Flash", "ResetLimit"]
            .iter()
            .any(|prefix| report.starts_with(prefix))
    });
    MODEL.with_borrow_mut(|model| {
        let is_expected =
            |report: &mut String| model.unreported_fault_count > 0 && report == "TornRecord";
        model.unreported_fault_count -= usize::from(reports.pop_if(is_expected).is_some());
    });
    assert_eq!(reports, [""; 0]);
}

fn run_seed(geometry: &Geometry<Payload>, max_length: usize, seed: u64) {
    fastrand::seed(Rng::with_seed(seed).u64(..));
    MODEL.take();
    take_failures();
    let flash = geometry.create_erased();
    flash.lock_state().has_ecc &= fastrand::bool();
    let mut target = reboot_target(geometry, &flash);
    for _ in 0..300 {
        let open_ids = MODEL.with_borrow(|model| {
            Vec::from_iter(
                model
                    .entries
                    .iter()
                    .filter(|(_, entry)| !entry.has_ended)
                    .map(|(&id, _)| id),
            )
        });
        let id = fastrand::choice(open_ids).unwrap_or(Id(1));
        match fastrand::u8(..100) {
            0..30 => submit_payload(&target, create_payload(max_length)),
            30..50 => (0..fastrand::u8(..20)).for_each(|_| _ = target.pool.poll_one()),
            50..58 => target
                .pool
                .advance(Duration::from_millis(fastrand::u64(..3000))),
            58..70 => check_status(&target, id),
            70..78 => {
                let call = [Call::Cancel, Call::Discard][fastrand::usize(..2)];
                let result = target.call(call(id));
                update_entry(id, |entry| {
                    entry.is_possibly_removed |= result != Ok(Reply::Count(0));
                    entry.has_ended |= result == Ok(Reply::Count(1));
                });
            }
            78..81 => _ = target.call(Call::RetryAll),
            81..84 => MODEL.with_borrow_mut(|model| model.failure_percent = fastrand::u8(..100)),
            84..97 => inject_fault(&target.flash),
            _ => target.flash.lock_state().is_powered_off = true,
        }
        check_reports();
        if target.flash.lock_state().is_powered_off {
            target = reboot_target(geometry, &target.flash);
        }
    }

    // Without further faults or a reset, every request must end.
    let mut state = target.flash.lock_state();
    (state.power_loss, state.failing_reads) = (None, 0..0);
    drop(state);
    MODEL.with_borrow_mut(|model| model.failure_percent = 0);
    target.drain();
    if fastrand::bool() {
        let flash = target.flash.copy_after_reset();
        let mut state = flash.lock_state();
        *fastrand::choice(&mut state.bytes).unwrap() ^= 1 << fastrand::u8(..8);
        drop(state);
        target = geometry.boot_copy(&flash);
    }
    target.call(Call::RetryAll).unwrap();
    target.drain();
    check_reports();
    assert_eq!(target.get_counts(), Default::default());
    for id in MODEL.with_borrow(|model| Vec::from_iter(model.entries.keys().copied())) {
        check_status(&target, id);
        update_entry(id, |entry| assert!(entry.has_ended, "{id} has not ended"));
    }
    target.submit_request(Payload(vec![0; max_length])).unwrap();
}

#[test]
fn random_operations_and_faults_agree_with_model() {
    let seed_count = std::env::var("MODEL_SEEDS").map_or(30, |count| count.parse().unwrap());
    let mut failed_cases = Vec::new();
    for (geometry_index, (geometry, max_length)) in GEOMETRIES.iter().enumerate() {
        for seed in 0..seed_count {
            if std::panic::catch_unwind(|| run_seed(geometry, *max_length, seed)).is_err() {
                eprintln!("geometry_index = {geometry_index}, seed = {seed}");
                failed_cases.push((geometry_index, seed));
            }
        }
    }
    assert_eq!(failed_cases, []);
}
