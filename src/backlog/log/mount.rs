//! Builds the index from the flash, and repairs what a power loss or damage has left.

use super::checksum::{compute_syndrome, correct_block};
use super::format::{MAX_WORD_BYTES, PAGE_HEADER_BYTES, PageHeader, VERSION};
use super::region::UNREADABLE_BYTE;
use super::version_1::{SUPERBLOCK_BYTES, get_superblock_version, link_if_migrating};
use super::{Integrity, List, Lists, Log, Mark, NO_REPLACEMENT, Page};
use crate::backlog::{Flash, Request, error::LogError};

impl<R: Request, F: Flash, const PAGES: usize, const HISTORY: usize, const BYTES: usize>
    Log<R, F, PAGES, HISTORY, BYTES>
{
    /// Gives the region its first header, if it is erased or has format version 1. Any other region is
    /// left unchanged.
    pub async fn initialize_region(&mut self) -> Result<(), LogError<F::Error>> {
        if self.read_headers().await?.is_some() {
            return Ok(());
        }
        let header_size = Self::LAYOUT
            .first_offset
            .max(SUPERBLOCK_BYTES.next_multiple_of(Self::LAYOUT.word_size));
        let mut expected = [0xFF; 2 * (PAGE_HEADER_BYTES + MAX_WORD_BYTES)];
        let first_header = PageHeader {
            sequence: 1,
            spare_page: 1,
            ..self.header
        };
        expected[..Self::LAYOUT.first_offset].copy_from_slice(self.encode_header(first_header, 0));
        self.region.read_range(0, 0..header_size).await?;
        let found = &self.region.buffer.as_bytes_mut()[..header_size];

        let superblock = if R::MIGRATES_VERSION_1 {
            Self::SUPERBLOCK
        } else {
            None
        };
        if let Some(superblock) = &superblock
            && found.starts_with(&superblock.bytes)
        {
            return link_if_migrating::<R, _>(self.migrate_region(superblock.last_status_page))
                .await;
        }
        let error = match get_superblock_version(found) {
            Some(1) if R::MIGRATES_VERSION_1 => LogError::Layout,
            Some(version) => LogError::Version(version),
            None => LogError::NotABacklog,
        };
        let word_size = Self::LAYOUT.word_size;
        let is_blank = is_partial_write(found, &expected, word_size)
            || superblock
                .is_some_and(|superblock| is_partial_write(found, &superblock.bytes, word_size));
        let rest = header_size as u32..PAGES as u32 * Self::PAGE_SIZE;
        if !is_blank || !self.region.is_erased(rest, Self::PAGE_SIZE).await? {
            return Err(error);
        }
        self.reclaim_page(1, NO_REPLACEMENT).await
    }

    /// Afterwards every page but the spare has only intact records, and no id is live twice.
    pub async fn mount(&mut self) -> Result<(), LogError<F::Error>> {
        let (previous_sequence, previous_end) = (self.header.sequence, self.write_address);
        (self.write_address, self.search_addresses) = (0, [0; 2]);
        self.generation = self.generation.wrapping_add(1);
        let head = self.read_headers().await?.ok_or(LogError::Corrupt)?;
        let spare = usize::from(self.header.spare_page);
        *self.index.get_page_mut(spare) = Page::EMPTY;

        let (mut last_record, mut end_address) = (None, 0);
        for page in (0..PAGES).filter(|&page| page != spare) {
            let mut address = self.get_first_address(page);
            while self.load_record(address).await? {
                address = self.region.record.next_address;
                self.add_mounted_record(page == head);
                if page == head {
                    last_record = Some(self.region.record);
                }
            }
            end_address = if page == head { address } else { end_address };
        }
        let rest_end = (head as u32 + 1) * Self::PAGE_SIZE;
        if !self.region.is_erased(end_address..rest_end, 0).await? {
            // These bytes may be a record whose header was lost.
            self.header.last_id += 1;
            self.index.get_page_mut(head).needs_repair = true;
        }

        // Another page cannot be repaired first, since the last record would no longer be the last.
        let mut omitted = None;
        match last_record {
            Some(record) if record.integrity == Integrity::PossiblyTorn => {
                let was_completed = self.header.sequence == previous_sequence
                    && (record.address + 1..=rest_end).contains(&previous_end);
                omitted = (!was_completed).then_some(record);
                // The failure of a write of this boot was returned to its caller.
                self.has_unreported_tear |= previous_end == 0;
            }
            Some(record)
                if (record.stored_list != List::New || self.has_version_1())
                    && Lists::RUNNABLE.contains(record.get_list()) =>
            {
                // The search ends before this record.
                self.write_address = record.address;
                omitted = self
                    .find_record(Lists::RUNNABLE, record.id, record.id)
                    .await?
                    .copied();
            }
            _ => {}
        }
        self.write_address = match &omitted {
            // If the repair fails, the next mount must not take this record for a completed one.
            Some(record) if record.integrity == Integrity::PossiblyTorn => record.address,
            _ => end_address,
        };
        if let Some(record) = &omitted
            && !self.index.get_page_mut(Self::get_page(record)).needs_repair
        {
            self.mark_ended(record, Mark::Set).await?;
            omitted = None;
        }
        while let Some(victim) = omitted
            .as_ref()
            .map(Self::get_page)
            .or_else(|| self.index.pages.iter().position(|page| page.needs_repair))
        {
            let omitted_address = omitted.take().map_or(0, |record| record.address);
            self.reclaim_page(victim, (omitted_address, None)).await?;
        }
        // Removing a duplicate has raised the bound above the id of its copy.
        last_record.inspect(|record| self.index.lower_min_id(record.get_list(), record.id));
        self.is_stale = false;
        Ok(())
    }

    fn add_mounted_record(&mut self, is_in_head: bool) {
        self.insert_into_index();
        let page = Self::get_page(&self.region.record);
        if self.is_version_1(page) && self.region.record.stored_list == List::New {
            self.last_version_1_id = self.last_version_1_id.max(self.region.record.id);
        }
        let record = &self.region.record;
        if record.get_list() == List::Succeeded {
            self.index.merge_history(record.id, page);
        }
        let has_no_header = self.index.get_page_mut(page).sequence == 0 && !self.has_version_1();
        self.index.get_page_mut(page).needs_repair |=
            record.integrity != Integrity::Intact || has_no_header;
        if record.stored_list != List::Damaged {
            self.header.last_id = self.header.last_id.max(record.id);
        } else if record.integrity != Integrity::Intact && is_in_head {
            // Its ids are unknown, so as many are skipped as it can have held.
            self.header.last_id += record.get_size().div_ceil(Self::LAYOUT.min_record_size) as u64;
        }
    }

    /// Clears the index, and stores in it the sequence of each page. Returns the head page, if any page
    /// has a header.
    async fn read_headers(&mut self) -> Result<Option<usize>, LogError<F::Error>> {
        self.index.clear();
        let mut newest: Option<(usize, PageHeader)> = None;
        for page in 0..PAGES {
            let address = page as u32 * Self::PAGE_SIZE;
            let size = Self::LAYOUT.first_offset;
            self.region.read_range(address, 0..size).await?;
            let (mut header, mut needs_repair) = (None, false);
            for copy in
                self.region.buffer.as_bytes_mut()[..size].chunks_mut(Self::LAYOUT.page_header_size)
            {
                let copy = &mut copy[..PAGE_HEADER_BYTES];
                needs_repair |= compute_syndrome(address, copy) != 0;
                if correct_block(address, copy) {
                    header = header.or(PageHeader::decode(copy));
                }
            }
            let Some(header) = header else { continue };
            if header.version != VERSION {
                return Err(LogError::Version(header.version));
            }
            if header.layout_hash != self.header.layout_hash {
                return Err(LogError::Layout);
            }
            let spare_page = usize::from(header.spare_page);
            if spare_page >= PAGES || spare_page == page || header.sequence == 0 {
                return Err(LogError::Corrupt);
            }
            let summary = self.index.get_page_mut(page);
            (summary.sequence, summary.needs_repair) = (header.sequence, needs_repair);
            if newest.is_none_or(|(_, newest)| newest.sequence < header.sequence) {
                newest = Some((page, header));
            }
        }
        let Some((head, header)) = newest else {
            return Ok(None);
        };
        if header.last_status_page != 0 && !R::MIGRATES_VERSION_1 {
            return Err(LogError::Version(1));
        }
        let last_id = header.last_id.max(self.header.last_id);
        self.header = PageHeader { last_id, ..header };
        Ok(Some(head))
    }
}

/// Returns whether a torn write of `expected` to erased flash can have left `found`.
fn is_partial_write(found: &[u8], expected: &[u8], word_size: usize) -> bool {
    let expected = expected.iter().copied().chain(core::iter::repeat(0xFF));
    let mut bytes = found.iter().zip(expected).enumerate();
    bytes.all(|(index, (&found, expected))| {
        found & expected == expected || found == UNREADABLE_BYTE && index % word_size == 0
    })
}
