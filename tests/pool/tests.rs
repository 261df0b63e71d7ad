//! Tests of the pool through its public API.

mod admission;
mod async_submit;
mod blocking;
mod captures;
mod drivers;
mod expiry;
mod failures;
mod faulty_backend;
mod forks;
mod handles;
mod invoke;
mod joins;
mod lanes;
mod lifecycle;
mod mixed;
mod monitor;
mod ordering;
mod polled;
mod properties;
mod rate;
mod reservations;
mod scope_depth;
mod scopes;
mod settings;
mod shutdown;
mod simulation;
mod spawn_failure;
mod stalls;
#[path = "../support/mod.rs"]
mod support;
mod tasks;
mod timed_lanes;
mod timers;
mod tracked;
mod urgent;
mod work;
