//! Statically allocated FreeRTOS tasks.

#[cfg(freertos_inline_lock)]
mod basepri;
mod kernel;
mod mask;
mod shim;

use core::{cell::UnsafeCell, ffi::c_void, mem::MaybeUninit, ptr};

use kernel::{Kernel, to_kernel_timeout};
use mask::KernelMask;
use portable_atomic::AtomicBool;
use portable_atomic::Ordering::{Acquire, Relaxed, Release};
use shim::*;

use super::{Backend, Context, Threaded, Threads, Worker};
use crate::error::Refused;
use crate::util::{lock::Lock, storage::ConstInit};

/// The backend whose workers are FreeRTOS tasks, each with `STACK` bytes of stack in its slot.
///
/// Call [`Pool::start`](crate::Executor::start) once. It creates every task, parked, so a pool
/// grows by waking one, also from an interrupt. [`Config::PRIORITY`](crate::Config::PRIORITY)
/// defaults to 1.
///
/// Only interrupts that may call `FromISR` functions may use the pool: those at or below
/// `configMAX_SYSCALL_INTERRUPT_PRIORITY`. `docs/freertos.md` has the steps to set it up.
#[derive(Debug)]
pub struct FreeRtos<const STACK: usize = 2048>;

// SAFETY: notifications are sent under `KernelMask`, which is one lock for all pools.
unsafe impl<const STACK: usize> Backend for FreeRtos<STACK> {
    const NOTIFIES_UNDER_LOCK: bool = true;

    type Lock = KernelMask;
    type Clock = Kernel;
    type Context = Kernel;
    type Workers = Threaded<Self>;
    type Wait = Kernel;
}

/// The approximate stack size in bytes that a worker needs, excluding its jobs. RISC-V saves twice
/// as many registers.
const MIN_STACK: usize = if cfg!(any(target_arch = "riscv32", target_arch = "riscv64")) {
    192 * size_of::<usize>()
} else {
    512
};

/// The stack grows downward, so it precedes the control block, as in the kernel's own allocations.
/// An overflow then leaves the control block intact for the kernel's overflow hook.
#[repr(C, align(8))]
pub struct Slot<const STACK: usize> {
    stack: Memory<STACK>,
    task: Memory<TASK_BYTES>,
    worker: UnsafeCell<MaybeUninit<Worker>>,
    /// The shim's record of how the task is parked.
    park_state: UnsafeCell<usize>,
    is_claimed: AtomicBool,
    is_created: AtomicBool,
}

#[repr(C, align(8))]
struct Memory<const BYTES: usize>(UnsafeCell<MaybeUninit<[u8; BYTES]>>);

// SAFETY: the cells are written by the caller that claims the slot, and then belong to its task and
// kernel.
unsafe impl<const STACK: usize> Sync for Slot<STACK> {}

impl<const STACK: usize> Slot<STACK> {
    #[inline]
    fn has_task(&self) -> bool {
        // Acquire: pairs with the store in `create_thread`.
        self.is_created.load(Acquire)
    }
}

/// A task never exits, since the kernel could not reuse its control block until the idle task had
/// run.
extern "C" fn run_task<const STACK: usize>(slot: *const c_void) -> ! {
    // SAFETY: `create_thread` passes a static slot, whose worker it has written and never writes
    // again. This is the slot's own task.
    unsafe {
        let slot = &*slot.cast::<Slot<STACK>>();
        loop {
            staticpool_park(slot.park_state.get());
            slot.worker.get().read().assume_init().run();
        }
    }
}

impl<const STACK: usize> ConstInit for Slot<STACK> {
    const INIT: Self = Self {
        stack: Memory(UnsafeCell::new(MaybeUninit::uninit())),
        task: Memory(UnsafeCell::new(MaybeUninit::uninit())),
        worker: UnsafeCell::new(MaybeUninit::uninit()),
        park_state: UnsafeCell::new(0),
        is_claimed: AtomicBool::new(false),
        is_created: AtomicBool::new(false),
    };
}

impl<const STACK: usize> Threads for FreeRtos<STACK> {
    const IS_PREALLOCATED: bool = true;
    const CANCELS_UNPARK: bool = cfg!(all(cortex_m, not(feature = "freertos-smp")));
    const MAX_STACK_SIZE: usize = STACK;

    type Slot = Slot<STACK>;

    fn create_thread(slot: &'static Slot<STACK>, worker: Worker) -> Result<(), Refused> {
        let settings = worker.settings();
        let stack_size = settings.stack_size.unwrap_or(STACK).min(STACK);
        #[cfg(feature = "freertos-smp")]
        let core_mask = settings.affinity.iter().cycle().nth(worker.slot());
        #[cfg(feature = "freertos-smp")]
        (settings.affinity.iter())
            .all(|&core_mask| staticpool_is_affinity_valid(core_mask))
            .ok_or(Refused)?;
        // A critical section of the kernel does not change PRIMASK if it uses BASEPRI.
        let can_create = if cfg!(freertos_inline_lock) {
            !Kernel.is_in_interrupt()
        } else {
            staticpool_can_create_task()
        };
        // The lock also asserts that the caller's priority is valid.
        let was_claimed = KernelMask.with(|| {
            (can_create && stack_size >= MIN_STACK).ok_or(Refused)?;
            let was_claimed = slot.is_claimed.load(Relaxed);
            slot.is_claimed.store(true, Relaxed);
            Ok(was_claimed)
        })?;
        if !was_claimed {
            // SAFETY: the slot is static and was unclaimed, the stack is at most `STACK` bytes, and
            // the shim has checked that the control block fits.
            let is_created = unsafe {
                slot.worker.get().write(MaybeUninit::new(worker));
                staticpool_create(
                    run_task::<STACK>,
                    ptr::from_ref(slot).cast(),
                    settings.name.as_ptr(),
                    settings.name.len(),
                    worker.slot() as u32,
                    settings.priority.unwrap_or(1).into(),
                    slot.stack.0.get().cast(),
                    stack_size,
                    slot.task.0.get().cast(),
                )
            };
            #[cfg(feature = "freertos-smp")]
            if is_created && let Some(&core_mask) = core_mask {
                // SAFETY: the task exists, and `core_mask` is valid. The task has run no job yet.
                unsafe { staticpool_set_affinity(slot.task.0.get().cast(), core_mask) };
            }
            slot.is_created.store(is_created, Release);
        }
        slot.has_task().ok_or(Refused)
    }

    /// A task is never deleted.
    fn join_threads(_: &'static [Slot<STACK>], finish: impl FnOnce() + Copy + Send + 'static) {
        finish();
    }

    fn get_unused_stack(slot: &Slot<STACK>) -> Option<usize> {
        // SAFETY: the shim has initialized the stack of a task that exists.
        let get_byte_count = || unsafe { staticpool_get_unused_stack(slot.stack.0.get().cast()) };
        let byte_count = slot.has_task().then(get_byte_count)?;
        (byte_count != usize::MAX).then_some(byte_count)
    }

    #[inline]
    unsafe fn park_worker(slot: &Slot<STACK>, timeout: Option<u64>) {
        // SAFETY: the caller is the slot's own task.
        unsafe {
            match timeout {
                None => staticpool_park(slot.park_state.get()),
                Some(_) => staticpool_park_for(slot.park_state.get(), to_kernel_timeout(timeout)),
            }
        }
    }

    #[inline]
    unsafe fn unpark_worker(slot: &Slot<STACK>) {
        // SAFETY: the caller holds the lock. The shim uses the task only once that has parked,
        // and it is never deleted.
        unsafe { staticpool_unpark(slot.task.0.get().cast(), slot.park_state.get()) }
    }

    #[inline]
    unsafe fn cancel_unpark(slot: &Slot<STACK>) {
        // SAFETY: as for `unpark_worker`, and the caller is a worker's task.
        unsafe { staticpool_cancel_unpark(slot.task.0.get().cast(), slot.park_state.get()) }
    }
}
