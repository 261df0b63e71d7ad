//! File-backed flash for the desktop.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::{path::Path, vec, vec::Vec};

use embedded_storage::nor_flash::{self, ErrorType, MultiwriteNorFlash, NorFlash, ReadNorFlash};
use embedded_storage::nor_flash::{NorFlashError, NorFlashErrorKind};

const PAGE_SIZE: usize = 4096;
const WORD_SIZE: usize = 4;

/// A file that acts as NOR flash with pages of 4,096 bytes.
///
/// Each call blocks, and syncs its change before it returns. The file is locked until this is dropped or the
/// process ends.
#[derive(Debug)]
pub struct FileFlash {
    file: File,
    capacity: usize,
}

/// The error of a [`FileFlash`].
#[derive(Debug)]
pub struct FileError(pub io::Error);

impl FileFlash {
    /// Opens the file at `path`, or creates it with `page_count` erased pages.
    ///
    /// # Errors
    /// [`ErrorKind::WouldBlock`] if it is open already, in any process, and
    /// [`ErrorKind::InvalidData`] if it is too short and holds data.
    pub fn open(path: impl AsRef<Path>, page_count: usize) -> io::Result<Self> {
        let capacity = page_count
            .checked_mul(PAGE_SIZE)
            .ok_or(ErrorKind::FileTooLarge)?;
        let mut options = File::options();
        let mut file = options.read(true).write(true).create(true).open(&path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                io::Error::new(ErrorKind::WouldBlock, "the backlog's file is in use")
            }
            error => error.into(),
        })?;
        // The file is new, or its creation was interrupted.
        if file.metadata()?.len() < capacity as u64 {
            let mut contents = Vec::new();
            file.read_to_end(&mut contents)?;
            if contents.iter().any(|&byte| byte != 0xFF) {
                let message = "the file contains data and has fewer than `page_count` pages";
                return Err(io::Error::new(ErrorKind::InvalidData, message));
            }
            file.write_all(&vec![0xFF; capacity - contents.len()])?;
        }
        // A killed process may have left the file or its directory entry unsynced.
        file.sync_all()?;
        #[cfg(unix)]
        if let Some(directory) = path.as_ref().canonicalize()?.parent() {
            File::open(directory)?.sync_all()?;
        }
        Ok(Self { file, capacity })
    }

    fn seek_to(&mut self, offset: u32) -> io::Result<&mut File> {
        self.file.seek(SeekFrom::Start(offset.into()))?;
        Ok(&mut self.file)
    }

    fn write_and_sync(&mut self, offset: u32, bytes: &[u8]) -> Result<(), FileError> {
        self.seek_to(offset)?.write_all(bytes)?;
        Ok(self.file.sync_data()?)
    }
}

impl ErrorType for FileFlash {
    type Error = FileError;
}

impl ReadNorFlash for FileFlash {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), FileError> {
        nor_flash::check_read(self, offset, bytes.len())?;
        Ok(self.seek_to(offset)?.read_exact(bytes)?)
    }

    fn capacity(&self) -> usize {
        self.capacity
    }
}

impl NorFlash for FileFlash {
    const WRITE_SIZE: usize = WORD_SIZE;
    const ERASE_SIZE: usize = PAGE_SIZE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), FileError> {
        nor_flash::check_erase(self, from, to)?;
        self.write_and_sync(from, &vec![0xFF; (to - from) as usize])
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), FileError> {
        nor_flash::check_write(self, offset, bytes.len())?;
        let mut merged_bytes = vec![0; bytes.len()];
        self.read(offset, &mut merged_bytes)?;
        core::iter::zip(&mut merged_bytes, bytes)
            .for_each(|(merged_byte, byte)| *merged_byte &= byte);
        self.write_and_sync(offset, &merged_bytes)
    }
}

impl MultiwriteNorFlash for FileFlash {}

impl NorFlashError for FileError {
    fn kind(&self) -> NorFlashErrorKind {
        NorFlashErrorKind::Other
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        Self(error)
    }
}

impl From<NorFlashErrorKind> for FileError {
    fn from(kind: NorFlashErrorKind) -> Self {
        Self(io::Error::new(
            ErrorKind::InvalidInput,
            std::format!("{kind}"),
        ))
    }
}
