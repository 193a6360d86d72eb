//! Every crate and package has the one version.

use anyhow::{Result, ensure};
use xshell::Shell;

use super::{crates, manifest, text};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Fails with the first manifest whose version is not the workspace's.
pub fn check(sh: &Shell) -> Result<()> {
    let mut versions = Vec::new();
    for directory in [".", "packages/api", "packages/runtime"] {
        versions.push((format!("{directory}/package.json"), manifest(sh, directory)?["version"].clone()));
    }
    for workspace in ["Cargo.toml", "crates/alwith-tauri/Cargo.toml"] {
        for package in crates(sh, &["--no-deps", "--manifest-path", workspace])? {
            versions.push((text(&package["manifest_path"]).to_owned(), package["version"].clone()));
        }
    }
    for (path, version) in versions {
        ensure!(version == VERSION, "{path} has the version {version}, and the workspace has {VERSION}");
    }
    Ok(())
}
