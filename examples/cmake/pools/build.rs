//! Copies staticpool's header and FreeRTOS shim to `STATICPOOL_DIRECTORY`, where CMake compiles them.

use std::{env, fs, path::PathBuf};

fn read_path(variable: &str) -> PathBuf {
    let value = env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    value.into()
}

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-env-changed=STATICPOOL_DIRECTORY");
    let output_directory = read_path("STATICPOOL_DIRECTORY");
    let header = read_path("DEP_STATICPOOL_INCLUDE").join("staticpool.h");
    let shim = read_path("DEP_STATICPOOL_FREERTOS_SHIM");
    for (source, name) in [(header, "staticpool.h"), (shim, "staticpool.c")] {
        println!("cargo::rerun-if-changed={}", source.display());
        fs::copy(source, output_directory.join(name))?;
    }
    Ok(())
}
