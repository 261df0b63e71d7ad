//! A record as the log returns it, and the lists that records belong to.

use core::num::NonZeroU16;

/// The lists in which requests wait for a retry. Each has one deadline.
pub const RETRY_LISTS: [List; 4] = [List::Retry0, List::Retry1, List::Retry2, List::Retry3];

/// The state of a request. A record's header stores a value up to `Retry3`, so their order is part of
/// the format. The others result from its markers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    /// It has never started.
    New,
    /// It has been put back, and may start at once.
    Requeued,
    Failed,
    Undecodable,
    /// Its message is lost, and that has not been reported.
    Damaged,
    /// In a header, this denotes a tombstone, which has neither a message nor markers.
    Succeeded,
    Retry0,
    Retry1,
    Retry2,
    Retry3,
    /// It is running, or a reset has interrupted it.
    Started,
    /// An `Undecodable` record that is marked while `open` tries to decode them all.
    Probing,
    /// A `Damaged` record that has been reported.
    Lost,
    /// An `Undecodable` record that the user has discarded.
    Discarded,
    /// It was cancelled or discarded, or a later record has replaced it.
    Removed,
}

impl List {
    pub fn from_header(value: u8) -> Option<Self> {
        use List::*;
        const STORED: &[List] = &[
            New,
            Requeued,
            Failed,
            Undecodable,
            Damaged,
            Succeeded,
            Retry0,
            Retry1,
            Retry2,
            Retry3,
        ];
        STORED.get(usize::from(value)).copied()
    }
}

/// A set of lists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Lists(u16);

impl Lists {
    /// The number of lists that a set can hold.
    pub const CAPACITY: usize = u16::BITS as usize;
    pub const NONE: Self = Self(0);
    pub const RETRYING: Self = Self::of(&RETRY_LISTS);
    pub const WAITING: Self = Self::RETRYING.with(List::New).with(List::Requeued);
    pub const UNDECODABLE: Self = Self::of(&[List::Undecodable, List::Probing]);
    pub const DAMAGED: Self = Self::of(&[List::Damaged, List::Lost]);
    /// The records that have a message, and may be run.
    pub const RUNNABLE: Self = Self(Self::WAITING.0 | Self::UNDECODABLE.0)
        .with(List::Started)
        .with(List::Failed);
    /// The records that must be copied before their page is erased.
    pub const LIVE: Self = Self(Self::RUNNABLE.0 | Self::DAMAGED.0);

    pub const fn of(lists: &[List]) -> Self {
        match lists {
            [] => Self(0),
            [first, rest @ ..] => Self::of(rest).with(*first),
        }
    }

    pub const fn with(self, list: List) -> Self {
        Self(self.0 | 1 << list as u8)
    }

    pub const fn contains(self, list: List) -> bool {
        self.0 >> list as u8 & 1 != 0
    }

    pub const fn without(self, list: List) -> Self {
        Self(self.0 & !(1 << list as u8))
    }

    pub const fn intersect(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// Returns the discriminants of its lists.
    pub fn iter_indices(self) -> impl Iterator<Item = usize> {
        let mut bits = self.0;
        core::iter::from_fn(move || {
            let index = NonZeroU16::new(bits)?.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(index)
        })
    }
}

impl From<List> for Lists {
    fn from(list: List) -> Self {
        Self(0).with(list)
    }
}

/// The value of a marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Erased,
    /// As a start marker: the request has started. As an end marker: [`List::Removed`].
    Set,
    /// As an end marker: the request has reached its final state.
    Completed,
    /// It counts as erased, but cannot be written: bits have flipped, or a write was torn.
    Unusable,
}

/// The condition of a record's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Integrity {
    Intact,
    /// Its contents are known, but its page must be rewritten.
    Recovered,
    /// It fails its checksum, so its id is unverified.
    Corrupted,
    /// As `Corrupted`, and nothing on its page shows that its write was completed.
    PossiblyTorn,
}

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub id: u64,
    pub fingerprint: u32,
    pub address: u32,
    /// The address of the record that follows it.
    pub next_address: u32,
    pub message_length: u16,
    /// The list that its header names.
    pub stored_list: List,
    /// The attempts that have failed, and those that a reset has interrupted.
    pub failure_count: u8,
    pub reset_count: u8,
    /// The consecutive recorded attempts that were unavailable, at most [`Self::MAX_DEFERRALS`].
    pub deferral_count: u8,
    pub is_started: bool,
    /// Never [`Mark::Unusable`].
    pub end_mark: Mark,
    pub integrity: Integrity,
}

impl Record {
    pub const MAX_ID: u64 = (1 << 40) - 1;
    pub const MAX_DEFERRALS: u8 = 15;

    /// Returns a record that has no message and no address yet.
    pub const fn new(id: u64, stored_list: List) -> Self {
        Self {
            id,
            fingerprint: 0,
            address: 0,
            next_address: 0,
            message_length: 0,
            stored_list,
            failure_count: 0,
            reset_count: 0,
            deferral_count: 0,
            is_started: false,
            end_mark: Mark::Erased,
            integrity: Integrity::Intact,
        }
    }

    /// Returns a copy that belongs to `stored_list`, and has not started.
    pub fn with_list(&self, stored_list: List) -> Self {
        Self {
            stored_list,
            is_started: false,
            ..*self
        }
    }

    /// Returns the number of bytes from its address to the next record.
    pub fn get_size(&self) -> usize {
        self.next_address.wrapping_sub(self.address) as usize
    }

    pub fn get_list(&self) -> List {
        match (self.end_mark, self.stored_list, self.is_started) {
            (Mark::Set, ..) => List::Removed,
            (Mark::Completed, List::Undecodable, _) => List::Discarded,
            (Mark::Completed, ..) => List::Succeeded,
            (_, list @ (List::Failed | List::Succeeded), _) | (_, list, false) => list,
            (_, List::Undecodable, true) => List::Probing,
            (_, List::Damaged, true) => List::Lost,
            (.., true) => List::Started,
        }
    }

    pub fn is_live(&self) -> bool {
        Lists::LIVE.contains(self.get_list())
    }
}
