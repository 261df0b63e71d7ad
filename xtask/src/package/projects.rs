//! Creates the manual's example projects, and runs them.

use std::{path::Path, time::Duration};

use anyhow::{Result, bail, ensure};
use xshell::{Shell, cmd};

use super::{archive::Package, markdown::Project};
use crate::{board::M3, freertos};

pub const PAGE: &str = "docs/getting-started.md";
/// The section of each project. The last adds its files to the one before it.
pub const HEADINGS: [&str; 3] = ["On the desktop", "On bare metal", "On FreeRTOS"];
const DEPENDENCY: &str = "staticpool = { ";

pub fn check_projects(sh: &Shell, package: &Package, scratch: &Path) -> Result<()> {
    let page = sh.read_file(package.get_root().join(PAGE))?;
    let kernel = freertos::find_kernel(sh)?;
    let sources = [
        ("path", package.get_root().display().to_string()),
        ("git", create_snapshot(sh, &scratch.join("repository"))?),
    ];
    let board_flag = M3.get_sysroot_flag(sh)?;
    let targets = [
        ("host", None),
        ("m3", board_flag.clone()),
        ("m3", board_flag),
    ];
    for (heading, (target, flag)) in HEADINGS.into_iter().zip(targets) {
        let project = Project::from_markdown(&page, heading)?;
        for (kind, location) in &sources {
            let root = scratch.join(format!("project-{target}-{kind}"));
            write_project(sh, &project, &root, &format!("{kind} = {location:?}"))?;
            let cargo = |subcommand| {
                duct::cmd!("cargo", subcommand, "--quiet", "--release")
                    .dir(&root)
                    .env("CARGO_TARGET_DIR", scratch.join("target"))
                    .env(
                        "CARGO_ENCODED_RUSTFLAGS",
                        flag.as_deref().unwrap_or_default(),
                    )
                    .env("FREERTOS_KERNEL", &kernel)
            };
            cargo("build").run()?;
            let output = read_with_timeout(&cargo("run"))?;
            ensure!(
                output == project.expected_output,
                "`{heading}` in {PAGE} does not show what the project prints:\n{output}"
            );
            println!("ok: the project `{heading}` runs, with staticpool by {kind}");
        }
    }
    Ok(())
}

/// Commits the working tree to a new repository, and returns its URL.
fn create_snapshot(sh: &Shell, repository: &Path) -> Result<String> {
    let git = || {
        let git = cmd!(
            sh,
            "git -c user.name=xtask -c user.email= -c commit.gpgsign=false"
        );
        git.env("GIT_DIR", repository).quiet()
    };
    git().args(["init", "--quiet", "--bare"]).run()?;
    git().args(["--work-tree=.", "add", "--all"]).run()?;
    git()
        .args(["--work-tree=.", "commit", "-qm", "Snapshot"])
        .run()?;
    Ok(format!("file://{}", repository.display()))
}

/// The only change to the page's text is the source of the staticpool dependency.
fn write_project(sh: &Shell, project: &Project, root: &Path, source: &str) -> Result<()> {
    for (path, text) in &project.files {
        sh.write_file(root.join(path), text)?;
    }
    let path = root.join("Cargo.toml");
    let manifest = sh.read_file(&path)?;
    ensure!(manifest.contains(DEPENDENCY), "no `{DEPENDENCY}` in {PAGE}");
    let manifest = manifest.replace(DEPENDENCY, &format!("{DEPENDENCY}{source}, "));
    Ok(sh.write_file(path, manifest)?)
}

fn read_with_timeout(program: &duct::Expression) -> Result<String> {
    let child = program.stdin_null().stdout_capture().start()?;
    if child.wait_timeout(Duration::from_secs(60))?.is_none() {
        child.kill()?;
        bail!("the project did not exit within 60 s");
    }
    Ok(String::from_utf8(child.into_output()?.stdout)?)
}
