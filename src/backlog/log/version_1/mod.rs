//! Migrates a region of format version 1: a superblock page, a status log and a queue.
//!
//! A record is larger in version 2, so a full region cannot be converted at once. Instead its pages
//! join the log as they are, and a record is converted when it is first copied. Until then it is removed
//! as in version 1, by a second write that clears its checksum. Version 1 ran only on flash that allows
//! that.
//!
//! The migration first removes each item that another has superseded, which changes nothing for
//! version 1. It then commits, by writing the first page header to a status log page that is not needed.

mod item;

use core::task::{Context, Poll};
use core::{marker::PhantomData, pin::Pin};

use item::{Entry, ITEM_HEADER_BYTES, Item, MAX_ENTRY_BYTES};

use super::{Log, NO_REPLACEMENT};
use crate::backlog::{Flash, Request, error::LogError};

pub const SUPERBLOCK_BYTES: usize = 32;
const MAGIC: [u8; 7] = *b"backlog";

pub struct Superblock {
    pub bytes: [u8; SUPERBLOCK_BYTES],
    /// The status log starts at page 1, and the queue follows it.
    pub last_status_page: u16,
}

pub fn get_superblock_version(bytes: &[u8]) -> Option<u8> {
    bytes.strip_prefix(&MAGIC)?.first().copied()
}

/// Wraps a future that is awaited only if `R::MIGRATES_VERSION_1`. A condition around the `await` would
/// not remove its code, since the caller's state machine can resume there.
pub fn link_if_migrating<R: Request, T: Future>(future: T) -> impl Future<Output = T::Output> {
    struct Conditional<R, T>(T, PhantomData<fn(R)>);

    impl<R: Request, T: Future> Future for Conditional<R, T> {
        type Output = T::Output;

        #[inline]
        fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T::Output> {
            if const { !R::MIGRATES_VERSION_1 } {
                return Poll::Pending;
            }
            // SAFETY: the future is never moved out of its wrapper, which has no destructor.
            unsafe { self.map_unchecked_mut(|wrapper| &mut wrapper.0) }.poll(context)
        }
    }

    Conditional::<R, T>(future, PhantomData)
}

/// The current entry of each slot of the status log.
type Slots<const HISTORY: usize> = [Option<Entry>; HISTORY];

/// A position in a run of pages.
struct Cursor<Pages> {
    pages: Pages,
    /// 0 before the next page.
    address: u32,
    has_slot: bool,
}

impl<R: Request, F: Flash, const PAGES: usize, const HISTORY: usize, const BYTES: usize>
    Log<R, F, PAGES, HISTORY, BYTES>
{
    /// `None` if version 1 did not support these parameters.
    pub(super) const SUPERBLOCK: Option<Superblock> = 'superblock: {
        let (word_size, page_size) = (Self::LAYOUT.word_size, Self::LAYOUT.page_size);
        let item_size = ITEM_HEADER_BYTES.next_multiple_of(word_size)
            + (MAX_ENTRY_BYTES + BYTES).next_multiple_of(word_size);
        let items_per_page = page_size.saturating_sub(2 * word_size) / item_size;
        if items_per_page == 0 {
            break 'superblock None;
        }
        let status_page_count = HISTORY.div_ceil(items_per_page) * 3 / 2 + 2;
        if PAGES < status_page_count + 4 {
            break 'superblock None;
        }
        let sizes = [
            word_size,
            page_size,
            PAGES,
            status_page_count,
            HISTORY,
            BYTES,
        ];
        let (mut bytes, mut index) = ([1; SUPERBLOCK_BYTES], 0);
        bytes.split_at_mut(MAGIC.len()).0.copy_from_slice(&MAGIC);
        while index < sizes.len() {
            bytes.as_chunks_mut().0[2 + index] = (sizes[index] as u32).to_le_bytes();
            index += 1;
        }
        Some(Superblock {
            bytes,
            last_status_page: status_page_count as u16,
        })
    };

    pub(super) async fn migrate_region(
        &mut self,
        last_status_page: u16,
    ) -> Result<(), LogError<F::Error>> {
        let status_page_count = usize::from(last_status_page);
        let head = self.find_status_head(status_page_count).await?;
        let oldest_first =
            (head..head + status_page_count).map(|page| 1 + page % status_page_count);

        let mut slots: Slots<HISTORY> = [None; HISTORY];
        let mut cursor = Cursor::new(oldest_first.clone(), true);
        while let Some(Item { slot, entry, .. }) = self.read_next_item(&mut cursor).await? {
            if let (Some(current), Some(entry)) = (slots.get_mut(slot), entry)
                && current.is_none_or(|current| current.high_water_id <= entry.high_water_id)
            {
                *current = Some(entry);
            }
        }
        let high_water_id = slots
            .iter()
            .flatten()
            .map(|entry| entry.high_water_id)
            .max()
            .unwrap_or(0);

        // The page after the head is not needed, unless its compaction was interrupted. In that case
        // the head has only copies.
        for spare_page in oldest_first.clone() {
            let other_pages = oldest_first.clone().filter(|&page| page != spare_page);
            if self
                .match_status_items(other_pages.clone(), &slots, false)
                .await?
            {
                self.match_status_items(other_pages, &slots, true).await?;
                self.header.last_id = self
                    .normalize_queue(status_page_count + 1, &slots, high_water_id)
                    .await?;
                (self.header.spare_page, self.header.last_status_page) =
                    (spare_page as u16, last_status_page);
                self.reclaim_page(0, NO_REPLACEMENT).await?;
                // Without its superblock, firmware of version 1 rejects the region.
                return self.region.erase_page(0).await.map_err(LogError::Flash);
            }
        }
        Err(LogError::Corrupt)
    }

    /// Returns the page that the status log has written last. A torn erase of the page after it can
    /// have left any markers there.
    async fn find_status_head(&mut self, page_count: usize) -> Result<usize, LogError<F::Error>> {
        const PARTIAL: [bool; 2] = [true, false];
        const FULL: [bool; 2] = [true, true];
        let (mut head, mut previous_page) = (page_count, page_count);
        let mut previous = self.region.read_page_markers(previous_page).await?;
        for page in 1..=page_count {
            let markers = self.region.read_page_markers(page).await?;
            if markers == PARTIAL && previous != PARTIAL {
                return Ok(page);
            }
            if previous == FULL && markers != FULL {
                head = previous_page;
            }
            (previous_page, previous) = (page, markers);
        }
        Ok(head)
    }

    /// Returns whether `pages` have the current entry of each slot. If `should_remove`, also removes
    /// their other items.
    async fn match_status_items(
        &mut self,
        pages: impl Iterator<Item = usize>,
        slots: &Slots<HISTORY>,
        should_remove: bool,
    ) -> Result<bool, LogError<F::Error>> {
        let mut is_missing = slots.each_ref().map(Option::is_some);
        let mut cursor = Cursor::new(pages, true);
        while let Some(Item {
            record,
            slot,
            entry,
        }) = self.read_next_item(&mut cursor).await?
        {
            if is_missing.get(slot) == Some(&true) && slots[slot] == entry {
                is_missing[slot] = false;
            } else if should_remove {
                self.region.remove_item(record.address).await?;
            }
        }
        Ok(!is_missing.contains(&true))
    }

    /// Removes the items that the status log has too, and those that a torn write or erase has left.
    /// Returns the highest id that has been assigned.
    async fn normalize_queue(
        &mut self,
        first_page: usize,
        slots: &Slots<HISTORY>,
        high_water_id: u64,
    ) -> Result<u64, LogError<F::Error>> {
        let mut last_id = high_water_id;
        let mut cursor = Cursor::new(first_page..PAGES, false);
        while let Some(item) = self.read_next_item(&mut cursor).await? {
            last_id = item.entry.map_or(last_id, |entry| entry.id.max(last_id));
        }
        let mut cursor = Cursor::new(first_page..PAGES, false);
        while let Some(Item { record, entry, .. }) = self.read_next_item(&mut cursor).await? {
            let is_obsolete = if entry.is_some() {
                record.id <= high_water_id
                    && slots.iter().flatten().any(|entry| entry.id == record.id)
            } else {
                // The id of a torn item was assigned again.
                !(high_water_id + 1..last_id).contains(&record.id)
                    || self.is_queued(first_page, record.id).await?
            };
            if is_obsolete {
                self.region.remove_item(record.address).await?;
            }
        }
        Ok(last_id)
    }

    async fn is_queued(&mut self, first_page: usize, id: u64) -> Result<bool, LogError<F::Error>> {
        let mut cursor = Cursor::new(first_page..PAGES, false);
        while let Some(item) = self.read_next_item(&mut cursor).await? {
            if item.entry.is_some_and(|entry| entry.id == id) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn read_next_item(
        &mut self,
        cursor: &mut Cursor<impl Iterator<Item = usize>>,
    ) -> Result<Option<Item>, LogError<F::Error>> {
        loop {
            if cursor.address == 0 {
                let Some(page) = cursor.pages.next() else {
                    return Ok(None);
                };
                cursor.address = (page * Self::LAYOUT.page_size + Self::LAYOUT.word_size) as u32;
            }
            let item = self
                .region
                .read_item(cursor.address, cursor.has_slot)
                .await?;
            cursor.address = item.as_ref().map_or(0, |item| item.record.next_address);
            if item.is_some() {
                return Ok(item);
            }
        }
    }
}

impl<Pages> Cursor<Pages> {
    fn new(pages: Pages, has_slot: bool) -> Self {
        Self {
            pages,
            address: 0,
            has_slot,
        }
    }
}
