//! Where jobs run.
//!
//! | Backend | Feature | Workers |
//! |---|---|---|
//! | [`Polled`] | | The caller of [`poll`](crate::Executor::poll), usually the main loop |
//! | `Interrupt` | `interrupt` | A spare Cortex-M interrupt, which the pool pends |
//! | `MultiCore` | `multicore` | Each core of a bare-metal chip |
//! | `Embassy` | `embassy-time` | An async task |
//! | `FreeRtos` | `freertos` | Statically allocated tasks |
//! | `Std` | `std` | Threads of the operating system |
//! | `Std<ManualClock>` | `std` | The same, on a clock that a test advances |
//! | `Stepped` | `std` | As `Polled`, with a manual clock and simulated interrupts |
//!
//! Implement [`Backend`] to add another.

mod chip;
mod counter;
#[cfg(feature = "embassy-time")]
mod embassy;
#[cfg(feature = "freertos")]
mod freertos;
#[cfg(feature = "interrupt")]
mod interrupt;
#[cfg(feature = "multicore")]
mod multicore;
mod native;
mod platform;
mod polled;
#[cfg(feature = "std")]
mod stepped;
#[cfg(feature = "std")]
mod threads;
mod traits;
mod worker;

pub use chip::{Chip, ChipClock, ChipContext};
pub use counter::Counter;
#[cfg(feature = "embassy-time")]
pub use embassy::Embassy;
#[cfg(feature = "freertos")]
pub use freertos::FreeRtos;
#[cfg(feature = "interrupt")]
pub use interrupt::Interrupt;
#[cfg(feature = "multicore")]
pub use multicore::{Cores, MultiCore};
pub use native::Native;
#[cfg(feature = "std")]
pub(crate) use platform::ManualBackend;
pub(crate) use platform::{Platform, ThreadSlot, ThreadsOf, WaitToken};
pub use polled::{CriticalSection, Polled};
#[cfg(feature = "std")]
pub use stepped::Stepped;
#[cfg(feature = "std")]
pub use threads::{Clock, ManualClock, Std, SystemClock};
pub(crate) use traits::WorkerParts;
pub use traits::{
    Backend, Context, NoClock, NoWait, Poller, Polling, Threaded, Threads, TickSource, Wait,
    Workers,
};
pub(crate) use worker::DynWorkerLoop;
pub use worker::{Worker, WorkerSettings};

pub use crate::error::Refused;
pub use crate::util::lock::Lock;
pub use crate::util::storage::ConstInit;
