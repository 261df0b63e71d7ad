//! Reads one record of format version 2, whatever the flash contains.

use super::checksum::{compute_syndrome, correct_block};
use super::format::{LENGTH_OFFSET, decode_marker};
use super::record::{Integrity, List, Mark, Record};
use super::region::{Region, is_erased};
use crate::backlog::Flash;

impl<F: Flash, const BYTES: usize> Region<F, BYTES> {
    /// Loads the record at `address`, or returns false after the last of its page. Bytes that are not a
    /// record are loaded as one that is not [`Integrity::Intact`].
    #[inline]
    pub async fn load_record(&mut self, address: u32) -> Result<bool, F::Error> {
        if Self::get_available_size(address) < Self::LAYOUT.header_size {
            return Ok(false);
        }
        if self.load_valid_record(address).await? {
            return Ok(true);
        }
        // One flipped bit in erased flash is not a record.
        let header = &self.buffer.as_bytes_mut()[..Self::LAYOUT.header_length];
        if header.iter().map(|byte| byte.count_zeros()).sum::<u32>() < 2 {
            return Ok(false);
        }
        self.recover_record(address).await.map(|()| true)
    }

    /// A header must fit at `address`.
    async fn load_valid_record(&mut self, address: u32) -> Result<bool, F::Error> {
        let header_size = Self::LAYOUT.header_size;
        self.read_range(address, 0..header_size).await?;
        if !self.decode_header(address) {
            return Ok(false);
        }
        self.read_range(address, header_size..self.record.get_size())
            .await?;
        Ok(self.verify_record())
    }

    fn decode_header(&mut self, address: u32) -> bool {
        let available_size = Self::get_available_size(address);
        let record =
            Self::LAYOUT.decode_header(self.buffer.as_bytes_mut(), address, available_size);
        record.map(|record| self.record = record).is_some()
    }

    /// Decodes the markers in the buffer, and returns whether the record has a valid checksum.
    fn verify_record(&mut self) -> bool {
        let (layout, record) = (&Self::LAYOUT, &mut self.record);
        let message_length = BYTES.min(record.message_length.into());
        let bytes = self.buffer.as_bytes_mut();
        let markers = &bytes[layout.get_body_size(message_length)..][..2 * layout.marker_size];
        if !is_erased(markers) && record.stored_list != List::Succeeded {
            let (start, end) = markers.split_at(layout.marker_size);
            let (start_mark, end_mark) = (decode_marker(start), decode_marker(end));
            record.is_started = matches!(start_mark, Mark::Set | Mark::Completed);
            if let Mark::Set | Mark::Completed = end_mark {
                record.end_mark = end_mark;
            } else if start_mark == Mark::Unusable || end_mark == Mark::Unusable {
                record.integrity = Integrity::Recovered;
            }
        }
        compute_syndrome(
            record.address,
            &bytes[..layout.header_length + message_length],
        ) == 0
    }

    /// Corrects one flipped bit, or else loads all bytes up to the next valid record as one record.
    #[cold]
    async fn recover_record(&mut self, address: u32) -> Result<(), F::Error> {
        let layout = &Self::LAYOUT;
        let available_size = Self::get_available_size(address);
        self.read_range(address, 0..available_size.min(layout.max_record_size))
            .await?;
        if self.correct_record(address) {
            self.record.integrity = Integrity::Recovered;
            return Ok(());
        }
        // Its size is 0 if its header is invalid.
        let unverified = self.record;

        // An erased run as long as a record ends the page.
        let (mut size, mut written_size, mut has_successor) = (0, 0, false);
        while size + layout.header_size <= available_size
            && size <= written_size + layout.max_record_size
        {
            has_successor = self.load_valid_record(address + size as u32).await?;
            if has_successor {
                break;
            }
            size += layout.word_size;
            if !is_erased(&self.buffer.as_bytes_mut()[..layout.word_size]) {
                written_size = size;
            }
        }
        let max_size = if has_successor { size } else { available_size };
        let span_size = if has_successor {
            size
        } else if size + layout.header_size > available_size {
            // The search has not read the last words of the page.
            available_size
        } else {
            written_size.max(layout.min_record_size).min(max_size)
        };
        let is_plausible = (written_size.max(1)..=max_size).contains(&unverified.get_size());
        let has_ended = is_plausible && !unverified.is_live();
        let is_complete = has_successor || has_ended || is_plausible && unverified.is_started;
        self.record = Record {
            address,
            next_address: address + span_size as u32,
            // Only a tombstone is shorter than `min_record_size`.
            end_mark: if has_ended || span_size < layout.min_record_size {
                Mark::Set
            } else {
                Mark::Erased
            },
            integrity: if is_complete {
                Integrity::Corrupted
            } else {
                Integrity::PossiblyTorn
            },
            ..Record::new(if is_plausible { unverified.id } else { 0 }, List::Damaged)
        };
        Ok(())
    }

    /// A flip in the length changes the extent of the checksum, so each of its bits is tried first. If
    /// no correction is valid, this loads the record unverified, provided that its header is.
    fn correct_record(&mut self, address: u32) -> bool {
        let header_length = Self::LAYOUT.header_length;
        for bit_index in 8 * LENGTH_OFFSET..8 * header_length {
            self.buffer.as_bytes_mut()[bit_index / 8] ^= 1 << (bit_index % 8);
            if self.decode_header(address) && self.verify_record() {
                return true;
            }
            self.buffer.as_bytes_mut()[bit_index / 8] ^= 1 << (bit_index % 8);
        }
        let bytes = self.buffer.as_bytes_mut();
        let length_bytes = bytes[LENGTH_OFFSET..header_length].iter().rev();
        let length = length_bytes.fold(0, |length, &byte| length << 8 | usize::from(byte));
        self.record = Record::new(0, List::Damaged);
        correct_block(address, &mut bytes[..header_length + length.min(BYTES)]);
        self.decode_header(address) && self.verify_record()
    }
}
