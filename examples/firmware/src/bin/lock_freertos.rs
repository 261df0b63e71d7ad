//! The pool's lock masks exactly the interrupts that the kernel's port masks. The program neither
//! waits in the pool nor reads its clock, so link-time optimization discards most of the shim.

#![no_std]
#![no_main]

use portable_atomic::{AtomicU32, Ordering::SeqCst};
use staticpool::backend::{Backend, FreeRtos, Lock};
use staticpool::{Pool, Reason};

/// The value that the port writes to BASEPRI.
const SYSCALL_PRIORITY: u8 = 0x40;
const IRQ: u16 = board::SPARE[0];

static POOL: Pool<FreeRtos, 1, 1> = Pool::new();
static RUN_COUNT: AtomicU32 = AtomicU32::new(0);

fn is_masked_by_lock(priority: u8) -> bool {
    board::enable(IRQ, priority, || RUN_COUNT.add(1, SeqCst));
    let lock = <FreeRtos as Backend>::Lock::NEW;
    let is_masked = lock.with(|| {
        board::pend(IRQ);
        RUN_COUNT.load(SeqCst) == 0
    });
    cortex_m::asm::isb();
    assert_eq!(RUN_COUNT.swap(0, SeqCst), 1);
    is_masked
}

fn lock_masks_up_to_syscall_priority() {
    assert!(is_masked_by_lock(SYSCALL_PRIORITY));
    assert!(!is_masked_by_lock(SYSCALL_PRIORITY - 0x20));
}

#[board::entry]
fn main() -> ! {
    if cfg!(feature = "mismatched-priority") {
        assert!(
            POOL.start().is_err(),
            "the pool started with the wrong mask"
        );
        assert_eq!(POOL.execute(|| ()).unwrap_err().reason, Reason::NoWorker);
        board::exit(0)
    }
    lock_masks_up_to_syscall_priority();
    kernel::run(2, || {
        POOL.start().unwrap();
        lock_masks_up_to_syscall_priority();
        POOL.execute(|| RUN_COUNT.add(1, SeqCst)).unwrap();
        kernel::delay(1);
        assert_eq!(RUN_COUNT.load(SeqCst), 1);
    })
}
