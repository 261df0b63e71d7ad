//! With a vector table of our own, cortex-m-rt includes a `device.x` with the default handlers.

use std::{env, fs, path::PathBuf};

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    fs::write(out.join("device.x"), "PROVIDE(SWI0 = DefaultHandler);").unwrap();
    println!("cargo::rustc-link-search={}", out.display());
    println!("cargo::rerun-if-changed=build.rs");
}
