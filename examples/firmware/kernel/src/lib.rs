//! The FreeRTOS functions that the programs call directly. Call these from tasks.

#![no_std]

#[cfg(smp)]
mod smp;

use core::ffi::{CStr, c_char, c_void};
#[cfg(feature = "checks")]
use core::sync::atomic::{AtomicPtr, Ordering::SeqCst};

#[cfg(target_os = "none")]
use board::exit;
#[cfg(smp)]
pub use smp::run_on_core;

/// A task that never ends.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Task(usize);

// SAFETY: these match `glue.c` and `task.h`, and a `Task` comes only from `get_current_task`.
unsafe extern "C" {
    #[link_name = "glue_delay"]
    pub safe fn delay(ticks: u32);
    #[link_name = "glue_get_tick_count"]
    pub safe fn get_tick_count() -> u32;
    #[link_name = "glue_yield"]
    pub safe fn yield_now();
    #[link_name = "glue_set_priority"]
    pub safe fn set_priority(priority: u32);
    #[link_name = "glue_get_idle_count"]
    pub safe fn get_idle_count() -> u32;
    #[link_name = "xTaskGetCurrentTaskHandle"]
    pub safe fn get_current_task() -> Task;
    #[link_name = "uxTaskPriorityGet"]
    pub safe fn get_priority(task: Task) -> u32;
    /// Returns the number of tickless sleeps so far.
    #[link_name = "glue_get_sleep_count"]
    pub safe fn get_sleep_count() -> u32;
    #[link_name = "vTaskSuspendAll"]
    pub safe fn suspend_scheduler();
    #[link_name = "xTaskResumeAll"]
    pub safe fn resume_scheduler() -> i32;
    #[link_name = "glue_take_notification"]
    pub safe fn take_notification(ticks: u32) -> u32;
    #[link_name = "glue_clear_notification_state"]
    pub safe fn clear_notification_state() -> bool;
    #[link_name = "glue_give_notification"]
    pub safe fn give_notification(task: Task);
    #[link_name = "glue_send_byte"]
    pub safe fn send_byte(byte: u8);
    #[link_name = "glue_receive_byte"]
    pub safe fn receive_byte() -> u8;

    #[link_name = "glue_enter_critical"]
    pub fn enter_critical();
    #[link_name = "glue_exit_critical"]
    pub fn exit_critical();
    #[cfg(not(target_os = "none"))]
    #[link_name = "_exit"]
    safe fn exit(status: i32) -> !;

    fn glue_run(
        main: extern "C" fn(*const c_void) -> !,
        argument: *const c_void,
        priority: u32,
    ) -> !;
    fn pcTaskGetName(task: Task) -> *const c_char;
}

/// Starts the scheduler with `main` as a task. The run has passed when it returns.
pub fn run(priority: u32, main: fn()) -> ! {
    extern "C" fn run_main(main: *const c_void) -> ! {
        // SAFETY: this is the function that `run` passed.
        unsafe { core::mem::transmute::<*const c_void, fn()>(main)() };
        exit(0)
    }
    // SAFETY: this never returns, so it is called once.
    unsafe { glue_run(run_main, main as *const c_void, priority) }
}

/// With one core, every task runs on it.
#[cfg(not(smp))]
pub fn run_on_core<R>(_core_index: usize, body: impl FnOnce() -> R) -> R {
    body()
}

pub fn get_name(task: Task) -> &'static CStr {
    // SAFETY: the name is stored in the task's control block, which is static.
    unsafe { CStr::from_ptr(pcTaskGetName(task)) }
}

/// Receives the file and line of a failed `configASSERT`, or the name of a task that has overflowed
/// its stack and line 0. If it returns, the kernel continues.
#[cfg(feature = "checks")]
pub type FailureHook = fn(&CStr, i32);

#[cfg(feature = "checks")]
static FAILURE_HOOK: AtomicPtr<()> = AtomicPtr::new(core::ptr::null_mut());

/// Replaces the panic that follows a failed check. `None` restores the panic.
#[cfg(feature = "checks")]
pub fn set_failure_hook(hook: Option<FailureHook>) {
    FAILURE_HOOK.store(hook.map_or(core::ptr::null_mut(), |hook| hook as _), SeqCst);
}

/// # Safety
/// `location` must be a C string.
#[cfg(feature = "checks")]
#[unsafe(no_mangle)]
unsafe extern "C" fn kernel_failed(location: *const c_char, line: i32) {
    // SAFETY: the caller guarantees that `location` is a C string.
    let location = unsafe { CStr::from_ptr(location) };
    // SAFETY: the pointer is null, or `set_failure_hook` made it from a `FailureHook`.
    match unsafe { core::mem::transmute::<*mut (), Option<FailureHook>>(FAILURE_HOOK.load(SeqCst)) }
    {
        Some(hook) => hook(location, line),
        None => panic!("the kernel failed a check in {location:?}, line {line}"),
    }
}
