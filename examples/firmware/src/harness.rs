//! The conformance harness for the emulated boards.

use core::{cell::UnsafeCell, marker::PhantomData, mem::MaybeUninit};

use portable_atomic::{AtomicUsize, Ordering::Relaxed};
use staticpool::backend::Backend;
use staticpool_conformance::Harness;

/// What the suite does while it waits.
pub trait YieldThread: 'static {
    fn yield_thread();
}

pub struct BoardHarness<B, R>(PhantomData<(B, R)>);

/// Storage for every pool of the suite. On FreeRTOS that includes their stacks.
const ARENA_BYTES: usize = if cfg!(feature = "freertos") {
    3 << 20
} else {
    9 << 10
};

#[repr(align(8))]
struct Arena(UnsafeCell<MaybeUninit<[u8; ARENA_BYTES]>>);

// SAFETY: each part is allocated once.
unsafe impl Sync for Arena {}

static POOLS: Arena = Arena(UnsafeCell::new(MaybeUninit::uninit()));
static USED_BYTES: AtomicUsize = AtomicUsize::new(0);

impl<B: Backend, R: YieldThread> Harness for BoardHarness<B, R> {
    type Backend = B;
    const INTERRUPT: Option<fn(&(dyn Fn() + Sync))> = Some(crate::run_in_interrupt);

    fn allocate_static<T: Sync>(create_value: fn() -> T) -> &'static T {
        let offset = USED_BYTES.fetch_add(size_of::<T>().next_multiple_of(8), Relaxed);
        assert!(offset + size_of::<T>() <= ARENA_BYTES && align_of::<T>() <= 8);
        // SAFETY: this part is in bounds, aligned and allocated only here.
        unsafe { &mut *POOLS.0.get().byte_add(offset).cast::<MaybeUninit<T>>() }
            .write(create_value())
    }

    fn yield_thread() {
        R::yield_thread();
    }

    fn report_pass(test_name: &str) {
        defmt::println!("passed: {=str}", test_name);
    }
}
