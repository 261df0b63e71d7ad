//! The functions of `freertos/staticpool.c`.

use core::{ffi::c_void, num::NonZeroU32};

/// The bytes reserved for a `StaticTask_t`. The shim checks that they suffice.
pub const TASK_BYTES: usize = match usize::from_str_radix(env!("STATICPOOL_TASK_BYTES"), 10) {
    Ok(bytes) => bytes,
    Err(_) => panic!("the environment variable STATICPOOL_TASK_BYTES must be a number"),
};

pub const WAIT_FOREVER: u32 = u32::MAX;

/// The address of a task's control block.
pub type Task = *mut c_void;

// SAFETY: these match the C definitions. Those marked safe may be called from any task, and from
// any interrupt that may call the kernel.
unsafe extern "C" {
    #[link_name = concat!("staticpool_create_", env!("STATICPOOL_TASK_BYTES"))]
    pub fn staticpool_create(
        entry: extern "C" fn(*const c_void) -> !,
        argument: *const c_void,
        pool_name: *const u8,
        pool_name_length: usize,
        worker_index: u32,
        priority: u32,
        stack: *mut c_void,
        stack_bytes: usize,
        task: Task,
    ) -> bool;
    #[cfg(not(freertos_inline_lock))]
    pub fn staticpool_lock() -> u32;
    #[cfg(not(freertos_inline_lock))]
    pub fn staticpool_unlock(previous: u32);
    pub safe fn staticpool_is_in_interrupt() -> bool;
    pub safe fn staticpool_get_current_task() -> Task;
    pub safe fn staticpool_can_block() -> bool;
    pub safe fn staticpool_can_create_task() -> bool;
    #[cfg(feature = "freertos-smp")]
    pub safe fn staticpool_is_affinity_valid(core_mask: u32) -> bool;
    #[cfg(feature = "freertos-smp")]
    pub fn staticpool_set_affinity(task: Task, core_mask: u32);
    pub fn staticpool_get_unused_stack(stack: *const c_void) -> usize;
    pub safe fn staticpool_get_tick_rate() -> NonZeroU32;
    pub safe fn staticpool_read_ticks() -> u64;
    pub safe fn staticpool_is_tick_count_stale() -> bool;
    pub fn staticpool_park(state: *mut usize);
    pub fn staticpool_park_for(state: *mut usize, ticks: u32);
    pub fn staticpool_unpark(task: Task, state: *mut usize);
    pub fn staticpool_cancel_unpark(task: Task, state: *mut usize);
    pub safe fn staticpool_prepare_wait() -> usize;
    pub safe fn staticpool_block(ticks: u32, token: usize);
    pub fn staticpool_notify(token: usize);
}
