//! The job that every implementation runs: it adds its payload to a counter.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::assert_or_exit;

static SUM: AtomicU32 = AtomicU32::new(0);

/// What a job captures.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Payload([u32; Self::WORDS]);

impl Payload {
    pub const WORDS: usize = if cfg!(feature = "large") { 8 } else { 1 };

    #[inline(always)]
    pub fn new(number: u32) -> Self {
        Self([number; Self::WORDS])
    }

    #[inline(always)]
    pub fn add_to_sum(self) {
        let sum = self
            .0
            .into_iter()
            .fold(SUM.load(Relaxed), u32::wrapping_add);
        SUM.store(sum, Relaxed);
    }
}

#[inline(always)]
pub fn create_job(number: u32) -> impl FnOnce() + Send + 'static {
    let payload = Payload::new(number);
    move || payload.add_to_sum()
}

/// Returns whether the jobs numbered from 1 to `last` have run since the previous [`verify_sum`].
#[inline(always)]
pub fn is_sum_complete(last: u32) -> bool {
    SUM.load(Relaxed) == last * (last + 1) / 2 * Payload::WORDS as u32
}

/// Checks that the jobs numbered from 1 to `last` have run since the previous check.
#[inline(never)]
pub fn verify_sum(last: u32) {
    assert_or_exit(is_sum_complete(last));
    SUM.store(0, Relaxed);
}
