//! Tests of the C API, called from Rust so that Miri can run them. `examples/cmake` has those in C.

mod fixture;
mod pool;
mod release;
#[path = "../../support/mod.rs"]
#[expect(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "other tests use the rest"
)]
mod support;
mod work;
