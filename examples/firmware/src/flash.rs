//! NOR flash, emulated in memory.

use core::sync::atomic::{AtomicU32, Ordering::SeqCst};

use staticpool::backlog::nor_flash::{self, ErrorType, NorFlash};
use staticpool::backlog::nor_flash::{NorFlashErrorKind, ReadNorFlash};

/// Like that of an STM32L4, each 8-byte word is written once between erases. It panics otherwise, and if it
/// is used in an interrupt or with interrupts masked.
pub struct Flash<const PAGE: usize = 4096> {
    pub cells: &'static mut [u8],
    /// Called in the middle of each erase, to model its duration.
    pub while_erasing: fn(),
}

/// The PSRAM of the mps2 boards, which no program is linked into and a reset preserves. QEMU
/// starts with it zeroed.
const PSRAM: usize = 0x2100_0000;
const REGION_BYTES: usize = 128 * 1024;

/// Counters that outlive a reset, and model state outside the device.
pub fn get_persistent_counters() -> &'static [AtomicU32; 256] {
    // SAFETY: the memory after the region exists, is initialised, and is used only through this.
    unsafe { &*((PSRAM + REGION_BYTES) as *const _) }
}

/// Counts this boot, and returns its number, from 1, with flash that outlives a reset.
///
/// # Safety
/// Call it once in each boot, on an mps2 board. It takes the first of the [`get_persistent_counters`] counters.
pub unsafe fn record_boot(while_erasing: fn()) -> (u32, Flash) {
    // SAFETY: the memory exists and is initialised, and the caller takes it only once.
    let cells = unsafe { core::slice::from_raw_parts_mut(PSRAM as *mut u8, REGION_BYTES) };
    let boot = get_persistent_counters()[0].load(SeqCst) + 1;
    get_persistent_counters()[0].store(boot, SeqCst);
    if boot == 1 {
        cells.fill(0xFF);
    }
    (
        boot,
        Flash {
            cells,
            while_erasing,
        },
    )
}

impl<const PAGE: usize> Flash<PAGE> {
    fn get_cells(&mut self, offset: u32, length: usize) -> &mut [u8] {
        assert!(!board::is_blocking_interrupts());
        &mut self.cells[offset as usize..][..length]
    }
}

impl<const PAGE: usize> ErrorType for Flash<PAGE> {
    type Error = NorFlashErrorKind;
}

impl<const PAGE: usize> ReadNorFlash for Flash<PAGE> {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        nor_flash::check_read(self, offset, bytes.len())?;
        bytes.copy_from_slice(self.get_cells(offset, bytes.len()));
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.cells.len()
    }
}

impl<const PAGE: usize> NorFlash for Flash<PAGE> {
    const WRITE_SIZE: usize = 8;
    const ERASE_SIZE: usize = PAGE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        nor_flash::check_erase(self, from, to)?;
        let half = (to - from) / 2;
        self.get_cells(from + half, half as usize).fill(0xFF);
        (self.while_erasing)();
        self.get_cells(from, half as usize).fill(0xFF);
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        nor_flash::check_write(self, offset, bytes.len())?;
        let cells = self.get_cells(offset, bytes.len());
        assert!(cells.iter().all(|&cell| cell == 0xFF));
        cells.copy_from_slice(bytes);
        Ok(())
    }
}
