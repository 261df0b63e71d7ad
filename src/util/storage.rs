//! Storage whose size is a type, so that one type parameter can carry all of a pool's capacities.

use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut};

use heapless::{Deque, deque::DequeView};

/// A type with an initial value for a `static`.
///
/// A pool is stored in `.bss` only if each such value consists of zero or uninitialised bytes.
pub trait ConstInit: Sized {
    /// The initial value.
    const INIT: Self;
}

macro_rules! impl_const_init {
    ($($type:ty = $value:expr),*) => {$(
        impl ConstInit for $type {
            const INIT: Self = $value;
        }
    )*};
}

impl_const_init!(() = (), u32 = 0, u64 = 0, usize = 0);

impl<T> ConstInit for Option<T> {
    const INIT: Self = None;
}

impl<T> ConstInit for MaybeUninit<T> {
    const INIT: Self = Self::uninit();
}

impl<T: ConstInit, const N: usize> ConstInit for [T; N] {
    const INIT: Self = [const { T::INIT }; N];
}

/// A number of elements as a type: [`Count`] or [`Absent`].
pub trait Capacity: 'static {
    const COUNT: usize;
    /// False for [`Absent`] only. `Count<0>` is a feature that is present and has no elements.
    const IS_PRESENT: bool;

    /// `Self` if it is present, and otherwise `Other`.
    type Or<Other: Capacity>: Capacity;
    /// `Count<1>` or `Absent`.
    type Presence: Capacity;
    type Elements<T: ConstInit>: ConstInit + AsRef<[T]> + AsMut<[T]>;
    type Deque<T>: DequeStorage<T>;
}

/// A [`Capacity`] that is not [`Absent`].
pub trait Present {}

pub struct Count<const N: usize>;

impl<const N: usize> Present for Count<N> {}

impl<const N: usize> Capacity for Count<N> {
    const COUNT: usize = N;
    const IS_PRESENT: bool = true;

    type Or<Other: Capacity> = Self;
    type Presence = Count<1>;
    type Elements<T: ConstInit> = [T; N];
    type Deque<T> = MaybeDeque<T, N>;
}

/// The capacity of a feature that a pool does not have, and the zero-sized storage for it.
pub struct Absent;

impl Capacity for Absent {
    const COUNT: usize = 0;
    const IS_PRESENT: bool = false;

    type Or<Other: Capacity> = Other;
    type Presence = Self;
    type Elements<T: ConstInit> = Self;
    type Deque<T> = Self;
}

impl ConstInit for Absent {
    const INIT: Self = Self;
}

impl<T> AsRef<[T]> for Absent {
    fn as_ref(&self) -> &[T] {
        &[]
    }
}

impl<T> AsMut<[T]> for Absent {
    fn as_mut(&mut self) -> &mut [T] {
        &mut []
    }
}

/// `[T; C::COUNT]`.
#[repr(transparent)]
pub struct Array<C: Capacity, T: ConstInit>(C::Elements<T>);

/// A `T` if `C` is present. `first` and `first_mut` access it.
pub type Optional<C, T> = Array<<C as Capacity>::Presence, T>;

// SAFETY: both implementations of `Capacity` store nothing but values of `T`.
unsafe impl<C: Capacity, T: ConstInit + Send> Send for Array<C, T> {}
// SAFETY: as for `Send`.
unsafe impl<C: Capacity, T: ConstInit + Sync> Sync for Array<C, T> {}

impl<C: Capacity, T: ConstInit> ConstInit for Array<C, T> {
    const INIT: Self = Self(ConstInit::INIT);
}

impl<C: Capacity, T: ConstInit> Deref for Array<C, T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.0.as_ref()
    }
}

impl<C: Capacity, T: ConstInit> DerefMut for Array<C, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        self.0.as_mut()
    }
}

/// A [`Deque`], or `None` for a capacity of zero, which heapless does not support.
pub trait DequeStorage<T>: ConstInit {
    fn get_view(&self) -> Option<&DequeView<T>>;

    fn get_view_mut(&mut self) -> Option<&mut DequeView<T>>;
}

impl<T> DequeStorage<T> for Absent {
    fn get_view(&self) -> Option<&DequeView<T>> {
        None
    }

    fn get_view_mut(&mut self) -> Option<&mut DequeView<T>> {
        None
    }
}

/// It does not drop its elements: only a `'static` pool stores jobs.
pub struct MaybeDeque<T, const N: usize>(MaybeUninit<Deque<T, N>>);

impl<T, const N: usize> ConstInit for MaybeDeque<T, N> {
    const INIT: Self = Self(match N {
        0 => MaybeUninit::uninit(),
        _ => MaybeUninit::new(Deque::new()),
    });
}

impl<T, const N: usize> DequeStorage<T> for MaybeDeque<T, N> {
    #[inline(always)]
    fn get_view(&self) -> Option<&DequeView<T>> {
        // SAFETY: `INIT` initialises the deque if `N` is not zero.
        (N != 0).then(|| unsafe { self.0.assume_init_ref() } as _)
    }

    #[inline(always)]
    fn get_view_mut(&mut self) -> Option<&mut DequeView<T>> {
        // SAFETY: as in `get_view`.
        (N != 0).then(|| unsafe { self.0.assume_init_mut() } as _)
    }
}
