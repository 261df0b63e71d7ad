//! The program `work`, through the C API: eight items in structs that their handler gets as its argument.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::{cell::UnsafeCell, ffi::c_void, hint::black_box, mem, ptr};

use firmware_bench::pool::{LayeredPool, run_benchmarks};
use firmware_bench::{assert_or_exit, create_job, harness};
use staticpool::ffi::staticpool_status_t::STATICPOOL_OK;
use staticpool::ffi::{
    staticpool_t, staticpool_work_init, staticpool_work_submit, staticpool_work_t,
};
use staticpool::layer::Timers;

struct Device {
    work: UnsafeCell<staticpool_work_t>,
    number: AtomicU32,
}

// SAFETY: only the C API accesses `work`.
unsafe impl Sync for Device {}

static POOL: LayeredPool<Timers<0>, 1> = LayeredPool::new();
static EXPORT: staticpool_t = staticpool_t::new(&POOL);
// SAFETY: zero is valid for both fields.
static DEVICES: [Device; 8] = unsafe { mem::zeroed() };

unsafe extern "C" fn run_item(device: *mut c_void) {
    // SAFETY: the argument is one of `DEVICES`.
    let device = unsafe { &*device.cast::<Device>() };
    create_job(device.number.load(Relaxed))();
}

#[inline(never)]
fn submit_job(number: u32) {
    let device = &DEVICES[number as usize % 8];
    device.number.store(number, Relaxed);
    // SAFETY: the item is static.
    assert_or_exit(unsafe { staticpool_work_submit(device.work.get()) } == STATICPOOL_OK);
}

#[board::entry]
fn main() -> ! {
    // The optimizer cannot see a caller in C, so it must not specialize the function for this one.
    black_box(staticpool_work_submit as unsafe extern "C" fn(_) -> _);
    for device in &DEVICES {
        let (work, argument) = (device.work.get(), ptr::from_ref(device).cast_mut().cast());
        // SAFETY: the item is zeroed, and it and the argument are static.
        let status =
            unsafe { staticpool_work_init(work, &EXPORT, black_box(Some(run_item)), argument) };
        assert_or_exit(status == STATICPOOL_OK);
    }
    harness::run_main(|| run_benchmarks(&POOL, submit_job))
}
