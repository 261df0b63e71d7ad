//! An intrusive pairing heap. Insertion takes constant time, and removal amortised O(log n).

use core::{cell::Cell, hint::cold_path};

use super::list::{Link, Ref};
use super::storage::ConstInit;

pub struct HeapLinks<T> {
    key: Cell<u64>,
    /// Orders equal keys. It may wrap.
    sequence: Cell<usize>,
    first_child: Link<T>,
    next_sibling: Link<T>,
    /// The previous sibling, or the parent of a first child. `None` for the root, and for an
    /// element that is not in the heap.
    previous: Link<T>,
}

impl<T> ConstInit for HeapLinks<T> {
    const INIT: Self = Self {
        key: Cell::new(0),
        sequence: Cell::new(0),
        first_child: Cell::new(None),
        next_sibling: Cell::new(None),
        previous: Cell::new(None),
    };
}

/// An element that can be in one [`Heap`].
pub trait HeapLinked: Sized {
    fn get_heap_links(&self) -> &HeapLinks<Self>;
}

pub struct Heap<T> {
    root: Option<Ref<T>>,
}

impl<T> ConstInit for Heap<T> {
    const INIT: Self = Self { root: None };
}

impl<T: HeapLinked> Heap<T> {
    /// Returns the first element and its key.
    pub fn peek(&self) -> Option<(Ref<T>, u64)> {
        self.root
            .map(|root| (root, root.get_heap_links().key.get()))
    }

    /// `element` must not be in the heap.
    pub fn insert(&mut self, element: Ref<T>, key: u64, sequence: usize) {
        element.get_heap_links().key.set(key);
        element.get_heap_links().sequence.set(sequence);
        self.root = Some(meld(self.root, element));
    }

    /// Does nothing if `element` is not in the heap.
    #[inline]
    pub fn remove(&mut self, element: Ref<T>) {
        let links = element.get_heap_links();
        if let Some(previous) = links.previous.take() {
            let (previous_links, next) = (previous.get_heap_links(), links.next_sibling.get());
            if previous_links.first_child.get() == Some(element) {
                previous_links.first_child.set(next);
            } else {
                previous_links.next_sibling.set(next);
            }
            next.inspect(|next| next.get_heap_links().previous.set(Some(previous)));
        } else {
            self.root.take_if(|root| *root == element);
        }
        if let Some(first_child) = links.first_child.take() {
            self.root = Some(meld(self.root, meld_siblings(first_child)));
        }
    }
}

/// Returns the root of one heap that holds `first` and its siblings.
#[inline(never)]
fn meld_siblings<T: HeapLinked>(first: Ref<T>) -> Ref<T> {
    // The first pass melds them in pairs onto a stack, and the second melds the stack.
    let (mut root, mut stack) = (first, None);
    while let Some(second) = root.get_heap_links().next_sibling.get() {
        let next = second.get_heap_links().next_sibling.get();
        root = meld(Some(root), second);
        let Some(next) = next else { break };
        root.get_heap_links().next_sibling.set(stack.replace(root));
        root = next;
    }
    while let Some(pair) = stack {
        stack = pair.get_heap_links().next_sibling.get();
        root = meld(Some(root), pair);
    }
    root.get_heap_links().previous.set(None);
    root
}

/// Makes the later of two roots the first child of the earlier, and returns the earlier.
#[cfg_attr(opt_goal = "speed", inline(always))]
fn meld<T: HeapLinked>(first: Option<Ref<T>>, second: Ref<T>) -> Ref<T> {
    let Some(first) = first else { return second };
    let (left, right) = (first.get_heap_links(), second.get_heap_links());
    let is_first_earlier = if left.key.get() == right.key.get() {
        cold_path();
        let distance = left.sequence.get().wrapping_sub(right.sequence.get());
        distance.cast_signed() < 0
    } else {
        left.key.get() < right.key.get()
    };
    if is_first_earlier {
        attach_child(first, second)
    } else {
        attach_child(second, first)
    }
}

/// Returns `parent`.
#[inline(always)]
fn attach_child<T: HeapLinked>(parent: Ref<T>, child: Ref<T>) -> Ref<T> {
    let sibling = parent.get_heap_links().first_child.replace(Some(child));
    sibling.inspect(|sibling| sibling.get_heap_links().previous.set(Some(child)));
    child.get_heap_links().next_sibling.set(sibling);
    child.get_heap_links().previous.set(Some(parent));
    parent
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::vec::Vec;

    use super::*;

    struct Element(HeapLinks<Self>, usize);

    impl HeapLinked for Element {
        fn get_heap_links(&self) -> &HeapLinks<Self> {
            &self.0
        }
    }

    #[test]
    fn heap_matches_model_when_keys_tie_and_sequence_wraps() {
        let elements = Vec::from_iter((0..40).map(|id| Element(HeapLinks::INIT, id)));
        let mut random = fastrand::Rng::with_seed(2);
        let mut heap = Heap::INIT;
        // Keys and ids, in the expected order.
        let mut model: Vec<(u64, usize)> = Vec::new();
        for step in 0..if cfg!(miri) { 400 } else { 50_000 } {
            let id = match model.first() {
                Some(&(_, first_id)) if random.u8(..4) == 0 => first_id,
                _ => random.usize(..elements.len()),
            };
            // SAFETY: `elements` outlives the heap.
            let element = unsafe { Ref::new(&elements[id]) };
            heap.remove(element);
            model.retain(|&(_, other)| other != id);
            if random.u8(..3) != 0 {
                let key = random.u64(..12);
                heap.insert(element, key, (usize::MAX - 200).wrapping_add(step));
                model.insert(model.partition_point(|&(other, _)| other <= key), (key, id));
            }
            let first = heap.peek().map(|(element, key)| (key, element.1));
            assert_eq!(first, model.first().copied());
        }
    }
}
