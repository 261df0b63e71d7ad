//! Invalid programs must not build, and the compiler must name the setting to change.
//!
//! Each file in `tests/compile-fail` starts with the text that its errors must contain. Matching only
//! that keeps the test independent of the compiler's version and of `rust-src`.
//!
//! All cases are binaries of one package. Many errors come from const assertions that are evaluated
//! after monomorphization, so the test needs `cargo build`, not `cargo check`.

use std::collections::BTreeMap;
use std::{fs, path::Path, process::Command};

/// Shows that the cases fail because of their own source, not because of the generated package.
const VALID_PROGRAM: &str = "
    static POOL: staticpool::Pool<staticpool::backend::Std, 1, 1> = staticpool::Pool::new();
    fn main() { let words = [0usize; 3]; POOL.execute(move || _ = { words }).unwrap(); }";

#[derive(Default)]
struct BuildResult {
    is_built: bool,
    errors: String,
}

/// Writes a package with no binaries to `project`, and keeps its target directory.
fn create_project(root: &Path, project: &Path) {
    let source_directory = project.join("src");
    if source_directory.exists() {
        fs::remove_dir_all(&source_directory).unwrap();
    }
    fs::create_dir_all(source_directory.join("bin")).unwrap();
    let manifest = format!(
        "package = {{ name = 'cases', edition = '2024' }}\nworkspace = {{}}\n\
         profile.dev = {{ debug = false, incremental = false }}\n\
         dependencies.staticpool = {{ path = {root:?}, features = ['std', 'backlog'] }}\n\
         dependencies.serde = {{ version = '1', default-features = false, features = ['derive'] }}"
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::copy(root.join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
}

/// Returns the result for each target name, and cargo's standard error.
fn build_binaries(project: &Path) -> (BTreeMap<String, BuildResult>, String) {
    let output = Command::new(env!("CARGO"))
        .args(["build", "--bins", "--keep-going", "--target-dir=target"])
        // The short format omits source lines, which could contain the expected text.
        .arg("--message-format=json-diagnostic-short")
        .current_dir(project)
        .output()
        .unwrap();
    let mut results = BTreeMap::<String, BuildResult>::new();
    for line in str::from_utf8(&output.stdout).unwrap().lines() {
        let record: serde_json::Value = serde_json::from_str(line).unwrap();
        let Some(target_name) = record["target"]["name"].as_str() else {
            continue;
        };
        let result = results.entry(target_name.into()).or_default();
        result.is_built |= record["reason"] == "compiler-artifact";
        if record["message"]["level"] == "error" {
            result.errors += record["message"]["rendered"].as_str().unwrap();
        }
    }
    (results, String::from_utf8(output.stderr).unwrap())
}

#[test]
fn invalid_programs_fail_with_expected_errors() {
    let root = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compile-fail");
    create_project(root, &project);
    fs::write(project.join("src/bin/valid_program.rs"), VALID_PROGRAM).unwrap();

    let mut expected_errors = BTreeMap::new();
    for entry in fs::read_dir(root.join("tests/compile-fail")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let source = fs::read_to_string(&path).unwrap();
        let first_line = source.lines().next().unwrap_or_default();
        let Some(expected) = first_line.strip_prefix("// error: ") else {
            panic!("{path:?} must start with `// error: TEXT`");
        };
        fs::write(project.join(format!("src/bin/{name}.rs")), &source).unwrap();
        expected_errors.insert(name, expected.to_owned());
    }
    assert!(
        !expected_errors.is_empty(),
        "tests/compile-fail contains no cases"
    );

    let (mut results, cargo_log) = build_binaries(&project);
    let valid_result = results.remove("valid_program").unwrap_or_default();
    assert!(
        valid_result.is_built,
        "the valid program must build:\n{}{cargo_log}",
        valid_result.errors
    );
    let mut failures = String::new();
    for (name, expected) in expected_errors {
        let BuildResult { is_built, errors } = results.remove(&name).unwrap_or_default();
        if is_built || !errors.contains(&expected) {
            failures += &format!("{name}: expected `{expected}`, is_built = {is_built}\n{errors}");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}
