//! The primitives that loom replaces. Everything built on them is the same code in both builds.

#[cfg_attr(staticpool_loom, path = "loom.rs")]
#[cfg_attr(not(staticpool_loom), path = "native.rs")]
mod primitives;

pub use primitives::*;
