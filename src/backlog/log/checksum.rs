//! CRC-32C, and the correction of one flipped bit.

use crc::{CRC_32_ISCSI, Crc};

static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

pub const CHECKSUM_BYTES: usize = 4;

/// `seed` is the initial value of the reflected shift register.
pub const fn compute_checksum(seed: u32, bytes: &[u8]) -> u32 {
    let mut digest = CRC.digest_with_initial(seed.reverse_bits());
    digest.update(bytes);
    digest.finalize()
}

/// Stores at the start of `block` the checksum of the rest. The seed is the inverted `address`, so a
/// block is valid only where it was written, and not inside a message.
pub fn seal_block(address: u32, block: &mut [u8]) {
    if let Some((checksum, data)) = block.split_first_chunk_mut() {
        *checksum = compute_checksum(!address, data).to_le_bytes();
    }
}

/// Returns the XOR of the stored and the computed checksum, which is zero for a valid `block`.
pub fn compute_syndrome(address: u32, block: &[u8]) -> u32 {
    block
        .split_first_chunk()
        .map_or(u32::MAX, |(checksum, data)| {
            u32::from_le_bytes(*checksum) ^ compute_checksum(!address, data)
        })
}

/// Returns whether `block` is valid, after the correction of at most one bit.
pub fn correct_block(address: u32, block: &mut [u8]) -> bool {
    let syndrome = compute_syndrome(address, block);
    let is_valid = correct_bit(
        syndrome,
        block.get_mut(CHECKSUM_BYTES..).unwrap_or_default(),
    );
    if is_valid {
        seal_block(address, block);
    }
    is_valid
}

/// Returns whether `syndrome` results from at most one flipped bit, in `data` or in its checksum, and
/// restores a bit of `data`.
pub fn correct_bit(syndrome: u32, data: &mut [u8]) -> bool {
    const POLYNOMIAL: u32 = CRC_32_ISCSI.poly.reverse_bits();
    if syndrome & syndrome.wrapping_sub(1) == 0 {
        return true;
    }
    // A CRC is linear, so the syndrome of a bit depends only on its distance from the end.
    let mut expected = 1;
    for byte in data.iter_mut().rev() {
        for bit_index in (0..8).rev() {
            expected = (expected >> 1) ^ ((expected & 1) * POLYNOMIAL);
            if expected == syndrome {
                *byte ^= 1 << bit_index;
                return true;
            }
        }
    }
    false
}
