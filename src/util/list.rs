//! An intrusive doubly linked list. Every operation takes constant time.

use core::{cell::Cell, iter, ops::Deref, ptr::NonNull};

use super::storage::ConstInit;

/// A shared reference with no lifetime, to an element of an intrusive collection. Unlike `&T`, it
/// keeps the provenance of the whole object that embeds the `T`.
pub struct Ref<T>(NonNull<T>);

// SAFETY: it is equivalent to `&T`.
unsafe impl<T: Sync> Send for Ref<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Ref<T> {}

impl<T> Ref<T> {
    /// # Safety
    /// `element` must stay valid for as long as any copy of the result is used.
    pub unsafe fn new(element: &T) -> Self {
        Self(element.into())
    }

    pub fn from_static(element: &'static T) -> Self {
        Self(element.into())
    }

    /// # Safety
    /// A `U` must be stored at this address, within the object that `self` was created from.
    #[inline(always)]
    pub unsafe fn cast<U>(self) -> Ref<U> {
        Ref(self.0.cast())
    }

    pub fn get_pointer(self) -> NonNull<T> {
        self.0
    }
}

impl<T> Deref for Ref<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the caller of the constructor guarantees that the element is valid.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ref<T> {}

impl<T> PartialEq for Ref<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

pub type Link<T> = Cell<Option<Ref<T>>>;

/// The links of one element. They are meaningful only while it is in a list, and the head's
/// `previous` is never read.
pub struct Links<T> {
    previous: Link<T>,
    next: Link<T>,
}

impl<T> ConstInit for Links<T> {
    const INIT: Self = Self {
        previous: Cell::new(None),
        next: Cell::new(None),
    };
}

/// An element that can be in one [`List`] at a time.
pub trait Linked: Sized {
    fn get_links(&self) -> &Links<Self>;
}

#[repr(C)]
pub struct List<T> {
    head: Option<Ref<T>>,
    tail: Option<Ref<T>>,
    length: usize,
}

impl<T> ConstInit for List<T> {
    const INIT: Self = Self {
        head: None,
        tail: None,
        length: 0,
    };
}

impl<T: Linked> List<T> {
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.head.is_none()
    }

    pub fn front(&self) -> Option<Ref<T>> {
        self.head
    }

    pub fn back(&self) -> Option<Ref<T>> {
        self.tail
    }

    pub fn iter(&self) -> impl Iterator<Item = Ref<T>> + use<T> {
        iter::successors(self.head, |element| element.get_links().next.get())
    }

    /// `element` must not be in a list.
    #[inline(always)]
    pub fn push_back(&mut self, element: Ref<T>) {
        let links = element.get_links();
        links.previous.set(self.tail);
        links.next.set(None);
        match self.back() {
            Some(tail) => tail.get_links().next.set(Some(element)),
            None => self.head = Some(element),
        }
        self.tail = Some(element);
        self.length += 1;
    }

    /// `element` must not be in a list.
    pub fn push_front(&mut self, element: Ref<T>) {
        element.get_links().next.set(self.head);
        match self.head.replace(element) {
            Some(head) => head.get_links().previous.set(Some(element)),
            None => self.tail = Some(element),
        }
        self.length += 1;
    }

    #[inline(always)]
    pub fn pop_front(&mut self) -> Option<Ref<T>> {
        let head = self.head?;
        self.head = head.get_links().next.get();
        if self.head.is_none() {
            self.tail = None;
        }
        self.length -= 1;
        Some(head)
    }

    /// `element` must be in this list.
    #[inline]
    pub fn remove(&mut self, element: Ref<T>) {
        let links = element.get_links();
        let previous = links.previous.get().filter(|_| self.head != Some(element));
        let next = links.next.get();
        match previous {
            Some(previous) => previous.get_links().next.set(next),
            None => self.head = next,
        }
        match next {
            Some(next) => next.get_links().previous.set(previous),
            None => self.tail = previous,
        }
        self.length -= 1;
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::{collections::VecDeque, vec::Vec};

    use super::*;

    struct Element(Links<Self>, usize);

    impl Linked for Element {
        fn get_links(&self) -> &Links<Self> {
            &self.0
        }
    }

    #[test]
    fn list_matches_model() {
        let elements = Vec::from_iter((0..6).map(|id| Element(Links::INIT, id)));
        let mut random = fastrand::Rng::with_seed(1);
        let (mut list, mut model) = (List::<Element>::INIT, VecDeque::new());
        for _ in 0..if cfg!(miri) { 300 } else { 20_000 } {
            let id = random.usize(..elements.len());
            // SAFETY: `elements` outlives the list.
            let element = unsafe { Ref::new(&elements[id]) };
            match (model.iter().position(|&other| other == id), random.u8(..4)) {
                (_, 0) => assert_eq!(list.pop_front().map(|head| head.1), model.pop_front()),
                (Some(index), _) => {
                    list.remove(element);
                    model.remove(index);
                }
                (None, 1) => {
                    list.push_front(element);
                    model.push_front(id);
                }
                (None, _) => {
                    list.push_back(element);
                    model.push_back(id);
                }
            }
            assert!(list.iter().map(|element| element.1).eq(model.clone()));
            assert_eq!(list.back().map(|tail| tail.1), model.back().copied());
            assert_eq!(
                (list.len(), list.is_empty()),
                (model.len(), model.is_empty())
            );
        }
    }
}
