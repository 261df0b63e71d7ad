//! The sizes and encodings of format version 2. `docs/internals/backlog-format.md` describes it, and any change
//! needs a new `VERSION`.

use super::checksum::{compute_checksum, seal_block};
use super::record::{List, Mark, Record};
use crate::backlog::Flash;
use crate::util::assertion::assert_at_least;

pub const VERSION: u8 = 2;
const MAGIC: [u8; 3] = *b"SPB";

pub const MAX_WORD_BYTES: usize = 32;
pub const PAGE_HEADER_BYTES: usize = 24;
/// The offset of the last field of a record's header, which has one or two bytes.
pub const LENGTH_OFFSET: usize = 15;

/// The sizes that follow from the flash and from `BYTES`.
#[derive(Clone, Copy)]
pub struct Layout {
    pub word_size: usize,
    pub page_size: usize,
    pub max_message_length: usize,
    /// The offset of the message in a record.
    pub header_length: usize,
    /// The padded header, which is also a whole tombstone.
    pub header_size: usize,
    pub marker_size: usize,
    pub min_record_size: usize,
    pub max_record_size: usize,
    /// The padded size of one copy of a page's header.
    pub page_header_size: usize,
    /// The offset in a page of its first record, after one or two copies of its header.
    pub first_offset: usize,
    /// The bytes of a page that can hold records.
    pub page_capacity: usize,
}

impl Layout {
    /// Panics if the sizes are invalid, so call it in a constant expression.
    pub const fn new<F: Flash>(max_message_length: usize) -> Self {
        let (word_size, page_size) = (max(F::READ_BYTES, F::WRITE_BYTES), F::PAGE_BYTES);
        assert!(
            matches!(word_size, 1..=MAX_WORD_BYTES)
                && word_size.is_multiple_of(F::READ_BYTES)
                && word_size.is_multiple_of(F::WRITE_BYTES)
                && page_size.is_multiple_of(word_size),
            "a backlog needs flash with words of 1 to 32 bytes that divide its pages"
        );
        let header_length = LENGTH_OFFSET + 1 + (max_message_length > 0xFF) as usize;
        let header_size = header_length.next_multiple_of(word_size);
        let marker_size = 2usize.next_multiple_of(word_size);
        let max_record_size =
            (header_length + max_message_length).next_multiple_of(word_size) + 2 * marker_size;
        let page_header_size = PAGE_HEADER_BYTES.next_multiple_of(word_size);
        assert!(
            page_header_size + max_record_size <= page_size && max_message_length <= 0xFFFF,
            "a message must fit in one page of the flash, and in 64 KiB: lower BYTES"
        );
        let has_two_headers = 2 * page_header_size + max_record_size <= page_size;
        let first_offset = page_header_size << has_two_headers as u8;
        Self {
            word_size,
            page_size,
            max_message_length,
            header_length,
            header_size,
            marker_size,
            min_record_size: header_size + 2 * marker_size,
            max_record_size,
            page_header_size,
            first_offset,
            page_capacity: page_size - first_offset,
        }
    }

    /// Returns the number of bytes that live records may take. Panics if `page_count` is invalid, so
    /// call it in a constant expression.
    pub const fn compute_live_limit(&self, page_count: usize, history_size: usize) -> usize {
        // Some page must have few enough tombstones for any record, and be at least half free.
        let tombstone_bytes = min(
            self.page_capacity - self.max_record_size,
            self.page_capacity / 2,
        );
        let min_page_count = history_size / (tombstone_bytes / self.header_size + 1) + 2;
        assert_at_least(
            page_count,
            min_page_count,
            "the region is too small: lower HISTORY or BYTES, or raise PAGES to ",
        );
        assert!(
            page_count <= 0xFFFF && page_count as u64 * self.page_size as u64 <= u32::MAX as u64,
            "the region must have at most 65535 pages, and be smaller than 4 GiB: lower PAGES"
        );
        // One page is the spare. The reserve bounds the copying that a nearly full log needs.
        let capacity = (page_count - 1) * self.page_capacity - history_size * self.header_size;
        max(
            capacity - min(capacity / 8, self.page_capacity),
            self.max_record_size,
        )
    }

    /// Returns the padded size of a header and a message.
    #[inline]
    pub const fn get_body_size(&self, message_length: usize) -> usize {
        (self.header_length + message_length).next_multiple_of(self.word_size)
    }

    #[inline]
    pub fn get_record_size(&self, record: &Record) -> usize {
        match record.stored_list {
            List::Succeeded => self.header_size,
            _ => self.get_body_size(record.message_length.into()) + 2 * self.marker_size,
        }
    }

    /// Returns 24 bits that identify the sizes which a region is created with.
    pub const fn compute_hash(&self, page_count: usize) -> u32 {
        const fn encode_size(size: usize) -> [u8; 4] {
            (size as u32).to_le_bytes()
        }
        let sizes = [
            encode_size(self.word_size),
            encode_size(self.page_size),
            encode_size(page_count),
            encode_size(self.max_message_length),
        ];
        compute_checksum(u32::MAX, sizes.as_flattened()) >> 8
    }

    /// Completes a record in `bytes`, which has its message already, and returns its padded body.
    pub fn encode_record<'a>(&self, record: &Record, bytes: &'a mut [u8]) -> &'a [u8] {
        let id_and_fingerprint = record.id | u64::from(record.fingerprint) << 40;
        bytes[4..12].copy_from_slice(&id_and_fingerprint.to_le_bytes());
        bytes[12] = record.stored_list as u8 | record.deferral_count << 4;
        (bytes[13], bytes[14]) = (record.failure_count, record.reset_count);
        let length_bytes =
            &record.message_length.to_le_bytes()[..self.header_length - LENGTH_OFFSET];
        bytes[LENGTH_OFFSET..self.header_length].copy_from_slice(length_bytes);
        let message_length = self.max_message_length.min(record.message_length.into());
        let body = &mut bytes[..self.get_body_size(message_length)];
        let (block, padding) = body.split_at_mut(self.header_length + message_length);
        seal_block(record.address, block);
        if !padding.is_empty() {
            padding.fill(0xFF);
        }
        body
    }

    /// Decodes the header at the start of `bytes`, without its checksum. Returns `None` if a field is
    /// invalid, or the record would not end within `available_size` bytes.
    #[inline]
    pub fn decode_header(
        &self,
        bytes: &[u8],
        address: u32,
        available_size: usize,
    ) -> Option<Record> {
        let id_and_fingerprint = u64::from_le_bytes(*bytes.get(4..)?.first_chunk()?);
        let &[state, failure_count, reset_count, low, high] = bytes.get(12..)?.first_chunk()?;
        let high = if self.header_length > LENGTH_OFFSET + 1 {
            high
        } else {
            0
        };
        let mut record = Record {
            fingerprint: (id_and_fingerprint >> 40) as u32,
            address,
            message_length: u16::from_le_bytes([low, high]),
            failure_count,
            reset_count,
            deferral_count: state >> 4,
            ..Record::new(
                id_and_fingerprint & Record::MAX_ID,
                List::from_header(state & 0xF)?,
            )
        };
        let max_length = match record.stored_list {
            List::Succeeded => 0,
            _ => self.max_message_length,
        };
        let size = self.get_record_size(&record);
        record.next_address = address.wrapping_add(size as u32);
        (usize::from(record.message_length) <= max_length && size <= available_size)
            .then_some(record)
    }
}

const fn min(left: usize, right: usize) -> usize {
    if left < right { left } else { right }
}

const fn max(left: usize, right: usize) -> usize {
    if left > right { left } else { right }
}

/// [`Mark::Set`] clears the even bytes of a marker, and [`Mark::Completed`] the odd bytes.
pub fn encode_marker(mark: Mark) -> [u8; 2] {
    if mark == Mark::Set {
        [0, 0xFF]
    } else {
        [0xFF, 0]
    }
}

/// A marker is written if most bits of its even or of its odd bytes are zero, so a few flipped bits change
/// no marker that is written, and make an erased one only unusable.
pub fn decode_marker(bytes: &[u8]) -> Mark {
    let mut zero_counts = [0; 2];
    for (index, byte) in bytes.iter().enumerate() {
        zero_counts[index % 2] += byte.count_zeros() as usize;
    }
    match zero_counts {
        [0, 0] => Mark::Erased,
        [even, _] if even > 2 * bytes.len() => Mark::Set,
        [_, odd] if odd > 2 * bytes.len() => Mark::Completed,
        _ => Mark::Unusable,
    }
}

/// The state of the whole log when a page was opened. The page with the highest `sequence` is the head.
#[derive(Clone, Copy)]
pub struct PageHeader {
    pub version: u8,
    pub layout_hash: u32,
    pub sequence: u32,
    /// The highest id that had been assigned.
    pub last_id: u64,
    /// The page whose contents are obsolete, and which is opened next.
    pub spare_page: u16,
    /// If it is not 0, each page without a header has format version 1, whose status log ends at this
    /// page.
    pub last_status_page: u16,
}

impl PageHeader {
    pub fn encode(&self, address: u32) -> [u8; PAGE_HEADER_BYTES] {
        let [first, second, third] = MAGIC;
        let fields = [
            u64::from_le_bytes([0, 0, 0, 0, first, second, third, self.version]),
            self.last_id | u64::from(self.layout_hash) << 40,
            u64::from(self.sequence)
                | u64::from(self.spare_page) << 32
                | u64::from(self.last_status_page) << 48,
        ];
        let mut bytes = [0; PAGE_HEADER_BYTES];
        bytes.copy_from_slice(fields.map(u64::to_le_bytes).as_flattened());
        seal_block(address, &mut bytes);
        bytes
    }

    /// `bytes` must have a valid checksum.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let &[[_, _, _, _, magic @ .., version], ids, pages] =
            bytes.as_chunks::<8>().0.first_chunk()?;
        let (ids, pages) = (u64::from_le_bytes(ids), u64::from_le_bytes(pages));
        (magic == MAGIC).then_some(Self {
            version,
            layout_hash: (ids >> 40) as u32,
            sequence: pages as u32,
            last_id: ids & Record::MAX_ID,
            spare_page: (pages >> 32) as u16,
            last_status_page: (pages >> 48) as u16,
        })
    }
}
