//! In-memory NOR flash that counts its operations and can lose power during one. It panics if a word is
//! written twice between erases. Its async driver suspends in each operation.

use std::sync::{Arc, Mutex, MutexGuard};
use std::{collections::BTreeSet, iter::zip, ops::Range};

use embassy_futures::yield_now;
use staticpool::backlog::async_nor_flash;
use staticpool::backlog::nor_flash::{self, ErrorType, NorFlash};
use staticpool::backlog::nor_flash::{NorFlashErrorKind, ReadNorFlash};

/// The part of an interrupted write or erase that takes effect.
#[derive(Clone, Copy, Debug)]
pub enum TornWritePattern {
    Nothing,
    Front,
    Back,
    /// All but the first and the last word.
    Middle,
    /// Only the first and the last word.
    Ends,
    SomeBits,
    All,
}

impl TornWritePattern {
    pub const VARIANTS: [Self; 7] = [
        Self::Nothing,
        Self::Front,
        Self::Back,
        Self::Middle,
        Self::Ends,
        Self::SomeBits,
        Self::All,
    ];

    /// Returns the mask of the bits that change in byte `index` of `length`.
    fn get_mask(self, index: usize, length: usize, random: &mut fastrand::Rng) -> u8 {
        let is_end = index < 4 || index + 4 >= length;
        let is_changed = match self {
            Self::SomeBits => return random.u8(..),
            Self::Nothing => false,
            Self::Front => index < length / 2,
            Self::Back => index >= length / 2,
            Self::Middle => !is_end,
            Self::Ends => is_end,
            Self::All => true,
        };
        if is_changed { 0xFF } else { 0 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OperationCounts {
    pub reads: usize,
    pub writes: usize,
    pub erases: usize,
}

#[derive(Default)]
pub struct FlashState {
    pub bytes: Vec<u8>,
    pub word_size: usize,
    /// The indices of the words that have been written since their erase, with only ones.
    blank_words: BTreeSet<usize>,
    /// The indices of the words that cannot be read.
    pub torn_words: BTreeSet<usize>,
    /// Whether a word cannot be read after its write or erase was torn.
    pub has_ecc: bool,
    pub allows_rewrite: bool,
    pub operations: OperationCounts,
    /// The number of writes and erases that succeed before the power loss, and the pattern of the
    /// interrupted one.
    pub power_loss: Option<(usize, TornWritePattern)>,
    /// The values of `operations.reads` for which a read fails.
    pub failing_reads: Range<usize>,
    /// Whether the flash continues to work after `power_loss` has occurred.
    pub is_transient: bool,
    pub is_powered_off: bool,
    /// A hook that is called once, before the next write.
    pub before_write: Option<Box<dyn FnOnce() + Send>>,
}

/// Flash of any geometry. Clones share their state.
#[derive(Clone)]
pub struct SharedFlash(Arc<Mutex<FlashState>>);

impl SharedFlash {
    pub fn from_image(bytes: Vec<u8>, word_size: usize) -> Self {
        Self(Arc::new(Mutex::new(FlashState {
            bytes,
            word_size,
            ..FlashState::default()
        })))
    }

    /// Returns the flash that the next boot would find after a power loss now.
    pub fn copy_after_reset(&self) -> Self {
        let state = self.lock_state();
        Self(Arc::new(Mutex::new(FlashState {
            bytes: state.bytes.clone(),
            word_size: state.word_size,
            blank_words: state.blank_words.clone(),
            torn_words: state.torn_words.clone(),
            has_ecc: state.has_ecc,
            allows_rewrite: state.allows_rewrite,
            ..FlashState::default()
        })))
    }

    pub fn copy_with_power_loss(&self, operation_index: usize, pattern: TornWritePattern) -> Self {
        let flash = self.copy_after_reset();
        flash.lock_state().power_loss = Some((operation_index, pattern));
        flash
    }

    pub fn lock_state(&self) -> MutexGuard<'_, FlashState> {
        self.0.lock().unwrap()
    }
}

/// The driver of a [`SharedFlash`].
#[derive(Clone)]
pub struct MockFlash<const PAGE: usize = 256, const WORD: usize = 4>(pub SharedFlash);

impl<const PAGE: usize, const WORD: usize> MockFlash<PAGE, WORD> {
    pub fn create_erased(pages: usize) -> Self {
        Self::from_image(vec![0xFF; pages * PAGE])
    }

    pub fn from_image(bytes: Vec<u8>) -> Self {
        Self(SharedFlash::from_image(bytes, WORD))
    }

    pub fn copy_after_reset(&self) -> Self {
        Self(self.0.copy_after_reset())
    }

    pub fn lock_state(&self) -> MutexGuard<'_, FlashState> {
        self.0.lock_state()
    }
}

impl FlashState {
    /// Writes `data` to `range`, or erases it if there is none.
    fn apply_change(
        &mut self,
        range: Range<usize>,
        data: Option<&[u8]>,
    ) -> Result<(), NorFlashErrorKind> {
        if self.is_powered_off {
            return Err(NorFlashErrorKind::Other);
        }
        let power_loss = self.power_loss.take_if(|(remaining, _)| *remaining == 0);
        self.power_loss
            .iter_mut()
            .for_each(|(remaining, _)| *remaining -= 1);
        let words = range.start / self.word_size..range.end / self.word_size;
        let is_erased = self.bytes[range.clone()] == ERASED[..range.len()]
            && self
                .blank_words
                .range(words.clone())
                .chain(self.torn_words.range(words.clone()))
                .next()
                .is_none();
        assert!(
            data.is_none() || is_erased || self.allows_rewrite,
            "the bytes {range:?} are not erased"
        );
        let mut target = data.unwrap_or(&ERASED[..range.len()]).to_vec();
        if data.is_some() && !is_erased {
            zip(&mut target, &self.bytes[range.clone()]).for_each(|(new, old)| *new &= old);
        }
        let Some((_, pattern)) = power_loss else {
            if data.is_none() {
                self.blank_words.retain(|word| !words.contains(word));
                self.torn_words.retain(|word| !words.contains(word));
            } else {
                let is_blank = |(_, word): &(usize, &[u8])| *word == &ERASED[..word.len()];
                self.blank_words.extend(
                    zip(words, target.chunks(self.word_size))
                        .filter(is_blank)
                        .map(|(index, _)| index),
                );
            }
            self.bytes[range].copy_from_slice(&target);
            return Ok(());
        };
        let mut random = fastrand::Rng::with_seed(self.operations.writes as u64);
        let original = self.bytes[range.clone()].to_vec();
        for (index, byte) in self.bytes[range.clone()].iter_mut().enumerate() {
            *byte ^= (*byte ^ target[index]) & pattern.get_mask(index, range.len(), &mut random);
        }
        for (index, word) in zip(words, self.bytes[range].chunks(self.word_size).enumerate())
            .filter(|_| self.has_ecc)
        {
            if [&original, &target]
                .iter()
                .all(|bytes| !bytes[word.0 * self.word_size..].starts_with(word.1))
            {
                self.torn_words.insert(index);
            }
        }
        self.is_powered_off = !self.is_transient;
        Err(NorFlashErrorKind::Other)
    }
}

static ERASED: [u8; 128 * 1024] = [0xFF; _];

impl<const PAGE: usize, const WORD: usize> ErrorType for MockFlash<PAGE, WORD> {
    type Error = NorFlashErrorKind;
}

impl<const PAGE: usize, const WORD: usize> ReadNorFlash for MockFlash<PAGE, WORD> {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        let (mut state, range) = (
            self.lock_state(),
            offset as usize..offset as usize + bytes.len(),
        );
        let is_failing = state.failing_reads.contains(&state.operations.reads);
        state.operations.reads += 1;
        let is_torn = !state.torn_words.is_empty()
            && state
                .torn_words
                .range(range.start / WORD..range.end.div_ceil(WORD))
                .next()
                .is_some();
        if state.is_powered_off || is_failing || is_torn {
            return Err(NorFlashErrorKind::Other);
        }
        bytes.copy_from_slice(&state.bytes[range]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.lock_state().bytes.len()
    }
}

impl<const PAGE: usize, const WORD: usize> NorFlash for MockFlash<PAGE, WORD> {
    const WRITE_SIZE: usize = WORD;
    const ERASE_SIZE: usize = PAGE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        nor_flash::check_erase(self, from, to).unwrap();
        let mut state = self.lock_state();
        state.operations.erases += 1;
        state.apply_change(from as usize..to as usize, None)
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        nor_flash::check_write(self, offset, bytes.len()).unwrap();
        let hook = self.lock_state().before_write.take();
        hook.into_iter().for_each(|hook| hook());
        let (mut state, start) = (self.lock_state(), offset as usize);
        state.operations.writes += 1;
        state.apply_change(start..start + bytes.len(), Some(bytes))
    }
}

async fn run_between_yields<T>(operation: impl FnOnce() -> T) -> T {
    yield_now().await;
    let result = operation();
    yield_now().await;
    result
}

impl<const PAGE: usize, const WORD: usize> async_nor_flash::ReadNorFlash for MockFlash<PAGE, WORD> {
    const READ_SIZE: usize = 1;

    async fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        yield_now().await;
        ReadNorFlash::read(self, offset, bytes)
    }

    fn capacity(&self) -> usize {
        ReadNorFlash::capacity(self)
    }
}

impl<const PAGE: usize, const WORD: usize> async_nor_flash::NorFlash for MockFlash<PAGE, WORD> {
    const WRITE_SIZE: usize = WORD;
    const ERASE_SIZE: usize = PAGE;

    async fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        run_between_yields(|| NorFlash::erase(self, from, to)).await
    }

    async fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        run_between_yields(|| NorFlash::write(self, offset, bytes)).await
    }
}
