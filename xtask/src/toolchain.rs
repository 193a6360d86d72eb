//! A compiler for other systems. A standard library works only with the compiler that built it, so both come from
//! conda-forge.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

/// One that conda-forge has for every target.
const VERSION: &str = "1.96.0";

/// Installs it below `directory` with these further packages, unless that has been done, and says where it is.
pub fn install(sh: &Shell, directory: &Path, packages: &[String]) -> Result<PathBuf> {
    let toolchain = directory.join(format!("rust-{VERSION}"));
    let installed = toolchain.join("installed");
    if !sh.path_exists(&installed) {
        let host = cmd!(sh, "rustc --print host-tuple").read()?;
        let own = ["rust".into(), format!("rust-std-{host}")];
        let packages = own.iter().chain(packages).map(|name| format!("{name}={VERSION}"));
        sh.remove_path(&toolchain)?;
        cmd!(sh, "micromamba create --yes --quiet --no-deps -c conda-forge -p {toolchain} {packages...}").run()?;
        sh.write_file(installed, "")?;
    }
    Ok(toolchain)
}
