//! `cargo xtask package`: the crate as it is published.

mod archive;
mod builds;
pub mod manual;
mod markdown;
mod projects;

use anyhow::Result;
use xshell::Shell;

pub fn check_package(sh: &Shell) -> Result<()> {
    // Nothing here is debugged or built twice.
    sh.set_var("CARGO_PROFILE_DEV_DEBUG", "false");
    sh.set_var("CARGO_INCREMENTAL", "0");
    // Outside the checkout, so that nothing can depend on its workspace or its cargo settings.
    let scratch = sh.create_temp_dir()?;
    let package = archive::unpack_package(sh, scratch.path())?;
    builds::check_dependencies(sh, &package)?;
    {
        // Only the reference needs this, but changing it would rebuild the dependencies.
        let _unstable = sh.push_env("RUSTC_BOOTSTRAP", "staticpool");
        builds::check_features(sh, &package)?;
        builds::check_all_targets(sh, &package)?;
        builds::check_reference(sh, &package)?;
    }
    projects::check_projects(sh, &package, scratch.path())
}
