//! The pool that FreeRTOS users write by hand: tasks that take jobs from an `xQueue`.

#![no_std]
#![no_main]

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;

use firmware_bench::harness::{self, STACK, WORKER_PRIORITY, WORKERS};
use firmware_bench::{Payload, Submit, assert_or_exit, pool::count_job_words};

/// The same size as a staticpool job.
#[repr(C)]
struct Job {
    run: fn(Payload),
    payload: Payload,
    padding: MaybeUninit<[u32; count_job_words(0) - Payload::WORDS]>,
}

type Handle = *mut c_void;

// SAFETY: these match `queue.h` and `task.h`.
#[allow(improper_ctypes, reason = "the kernel only copies a job")]
unsafe extern "C" {
    fn xQueueGenericCreateStatic(
        length: u32,
        size: u32,
        items: Handle,
        queue: Handle,
        kind: u8,
    ) -> Handle;
    fn xQueueGenericSend(queue: Handle, job: &Job, ticks: u32, position: i32) -> i32;
    fn xQueueGenericSendFromISR(
        queue: Handle,
        job: &Job,
        should_switch: &mut i32,
        position: i32,
    ) -> i32;
    fn xQueueReceive(queue: Handle, job: *mut Job, ticks: u32) -> i32;
    fn xTaskCreateStatic(
        run: extern "C" fn(Handle) -> !,
        name: *const c_char,
        depth: u32,
        argument: Handle,
        priority: u32,
        stack: Handle,
        task: Handle,
    ) -> Handle;
}

/// Storage for `StaticQueue_t` and `StaticTask_t` with this kernel's settings.
static mut QUEUE: [u32; 18] = [0; 18];
static mut TASKS: [[u32; 20]; WORKERS] = [[0; 20]; WORKERS];
static mut ITEMS: MaybeUninit<[Job; 8]> = MaybeUninit::uninit();
static mut STACKS: [[u64; STACK / 8]; WORKERS] = [[0; STACK / 8]; WORKERS];

fn get_queue() -> Handle {
    (&raw mut QUEUE).cast()
}

fn create_job(number: u32) -> Job {
    Job {
        run: Payload::add_to_sum,
        payload: Payload::new(number),
        padding: MaybeUninit::uninit(),
    }
}

extern "C" fn run_worker(queue: Handle) -> ! {
    loop {
        let mut job = MaybeUninit::uninit();
        // SAFETY: the wait has no timeout, so it returns with a job.
        let job = unsafe {
            xQueueReceive(queue, job.as_mut_ptr(), u32::MAX);
            job.assume_init_ref()
        };
        (job.run)(job.payload);
    }
}

#[inline(never)]
fn submit_from_interrupt(number: u32, should_switch: &mut i32) {
    // SAFETY: the queue exists, and this is an interrupt.
    assert_or_exit(
        unsafe { xQueueGenericSendFromISR(get_queue(), &create_job(number), should_switch, 0) }
            == 1,
    );
}

fn start_workers() {
    // SAFETY: this runs once, and only the kernel accesses the statics afterwards.
    unsafe {
        xQueueGenericCreateStatic(
            8,
            size_of::<Job>() as u32,
            (&raw mut ITEMS).cast(),
            get_queue(),
            0,
        );
        for index in 0..WORKERS {
            let (stack, task) = (
                (&raw mut STACKS[index]).cast(),
                (&raw mut TASKS[index]).cast(),
            );
            let (depth, priority) = (STACK as u32 / 4, WORKER_PRIORITY.into());
            xTaskCreateStatic(
                run_worker,
                c"worker".as_ptr(),
                depth,
                get_queue(),
                priority,
                stack,
                task,
            );
        }
    }
}

#[inline(never)]
fn submit_job(number: u32) {
    // SAFETY: the queue exists, and this is a task.
    assert_or_exit(unsafe { xQueueGenericSend(get_queue(), &create_job(number), 0, 0) } == 1);
}

struct XQueue;

impl Submit for XQueue {
    #[inline(always)]
    fn submit<const JOBS: usize>(&mut self, first_number: u32) {
        submit_job.submit::<JOBS>(first_number);
    }

    fn submit_from_interrupt(&mut self, first_number: u32) {
        let mut should_switch = 0;
        (first_number..first_number + 8)
            .for_each(|number| submit_from_interrupt(number, &mut should_switch));
        if should_switch != 0 {
            kernel::yield_now();
        }
    }
}

#[board::entry]
fn main() -> ! {
    harness::run_main(|| {
        start_workers();
        harness::run_benchmarks(XQueue, || ());
    })
}
