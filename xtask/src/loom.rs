//! `cargo xtask loom`.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use xshell::{Cmd, Shell, cmd};

pub const DIRECTORY: &str = "loom-tests";

/// `cargo SUBCOMMAND` on the models, with loom's primitives in place of the real ones.
pub fn create_cargo_command<'a>(sh: &'a Shell, subcommand: &str) -> Cmd<'a> {
    cmd!(
        sh,
        "cargo {subcommand} --locked --manifest-path {DIRECTORY}/Cargo.toml --target-dir target/loom"
    )
    .env("RUSTFLAGS", "--cfg staticpool_loom")
    .env("RUST_BACKTRACE", "0")
}

pub fn run_models(sh: &Shell, filter: Option<&str>) -> Result<()> {
    Ok(create_cargo_command(sh, "test")
        .arg("--release")
        .args(filter)
        .run()?)
}

#[derive(Deserialize)]
struct Faults {
    fault: Vec<Fault>,
}

#[derive(Deserialize)]
struct Fault {
    name: String,
    #[serde(flatten)]
    edit: Edit,
    also: Option<Edit>,
    model: String,
}

#[derive(Deserialize)]
struct Edit {
    file: String,
    find: String,
    replace: String,
}

/// Injects each fault of `faults.toml` into a copy of the crate, and checks that its model fails.
pub fn run_mutation_tests(sh: &Shell) -> Result<()> {
    let root = sh.current_dir();
    let Faults { fault: faults } = toml::from_str(&sh.read_file("loom-tests/faults.toml")?)?;
    let scratch = root.join("target/faults");
    sh.remove_path(scratch.join("src"))?;
    sh.remove_path(scratch.join(DIRECTORY))?;
    for file in cmd!(sh, "git ls-files --cached --others --exclude-standard")
        .read()?
        .lines()
    {
        if root.join(file).exists() {
            sh.write_file(scratch.join(file), sh.read_binary_file(file)?)?;
        }
    }
    let _in_scratch = sh.push_dir(scratch);

    let mut undetected_count = 0;
    for Fault {
        name,
        edit,
        also,
        model,
    } in &faults
    {
        let edits = || std::iter::once(edit).chain(also);
        for Edit {
            file,
            find,
            replace,
        } in edits()
        {
            let source = sh.read_file(file)?;
            ensure!(
                source.matches(find).count() == 1,
                "\"{name}\" must match exactly once in {file}"
            );
            sh.write_file(file, source.replace(find, replace))?;
        }
        for path in sh.read_dir(format!("{DIRECTORY}/src"))? {
            let original = sh.read_file(root.join(path.strip_prefix(sh.current_dir())?))?;
            sh.write_file(path, disable_other_models(&original, model))?;
        }
        // Unoptimised, since building takes longer than finding the fault.
        let test = || {
            create_cargo_command(sh, "test")
                .env("CARGO_INCREMENTAL", "1")
                .quiet()
                .ignore_status()
        };
        let build = test().arg("--no-run").output()?;
        ensure!(
            build.status.success(),
            "\"{name}\" does not build:\n{}",
            String::from_utf8_lossy(&build.stderr)
        );
        let run = test().args([model, "--", "--nocapture"]).output()?;
        let stderr = String::from_utf8_lossy(&run.stderr);
        match stderr
            .lines()
            .skip_while(|line| !line.contains("panicked at"))
            .nth(1)
        {
            Some(reason) if !run.status.success() => {
                println!("caught: {name}\n    {model}: {reason:.80}")
            }
            _ => {
                println!("MISSED: {name}");
                undetected_count += 1;
            }
        }
        for Edit { file, .. } in edits() {
            sh.write_file(file, sh.read_file(Path::new(&root).join(file))?)?;
        }
    }
    ensure!(
        undetected_count == 0,
        "{undetected_count} of {} faults were missed",
        faults.len()
    );
    println!("all {} faults were caught", faults.len());
    Ok(())
}

/// Removes `#[test]` from each function in `source` whose name does not contain `model`. rustc then
/// generates no code for the pool types of those models, which is most of the build time.
fn disable_other_models(source: &str, model: &str) -> String {
    const ATTRIBUTE: &str = "#[test]";
    let mut parts = source.split(ATTRIBUTE);
    let mut output = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let declaration = part.split('(').next().unwrap_or_default();
        if declaration.contains(model) {
            output += ATTRIBUTE;
        }
        output += part;
    }
    output
}
