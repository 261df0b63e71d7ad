//! A deterministic workload that uses every state of a request, and the guarantee that must hold after it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use staticpool::backlog::{Error, Id, Request, Status};

use crate::support::take_failures;
use crate::target::{Call, Geometry, HISTORY, RUNNERS, Reply, Target};

/// Its number selects its behaviour and its contents.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "(u16, Vec<u8>)")]
pub struct Scripted(u16, Vec<u8>);

#[derive(PartialEq)]
enum Behaviour {
    Succeed,
    FailOnce,
    AlwaysFail,
    DeferTwice,
    Undecodable,
}

fn get_behaviour(number: u16) -> Behaviour {
    match number {
        3 | 17 => Behaviour::AlwaysFail,
        7 => Behaviour::Undecodable,
        _ if number % 9 == 1 => Behaviour::FailOnce,
        _ if number % 14 == 12 => Behaviour::DeferTwice,
        _ => Behaviour::Succeed,
    }
}

impl Scripted {
    /// Some messages look like erased flash, and some like written markers.
    pub fn new(number: u16) -> Self {
        Self(
            number,
            vec![[0xFF, 0, number as u8][usize::from(number % 3)]; usize::from(number * 7 % 10)],
        )
    }
}

impl TryFrom<(u16, Vec<u8>)> for Scripted {
    type Error = &'static str;

    fn try_from((number, padding): (u16, Vec<u8>)) -> Result<Self, Self::Error> {
        (get_behaviour(number) != Behaviour::Undecodable)
            .ok_or("undecodable")
            .map(|()| Self(number, padding))
    }
}

thread_local! {
    /// The id and number of each handler call, and whether it has succeeded. It survives resets.
    static CALLS: RefCell<Vec<(Id, u16, bool)>> = RefCell::default();
}

impl Request for Scripted {
    const RETRIES: u8 = 1;
    type Error = &'static str;

    fn run(&self, id: Option<Id>) -> Result<(), Self::Error> {
        CALLS.with_borrow_mut(|calls| {
            let attempt_index = calls.iter().filter(|call| call.1 == self.0).count();
            let result = match (get_behaviour(self.0), attempt_index) {
                _ if *self != Self::new(self.0) => Err("corrupted"),
                (Behaviour::AlwaysFail, _) | (Behaviour::FailOnce, 0) => Err("rejected"),
                (Behaviour::DeferTwice, 0 | 1) => Err("offline"),
                _ => Ok(()),
            };
            calls.push((id.unwrap(), self.0, result.is_ok()));
            result
        })
    }

    fn is_unavailable(error: &Self::Error) -> bool {
        *error == "offline"
    }
}

pub const GEOMETRIES: [Geometry<Scripted>; 10] = [
    Geometry::blocking::<256, 1, 4, HISTORY, 12>(),
    Geometry::blocking::<256, 4, 10, HISTORY, 12>(),
    Geometry::blocking::<1024, 8, 2, HISTORY, 300>(),
    Geometry::blocking::<500, 20, 4, HISTORY, 12>(),
    Geometry::blocking::<512, 32, 10, HISTORY, 12>(),
    Geometry::suspending::<256, 1, 4, HISTORY, 12>(),
    Geometry::suspending::<256, 4, 10, HISTORY, 12>(),
    Geometry::suspending::<1024, 8, 2, HISTORY, 300>(),
    Geometry::suspending::<512, 16, 3, HISTORY, 12>(),
    Geometry::suspending::<512, 32, 10, HISTORY, 12>(),
];

/// What the application knows, which survives resets.
#[derive(Clone, Default)]
pub struct Journal {
    pub acknowledged: BTreeMap<Id, u16>,
    /// The requests that have been cancelled or discarded.
    removed: BTreeSet<Id>,
    /// The request whose removal has failed, and so may have happened.
    possibly_removed: Option<Id>,
    calls: Vec<(Id, u16, bool)>,
}

impl Journal {
    /// Runs the workload, until it ends or the power fails. It leaves requests in every state.
    pub fn record(target: Option<&Target<Scripted>>) -> Self {
        CALLS.take();
        let mut journal = Self::default();
        if let Some(target) = target {
            let result = (0..36).try_for_each(|number| journal.run_step(target, number));
            assert!(
                result.is_ok() || target.flash.lock_state().is_powered_off,
                "{result:?}"
            );
        }
        journal.calls = CALLS.take();
        journal
    }

    fn run_step(
        &mut self,
        target: &Target<Scripted>,
        number: u16,
    ) -> Result<(), crate::support::BacklogError> {
        let id = match target.submit_request(Scripted::new(number)) {
            Err(Error::Full) => {
                target.drain();
                target.submit_request(Scripted::new(number))?
            }
            result => result?,
        };
        assert!(
            self.acknowledged
                .last_key_value()
                .is_none_or(|(&last_id, _)| last_id < id)
        );
        self.acknowledged.insert(id, number);
        match number {
            5 | 22 => self.remove_request(target, id, Call::Cancel)?,
            20 => _ = target.call(Call::RetryAll)?,
            27 => self.remove_request(target, Id(4), Call::Discard)?,
            9 | 24 => target.drain(),
            _ if number % 4 == 3 && number < 32 => {
                target.pool.poll();
                target.pool.advance(Duration::from_millis(700));
            }
            _ => {}
        }
        Ok(())
    }

    fn remove_request(
        &mut self,
        target: &Target<Scripted>,
        id: Id,
        call: fn(Id) -> Call<Scripted>,
    ) -> Result<(), crate::support::BacklogError> {
        self.possibly_removed = Some(id);
        if target.call(call(id))? == Reply::Count(1) {
            self.removed.insert(id);
        }
        self.possibly_removed = None;
        Ok(())
    }

    /// Drains `target`, which has just booted, and reuses its pages. Returns the acknowledged requests that
    /// have neither succeeded nor been kept, and the reports other than those that the script causes.
    pub fn finish(
        &self,
        geometry: &Geometry<Scripted>,
        target: Target<Scripted>,
    ) -> (Vec<Id>, Vec<String>) {
        CALLS.set(self.calls.clone());
        take_failures();
        target.drain();
        let target = geometry.boot_copy(&target.flash);
        let mut acknowledged = self.acknowledged.clone();
        let first_new_id = acknowledged.last_key_value().map_or(Id(0), |(&id, _)| id);
        for number in (0..2 * HISTORY as u16)
            .map(|index| 126 + 42 * index)
            .filter(|&number| get_behaviour(number) == Behaviour::Succeed)
        {
            let id = target.submit_request(Scripted::new(number)).unwrap();
            assert!(
                id > first_new_id && acknowledged.insert(id, number).is_none(),
                "{id} is assigned twice"
            );
            target.drain();
        }
        let target = geometry.boot_copy(&target.flash);
        target.drain();
        let calls = CALLS.take();

        let new_calls = &calls[self.calls.len()..];
        assert!(
            new_calls.iter().all(|call| !self.removed.contains(&call.0)),
            "a removed request has run"
        );
        assert!(calls.iter().all(|(id, number, _)| {
            acknowledged
                .get(id)
                .is_none_or(|expected| expected == number)
        }));
        let successes = Vec::from_iter(calls.iter().filter(|call| call.2).map(|call| call.0));
        let succeeded = BTreeSet::from_iter(successes.iter().copied());
        assert!(
            successes.len() <= succeeded.len() + RUNNERS,
            "too many repeats: {successes:?}"
        );
        let first_attempts = calls
            .iter()
            .filter(|call| get_behaviour(call.1) == Behaviour::Succeed)
            .map(|call| call.0);
        let mut observed = BTreeSet::new();
        assert!(
            geometry.is_async || first_attempts.filter(|&id| observed.insert(id)).is_sorted(),
            "{calls:?}"
        );
        for &id in successes.iter().rev().take(HISTORY) {
            assert_eq!(target.get_status(id), Some(Status::Succeeded), "{id}");
        }
        assert!(target.get_counts().is_idle());

        let is_lost = |&(&id, &number): &(&Id, &u16)| match get_behaviour(number) {
            _ if self.removed.contains(&id) || self.possibly_removed == Some(id) => false,
            Behaviour::AlwaysFail => {
                target.call(Call::Read(id)) != Ok(Reply::Request(Some(Scripted::new(number))))
            }
            Behaviour::Undecodable => target.get_status(id) != Some(Status::Undecodable),
            _ => !succeeded.contains(&id),
        };
        let lost_ids = acknowledged
            .iter()
            .filter(is_lost)
            .map(|(&id, _)| id)
            .collect();
        let mut reports = take_failures();
        reports.retain(|report| report != "rejected" && !report.starts_with("Undecodable"));
        (lost_ids, reports)
    }

    /// Boots from a copy of `flash`, and asserts that nothing is lost, or reported other than the
    /// write that a power loss has torn.
    #[track_caller]
    pub fn assert_nothing_is_lost(
        &self,
        geometry: &Geometry<Scripted>,
        flash: &crate::mock_flash::SharedFlash,
        has_lost_power: bool,
        case: std::fmt::Arguments<'_>,
    ) {
        let Geometry {
            word_size,
            is_async,
            ..
        } = geometry;
        let (lost_ids, mut reports) = self.finish(geometry, geometry.boot_copy(flash));
        reports.pop_if(|report| has_lost_power && report == "TornRecord");
        assert_eq!(
            (lost_ids, reports),
            (vec![], vec![]),
            "{case}, word_size = {word_size}, is_async = {is_async}"
        );
    }
}

/// Runs `body` for each of `items`, on threads of their own.
pub fn run_in_parallel<T: Sync>(items: &[T], body: impl Fn(&T) + Sync) {
    std::thread::scope(|scope| items.iter().for_each(|item| _ = scope.spawn(|| body(item))));
}
