//! Building blocks that know nothing about pools.

pub mod assertion;
pub mod fifo;
pub mod heap;
pub mod list;
pub mod lock;
pub mod storage;
pub mod sync;
pub mod unwind;
pub mod waiter;

/// Adds one to a wrapping counter.
#[inline]
pub fn increment_counter(counter: &mut usize) {
    *counter = counter.wrapping_add(1);
}
