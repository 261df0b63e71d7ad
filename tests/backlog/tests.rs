//! Tests of the backlog through its public API.

#[expect(unused, reason = "the rest is for the pool's tests")]
#[path = "../support/mod.rs"]
mod common;
mod cost;
mod cost_probe;
mod damage;
mod errors;
mod file;
mod format;
mod kept;
mod lock;
mod migration;
mod mock_flash;
mod model;
mod outage;
mod overflow;
mod power_loss;
mod recovery;
mod replay;
mod schema;
mod support;
mod target;
mod tasks;
mod workload;
