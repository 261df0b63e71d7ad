//! Reads the pages of format version 1, which hold items of sequential-storage 7.

use core::ops::Range;

use crate::backlog::log::checksum::{CHECKSUM_BYTES, compute_checksum, correct_bit};
use crate::backlog::log::region::{Region, is_erased};
use crate::backlog::log::{List, Record};
use crate::backlog::{Flash, Status};

/// An item's checksum, its length, and the checksum of that.
pub const ITEM_HEADER_BYTES: usize = 8;
/// The maximum encoded size of a slot number and an [`Entry`].
pub const MAX_ENTRY_BYTES: usize = 25;

/// The fields before a message.
#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
pub struct Entry {
    pub id: u64,
    /// In the status log, the highest id that had left the queue.
    pub high_water_id: u64,
    status: Status,
    failure_count: u8,
    reset_count: u8,
}

pub struct Item {
    pub record: Record,
    /// In the status log, only the newest item of each slot is current.
    pub slot: usize,
    /// `None` if the item is damaged.
    pub entry: Option<Entry>,
}

#[derive(Clone, Copy, PartialEq)]
enum ItemState {
    Valid,
    Removed,
    Damaged,
}

#[derive(Clone, Copy)]
struct ItemHeader {
    /// That of the data, or 0 if the item has been removed.
    checksum: u32,
    length: usize,
    /// False if a bit has been corrected.
    is_exact: bool,
}

impl ItemHeader {
    fn decode(bytes: &[u8], max_length: usize) -> Option<Self> {
        let fields = u64::from_le_bytes(*bytes.first_chunk()?);
        let flips = core::iter::once(0).chain((32..64).map(|bit_index| 1 << bit_index));
        flips.map(|flip| fields ^ flip).find_map(|corrected| {
            let length = (corrected >> 32) as u16;
            let is_valid = compute_length_checksum(length) == (corrected >> 48) as u16;
            (is_valid && usize::from(length) <= max_length).then_some(Self {
                checksum: corrected as u32,
                length: length.into(),
                is_exact: corrected == fields,
            })
        })
    }

    /// Corrects one flipped bit.
    fn verify_data(self, data: &mut [u8]) -> ItemState {
        const SEED: u32 = 0xEEEE_EEEE;
        // The lowest bit is inverted if the lowest byte would be 0 or 0xFF.
        let adapt = |checksum: u32| checksum ^ u32::from(matches!(checksum as u8, 0 | 0xFF));
        let checksum = compute_checksum(SEED, data);
        let syndrome = checksum ^ self.checksum;
        if correct_bit(syndrome, data) || correct_bit(syndrome ^ 1, data) {
            ItemState::Valid
        } else if self.checksum & !adapt(checksum) == 0 {
            // The write that clears the checksum was torn.
            ItemState::Removed
        } else {
            ItemState::Damaged
        }
    }
}

fn compute_length_checksum(length: u16) -> u16 {
    let register = (0..16).fold(!length, |register, _| {
        (register >> 1) ^ ((register & 1) * 0x1A2E)
    });
    (!register).min(0xFFFE)
}

impl<F: Flash, const BYTES: usize> Region<F, BYTES> {
    /// Returns the first item from `address` that has not been removed, with its message where
    /// `load_record` leaves one. Items of the status log begin with their slot.
    pub async fn read_item(
        &mut self,
        mut address: u32,
        has_slot: bool,
    ) -> Result<Option<Item>, F::Error> {
        let header_size = ITEM_HEADER_BYTES.next_multiple_of(Self::WORD_SIZE);
        // The last word of a page is a marker.
        while let Some(available_size) =
            Self::get_available_size(address).checked_sub(header_size + Self::WORD_SIZE)
        {
            self.read_range(address, 0..header_size).await?;
            let bytes = &self.buffer.as_bytes_mut()[..header_size];
            if is_erased(bytes) {
                break;
            }
            let header = ItemHeader::decode(bytes, available_size.min(MAX_ENTRY_BYTES + BYTES));
            // A torn header takes an unknown number of words.
            let mut size = Self::WORD_SIZE;
            if let Some(header) = header {
                let item_size = header_size + header.length.next_multiple_of(Self::WORD_SIZE);
                let mut state = ItemState::Removed;
                if header.checksum != 0 {
                    self.read_range(address, header_size..item_size).await?;
                    state = header.verify_data(
                        &mut self.buffer.as_bytes_mut()[header_size..][..header.length],
                    );
                }
                if state != ItemState::Damaged || header.is_exact {
                    size = item_size;
                }
                if state != ItemState::Removed && size == item_size {
                    let data = header_size..header_size + header.length;
                    let mut item = self.decode_item(data, has_slot, state == ItemState::Valid);
                    (item.record.address, item.record.next_address) =
                        (address, address + size as u32);
                    return Ok(Some(item));
                }
            }
            address += size as u32;
        }
        Ok(None)
    }

    fn decode_item(&mut self, data: Range<usize>, has_slot: bool, is_valid: bool) -> Item {
        let bytes = self.buffer.as_bytes_mut();
        let slot = u16::from_le_bytes([bytes[data.start], bytes[data.start + 1]]).into();
        let fields = bytes[data.clone()].get(2 * usize::from(has_slot)..);
        let decoded = fields.and_then(|fields| postcard::take_from_bytes::<Entry>(fields).ok());
        let decoded = decoded.map(|(entry, message)| (entry, message.len()));
        let Some((entry, length)) = decoded
            .filter(|&(entry, length)| is_valid && length <= BYTES && entry.id <= Record::MAX_ID)
        else {
            let id = decoded.map_or(0, |(entry, _)| entry.id & Record::MAX_ID);
            let record = Record::new(id, List::Damaged);
            return Item {
                record,
                slot,
                entry: None,
            };
        };
        bytes.copy_within(data.end - length..data.end, Self::LAYOUT.header_length);
        let stored_list = match entry.status {
            Status::Waiting if !has_slot => List::New,
            Status::Waiting | Status::Running => List::Requeued,
            Status::Succeeded => List::Succeeded,
            Status::Failed => List::Failed,
            Status::Undecodable => List::Undecodable,
        };
        let record = Record {
            message_length: length as u16,
            failure_count: entry.failure_count,
            reset_count: entry.reset_count,
            is_started: entry.status == Status::Running,
            ..Record::new(entry.id, stored_list)
        };
        Item {
            record,
            slot,
            entry: Some(entry),
        }
    }

    pub fn remove_item(&mut self, address: u32) -> impl Future<Output = Result<(), F::Error>> {
        let size = CHECKSUM_BYTES.next_multiple_of(Self::WORD_SIZE);
        let bytes = &mut self.buffer.as_bytes_mut()[..size];
        bytes.fill(0xFF);
        bytes[..CHECKSUM_BYTES].fill(0);
        self.write_buffer(address, size)
    }

    /// Returns whether the markers of `page` show that it is in use, and that it is full.
    pub async fn read_page_markers(&mut self, page: usize) -> Result<[bool; 2], F::Error> {
        let mut markers = [false; 2];
        let offsets = [0, F::PAGE_BYTES - F::READ_BYTES];
        for (is_set, offset) in markers.iter_mut().zip(offsets) {
            let address = page * F::PAGE_BYTES + offset - offset % Self::WORD_SIZE;
            self.read_range(address as u32, 0..Self::WORD_SIZE).await?;
            let marker = &self.buffer.as_bytes_mut()[offset % Self::WORD_SIZE..][..F::READ_BYTES];
            *is_set = marker.iter().map(|byte| byte.count_zeros()).sum::<u32>() >= 4;
        }
        Ok(markers)
    }
}
