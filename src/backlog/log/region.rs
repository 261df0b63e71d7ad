//! The flash of one backlog, and the buffer through which it is read and written.

use core::ops::Range;

use super::format::{Layout, MAX_WORD_BYTES, encode_marker};
use super::record::{List, Mark, Record};
use crate::backlog::Flash;

/// The number of failed reads after which a word counts as torn, if other words can be read meanwhile.
const MAX_READ_ATTEMPTS: usize = 8;
/// The first byte of a word that cannot be read. Its other bytes read as erased.
pub const UNREADABLE_BYTE: u8 = 0xFC;
/// What the buffer needs beside a message: a header, padding and two markers.
const OVERHEAD_BYTES: usize = 112;

/// It is aligned for drivers that use DMA.
#[repr(C, align(4))]
pub struct Buffer<const BYTES: usize> {
    /// For a marker or a probe, which must not overwrite a record.
    word: [[u8; 2]; MAX_WORD_BYTES / 2],
    overhead: [u8; OVERHEAD_BYTES],
    message: [u8; BYTES],
}

impl<const BYTES: usize> Buffer<BYTES> {
    /// Returns the bytes for a record.
    #[inline(always)]
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: in `repr(C)` the arrays of bytes follow each other without a gap.
        unsafe {
            let overhead = core::ptr::from_mut(self).cast::<u8>().add(MAX_WORD_BYTES);
            core::slice::from_raw_parts_mut(overhead, OVERHEAD_BYTES + BYTES)
        }
    }
}

/// Addresses are relative to the region's start.
pub struct Region<F, const BYTES: usize> {
    pub flash: F,
    start: u32,
    size: u32,
    pub buffer: Buffer<BYTES>,
    /// The record that was loaded last, whose message is in `buffer`. Returning it through each level of
    /// futures would cost more than reading it.
    pub record: Record,
}

impl<F: Flash, const BYTES: usize> Region<F, BYTES> {
    pub const LAYOUT: Layout = Layout::new::<F>(BYTES);
    pub const PAGE_SIZE: u32 = F::PAGE_BYTES as u32;
    pub const WORD_SIZE: usize = Self::LAYOUT.word_size;

    /// Returns whether the pages are aligned, and fit in `flash`.
    pub fn is_in_bounds(flash: &F, start: u32, page_count: usize) -> bool {
        let end = start.checked_add(page_count as u32 * Self::PAGE_SIZE);
        start.is_multiple_of(Self::PAGE_SIZE)
            && end.is_some_and(|end| end as usize <= flash.get_capacity())
    }

    #[inline(always)]
    pub fn new(flash: F, start: u32, page_count: usize) -> Self {
        Self {
            flash,
            start,
            size: page_count as u32 * Self::PAGE_SIZE,
            buffer: Buffer {
                word: Default::default(),
                overhead: [0; _],
                message: [0; _],
            },
            record: Record::new(0, List::New),
        }
    }

    /// Returns the page of a record's address, which may also be the end of that page.
    #[inline]
    pub fn get_page(address: u32) -> usize {
        (address.wrapping_sub(1) / Self::PAGE_SIZE) as usize
    }

    /// Returns the number of bytes from a record's address to the end of its page.
    #[inline]
    pub fn get_available_size(address: u32) -> usize {
        (Self::PAGE_SIZE - 1 - address.wrapping_sub(1) % Self::PAGE_SIZE) as usize
    }

    /// Fills `range` of the buffer, whose first byte corresponds to `address`.
    ///
    /// On flash with ECC, a word whose write was torn cannot be read. Such a word reads as erased
    /// with two flipped bits, so this fails only if the flash as a whole does.
    pub async fn read_range(&mut self, address: u32, range: Range<usize>) -> Result<(), F::Error> {
        let (mut offset, mut chunk_size, mut attempt_count) = (range.start, range.len(), 0);
        while offset < range.end
            && let Some(chunk) = self
                .buffer
                .as_bytes_mut()
                .get_mut(offset..offset + chunk_size)
        {
            let chunk_address = address + offset as u32;
            if self
                .flash
                .read_bytes(self.start + chunk_address, chunk)
                .await
                .is_err()
            {
                if attempt_count < MAX_READ_ATTEMPTS {
                    (chunk_size, attempt_count) = (Self::WORD_SIZE, attempt_count + 1);
                    self.probe_flash(chunk_address).await?;
                    continue;
                }
                chunk.fill(0xFF);
                chunk
                    .iter_mut()
                    .take(1)
                    .for_each(|byte| *byte = UNREADABLE_BYTE);
            }
            (offset, attempt_count) = (offset + chunk_size, 0);
        }
        Ok(())
    }

    /// Reads the first and last words of the page of `address` and of the next page, until one read
    /// succeeds. Power losses can tear all words of one page, and one write in another.
    async fn probe_flash(&mut self, address: u32) -> Result<(), F::Error> {
        let (mut probe_address, mut remaining_count) = (address - address % Self::PAGE_SIZE, 3);
        loop {
            let word = &mut self.buffer.word.as_flattened_mut()[..Self::WORD_SIZE];
            let result = self
                .flash
                .read_bytes(self.start + probe_address, word)
                .await;
            if result.is_ok() || remaining_count == 0 {
                return result;
            }
            let is_first_word = remaining_count % 2 == 1;
            let word_size = Self::WORD_SIZE as u32;
            probe_address += if is_first_word {
                Self::PAGE_SIZE - word_size
            } else {
                word_size
            };
            probe_address %= self.size.max(1);
            remaining_count -= 1;
        }
    }

    /// Returns whether every byte of `range`, which is aligned to words, is erased. Below the address
    /// `torn_end`, a word may instead be unreadable.
    pub async fn is_erased(
        &mut self,
        mut range: Range<u32>,
        torn_end: u32,
    ) -> Result<bool, F::Error> {
        let max_size = const { (OVERHEAD_BYTES + BYTES) / Self::WORD_SIZE * Self::WORD_SIZE };
        while !range.is_empty() {
            let size = range.len().min(max_size);
            self.read_range(range.start, 0..size).await?;
            let bytes = &self.buffer.as_bytes_mut()[..size];
            let is_torn =
                range.start < torn_end && bytes.iter().all(|&byte| byte >= UNREADABLE_BYTE);
            if !is_erased(bytes) && !is_torn {
                return Ok(false);
            }
            range.start += size as u32;
        }
        Ok(true)
    }

    /// Writes the first `size` bytes of the buffer.
    pub fn write_buffer(
        &mut self,
        address: u32,
        size: usize,
    ) -> impl Future<Output = Result<(), F::Error>> {
        let bytes = self.buffer.as_bytes_mut().get(..size).unwrap_or_default();
        self.flash.write_bytes(self.start + address, bytes)
    }

    pub fn write_marker(
        &mut self,
        address: u32,
        mark: Mark,
    ) -> impl Future<Output = Result<(), F::Error>> {
        let size = Self::LAYOUT.marker_size;
        self.buffer.word[..size.div_ceil(2)].fill(encode_marker(mark));
        self.flash.write_bytes(
            self.start + address,
            &self.buffer.word.as_flattened()[..size],
        )
    }

    pub fn erase_page(&mut self, page: usize) -> impl Future<Output = Result<(), F::Error>> {
        let address = self.start + page as u32 * Self::PAGE_SIZE;
        self.flash.erase_range(address, address + Self::PAGE_SIZE)
    }
}

#[inline]
pub fn is_erased(bytes: &[u8]) -> bool {
    bytes.iter().fold(0xFF, |bits, byte| bits & byte) == 0xFF
}
