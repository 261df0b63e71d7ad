//! Results, status, progress and cancellation, with no heap: Java's `Future`.
//!
//! A job's result lives in one of the [`Slots`] that you declare, from
//! [`submit`](crate::Executor::submit) until both the job and its [`Handle`] are gone.
//!
//! ```
//! use staticpool::handle::{Slots, Status};
//! use staticpool::{Pool, backend::Polled};
//!
//! static POOL: Pool<Polled, 1, 8> = Pool::new();
//! static SUMS: Slots<Polled, u32, 4> = Slots::new();
//!
//! let handle = POOL.submit(&SUMS, |_| (1..=100).sum()).unwrap();
//! assert_eq!(handle.status(), Status::Queued);
//! assert_eq!(handle.join(), Ok(5050));
//! ```

mod any;
mod job;
mod join;
mod outcome;
mod pool;
mod slot;
mod slots;
mod submit;

pub use any::InvokeError;
pub use job::Progress;
pub use join::Handle;
pub use outcome::{JobId, JoinError, Status};
pub use slots::Slots;

pub use crate::error::Cancel;
