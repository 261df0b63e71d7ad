//! One-shot software timers of FreeRTOS, each of which runs a job.

use core::cell::UnsafeCell;
use core::ffi::{c_char, c_void};

use crate::{assert_or_exit, create_job};

type Handle = *mut c_void;

// SAFETY: these match `timers.h`.
unsafe extern "C" {
    fn xTimerCreateStatic(
        name: *const c_char,
        period: u32,
        repeats: i32,
        id: usize,
        run: extern "C" fn(Handle),
        timer: Handle,
    ) -> Handle;
    fn xTimerGenericCommandFromTask(
        timer: Handle,
        command: i32,
        value: u32,
        should_switch: *mut i32,
        ticks: u32,
    ) -> i32;
    fn vTimerSetTimerID(timer: Handle, id: usize);
    fn pvTimerGetTimerID(timer: Handle) -> usize;
}

/// A command whose value is the current tick count.
pub const START: i32 = 1;
/// A command whose value is the period. It also starts the timer.
pub const CHANGE_PERIOD: i32 = 4;

/// Storage for `StaticTimer_t` with this kernel's settings.
type TimerStorage = [u32; 10];

pub struct Timers<const COUNT: usize>(UnsafeCell<[TimerStorage; COUNT]>);

// SAFETY: only the kernel accesses the storage.
unsafe impl<const COUNT: usize> Sync for Timers<COUNT> {}

impl<const COUNT: usize> Timers<COUNT> {
    #[expect(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Self {
        Self(UnsafeCell::new([[0; _]; _]))
    }

    fn get_timer(&'static self, number: u32) -> Handle {
        let first_timer = self.0.get().cast::<TimerStorage>();
        first_timer.wrapping_add(number as usize % COUNT).cast()
    }

    /// Each has a period of one tick.
    ///
    /// # Safety
    /// It must be called only once.
    pub unsafe fn create_timers(&'static self) {
        for number in 0..COUNT as u32 {
            let timer = self.get_timer(number);
            // SAFETY: the storage is unused, and only the kernel accesses it afterwards.
            unsafe { xTimerCreateStatic(c"timer".as_ptr(), 1, 0, 0, run_job, timer) };
        }
    }

    /// Sends `command` to the timer at `number % COUNT`, which will run the job with that `number`.
    ///
    /// # Safety
    /// The timers must have been created, and the caller must be a task.
    #[inline(always)]
    pub unsafe fn send_command(&'static self, number: u32, command: i32, value: u32) {
        let timer = self.get_timer(number);
        // SAFETY: the caller guarantees that the timer exists, and that this is a task.
        let result = unsafe {
            vTimerSetTimerID(timer, number as usize);
            xTimerGenericCommandFromTask(timer, command, value, core::ptr::null_mut(), 0)
        };
        assert_or_exit(result == 1);
    }
}

extern "C" fn run_job(timer: Handle) {
    // SAFETY: the kernel passes a timer that exists.
    create_job(unsafe { pvTimerGetTimerID(timer) } as u32)();
}
