//! The log of requests on the flash. This module is independent of pools, threads and clocks.
//!
//! Records are appended to the *head* page. Each is followed by two erased markers, which record in
//! place that it has started and that it has ended. Any other change appends a copy and then ends the
//! original, so a power loss can leave one duplicate, whose copy is the last record.
//!
//! A full head is replaced by the *spare* page. That is erased, receives the live records of a *victim*
//! page, and only then gets its header, which makes the victim the new spare. So pages change
//! atomically, and only a page that a header has declared obsolete is ever erased. Any page can be the
//! victim, since the order of requests is that of their ids.

mod checksum;
mod format;
mod index;
mod mount;
mod parser;
mod record;
mod region;
mod version_1;

use format::{Layout, PAGE_HEADER_BYTES, PageHeader, VERSION};
use index::{Index, Page};
use record::Integrity;
pub(super) use record::{List, Lists, Mark, RETRY_LISTS, Record};
use region::Region;
use version_1::link_if_migrating;

use super::error::LogError;
use super::{Encoded, Flash, Id, Request};

/// A change that is applied to a record as its page is reclaimed. `None` omits the record.
type Replacement<'a> = (u32, Option<&'a Record>);

/// No record has address 0.
const NO_REPLACEMENT: Replacement<'static> = (0, None);

pub(super) struct Log<R, F, const PAGES: usize, const HISTORY: usize, const BYTES: usize> {
    region: Region<F, BYTES>,
    index: Index<PAGES, HISTORY>,
    /// The header of the head page, with the current `last_id`.
    header: PageHeader,
    /// The highest id that had format version 1 when the log was mounted.
    last_version_1_id: u64,
    /// Where the next record is appended.
    write_address: u32,
    /// Where a search for a new request starts, and where any other does. 0 is none.
    search_addresses: [u32; 2],
    /// Changes whenever the address of a record may have changed.
    pub generation: u32,
    /// Whether the flash may differ from `index`, so that the log must be mounted again.
    pub is_stale: bool,
    /// Whether a mount has removed a record that an earlier boot may have completed.
    pub has_unreported_tear: bool,
    request: core::marker::PhantomData<fn(R)>,
}

impl<R: Request, F: Flash, const PAGES: usize, const HISTORY: usize, const BYTES: usize>
    Log<R, F, PAGES, HISTORY, BYTES>
{
    const LAYOUT: Layout = Region::<F, BYTES>::LAYOUT;
    const PAGE_SIZE: u32 = Region::<F, BYTES>::PAGE_SIZE;
    /// Evaluating this also checks the parameters.
    pub const LIVE_LIMIT: usize = Self::LAYOUT.compute_live_limit(PAGES, HISTORY);

    pub fn is_in_bounds(flash: &F, start: u32) -> bool {
        Region::<F, BYTES>::is_in_bounds(flash, start, PAGES)
    }

    /// Creates a log without accessing `flash`.
    #[inline(always)]
    pub fn new(flash: F, start: u32) -> Self {
        Self {
            region: Region::new(flash, start, PAGES),
            index: Index::new(Self::LAYOUT.header_size),
            header: PageHeader {
                version: VERSION,
                layout_hash: const { Self::LAYOUT.compute_hash(PAGES) },
                sequence: 0,
                last_id: 0,
                spare_page: 0,
                last_status_page: 0,
            },
            last_version_1_id: 0,
            write_address: 0,
            search_addresses: [0; 2],
            generation: 0,
            is_stale: true,
            has_unreported_tear: false,
            request: core::marker::PhantomData,
        }
    }

    pub fn into_flash(self) -> F {
        self.region.flash
    }

    pub fn count_records(&self, lists: impl Into<Lists>) -> usize {
        self.index.count_records(lists.into())
    }

    #[inline]
    pub fn has_records(&self, lists: impl Into<Lists>) -> bool {
        self.index.used_lists.intersect(lists.into()) != Lists::NONE
    }

    /// Returns the message of the record that the latest operation has found.
    pub fn get_message(&mut self) -> Encoded<'_> {
        let record = &self.region.record;
        let bytes = &self.region.buffer.as_bytes_mut()[Self::LAYOUT.header_length..];
        Encoded {
            bytes: &bytes[..BYTES.min(record.message_length.into())],
            fingerprint: record.fingerprint,
        }
    }

    /// Returns the record of `lists` with the lowest id. It reads one record if the ids are consecutive.
    #[inline]
    pub async fn find_oldest(
        &mut self,
        lists: Lists,
    ) -> Result<Option<&Record>, LogError<F::Error>> {
        if !self.has_records(lists) {
            return Ok(None);
        }
        let is_found = self.find_record(lists, 0, u64::MAX).await?.is_some();
        if is_found {
            self.index.raise_min_id(lists, self.region.record.id);
        }
        self.is_stale |= !is_found;
        Ok(is_found.then_some(&self.region.record))
    }

    /// Returns the record of `lists` with the lowest id from `first_id` to `last_id`.
    pub async fn find_record(
        &mut self,
        lists: Lists,
        first_id: u64,
        mut last_id: u64,
    ) -> Result<Option<&Record>, LogError<F::Error>> {
        let is_for_new = lists.contains(List::New) && first_id == 0;
        let mut first_id = first_id.max(self.index.get_min_id(lists));
        let mut address = self.search_addresses[usize::from(!is_for_new)];
        let (mut lowest_address, mut page_key) = (0, 0);
        let was_stale = self.is_stale;
        while first_id <= last_id.min(Record::MAX_ID) {
            if self.load_record(address).await? {
                let record = &self.region.record;
                address = record.next_address;
                if record.integrity >= Integrity::Corrupted {
                    was_stale.ok_or(LogError::NewDamage)?;
                } else if lists.contains(record.get_list())
                    && (first_id..=last_id).contains(&record.id)
                {
                    // A new request is about to leave its list, but another may be looked up again.
                    let search_address = if is_for_new { address } else { record.address };
                    self.search_addresses[usize::from(!is_for_new)] = search_address;
                    if record.id == first_id {
                        return Ok(Some(&self.region.record));
                    }
                    (lowest_address, last_id) = (record.address, record.id - 1);
                }
            } else if let Some(page) =
                self.index
                    .find_next_page(lists, first_id, last_id, &mut page_key)
            {
                address = self.get_first_address(page);
            } else if lowest_address != 0 {
                // The search ends when it has loaded the lowest record again.
                (first_id, last_id) = (last_id + 1, last_id + 1);
                address = core::mem::take(&mut lowest_address);
            } else {
                break;
            }
        }
        Ok(None)
    }

    /// Appends a request with the next id.
    #[inline]
    pub async fn push_request(
        &mut self,
        stored_list: List,
        failure_count: u8,
        message: &Encoded<'_>,
    ) -> Result<Id, LogError<F::Error>> {
        let size = Self::LAYOUT.get_body_size(message.bytes.len()) + 2 * Self::LAYOUT.marker_size;
        if self.index.live_size + size > Self::LIVE_LIMIT
            || self.header.last_id >= Record::MAX_ID
            || self.is_reserved_for_version_1(size)
        {
            return Err(LogError::Full);
        }
        if !self.has_capacity(size) {
            let victim = self.find_victim(size).ok_or(LogError::Full)?;
            self.reclaim_page(victim, NO_REPLACEMENT).await?;
        }
        let bytes = &mut self.region.buffer.as_bytes_mut()[Self::LAYOUT.header_length..];
        let length = message.bytes.len().min(BYTES);
        bytes[..length].copy_from_slice(&message.bytes[..length]);
        self.region.record = Record {
            fingerprint: message.fingerprint,
            message_length: length as u16,
            failure_count,
            ..Record::new(self.header.last_id + 1, stored_list)
        };
        self.append_record().await?;
        self.header.last_id += 1;
        Ok(Id(self.header.last_id))
    }

    /// Sets the start marker of a live record, which must be erased.
    pub async fn mark_started(&mut self, record: &Record) -> Result<(), LogError<F::Error>> {
        if self.is_version_1(Self::get_page(record)) {
            let started = Record {
                is_started: true,
                ..*record
            };
            return link_if_migrating::<R, _>(self.replace_record(record, &started)).await;
        }
        let address = record.next_address - 2 * Self::LAYOUT.marker_size as u32;
        self.region.write_marker(address, Mark::Set).await?;
        let new_list = Record {
            is_started: true,
            ..*record
        }
        .get_list();
        self.index
            .move_record(record.id, record.get_list(), new_list);
        Ok(())
    }

    /// Sets the end marker of a live record.
    #[inline]
    pub async fn mark_ended(
        &mut self,
        record: &Record,
        end_mark: Mark,
    ) -> Result<(), LogError<F::Error>> {
        self.end_in_index(
            record,
            Record {
                end_mark,
                ..*record
            }
            .get_list(),
        );
        Ok(self.write_end_marker(record, end_mark).await?)
    }

    async fn write_end_marker(&mut self, record: &Record, end_mark: Mark) -> Result<(), F::Error> {
        if self.is_version_1(Self::get_page(record)) {
            return link_if_migrating::<R, _>(self.region.remove_item(record.address)).await;
        }
        let address = record.next_address - Self::LAYOUT.marker_size as u32;
        self.region.write_marker(address, end_mark).await
    }

    /// Replaces a live record with one that has the same id and message. That needs no free capacity,
    /// unless `old` has format version 1.
    pub async fn replace_record(
        &mut self,
        old: &Record,
        new: &Record,
    ) -> Result<(), LogError<F::Error>> {
        self.generation = self.generation.wrapping_add(1);
        let (size, own_page) = (Self::LAYOUT.get_record_size(new), Self::get_page(old));
        if !self.has_capacity(size) {
            let victim = self.find_victim(size).unwrap_or(own_page);
            self.reclaim_page(victim, (old.address, Some(new))).await?;
            if victim == own_page {
                return Ok(());
            }
        }
        // This also loads the message. If that has just been damaged, the next mount reports it.
        if !self.load_record(old.address).await?
            || self.region.record.integrity >= Integrity::Corrupted
        {
            self.is_stale = true;
            return Ok(());
        }
        self.end_in_index(old, List::Removed);
        self.region.record = *new;
        self.append_record().await?;
        Ok(self.write_end_marker(old, Mark::Set).await?)
    }

    /// Such a request must be copied before it starts.
    #[inline]
    fn has_new_version_1(&self) -> bool {
        self.has_version_1() && self.index.get_min_id(List::New.into()) <= self.last_version_1_id
    }

    /// Returns whether the oldest new request has format version 1, and no capacity for its copy.
    #[inline]
    pub fn is_version_1_blocked(&self) -> bool {
        let size = Self::LAYOUT.max_record_size;
        self.has_new_version_1() && !self.has_capacity(size) && self.find_victim(size).is_none()
    }

    /// Returns whether appending `size` bytes would leave no empty page for the copies of version 1.
    #[inline]
    fn is_reserved_for_version_1(&self, size: usize) -> bool {
        let is_empty = |page: &&Page| page.live_size == 0;
        let head = Region::<F, BYTES>::get_page(self.write_address);
        // The spare page is empty too, and the head will not be.
        let needed_count = 2 + usize::from(
            !self.has_capacity(size) || self.index.pages.get(head).filter(is_empty).is_some(),
        );
        self.has_new_version_1() && self.index.pages.iter().filter(is_empty).count() < needed_count
    }

    /// Returns a page whose reclamation frees `size` bytes.
    fn find_victim(&self, size: usize) -> Option<usize> {
        let page = self.index.find_victim(self.header.spare_page.into());
        (self.index.pages.get(page)?.live_size + size <= Self::LAYOUT.page_capacity).then_some(page)
    }

    /// Makes the spare page the head, and `victim` the spare.
    async fn reclaim_page(
        &mut self,
        victim: usize,
        (replaced_address, replacement): Replacement<'_>,
    ) -> Result<(), LogError<F::Error>> {
        let sequence = self.header.sequence.checked_add(1).ok_or(LogError::Full)?;
        // The records of a page of version 1 grow when they are copied.
        if self.index.get_page_mut(victim).live_size > Self::LAYOUT.page_capacity {
            return Err(LogError::Full);
        }
        let head = usize::from(self.header.spare_page);
        let head_address = head as u32 * Self::PAGE_SIZE;
        self.region.erase_page(head).await?;
        self.index.get_page_mut(head).sequence = sequence;
        self.write_address = head_address + Self::LAYOUT.first_offset as u32;
        let is_kept = |address| Region::<F, BYTES>::get_page(address) != victim;
        self.search_addresses = self
            .search_addresses
            .map(|address| if is_kept(address) { address } else { 0 });
        self.generation = self.generation.wrapping_add(1);

        let (mut history_position, mut address) = (0, self.get_first_address(victim));
        // It is read once, since new damage can make `live_size` reach 0 before the last live record.
        let mut has_live_records = None;
        loop {
            if let Some(id) = self.index.move_history(victim, head, &mut history_position) {
                self.region.record = Record::new(id, List::Succeeded);
            } else if *has_live_records.get_or_insert(self.index.get_page_mut(victim).live_size > 0)
                && self.load_record(address).await?
            {
                let record = self.region.record;
                address = record.next_address;
                if !record.is_live() {
                    continue;
                }
                self.end_in_index(&record, List::Removed);
                match replacement {
                    _ if record.address != replaced_address => {}
                    Some(&new) if record.integrity < Integrity::Corrupted => {
                        self.region.record = new
                    }
                    Some(_) => {}
                    None => continue,
                }
            } else {
                break;
            }
            self.append_record().await?;
        }

        // Only pages with no header can have format version 1.
        let mut pages = self.index.pages.iter().enumerate();
        if self.has_version_1() && !pages.any(|(index, page)| page.sequence == 0 && index != victim)
        {
            self.header.last_status_page = 0;
        }
        *self.index.get_page_mut(victim) = Page::EMPTY;
        (self.header.sequence, self.header.spare_page) = (sequence, victim as u16);
        let size = self.encode_header(self.header, head_address).len();
        self.region
            .write_buffer(head_address, size)
            .await
            .map_err(LogError::Flash)
    }

    /// Stores the copies of the header of the page at `address` in the buffer, and returns them.
    fn encode_header(&mut self, header: PageHeader, address: u32) -> &[u8] {
        let copies = &mut self.region.buffer.as_bytes_mut()[..Self::LAYOUT.first_offset];
        copies.fill(0xFF);
        for copy in copies.chunks_mut(Self::LAYOUT.page_header_size) {
            copy[..PAGE_HEADER_BYTES].copy_from_slice(&header.encode(address));
        }
        copies
    }

    /// Writes the region's `record`, whose message must be in the buffer.
    async fn append_record(&mut self) -> Result<(), LogError<F::Error>> {
        let (address, size) = (
            self.write_address,
            Self::LAYOUT.get_record_size(&self.region.record),
        );
        if !self.has_capacity(size) {
            // Damage since the log was mounted has made the victim larger than the index says.
            return Err(LogError::Corrupt);
        }
        let Region { record, buffer, .. } = &mut self.region;
        (record.address, record.next_address) = (address, address + size as u32);
        let body_size = Self::LAYOUT
            .encode_record(record, buffer.as_bytes_mut())
            .len();
        self.region.write_buffer(address, body_size).await?;
        if self.region.record.is_started {
            self.region
                .write_marker(address + body_size as u32, Mark::Set)
                .await?;
        }
        self.write_address = self.region.record.next_address;
        self.insert_into_index();
        Ok(())
    }

    /// Loads the region's `record`. Returns false at the end of a page, and for address 0.
    async fn load_record(&mut self, address: u32) -> Result<bool, F::Error> {
        let page = Region::<F, BYTES>::get_page(address);
        let is_loaded = if address == 0 || address == self.write_address {
            false
        } else if self.is_version_1(page) {
            let has_slot = page <= self.header.last_status_page.into();
            let item = link_if_migrating::<R, _>(self.region.read_item(address, has_slot)).await?;
            item.map(|item| self.region.record = item.record).is_some()
        } else {
            self.region.load_record(address).await?
        };
        self.is_stale |= is_loaded && self.region.record.integrity >= Integrity::Corrupted;
        Ok(is_loaded)
    }

    fn insert_into_index(&mut self) {
        let record = &self.region.record;
        let size = Self::LAYOUT.get_record_size(record);
        self.index
            .insert_record(record, record.get_list(), Self::get_page(record), size);
    }

    /// Moves a live record to `list`, which is not live.
    fn end_in_index(&mut self, record: &Record, list: List) {
        let page = Self::get_page(record);
        self.index.move_record(record.id, record.get_list(), list);
        self.index
            .release_size(page, Self::LAYOUT.get_record_size(record));
        if list == List::Succeeded {
            self.index.push_history(record.id, page);
        }
    }

    fn has_capacity(&self, size: usize) -> bool {
        size <= Region::<F, BYTES>::get_available_size(self.write_address)
    }

    fn get_page(record: &Record) -> usize {
        Region::<F, BYTES>::get_page(record.address)
    }

    fn get_first_address(&mut self, page: usize) -> u32 {
        let offset = if self.is_version_1(page) {
            Self::LAYOUT.word_size
        } else {
            Self::LAYOUT.first_offset
        };
        page as u32 * Self::PAGE_SIZE + offset as u32
    }

    #[inline]
    fn has_version_1(&self) -> bool {
        R::MIGRATES_VERSION_1 && self.header.last_status_page != 0
    }

    #[inline]
    fn is_version_1(&mut self, page: usize) -> bool {
        self.has_version_1() && self.index.get_page_mut(page).sequence == 0
    }
}
