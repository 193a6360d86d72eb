//! The third-party notices of the packages.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::{crates, manifest, text};
use crate::workspace;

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

const STANDARD_LIBRARY: &str =
    "the Rust standard library (MIT OR Apache-2.0,\ncopyright the Rust Project Contributors)";

/// Every crate that is linked into this platform's executable.
pub fn executable(sh: &Shell, name: &str) -> Result<String> {
    let parts = linked_crates(sh, "Cargo.toml", name)?;
    let list = list(sh, parts)?;
    Ok(format!(
        "{name} contains SQLite, which is in the public domain; {STANDARD_LIBRARY}; and these crates.\n\n{list}"
    ))
}

/// The crates of the desktop application and of its sidecar, and the npm packages of its page.
pub fn workbuddy(sh: &Shell) -> Result<String> {
    let mut parts = linked_crates(sh, "Cargo.toml", "alwith-runtime")?;
    parts.extend(linked_crates(sh, "crates/alwith-tauri/Cargo.toml", "workbuddy")?);
    parts.extend(page_packages(sh)?);
    let list = list(sh, parts)?;
    Ok(format!(
        "WorkBuddy contains SQLite, which is in the public domain; {STANDARD_LIBRARY}; and code or fonts of these crates \
         and npm packages.\nThe source of each is on crates.io or npm, under this name and version.\n\n{list}"
    ))
}

/// Somebody else's crate or npm package.
struct Part {
    licence: String,
    directory: PathBuf,
}

/// By name and version.
type Parts = BTreeMap<String, Part>;

fn part(package: &Value, directory: PathBuf) -> (String, Part) {
    let name = format!("{} v{}", text(&package["name"]), text(&package["version"]));
    (name, Part { licence: text(&package["license"]).into(), directory })
}

fn linked_crates(sh: &Shell, manifest: &str, package: &str) -> Result<Parts> {
    let tree = cmd!(sh, "cargo tree --locked --manifest-path {manifest} -p {package}")
        .args(["--edges", "normal,no-proc-macro", "--prefix", "none"])
        .read()?;
    // `cargo tree` puts a path after each crate of our own, so those never match.
    let linked: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    let all = crates(sh, &["--locked", "--manifest-path", manifest, "--filter-platform", &host])?;
    let parts = all.iter().map(|each| part(each, Path::new(text(&each["manifest_path"])).with_file_name("")));
    Ok(parts.filter(|(name, _)| linked.contains(name.as_str())).collect())
}

fn page_packages(sh: &Shell) -> Result<Parts> {
    let listed =
        workspace::npm(sh)?.args(["ls", "--all", "--omit=dev", "--parseable", "-w", "apps/workbuddy"]).read()?;
    let mut parts = Vec::new();
    for directory in listed.lines() {
        // Our own packages are links to their sources.
        if directory.contains("node_modules") && !Path::new(directory).is_symlink() {
            parts.push(part(&manifest(sh, directory)?, directory.into()));
        }
    }
    Ok(Parts::from_iter(parts))
}

/// Names each part, then gives each distinct licence text once.
fn list(sh: &Shell, parts: Parts) -> Result<String> {
    let mut notices = String::new();
    let mut users = BTreeMap::<String, BTreeSet<String>>::new();
    for (name, Part { licence, directory }) in parts {
        writeln!(notices, "{name} ({licence})")?;
        for terms in licences(sh, &directory)? {
            users.entry(terms).or_default().insert(name.clone());
        }
    }
    for (terms, names) in users {
        writeln!(notices, "\n{:=<80}\nFor {}:\n\n{terms}", "", Vec::from_iter(names).join(", "))?;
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
