//! A pool whose worker is an RTIC hardware task. RTIC's locks depend on the priorities and the
//! enable bits in the NVIC, so the pool must leave both unchanged.

#![no_std]
#![no_main]
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "it is in the code that RTIC generates"
)]

use portable_atomic::{AtomicU32, Ordering::SeqCst};
use staticpool::{Config, Pool, backend::Interrupt, policy::ABORT};

/// Replaces a chip's peripheral access crate.
mod pac {
    pub const NVIC_PRIO_BITS: u8 = 2;

    #[derive(Clone, Copy)]
    #[repr(u16)]
    pub enum Interrupt {
        SWI0 = board::SPARE[0],
        SWI1 = board::SPARE[1],
    }

    pub use Interrupt as interrupt;

    // SAFETY: each variant always returns the same number.
    unsafe impl cortex_m::interrupt::InterruptNumber for Interrupt {
        fn number(self) -> u16 {
            self as u16
        }
    }
}

const POOL_IRQ: u16 = pac::Interrupt::SWI0 as u16;
/// The NVIC's byte for RTIC's priority 3.
const TASK_PRIORITY: u8 = 0x40;

static POOL: Pool<Interrupt<POOL_IRQ>, 1, 8> = Pool::new();

/// One decimal digit for each step so far.
static TRACE: AtomicU32 = AtomicU32::new(0);

fn record_step(digit: u32) {
    TRACE.store(TRACE.load(SeqCst) * 10 + digit, SeqCst);
}

fn start_verifies_the_configured_priority() {
    struct Priority<const BYTE: u8>;
    impl<const BYTE: u8> Config for Priority<BYTE> {
        const PRIORITY: Option<u8> = Some(BYTE);
    }
    static MATCHING_POOL: Pool<Interrupt<POOL_IRQ>, 1, 1, ABORT, Priority<TASK_PRIORITY>> =
        Pool::new();
    static MISMATCHED_POOL: Pool<Interrupt<POOL_IRQ>, 1, 1, ABORT, Priority<0xC0>> = Pool::new();
    assert!(MATCHING_POOL.start().is_ok());
    assert!(MISMATCHED_POOL.start().is_err());
}

#[rtic::app(device = crate::pac, peripherals = false)]
mod app {
    use cortex_m::peripheral::NVIC;

    use super::*;

    #[shared]
    struct Shared {
        #[lock_free]
        is_borrowed: bool,
        poll_count: u32,
    }

    #[local]
    struct Local {}

    #[init]
    fn init(_: init::Context) -> (Shared, Local) {
        // SAFETY: the board calls each handler only from its own interrupt, as a chip's vector
        // table would.
        unsafe {
            board::set_handler(pac::Interrupt::SWI0 as u16, || SWI0());
            board::set_handler(pac::Interrupt::SWI1 as u16, || SWI1());
        }
        POOL.start().unwrap();
        let shared = Shared {
            is_borrowed: false,
            poll_count: 0,
        };
        (shared, Local {})
    }

    #[task(binds = SWI0, priority = 3, shared = [is_borrowed, poll_count])]
    fn poll_pool(mut context: poll_pool::Context) {
        context.shared.poll_count.lock(|count| *count += 1);
        *core::hint::black_box(&mut *context.shared.is_borrowed) = true;
        POOL.poll();
        *context.shared.is_borrowed = false;
    }

    #[task(binds = SWI1, priority = 3, shared = [is_borrowed])]
    fn borrow_resource(context: borrow_resource::Context) {
        assert!(
            !*context.shared.is_borrowed,
            "two tasks hold `&mut is_borrowed`"
        );
        record_step(4);
    }

    #[idle(shared = [poll_count])]
    fn idle(mut context: idle::Context) -> ! {
        let job = || {
            record_step(2);
            board::pend(pac::Interrupt::SWI1 as u16);
            record_step(3);
        };
        // On ARMv6-M this lock disables the pool's interrupt, and `start` must not enable it.
        context.shared.poll_count.lock(|_| {
            POOL.execute(job).unwrap();
            _ = POOL.start();
            cortex_m::asm::isb();
            record_step(1);
        });
        cortex_m::asm::isb();
        assert_eq!(TRACE.load(SeqCst), 1234);

        start_verifies_the_configured_priority();
        assert_eq!(NVIC::get_priority(pac::Interrupt::SWI0), TASK_PRIORITY);
        board::exit(0)
    }
}
