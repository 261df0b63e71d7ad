//! Selects the board for the target, and gives the linker its memory map.

use std::{env, fs, path::PathBuf};

fn main() {
    let (memory, has_two_cores) = match &*env::var("TARGET").unwrap() {
        "thumbv6m-none-eabi" => ("microbit", false),
        "thumbv7m-none-eabi" | "thumbv7em-none-eabihf" => ("mps2", false),
        "thumbv8m.main-none-eabi" => ("an521", true),
        "riscv32imc-unknown-none-elf" => ("virt", false),
        "riscv32imac-unknown-none-elf" => ("virt", true),
        other => panic!("no board has the target {other}: use `cargo xtask firmware`"),
    };
    let output_directory = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    fs::copy(
        format!("memory/{memory}.x"),
        output_directory.join("memory.x"),
    )
    .unwrap();
    println!("cargo::rustc-link-search={}", output_directory.display());
    println!("cargo::rerun-if-changed=memory");
    println!("cargo::rustc-check-cfg=cfg(two_cores)");
    if has_two_cores {
        println!("cargo::rustc-cfg=two_cores");
    }
}
