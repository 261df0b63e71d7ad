//! The request and the flash of the backlog's benchmark and of its peer.

use embedded_storage::nor_flash::{self, ErrorType, MultiwriteNorFlash, NorFlash};
use embedded_storage::nor_flash::{NorFlashErrorKind, ReadNorFlash};
use serde::{Deserialize, Serialize};

pub const PAGE_SIZE: usize = 4096;
pub const PAGE_COUNT: usize = 4;

/// It encodes to 16 bytes.
#[derive(Serialize, Deserialize)]
pub struct Reading([u8; 4], [u8; 12]);

impl Reading {
    #[inline(always)]
    pub fn new(number: u32) -> Self {
        Self(number.to_le_bytes(), core::hint::black_box([7; 12]))
    }

    #[inline(always)]
    pub fn run_job(&self) {
        crate::create_job(u32::from_le_bytes(self.0))();
    }
}

/// Flash with 4-byte words, in memory that does not count as the program's RAM.
pub struct RamFlash(&'static mut [u8; PAGE_SIZE * PAGE_COUNT]);

impl RamFlash {
    /// # Safety
    /// Call it once, on an mps2 board.
    pub unsafe fn take_erased() -> Self {
        const PSRAM: usize = 0x2100_0000;
        // SAFETY: no program is linked into this memory, and the caller takes it only once.
        let cells = unsafe { &mut *(PSRAM as *mut [u8; _]) };
        cells.fill(0xFF);
        Self(cells)
    }

    fn get_cells(&mut self, offset: u32, length: usize) -> Result<&mut [u8], NorFlashErrorKind> {
        let cells = self
            .0
            .get_mut(offset as usize..)
            .and_then(|rest| rest.get_mut(..length));
        cells.ok_or(NorFlashErrorKind::OutOfBounds)
    }
}

impl ErrorType for RamFlash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for RamFlash {
    const READ_SIZE: usize = 1;

    #[inline(never)]
    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        bytes.copy_from_slice(self.get_cells(offset, bytes.len())?);
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.0.len()
    }
}

impl NorFlash for RamFlash {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = PAGE_SIZE;

    #[inline(never)]
    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        nor_flash::check_erase(self, from, to)?;
        self.get_cells(from, (to - from) as usize)?.fill(0xFF);
        Ok(())
    }

    #[inline(never)]
    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        let (words, _) = self.get_cells(offset, bytes.len())?.as_chunks_mut();
        for (word, &bits) in words.iter_mut().zip(bytes.as_chunks().0) {
            *word = (u32::from_ne_bytes(*word) & u32::from_ne_bytes(bits)).to_ne_bytes();
        }
        Ok(())
    }
}

impl MultiwriteNorFlash for RamFlash {}
