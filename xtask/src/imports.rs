//! Checks that each module of `src/` imports only from the modules below it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::Shell;

/// The top-level modules, lowest first. `docs/internals/architecture.md` describes them.
const MODULE_ORDER: &str = "util time error event failure stats timing job node backend policy \
                            config hooks layer spec scheduler executor work lane bind_cell fork handle \
                            task reservation monitor submitter simulation named ffi backlog";

pub fn check_imports(sh: &Shell) -> Result<()> {
    let source_directory = sh.current_dir().join("src");
    for entry in walkdir::WalkDir::new(&source_directory) {
        let path = entry?.into_path();
        if path.is_file() && path != source_directory.join("lib.rs") {
            let relative_path = path.strip_prefix(&source_directory)?;
            check_file(relative_path, &sh.read_file(&path)?)
                .with_context(|| format!("in src/{}", relative_path.display()))?;
        }
    }
    Ok(())
}

/// `path` is relative to `src/`. Every path in the code must start with `crate::` and a module, so
/// that a re-export of `lib.rs` cannot hide an import.
fn check_file(path: &Path, source: &str) -> Result<()> {
    let find_rank = |module: &str| {
        MODULE_ORDER
            .split(' ')
            .position(|other| other == module)
            .with_context(|| format!("`{module}` is not a module in MODULE_ORDER"))
    };
    let module_path = path.with_extension("");
    let module = module_path.iter().next().context("the path is empty")?;
    let module = module.to_string_lossy();
    let rank = find_rank(&module)?;
    let code_lines = source.lines().filter_map(|line| line.split("//").next());
    // A macro's `$crate::` paths are resolved in the user's crate.
    let code = String::from_iter(code_lines).replace("$crate::", "");
    for import in code.split("crate::").skip(1) {
        let imported_module = import.split("::").next().unwrap_or_default();
        ensure!(
            find_rank(imported_module)? <= rank,
            "`{module}` imports `{imported_module}`, which is above it in MODULE_ORDER"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_downward_imports_are_accepted() {
        let is_accepted = |source| check_file(Path::new("node/timer.rs"), source).is_ok();
        assert!(is_accepted("use crate::time::Now; // crate::work::Work"));
        assert!(!is_accepted("use crate::work::Work;"));
        assert!(!is_accepted("use crate::Work;"));
        assert!(!is_accepted("use crate::{time::Now, work::Work};"));
    }
}
