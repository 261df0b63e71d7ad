//! A worker that overflows its stack keeps its task control block intact, so the kernel's overflow
//! hook receives the worker's name.

#![no_std]
#![no_main]

use core::hint::black_box;

use staticpool::{Pool, backend::FreeRtos};

const STACK_BYTES: usize = 1024;

#[repr(C)]
struct PaddedPool {
    /// Absorbs the overflow, and the frames of the task switch that detects it.
    padding: [u8; 1024],
    pool: Pool<FreeRtos<STACK_BYTES>, 1, 1>,
}

static POOL: PaddedPool = PaddedPool {
    padding: [0; _],
    pool: Pool::new(),
};

fn overflow_stack() {
    // The excess is larger than a task control block.
    let mut buffer = [b'X'; STACK_BYTES + 256];
    black_box(&mut buffer);
    kernel::yield_now();
    black_box(&mut buffer);
}

#[board::entry]
fn main() -> ! {
    kernel::set_failure_hook(Some(|task_name, line| {
        assert_eq!((task_name, line), (c"pool-0", 0));
        board::exit(0)
    }));
    kernel::run(2, || {
        POOL.pool.start().unwrap();
        POOL.pool.execute(overflow_stack).unwrap();
        kernel::delay(10);
        panic!("the kernel did not report the overflow");
    })
}
