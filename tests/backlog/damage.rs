//! Flash whose contents have changed.

use staticpool::backlog::{Error, Id, Status};

use crate::mock_flash::SharedFlash;
use crate::support::*;
use crate::target::{Call, Geometry};
use crate::workload::{GEOMETRIES, Journal, Scripted, run_in_parallel};

fn record_image(geometry: &Geometry<Scripted>) -> (Journal, Vec<u8>) {
    let target = geometry.boot(&geometry.create_erased()).unwrap();
    (
        Journal::record(Some(&target)),
        target.flash.lock_state().bytes.clone(),
    )
}

#[test]
fn no_flipped_bit_costs_a_request() {
    let geometry = &GEOMETRIES[0];
    let (journal, image) = record_image(geometry);
    run_in_parallel(&[0, 1, 2, 3, 4, 5, 6, 7], |bit_index| {
        for index in 0..image.len() {
            let flash = SharedFlash::from_image(image.clone(), geometry.word_size);
            flash.lock_state().bytes[index] ^= 1 << bit_index;
            journal.assert_nothing_is_lost(
                geometry,
                &flash,
                false,
                format_args!("bit {bit_index} of byte {index}"),
            );
        }
    });
}

/// These records have two bytes of length and padded markers.
#[test]
fn no_flipped_byte_costs_more_than_one_reported_request() {
    let geometry = &GEOMETRIES[2];
    let (journal, image) = record_image(geometry);
    let mut loss_count = 0;
    for (index, mask) in
        (0..image.len()).flat_map(|index| [(index, 1 << (index % 8)), (index, 0x81)])
    {
        let flash = SharedFlash::from_image(image.clone(), geometry.word_size);
        flash.lock_state().bytes[index] ^= mask;
        let (lost_ids, reports) = journal.finish(geometry, geometry.boot_copy(&flash));
        let is_reported = reports.len() == 1;
        assert!(
            lost_ids.is_empty() || lost_ids.len() == 1 && is_reported && mask == 0x81,
            "byte {index}: {lost_ids:?} {reports:?}"
        );
        loss_count += lost_ids.len();
    }
    assert!(loss_count > 50, "{loss_count}");
}

/// Returns a device whose request `damaged_number`, of 1 to 3, has lost two bits of its message.
fn create_damaged_device(environment: &TestEnvironment, damaged_number: u32) -> Device {
    const MARK: u32 = u32::from_le_bytes(*b"weak");
    let device = <Device>::new();
    environment.submit_requests(
        &device,
        (1..=3).map(|number| {
            if number == damaged_number {
                MARK
            } else {
                number
            }
        }),
    );
    let mut state = device.flash.lock_state();
    let index = state.bytes.windows(4).position(|bytes| bytes == b"weak");
    state.bytes[index.unwrap()] ^= 3;
    drop(state);
    device
}

#[test]
fn damaged_request_is_reported_once_and_kept_as_failed() {
    let environment = TestEnvironment::with_succeeding_handler();
    let device = create_damaged_device(environment, 2).reset();
    // The report is the first job, and a failure handler may reset the device.
    device.pool.poll_one();
    assert_eq!(take_failures(), ["Damaged(Id(2))"]);
    let device = device.reset();
    device.drain();
    assert_eq!(
        (environment.get_numbers(), take_failures()),
        (vec![1, 3], vec![])
    );
    assert_eq!(device.list_ids(Status::Failed), [Id(2)]);
    assert_eq!(device.backlog.message(Id(2)), Err(Error::Damaged(Id(2))));
    assert_eq!(
        (device.backlog.retry(Id(2)), device.backlog.discard(Id(2))),
        (Ok(false), Ok(true))
    );
    assert_eq!(device.reset().backlog.counts(), Ok(Default::default()));
}

#[test]
fn damage_after_open_is_reported() {
    for damaged_number in 1..=3 {
        let environment = TestEnvironment::with_succeeding_handler();
        create_damaged_device(environment, damaged_number).drain();
        assert_eq!(take_failures(), [format!("Damaged(Id({damaged_number}))")]);
        assert_eq!(
            environment.get_numbers(),
            Vec::from_iter((1..=3).filter(|&number| number != damaged_number))
        );
    }
}

#[test]
fn damaged_newest_request_is_reported_once() {
    let environment = TestEnvironment::with_succeeding_handler();
    let device = create_damaged_device(environment, 3).reset();
    device.pool.poll_one();
    assert_eq!(take_failures(), ["TornRecord"]);
    device.reset().drain();
    assert_eq!(
        (environment.get_numbers(), take_failures()),
        (vec![1, 2], vec![])
    );
}

#[test]
fn id_of_damaged_newest_request_is_not_reused() {
    let environment = TestEnvironment::with_succeeding_handler();
    let device = create_damaged_device(environment, 3).reset().reset();
    assert!(environment.submit_requests(&device, [4])[0] > Id(3));
}

#[test]
fn call_finds_damage_since_open() {
    let device = create_damaged_device(TestEnvironment::with_succeeding_handler(), 3);
    assert_eq!(device.backlog.status(Id(3)), Ok(Some(Status::Failed)));
    let device = create_damaged_device(TestEnvironment::with_succeeding_handler(), 3);
    assert_eq!(device.backlog.cancel(Id(3)), Ok(false));
}

#[test]
fn damage_to_ended_record_since_open_costs_no_request() {
    let geometry = &GEOMETRIES[2];
    let target = geometry.boot_copy(&geometry.create_erased());
    let submit = || target.submit_request(Scripted::new(0)).unwrap();
    let (ended_id, waiting_id) = (submit(), submit());
    target.call(Call::Cancel(ended_id)).unwrap();
    // The list of the first record becomes invalid. No search reads it before its page is reclaimed.
    target.flash.lock_state().bytes[48 + 12] ^= 0xC;
    while target.flash.lock_state().operations.erases < 2 {
        target.call(Call::Cancel(submit())).unwrap();
    }
    assert_eq!(target.get_status(waiting_id), Some(Status::Waiting));
}

#[test]
fn unreadable_record_header_costs_only_its_request() {
    let geometry = &GEOMETRIES[4];
    let target = geometry.boot_copy(&geometry.create_erased());
    let mut journal = Journal::default();
    for number in [2, 4, 5, 6] {
        journal.acknowledged.insert(
            target.submit_request(Scripted::new(number)).unwrap(),
            number,
        );
    }
    // The page's headers take two words.
    target.flash.lock_state().torn_words.insert(2);
    let result = journal.finish(geometry, geometry.boot_copy(&target.flash));
    assert_eq!(result, (vec![Id(1)], vec!["Corrupt".into()]));
}

#[test]
fn damaged_page_header_costs_no_request() {
    let geometry = &GEOMETRIES[1];
    let (journal, image) = record_image(geometry);
    for index in (10..image.len()).step_by(geometry.page_size) {
        let flash = SharedFlash::from_image(image.clone(), geometry.word_size);
        flash.lock_state().bytes[index] ^= 0xFF;
        journal.assert_nothing_is_lost(geometry, &flash, false, format_args!("byte {index}"));
    }
}

fn mutate_image(image: &mut [u8], page_size: usize, random: &mut fastrand::Rng) {
    let start = random.usize(..image.len());
    let max_length = [4, 40, 400][random.usize(..3)];
    let end = image.len().min(start + random.usize(1..max_length));
    match random.u8(..6) {
        0 => random.fill(&mut image[start..end]),
        1 => image[start..end].fill([0, 0xFF][random.usize(..2)]),
        2 => image.copy_within(start..end, random.usize(..=image.len() - (end - start))),
        3 => (start..end).for_each(|index| image[index] |= random.u8(..)),
        // A page header, or a first record, with a changed field and a valid checksum.
        kind => {
            let start = start - start % page_size + if kind == 4 { 0 } else { 48 };
            image[start + random.usize(4..24)] = random.u8(..) >> random.u8(..8);
            let length = if kind == 4 {
                24
            } else {
                16 + usize::from(image[start + 15]).min(12)
            };
            seal_block(image, start..start + length);
        }
    }
}

/// `BACKLOG_FUZZ_CASES` sets the number of images for each geometry.
#[test]
fn any_image_is_rejected_unchanged_or_opens_and_becomes_idle() {
    let case_count =
        std::env::var("BACKLOG_FUZZ_CASES").map_or(400, |count| count.parse().unwrap());
    run_in_parallel(&GEOMETRIES[..5], |geometry| {
        let ((_, valid_image), mut opened_count) = (record_image(geometry), 0);
        for seed in 0..case_count {
            let (mut image, mut random) = (valid_image.clone(), fastrand::Rng::with_seed(seed));
            (0..random.u8(1..6))
                .for_each(|_| mutate_image(&mut image, geometry.page_size, &mut random));
            let flash = SharedFlash::from_image(image.clone(), geometry.word_size);
            let Ok(target) = geometry.boot(&flash) else {
                assert!(flash.lock_state().bytes == image, "seed {seed}");
                continue;
            };
            Journal::record(None);
            target.drain();
            let submitted = target.submit_request(Scripted::new(2));
            target.drain();
            let is_full = submitted == Err(Error::Full);
            assert!(
                is_full || target.get_status(submitted.unwrap()) == Some(Status::Succeeded),
                "seed {seed}"
            );
            let counts = target.get_counts();
            assert!(counts.is_idle(), "seed {seed}: {counts:?}");
            assert_eq!(
                geometry.boot_copy(&flash).get_counts(),
                counts,
                "seed {seed}"
            );
            take_failures();
            opened_count += 1;
        }
        assert!(opened_count > case_count / 2, "{opened_count}");
    });
}
