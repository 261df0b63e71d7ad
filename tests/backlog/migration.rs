//! Regions of format version 1. `images/README.md` describes the files.

use std::{fs, path::PathBuf};

use serde::{Deserialize, Serialize};
use staticpool::backend::Stepped;
use staticpool::backlog::{Error, Id, Request, Status};

use crate::format::{ImageRequest, take_calls};
use crate::mock_flash::{MockFlash, SharedFlash, TornWritePattern};
use crate::support::{Device, take_failures};
use crate::target::{Call, Geometry, Reply, Target};
use crate::workload::run_in_parallel;

const GEOMETRIES: [Geometry<ImageRequest>; 6] = [
    Geometry::blocking::<256, 4, 10, 6, 12>(),
    Geometry::blocking::<256, 1, 10, 6, 12>(),
    Geometry::blocking::<256, 2, 64, 6, 12>(),
    Geometry::blocking::<512, 32, 10, 6, 12>(),
    Geometry::blocking::<4096, 4, 8, 32, 64>(),
    Geometry::suspending::<256, 4, 10, 6, 12>(),
];

/// An image, and what the release that wrote it does with it.
struct Image {
    name: String,
    geometry: &'static Geometry<ImageRequest>,
    flash: SharedFlash,
    /// The initial of the status of each id from 1, or `-`.
    statuses: String,
    /// The id of each handler call until the backlog is idle.
    calls: Vec<u64>,
}

fn load_images() -> Vec<Image> {
    let directory = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("images");
    let mut images = Vec::new();
    for path in fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let name = path.file_name().unwrap().to_str().unwrap();
        for geometry in const { &GEOMETRIES } {
            if name.starts_with(&format!("{}x{}-", geometry.page_size, geometry.word_size))
                && name.ends_with(".txt")
            {
                let flash = SharedFlash::from_image(
                    fs::read(path.with_extension("flash")).unwrap(),
                    geometry.word_size,
                );
                flash.lock_state().allows_rewrite = true;
                let text = fs::read_to_string(&path).unwrap();
                let (statuses, calls) = text.split_once('\n').unwrap();
                let calls = calls
                    .split_whitespace()
                    .map(|id| id.parse().unwrap())
                    .collect();
                images.push(Image {
                    name: name.into(),
                    geometry,
                    flash,
                    statuses: statuses.trim().into(),
                    calls,
                });
            }
        }
    }
    assert!(images.len() >= 20, "{} images", images.len());
    images
}

fn get_image(name: &str) -> Image {
    load_images()
        .into_iter()
        .find(|image| image.name == name && !image.geometry.is_async)
        .unwrap()
}

fn remove_repeats(calls: &[u64]) -> Vec<u64> {
    let mut observed = std::collections::HashSet::new();
    calls
        .iter()
        .copied()
        .filter(|&id| observed.insert(id))
        .collect()
}

impl Image {
    /// After a power loss in `open`, a runner decodes the undecodable requests again.
    fn assert_statuses(&self, target: &Target<ImageRequest>, has_lost_power: bool) {
        target.pool.pause();
        for (id, expected) in (1..).zip(self.statuses.chars()) {
            let status = target
                .get_status(Id(id))
                .map_or('-', |status| format!("{status:?}").chars().next().unwrap());
            let is_expected =
                status == expected || has_lost_power && (status, expected) == ('W', 'U');
            assert!(
                is_expected,
                "{}: request {id} is {status}, not {expected}",
                self.name
            );
        }
    }

    /// Returns the id of each handler call.
    fn drain(&self, target: &Target<ImageRequest>) -> Vec<u64> {
        take_calls();
        target.pool.resume();
        target.drain();
        let calls = take_calls().into_iter().map(|call| call.0).collect();
        let id = target.submit_request(ImageRequest::Succeeding(0)).unwrap();
        assert!(
            id.0 > self.statuses.len() as u64,
            "{}: {id} is assigned again",
            self.name
        );
        calls
    }

    fn assert_is_whole(&self, flash: &SharedFlash, has_lost_power: bool) {
        take_failures();
        let target = self.geometry.boot_copy(flash);
        if !self.geometry.is_async {
            self.assert_statuses(&target, has_lost_power);
        }
        let (mut calls, mut expected) = (self.drain(&target), self.calls.clone());
        assert!(
            self.geometry.is_async || remove_repeats(&calls) == remove_repeats(&expected),
            "{}: {calls:?}",
            self.name
        );
        calls.sort();
        expected.sort();
        assert_eq!(calls, expected, "{}", self.name);
        for (index, _) in self.statuses.match_indices('U') {
            assert_eq!(
                target.get_status(Id(index as u64 + 1)),
                Some(Status::Undecodable),
                "{}",
                self.name
            );
        }
        let is_expected =
            |report: &String| report == "job failed: ()" || report.starts_with("Undecodable");
        let mut reports = take_failures();
        reports.retain(|report| !is_expected(report));
        reports.pop_if(|report| has_lost_power && report == "TornRecord");
        assert_eq!(reports, [""; 0], "{}", self.name);
    }
}

#[test]
fn migration_keeps_ids_order_and_statuses() {
    load_images()
        .iter()
        .for_each(|image| image.assert_is_whole(&image.flash, false));
}

#[test]
fn migration_survives_power_loss_at_every_operation() {
    run_in_parallel(&load_images(), |image| {
        for operation_index in 0.. {
            let flash = image.flash.copy_with_power_loss(
                operation_index,
                TornWritePattern::VARIANTS[operation_index % 7],
            );
            if image.geometry.boot(&flash).is_ok() {
                return assert!(operation_index >= 3);
            }
            // Checking a large image takes long, and its other operations only remove items.
            let is_small = flash.lock_state().bytes.len() < 8192;
            if is_small || operation_index % 16 == 0 || flash.lock_state().operations.erases > 0 {
                image.assert_is_whole(&flash, true);
            }
        }
    });
}

#[test]
fn migrated_requests_survive_power_loss_at_every_operation() {
    let image = get_image("256x4-full.txt");
    for operation_index in 0.. {
        let target = image.geometry.boot_copy(&image.flash);
        target.flash.lock_state().power_loss = Some((
            operation_index,
            TornWritePattern::VARIANTS[operation_index % 7],
        ));
        take_calls();
        target.drain();
        if !target.flash.lock_state().is_powered_off {
            return assert!(operation_index > 200);
        }
        let mut calls = Vec::from_iter(take_calls().iter().map(|call| call.0));
        calls.extend(image.drain(&image.geometry.boot_copy(&target.flash)));
        // The interrupted request loses its precedence over the retry if its start marker is torn.
        let [first_calls, expected] = [&calls, &image.calls].map(|calls| {
            let mut first_calls = remove_repeats(calls);
            first_calls[..2].sort();
            first_calls
        });
        assert_eq!(first_calls, expected, "operation {operation_index}");
        assert!(
            calls.len() <= image.calls.len() + 1,
            "operation {operation_index}"
        );
    }
}

#[test]
fn flipped_bit_in_waiting_request_of_version_1_is_corrected() {
    let image = get_image("256x4-full.txt");
    // The last page is part of the queue.
    for bit_index in 8 * (9 * 256 + 4)..8 * (9 * 256 + 60) {
        let flash = image.flash.copy_after_reset();
        flash.lock_state().bytes[bit_index / 8] ^= 1 << (bit_index % 8);
        image.assert_is_whole(&flash, false);
    }
}

#[test]
fn damaged_request_of_version_1_is_reported() {
    let image = get_image("256x4-full.txt");
    let mut state = image.flash.lock_state();
    let index = state.bytes.windows(8).rposition(|bytes| {
        bytes[0] == 3 && bytes[1] >= 6 && bytes[2..].iter().all(|&byte| byte == bytes[2])
    });
    state.bytes[index.unwrap() + 3] ^= 0x11;
    drop(state);
    let calls = image.drain(&image.geometry.boot_copy(&image.flash));
    let lost_id = image.calls.iter().find(|id| !calls.contains(id)).unwrap();
    assert_eq!(calls.len() + 1, image.calls.len());
    assert!(take_failures().contains(&format!("Damaged(Id({lost_id}))")));
}

#[test]
fn migrated_request_can_be_read_and_cancelled() {
    let image = get_image("256x4-full.txt");
    let (target, last_id) = (
        image.geometry.boot_copy(&image.flash),
        Id(image.statuses.len() as u64),
    );
    assert!(matches!(
        target.call(Call::Read(last_id)),
        Ok(Reply::Request(Some(_)))
    ));
    assert_eq!(target.call(Call::Cancel(last_id)), Ok(Reply::Count(1)));
    let target = image.geometry.boot_copy(&target.flash);
    assert!(!image.drain(&target).contains(&last_id.0));
}

#[test]
fn firmware_without_migration_rejects_region_until_it_is_converted() {
    #[derive(Debug, Serialize, Deserialize)]
    struct NewRequest(ImageRequest);

    impl Request for NewRequest {
        const MIGRATES_VERSION_1: bool = false;
        type Error = ();

        fn run(&self, id: Option<Id>) -> Result<(), ()> {
            self.0.run(id)
        }
    }

    let image = get_image("256x4-full.txt");
    let target = image.geometry.boot_copy(&image.flash);
    let boot = |flash: &SharedFlash| {
        Device::<Stepped, NewRequest>::boot(&MockFlash(flash.copy_after_reset()))
    };
    assert_eq!(
        [&image.flash, &target.flash].map(|flash| boot(flash).err()),
        [Some(Error::Version(1)); 2]
    );
    target.drain();
    (1..=image.statuses.len() as u64)
        .for_each(|id| _ = target.call(Call::Discard(Id(id))).unwrap());
    for number in 0..200 {
        target.drain();
        target
            .submit_request(ImageRequest::Succeeding(number))
            .unwrap();
    }
    assert_eq!(
        boot(&target.flash)
            .unwrap()
            .backlog
            .counts()
            .unwrap()
            .waiting,
        1
    );
}

#[test]
fn submissions_leave_capacity_to_start_migrated_requests() {
    let image = get_image("256x2-full.txt");
    // With few of them left, the total size no longer limits the submissions.
    for waiting_count in 5..30 {
        let target = image.geometry.boot_copy(&image.flash);
        while target.get_counts().waiting > waiting_count {
            target.pool.poll_one();
            target.pool.advance(std::time::Duration::from_secs(1));
        }
        while target.submit_request(ImageRequest::Succeeding(0)).is_ok() {}
        target.drain();
        assert!(
            target.get_counts().is_idle(),
            "{waiting_count} were waiting"
        );
    }
}

/// No message of an image decodes as this type.
#[derive(Debug, Serialize, Deserialize)]
struct OversizedRequest([u8; 13]);

impl Request for OversizedRequest {
    type Error = ();

    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        Err(())
    }
}

#[test]
fn migrated_requests_wait_silently_while_kept_ones_take_the_capacity() {
    let image = get_image("256x2-full.txt");
    let geometry = Geometry::<OversizedRequest>::blocking::<256, 2, 64, 6, 12>();
    let target = geometry.boot_copy(&image.flash);
    target.drain();
    let target = geometry.boot_copy(&target.flash);
    target.drain();
    assert!(target.get_counts().waiting > 0);
    for id in 1..=image.statuses.len() as u64 {
        target.call(Call::Discard(Id(id))).unwrap();
        target.drain();
    }
    assert!(target.get_counts().is_idle());
    assert!(
        take_failures()
            .iter()
            .all(|report| report.starts_with("Undecodable"))
    );
}
