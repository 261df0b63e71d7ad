//! A bounded FIFO queue whose fast paths make one comparison each.

use core::mem;

use heapless::deque::DequeView;

use super::storage::{Capacity, ConstInit, DequeStorage};

/// A [`heapless::Deque`] of `C::COUNT` items, with two length limits that its owner caches.
///
/// An item's *position* is the push count when it was pushed, plus one for each newer item that has
/// since been removed from the middle.
#[repr(C)]
pub struct Fifo<C: Capacity, T> {
    push_count: usize,
    /// `push_limit` less the length.
    headroom: isize,
    /// `push_limit` less the pop limit, so the length is above that while `headroom` is below this.
    pop_threshold: isize,
    /// At most `C::COUNT`.
    push_limit: usize,
    deque: C::Deque<T>,
}

// SAFETY: the deque stores nothing but values of `T`.
unsafe impl<C: Capacity, T: Send> Send for Fifo<C, T> {}

impl<C: Capacity, T> ConstInit for Fifo<C, T> {
    const INIT: Self = Self {
        push_count: 0,
        headroom: 0,
        pop_threshold: 0,
        push_limit: 0,
        deque: ConstInit::INIT,
    };
}

impl<C: Capacity, T> Fifo<C, T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        match C::COUNT {
            0 => 0,
            _ => self.push_limit.wrapping_sub_signed(self.headroom),
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn front(&self) -> Option<&T> {
        self.deque.get_view()?.front()
    }

    /// Returns the number of pushes so far, wrapping. It is the position of the next item.
    pub fn get_push_count(&self) -> usize {
        self.push_count
    }

    /// Returns the position of the oldest item.
    pub fn get_front_position(&self) -> usize {
        self.push_count.wrapping_sub(self.len())
    }

    pub fn get_push_limit(&self) -> usize {
        self.push_limit
    }

    /// Sets the length up to which [`push_fast`](Self::push_fast) fills the queue.
    #[inline]
    pub fn set_push_limit(&mut self, length: usize) {
        let length = length.min(C::COUNT);
        let change =
            length.cast_signed() - mem::replace(&mut self.push_limit, length).cast_signed();
        self.headroom += change;
        self.pop_threshold += change;
    }

    /// Sets the length down to which [`pop_fast`](Self::pop_fast) empties the queue.
    #[inline(always)]
    pub fn set_pop_limit(&mut self, length: usize) {
        self.pop_threshold = if length < C::COUNT {
            self.push_limit.cast_signed() - length.cast_signed()
        } else {
            -C::COUNT.cast_signed()
        };
    }

    #[inline(always)]
    pub fn can_push_fast(&self) -> bool {
        self.headroom > 0
    }

    #[inline(always)]
    pub fn push_fast(&mut self, item: T) -> Result<(), T> {
        // SAFETY: the length is below `push_limit`, which is at most the capacity.
        unsafe { self.push_if(self.can_push_fast(), item) }
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) -> Result<(), T> {
        // SAFETY: the length is below the capacity.
        unsafe { self.push_if(self.len() < C::COUNT, item) }
    }

    /// Pushes all `items` or none, with one test of the capacity.
    #[inline(always)]
    pub fn push_all<U, const N: usize>(
        &mut self,
        items: [U; N],
        convert: impl Fn(U) -> T,
    ) -> Result<(), [U; N]> {
        if self.len() + N > C::COUNT {
            return Err(items);
        }
        for item in items {
            // SAFETY: there was a free slot for each item.
            mem::forget(unsafe { self.push_if(true, convert(item)) });
        }
        Ok(())
    }

    /// Passes the item to `convert`, since an `Option` of it would cost a test of its niche.
    #[inline(always)]
    pub fn pop_fast<U>(&mut self, convert: impl FnOnce(T) -> U) -> Option<U> {
        // SAFETY: `pop_threshold` is at most `push_limit`, so the length is above zero.
        unsafe { self.pop_if(self.headroom < self.pop_threshold, convert) }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        // SAFETY: the length is above zero.
        unsafe { self.pop_if(!self.is_empty(), |item| item) }
    }

    /// # Safety
    /// If `condition` holds, the queue must not be full.
    #[inline(always)]
    unsafe fn push_if(&mut self, condition: bool, item: T) -> Result<(), T> {
        let (true, Some(deque)) = (condition, self.deque.get_view_mut()) else {
            return Err(item);
        };
        self.push_count = self.push_count.wrapping_add(1);
        self.headroom -= 1;
        // SAFETY: the caller guarantees a free slot, and the counters track the deque's length.
        unsafe { deque.push_back_unchecked(item) };
        Ok(())
    }

    /// # Safety
    /// If `condition` holds, the queue must not be empty.
    #[inline(always)]
    unsafe fn pop_if<U>(&mut self, condition: bool, convert: impl FnOnce(T) -> U) -> Option<U> {
        let (true, Some(deque)) = (condition, self.deque.get_view_mut()) else {
            return None;
        };
        self.headroom += 1;
        // SAFETY: the caller guarantees an item, and the counters track the deque's length.
        Some(convert(unsafe { deque.pop_front_unchecked() }))
    }

    /// Pushes `item` and pops the oldest item, which is `item` itself if the queue is empty. The
    /// push count advances in either case.
    pub fn push_and_pop_oldest(&mut self, item: T) -> T {
        let Some(oldest) = self.pop() else {
            self.push_count = self.push_count.wrapping_add(1);

            return item;
        };
        // The push cannot fail. Forgetting its result keeps drop code out of the critical section.
        mem::forget(self.push(item));
        oldest
    }

    /// Inspects one item, so that a search can release its lock between steps. A removal only
    /// increases positions, so a search in ascending order misses no item. `removal_count` is a
    /// wrapping counter that each call of [`remove`](Self::remove) increments.
    ///
    /// Returns the item's index if `predicate` holds. Otherwise `search` advances.
    pub fn search_step(
        &self,
        search: &mut Search,
        removal_count: usize,
        predicate: impl FnOnce(&T) -> bool,
    ) -> Option<usize> {
        let front_position = self.get_front_position();
        let first_range = (front_position, self.push_count.wrapping_sub(removal_count));
        let (position, end) = search.range.unwrap_or(first_range);
        let to_index =
            |position: usize| position.wrapping_sub(front_position).cast_signed().max(0) as usize;
        let index = to_index(position);
        let item = self.deque.get_view().and_then(|deque| deque.get(index));
        let item = item.filter(|_| index < to_index(end.wrapping_add(removal_count)));
        search.is_finished = item.is_none();
        search.range = Some((front_position.wrapping_add(index + 1), end));
        predicate(item?).then_some(index)
    }

    /// See [`remove_at`].
    pub fn remove(&mut self, index: usize) -> Option<T> {
        let item = remove_at(self.deque.get_view_mut()?, index)?;
        self.headroom += 1;
        Some(item)
    }
}

/// The progress of [`Fifo::search_step`] through the items that were queued at its first step.
#[derive(Default)]
pub struct Search {
    /// The next position, and the end position less the removal count.
    range: Option<(usize, usize)>,
    pub is_finished: bool,
}

/// Removes the item at `index` and preserves the order of the others, by moving the older items.
pub fn remove_at<T>(deque: &mut DequeView<T>, index: usize) -> Option<T> {
    deque.get(index)?;
    let oldest = deque.pop_front()?;
    let (first, second) = deque.as_mut_slices();
    let first_count = index.min(first.len());
    let carried = shift_entries(oldest, first.iter_mut().take(first_count));
    Some(shift_entries(
        carried,
        second.iter_mut().take(index - first_count),
    ))
}

/// Stores `first` in the first entry and each entry's value in the next, and returns the last
/// value. This takes a tenth of the instructions of as many calls of `Deque::swap`.
#[inline(always)]
pub fn shift_entries<'a, T: 'a>(first: T, entries: impl Iterator<Item = &'a mut T>) -> T {
    entries.fold(first, |carried, entry| mem::replace(entry, carried))
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::{collections::VecDeque, vec::Vec};

    use super::*;
    use crate::util::storage::Count;

    fn create_fifo<const N: usize>(initial_count: usize) -> Fifo<Count<N>, u32> {
        let mut fifo = Fifo::INIT;
        fifo.push_count = initial_count;
        fifo
    }

    #[test]
    fn fifo_matches_model_when_counters_wrap() {
        let mut random = fastrand::Rng::with_seed(9);
        let mut fifo = create_fifo::<5>(usize::MAX - 40);
        let mut model = VecDeque::new();
        for item in 0..if cfg!(miri) { 300 } else { 5000 } {
            let limit = random.usize(..8);
            match random.u8(..6) {
                0 | 1 => {
                    fifo.set_push_limit(limit);
                    let has_capacity = model.len() < limit.min(5);
                    assert_eq!(fifo.push_fast(item).is_ok(), has_capacity);
                    model.extend(has_capacity.then_some(item));
                }
                2 => {
                    fifo.set_pop_limit(limit);
                    fifo.set_push_limit(random.usize(..8));
                    let expected = (model.len() > limit).then(|| model.pop_front().unwrap());
                    assert_eq!(fifo.pop_fast(|item| item), expected);
                }
                3 => {
                    let has_capacity = model.len() + 2 <= 5;
                    assert_eq!(fifo.push_all([item, 0], |item| item).is_ok(), has_capacity);
                    model.extend([item, 0].into_iter().filter(|_| has_capacity));
                }
                4 => assert_eq!(fifo.remove(limit), model.remove(limit)),
                _ => {
                    model.push_back(item);
                    assert_eq!(Some(fifo.push_and_pop_oldest(item)), model.pop_front());
                }
            }
            assert_eq!(fifo.len(), model.len());
        }
        assert!(fifo.get_push_count() < usize::MAX - 40);
    }

    #[test]
    fn search_visits_every_remaining_item_when_queue_changes_between_steps() {
        let mut random = fastrand::Rng::with_seed(10);
        for _ in 0..if cfg!(miri) { 10 } else { 500 } {
            let mut fifo = create_fifo::<8>(usize::MAX - random.usize(..10));
            (0..8).for_each(|item| fifo.push(item).unwrap());
            let (mut search, mut visited, mut removal_count) = (Search::default(), Vec::new(), 0);
            while !search.is_finished {
                fifo.search_step(&mut search, removal_count, |&item| {
                    visited.push(item);
                    false
                });
                if random.u8(..3) == 0 {
                    removal_count += usize::from(fifo.remove(random.usize(..8)).is_some());
                    let _ = fifo.push(99);
                }
            }
            assert!(visited.len() <= 8 + removal_count);
            while let Some(item) = fifo.pop() {
                assert!(item == 99 || visited.contains(&item));
            }
        }
    }
}
