//! Creates the `.crate` file, and checks its contents.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

/// The target directory for the package and all its builds.
pub const TARGET_DIRECTORY: &str = "target/packaged";

const MAX_KIB: u64 = 300;

/// The unpacked crate.
#[derive(Deserialize)]
pub struct Package {
    name: String,
    version: String,
    pub manifest_path: PathBuf,
    pub features: BTreeMap<String, Vec<String>>,
}

impl Package {
    fn read_metadata(sh: &Shell, root: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Metadata {
            packages: Vec<Package>,
        }
        let json = cmd!(
            sh,
            "cargo metadata --no-deps --format-version 1 --manifest-path {root}/Cargo.toml"
        );
        let Metadata { packages } = serde_json::from_str(&json.read()?)?;
        let package = packages
            .into_iter()
            .find(|package| package.name == "staticpool");
        package.context("cargo does not list staticpool")
    }

    pub fn get_root(&self) -> PathBuf {
        self.manifest_path.with_file_name("")
    }
}

pub fn unpack_package(sh: &Shell, scratch: &Path) -> Result<Package> {
    let cargo = cmd!(
        sh,
        "cargo package -p staticpool --locked --allow-dirty --color never --target-dir {TARGET_DIRECTORY}"
    );
    let output = cargo.ignore_status().output()?;
    let log = String::from_utf8(output.stderr)?;
    // A download that cargo retries is not a defect of the package.
    let is_warning = |line: &str| line.starts_with("warning") && !line.contains("spurious network");
    ensure!(
        output.status.success() && !log.lines().any(is_warning),
        "cargo package is not clean:\n{log}"
    );

    let Package { name, version, .. } = Package::read_metadata(sh, &sh.current_dir())?;
    let file = format!("{TARGET_DIRECTORY}/package/{name}-{version}.crate");
    let size_kib = sh
        .current_dir()
        .join(&file)
        .metadata()?
        .len()
        .div_ceil(1024);
    ensure!(
        size_kib <= MAX_KIB,
        "{file} has {size_kib} KiB, over {MAX_KIB}"
    );

    cmd!(sh, "tar -xzf {file} -C {scratch}").quiet().run()?;
    let root = scratch.join(format!("{name}-{version}"));
    check_contents(&root)?;
    println!("ok: the package has {size_kib} KiB, of {MAX_KIB} allowed");
    Package::read_metadata(sh, &root)
}

/// Checks the files that no build reads: the licences, the C header, and the pages on setting up C code.
fn check_contents(root: &Path) -> Result<()> {
    for file in [
        "LICENSE-APACHE",
        "LICENSE-MIT",
        "include/staticpool.h",
        "docs/c.md",
        "docs/freertos.md",
    ] {
        ensure!(root.join(file).exists(), "the package lacks {file}");
    }
    Ok(())
}
