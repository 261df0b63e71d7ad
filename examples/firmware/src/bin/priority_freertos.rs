//! With `configASSERT`, a call from an interrupt above the system-call priority fails an assertion,
//! even if it wakes no worker.

#![no_std]
#![no_main]

use core::time::Duration;

use cortex_m::peripheral::scb::SystemHandler;
use portable_atomic::{AtomicU32, Ordering::SeqCst};
use staticpool::layer::Timers;
use staticpool::{DefaultConfig, Lane, NoForks, Pool, Work, backend::FreeRtos, policy::ABORT};

const SYSCALL_PRIORITY: u8 = 0x40;
const IRQ: u16 = board::SPARE[0];

static POOL: Pool<FreeRtos, 1, 16, ABORT, DefaultConfig, 3, NoForks, Timers<8>> = Pool::new();
static PLAIN_POOL: Pool<FreeRtos, 1, 16> = Pool::new();
static WORK: Work = Work::new(&POOL, |_| ());
static LANE: Lane<(), 8> = Lane::new(&POOL, ());

static FAILURE_COUNT: AtomicU32 = AtomicU32::new(0);

const CALLS: [(&str, fn()); 8] = [
    ("execute", || _ = PLAIN_POOL.execute(|| ())),
    ("stats", || _ = PLAIN_POOL.stats()),
    ("start", || _ = PLAIN_POOL.start()),
    ("now", || _ = POOL.now()),
    ("execute_after", || {
        _ = POOL.execute_after(Duration::MAX, || ())
    }),
    ("Work::submit", || _ = WORK.submit()),
    ("Work::is_pending", || _ = WORK.is_pending()),
    ("Lane::execute", || _ = LANE.execute(|_| ())),
];

/// Returns whether `action` fails an assertion in the shim.
fn fails_assertion(action: impl FnOnce()) -> bool {
    kernel::set_failure_hook(Some(|file, _| {
        FAILURE_COUNT.add((file == c"staticpool.c").into(), SeqCst);
    }));
    action();
    kernel::set_failure_hook(None);
    FAILURE_COUNT.swap(0, SeqCst) > 0
}

fn only_calls_above_syscall_priority_fail() {
    for (name, call) in CALLS {
        for (priority, expected) in [(SYSCALL_PRIORITY, false), (SYSCALL_PRIORITY - 2, true)] {
            board::enable(IRQ, priority, call);
            let has_failed = fails_assertion(|| board::pend(IRQ));
            assert_eq!(has_failed, expected, "{name} at priority {priority:#x}");
        }
    }
}

// SAFETY: this is the vector table's name for an exception that nothing else handles.
#[unsafe(export_name = "NonMaskableInt")]
extern "C" fn on_nmi() {
    _ = PLAIN_POOL.stats();
}

// SAFETY: this is the vector table's name for an exception that nothing else handles.
#[unsafe(export_name = "UsageFault")]
extern "C" fn on_usage_fault() {
    _ = PLAIN_POOL.stats();
}

/// The port's own check ignores system exceptions.
fn only_system_exceptions_above_syscall_priority_fail() {
    const NMI_PENDING: u32 = 1 << 31;
    const USAGE_FAULT_ENABLED_AND_PENDING: u32 = 1 << 18 | 1 << 12;
    // SAFETY: nothing else uses these two exceptions, and both have handlers that return.
    unsafe {
        let mut scb = cortex_m::Peripherals::steal().SCB;
        assert!(fails_assertion(|| {
            scb.icsr.write(NMI_PENDING);
            cortex_m::asm::isb();
        }));
        for (priority, expected) in [(SYSCALL_PRIORITY, false), (SYSCALL_PRIORITY - 2, true)] {
            scb.set_priority(SystemHandler::UsageFault, priority);
            let has_failed = fails_assertion(|| {
                scb.shcsr.write(USAGE_FAULT_ENABLED_AND_PENDING);
                cortex_m::asm::isb();
            });
            assert_eq!(has_failed, expected, "exception at priority {priority:#x}");
        }
    }
}

#[board::entry]
fn main() -> ! {
    // No call wakes a worker of a paused pool.
    POOL.pause();
    PLAIN_POOL.pause();
    // The port's own check works only once the scheduler has started.
    only_calls_above_syscall_priority_fail();
    kernel::run(2, || {
        POOL.start().unwrap();
        PLAIN_POOL.start().unwrap();
        only_calls_above_syscall_priority_fail();
        only_system_exceptions_above_syscall_priority_fail();
    })
}
