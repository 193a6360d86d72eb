//! The third-party notices of the two packages.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::{crates, manifest, text};

/// How the files that hold a crate's terms are named.
const LICENCE_FILES: [&str; 6] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE"];

/// The SDK holds nobody else's code, so its dependencies are only named.
pub fn api(sh: &Shell) -> Result<String> {
    let mut notices = String::from(
        "@alwith/api contains no third-party code. npm installs these packages beside it, each with its own licence,\n\
         and Cargo does the same for the crates that rust/Cargo.toml names.\n\n",
    );
    let package = manifest(sh, "packages/api")?;
    for name in package["dependencies"].as_object().context("@alwith/api lists no dependencies")?.keys() {
        let installed = manifest(sh, &format!("node_modules/{name}"))?;
        writeln!(notices, "{name} {} ({})", text(&installed["version"]), text(&installed["license"]))?;
    }
    Ok(notices)
}

/// Every crate that is linked into this platform's executable, then each distinct licence text once.
pub fn runtime(sh: &Shell) -> Result<String> {
    let tree = cmd!(sh, "cargo tree --locked -p alwith-runtime --edges normal,no-proc-macro --prefix none").read()?;
    let linked: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    let mut notices = String::from(
        "alwith-runtime contains SQLite, which is in the public domain; the Rust standard library (MIT OR Apache-2.0,\n\
         copyright the Rust Project Contributors); and these crates.\n\n",
    );
    let mut users = BTreeMap::<String, BTreeSet<String>>::new();
    for package in crates(sh, &["--locked", "--filter-platform", &host])? {
        // `cargo tree` puts a path after each crate of our own, so those never match.
        let name = format!("{} v{}", text(&package["name"]), text(&package["version"]));
        if linked.contains(name.as_str()) {
            writeln!(notices, "{name} ({})", text(&package["license"]))?;
            for licence in licences(sh, &Path::new(text(&package["manifest_path"])).with_file_name(""))? {
                users.entry(licence).or_default().insert(name.clone());
            }
        }
    }
    for (licence, names) in users {
        writeln!(notices, "\n{:=<80}\nFor {}:\n\n{licence}", "", Vec::from_iter(names).join(", "))?;
    }
    Ok(notices)
}

fn licences(sh: &Shell, directory: &Path) -> Result<Vec<String>> {
    let is_licence = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        path.is_file() && LICENCE_FILES.iter().any(|start| name.starts_with(start))
    };
    let files = sh.read_dir(directory)?.into_iter().filter(|path| is_licence(path));
    files.map(|path| Ok(String::from_utf8_lossy(&sh.read_binary_file(path)?).trim_end().to_owned())).collect()
}
