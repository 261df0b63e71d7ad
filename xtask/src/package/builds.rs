//! Builds the unpacked crate in each supported configuration.

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use super::archive::{Package, TARGET_DIRECTORY};
use crate::board::M4F;

const DEPENDENCIES: [&str; 3] = ["critical-section", "heapless", "portable-atomic"];

pub fn check_dependencies(sh: &Shell, package: &Package) -> Result<()> {
    let manifest = &package.manifest_path;
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    for target in [&host, M4F.target] {
        let tree = cmd!(
            sh,
            "cargo tree --quiet --locked --manifest-path {manifest} --target {target}
                --edges normal,build --prefix depth"
        );
        let tree = tree.read()?;
        // Each line is a depth, a name and a version.
        let (mut direct, mut indirect) = (Vec::new(), Vec::new());
        for word in tree.lines().skip(1).flat_map(|line| line.split(' ').next()) {
            match word.split_at(1) {
                ("1", name) => direct.push(name),
                (_, name) => indirect.push(name),
            }
        }
        ensure!(
            direct == DEPENDENCIES,
            "on {target} the dependencies should be {DEPENDENCIES:?}, not {direct:?}"
        );
        println!("ok: on {target} it needs {direct:?}, and they need {indirect:?}");
    }
    Ok(())
}

pub fn check_features(sh: &Shell, package: &Package) -> Result<()> {
    let sysroot = M4F.get_sysroot_flag(sh)?;
    for (target, features) in list_platforms(package) {
        let flag = target.and(sysroot.as_deref());
        for selected_features in [&[][..], &features].into_iter().chain(features.chunks(1)) {
            create_build_command(sh, package, target, selected_features, flag).run()?;
        }
        let target = target.unwrap_or("the host");
        println!("ok: on {target} it builds with none, each and all of {features:?}");
    }
    Ok(())
}

/// Fails if a unit test needs a file or a dependency that packaging removes.
pub fn check_all_targets(sh: &Shell, package: &Package) -> Result<()> {
    let manifest = &package.manifest_path;
    let check = cmd!(
        sh,
        "cargo check --quiet --locked --manifest-path {manifest} --target-dir {TARGET_DIRECTORY}
            --all-targets --all-features"
    );
    check.quiet().run()?;
    println!("ok: the packaged unit tests compile");
    Ok(())
}

/// Builds the reference as docs.rs does, with rustdoc's unstable feature badges.
pub fn check_reference(sh: &Shell, package: &Package) -> Result<()> {
    let manifest = &package.manifest_path;
    let rustdoc = cmd!(
        sh,
        "cargo rustdoc --quiet --locked --manifest-path {manifest} --target-dir {TARGET_DIRECTORY}
            --all-features -- --cfg docsrs -D warnings"
    );
    rustdoc.quiet().run()?;
    let page = format!("{TARGET_DIRECTORY}/doc/staticpool/backend/struct.FreeRtos.html");
    ensure!(
        sh.read_file(&page)?
            .contains("crate feature <code>freertos</code>"),
        "{page} has no feature badge"
    );
    println!("ok: the reference builds, with feature badges");
    Ok(())
}

/// The host with every feature, and a Cortex-M with those that do not require `std`.
fn list_platforms(package: &Package) -> [(Option<&str>, Vec<&str>); 2] {
    fn needs_std(package: &Package, feature: &str) -> bool {
        let mut implied = package.features.get(feature).into_iter().flatten();
        feature == "std" || implied.any(|other| needs_std(package, other))
    }
    let all = package.features.keys().map(String::as_str);
    let bare = all.clone().filter(|feature| !needs_std(package, feature));
    [(None, all.collect()), (Some(M4F.target), bare.collect())]
}

fn create_build_command<'a>(
    sh: &'a Shell,
    package: &Package,
    target: Option<&str>,
    features: &[&str],
    flag: Option<&str>,
) -> Cmd<'a> {
    let manifest = &package.manifest_path;
    let target = target.map(|target| format!("--target={target}"));
    let features = features.join(",");
    let command = cmd!(
        sh,
        "cargo rustc --quiet --locked --lib --manifest-path {manifest} --target-dir {TARGET_DIRECTORY}
            {target...} --no-default-features --features={features} -- -D warnings"
    );
    let flags = flag.unwrap_or_default();
    command.env("CARGO_ENCODED_RUSTFLAGS", flags).quiet()
}
