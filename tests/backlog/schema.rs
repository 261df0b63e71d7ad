//! Firmware whose request type has changed.

use std::cell::{Cell, RefCell};

use serde::{Deserialize, Serialize};
use staticpool::backend::Stepped;
use staticpool::backlog::{Encoded, Id, Request, Status};

use crate::support::*;

#[derive(Debug, Serialize, Deserialize)]
enum OldCommand {
    Read(u32),
    Upload(u32),
}

impl Request for OldCommand {
    type Error = ();

    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        unreachable!("the old firmware only stores its requests")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Command {
    Read(u32),
    Delete(u32),
    Upload(u32),
}

thread_local! {
    static CALLS: RefCell<Vec<Command>> = RefCell::default();
    static HAS_CONVERSION: Cell<bool> = const { Cell::new(false) };
}

impl Request for Command {
    type Error = ();

    fn run(&self, _: Option<Id>) -> Result<(), ()> {
        CALLS.with_borrow_mut(|calls| calls.push(self.clone()));
        Ok(())
    }

    fn convert_message(message: Encoded<'_>) -> Option<Self> {
        assert_eq!(message.as_bytes(), [1, 7]);
        match message.decode().filter(|_| HAS_CONVERSION.get())? {
            OldCommand::Read(number) => Some(Self::Read(number)),
            OldCommand::Upload(number) => Some(Self::Upload(number)),
        }
    }
}

fn boot_with_inserted_variant() -> Device<Stepped, Command> {
    let old_device = Device::<Stepped, OldCommand>::new();
    old_device.backlog.submit(OldCommand::Upload(7)).unwrap();
    old_device.backlog.submit(OldCommand::Read(8)).unwrap();
    let device = Device::boot(&old_device.flash.copy_after_reset()).unwrap();
    device.drain();
    device
}

#[test]
fn request_never_runs_as_another_variant() {
    let device = boot_with_inserted_variant();
    assert_eq!(CALLS.take(), [Command::Read(8)]);
    assert_eq!(device.list_ids(Status::Undecodable), [Id(1)]);
}

#[test]
fn later_firmware_converts_old_message() {
    let device = boot_with_inserted_variant();
    HAS_CONVERSION.set(true);
    device.reset().drain();
    assert_eq!(CALLS.take(), [Command::Read(8), Command::Upload(7)]);
}
