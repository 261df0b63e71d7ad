//! `cargo xtask c`.

mod header;
pub mod project;

use anyhow::Result;
use xshell::Shell;

pub fn check_c_api(sh: &Shell, writes_header: bool) -> Result<()> {
    if writes_header {
        return header::write_header(sh);
    }
    header::check_header(sh)?;
    project::check_samples(sh)?;
    project::run_project(sh)
}
