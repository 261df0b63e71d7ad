//! Later releases must open what this release stores. Never change an image: add another for a new
//! format.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};
use staticpool::backend::Stepped;
use staticpool::backlog::{Id, Request, Status};

use crate::mock_flash::MockFlash;
use crate::support::*;

const VERSION_1: &[u8] = include_bytes!("images/version-1.flash");
const VERSION_2: &[u8] = include_bytes!("images/version-2.flash");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ImageRequest {
    Succeeding(u32),
    AlwaysFailing,
    PowerLoss,
    Padded(Vec<u8>),
    #[serde(skip_deserializing)]
    Foreign,
}

thread_local! {
    static CALLS: RefCell<Vec<(u64, ImageRequest)>> = RefCell::default();
    /// The flash that `ImageRequest::PowerLoss` powers off.
    static FLASH: RefCell<Option<MockFlash>> = RefCell::default();
}

/// Removes and returns the id and the request of each handler call on this thread.
pub fn take_calls() -> Vec<(u64, ImageRequest)> {
    CALLS.take()
}

impl Request for ImageRequest {
    const RETRIES: u8 = 1;
    type Error = ();

    fn run(&self, id: Option<Id>) -> Result<(), ()> {
        CALLS.with_borrow_mut(|calls| calls.push((id.unwrap().0, self.clone())));
        if let Some(flash) =
            FLASH.with_borrow_mut(|flash| flash.take_if(|_| *self == Self::PowerLoss))
        {
            flash.lock_state().is_powered_off = true;
        }
        (*self != Self::AlwaysFailing).then_some(()).ok_or(())
    }
}

/// Both versions have stored the same requests.
fn assert_image_opens(flash: &MockFlash) {
    let device = Device::<Stepped, ImageRequest>::boot(flash).unwrap();
    let get_statuses = || [1, 200, 201, 202, 203, 204, 205].map(|id| device.backlog.status(Id(id)));
    let [waiting, succeeded, failed, undecodable] = [
        Status::Waiting,
        Status::Succeeded,
        Status::Failed,
        Status::Undecodable,
    ]
    .map(|status| Ok(Some(status)));
    let initial_statuses = [
        Ok(None),
        succeeded,
        failed,
        undecodable,
        waiting,
        waiting,
        waiting,
    ];
    assert_eq!(get_statuses(), initial_statuses);
    device.drain();
    let expected = [
        (203, ImageRequest::AlwaysFailing),
        (204, ImageRequest::PowerLoss),
        (205, ImageRequest::Succeeding(70_000)),
    ];
    let mut calls = CALLS.take();
    calls.sort_by_key(|call| call.0);
    assert_eq!(calls, expected);
    assert_eq!(
        get_statuses()[3..],
        [undecodable, failed, succeeded, succeeded]
    );
    assert_eq!(
        device.backlog.submit(ImageRequest::Succeeding(0)).unwrap(),
        Id(206)
    );
}

#[test]
fn version_1_image_opens() {
    let flash = MockFlash::from_image(VERSION_1.to_vec());
    flash.lock_state().allows_rewrite = true;
    assert_image_opens(&flash);
}

#[test]
fn version_2_image_opens() {
    assert_image_opens(&MockFlash::from_image(VERSION_2.to_vec()));
}

/// Detects accidental changes to the format.
#[test]
fn written_image_matches_version_2() {
    let device = Device::<Stepped, ImageRequest, 2>::new();
    let submit = |request| _ = device.backlog.submit(request).unwrap();
    for request in (1..=200)
        .map(ImageRequest::Succeeding)
        .chain([ImageRequest::AlwaysFailing, ImageRequest::Foreign])
    {
        submit(request);
        device.drain();
    }
    submit(ImageRequest::AlwaysFailing);
    device.pool.poll();
    FLASH.set(Some(device.flash.clone()));
    submit(ImageRequest::PowerLoss);
    submit(ImageRequest::Succeeding(70_000));
    device.pool.poll();
    assert!(device.flash.lock_state().bytes == VERSION_2);
}
