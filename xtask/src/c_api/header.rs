//! Generates the C header, and compiles it.

use anyhow::{Error, Result, ensure};
use xshell::{Shell, cmd};

const HEADER: &str = "include/staticpool.h";

/// A compiler for the host, and one for a 32-bit target with short enums.
const COMPILERS: [&str; 2] = ["gcc", "arm-none-eabi-gcc"];
const LANGUAGES: [[&str; 2]; 2] = [["-xc", "-std=c11"], ["-xc++", "-std=c++17"]];

fn generate_header(sh: &Shell) -> Result<String> {
    let root = sh.current_dir();
    let config =
        cbindgen::Config::from_file(root.join("xtask/cbindgen.toml")).map_err(Error::msg)?;
    let builder = cbindgen::Builder::new().with_config(config);
    let bindings = builder.with_src(root.join("src/ffi/mod.rs")).generate()?;
    let mut text = Vec::new();
    bindings.write(&mut text);
    Ok(String::from_utf8(text)?)
}

pub fn write_header(sh: &Shell) -> Result<()> {
    sh.write_file(HEADER, generate_header(sh)?)?;
    println!("wrote {HEADER}");
    Ok(())
}

pub fn check_header(sh: &Shell) -> Result<()> {
    ensure!(
        sh.read_file(HEADER)? == generate_header(sh)?,
        "{HEADER} differs from src/ffi: run `cargo xtask c --write-header`"
    );
    for compiler in COMPILERS {
        for language in &LANGUAGES {
            let compile = |prefix: &str| {
                let command = cmd!(
                    sh,
                    "{compiler} {language...} -fsyntax-only -Wall -Wextra -Werror -pedantic -"
                );
                let source = format!("{prefix}\n#include \"{HEADER}\"\n#include \"{HEADER}\"\n");
                command.stdin(source).quiet()
            };
            compile("").run()?;
            let output = compile("#pragma pack(1)").ignore_status().output()?;
            let errors = String::from_utf8(output.stderr)?;
            for name in ["staticpool_work_t", "staticpool_stats_t"] {
                ensure!(
                    errors.contains(&format!("the layout of {name} differs")),
                    "{compiler} {language:?} should reject a packed {name}:\n{errors}"
                );
            }
        }
    }
    println!("ok: {HEADER} is current, and {COMPILERS:?} compile it as C11 and C++17");
    Ok(())
}
