//! Builds and runs the CMake project, and checks the manual's samples against it.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::board::{ClockMode, M3};
use crate::{freertos, image::Image};

const DIRECTORY: &str = "examples/cmake";
pub const CRATE_DIRECTORY: &str = "examples/cmake/pools";
pub const PAGE: &str = "docs/c.md";

/// Returns the language and the text of each fenced block of the page.
fn read_blocks(sh: &Shell) -> Result<Vec<(String, String)>> {
    let page = sh.read_file(PAGE)?;
    let blocks = page.split("```").skip(1).step_by(2).map(|block| {
        let (language, text) = block.split_once('\n').context("a block has one line")?;
        Ok((language.into(), text.into()))
    });
    blocks.collect()
}

/// Each sample must be an excerpt of the project's file in its language.
pub fn check_samples(sh: &Shell) -> Result<()> {
    let trim_lines = |text: &str| Vec::from_iter(text.lines().map(str::trim)).join("\n");
    for (language, sample) in read_blocks(sh)? {
        let file = match &*language {
            "c" => "main.c",
            "rust,ignore" => "pools/src/lib.rs",
            "toml" => "pools/Cargo.toml",
            "sh" | "text" => continue,
            _ => anyhow::bail!("{PAGE} has a sample in `{language}`, which is not checked"),
        };
        let source = sh.read_file(format!("{DIRECTORY}/{file}"))?;
        ensure!(
            trim_lines(&source).contains(&trim_lines(&sample)),
            "this sample of {PAGE} is not in {DIRECTORY}/{file}:\n{sample}"
        );
    }
    println!("ok: the samples of {PAGE} are from {DIRECTORY}");
    Ok(())
}

pub fn run_project(sh: &Shell) -> Result<()> {
    let kernel = freertos::find_kernel(sh)?;
    let build_directory = sh.current_dir().join("target").join(DIRECTORY);
    cmd!(
        sh,
        "cmake --log-level=WARNING -S {DIRECTORY} -B {build_directory} -DFREERTOS_KERNEL={kernel}"
    )
    .quiet()
    .run()
    .context("configuring the project failed; it needs `apt-get install cmake make`")?;
    let rust_flags = M3.get_sysroot_flag(sh)?.into_iter();
    let rust_flags = Vec::from_iter(rust_flags.chain(["-Dwarnings".into()]));
    // Clippy compiles the project's crate, so that its dependencies need no second build for the lints.
    cmd!(sh, "cmake --build {build_directory}")
        .env("CARGO_ENCODED_RUSTFLAGS", rust_flags.join("\x1f"))
        .env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver")
        .quiet()
        .run()?;

    let mut blocks = read_blocks(sh)?.into_iter();
    let (_, documented_output) = blocks
        .find(|(language, _)| language == "text")
        .with_context(|| format!("{PAGE} shows no output"))?;
    for (name, expected_output) in [
        ("firmware", &*documented_output),
        ("test/test_c", "passed in C\n"),
        ("test/test_cpp", "passed in C++\n"),
    ] {
        let image = Image::read(build_directory.join(name))?;
        image.check_layout()?;
        let output = M3.run_image(&image, ClockMode::InstructionCount(6))?;
        ensure!(
            output == expected_output,
            "{name} should print:\n{expected_output}but printed:\n{output}"
        );
        println!(
            "ok: {name} runs on {}, in {} bytes of flash",
            M3.name, image.flash
        );
    }
    Ok(())
}
