//! What the benchmark programs share. The features choose where they run and what jobs capture, so
//! that each program is written once.

#![no_std]

#[cfg(feature = "dispatcher")]
pub mod device;
#[cfg(feature = "embassy")]
pub mod embassy;
#[cfg(feature = "embassy-time")]
pub mod embassy_clock;
#[cfg(feature = "embassy-time")]
pub mod embassy_timeouts;
#[cfg_attr(feature = "freertos", path = "harness/freertos.rs")]
#[cfg_attr(not(feature = "freertos"), path = "harness/bare.rs")]
pub mod harness;
mod job;
#[cfg(target_arch = "arm")]
pub mod latency;
mod measurement;
pub mod pool;
#[cfg(all(feature = "freertos", feature = "timers"))]
pub mod software_timers;
#[cfg(feature = "backlog")]
pub mod storage;
pub mod timeouts;
pub mod wakes;

pub use job::{Payload, create_job};
pub use measurement::{
    DelayedSubmit, Submit, assert_or_exit, emit_marker, measure_span, print_result, run_benchmark,
    unwrap_or_exit,
};
