//! Has npm or uv install one exact version of a package into a directory of ours.
//!
//! Both go by the user's own settings for mirrors, proxies and certificates.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use alwith_api::InstallStep;
use alwith_api::process::HideConsoleExt;
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{Progress, TICK, TIMEOUT, archive};
use crate::config::environment::inherited;
use crate::system::processes::{self, TAG_VARIABLE};

/// How much of a package manager's output is quoted when it fails.
const LAST_WORDS: u64 = 2000;

/// One version of a package, and the program that installs it.
pub struct Package {
    installer: PathBuf,
    name: String,
    /// The name and the version, as that program takes them.
    requirement: String,
}

/// Whether `text` is a name that nobody could take for a flag, a path or a URL.
fn is_name(text: &str) -> bool {
    let is_plain = |char: char| char.is_ascii_alphanumeric() || "._-".contains(char);
    text.starts_with(|char: char| char.is_ascii_alphanumeric()) && text.chars().all(is_plain)
}

impl Package {
    /// Reads `name@version`. Without a version, or with `latest`, it has the entry's.
    pub fn of_npm(text: &str, entry_version: &str) -> Result<Self> {
        let (name, version) = text.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((text, "latest"));
        let version = if version == "latest" { entry_version } else { version };
        let is_named = match name.strip_prefix('@').and_then(|scoped| scoped.split_once('/')) {
            Some((scope, name)) => is_name(scope) && is_name(name),
            None => is_name(name),
        };
        let is_exact = semver::Version::parse(version).is_ok();
        ensure!(is_named && is_exact, "{text:.100} is not a package's name with an exact version");
        let installer = which::which("npm").ok().context("npm is not on PATH; install Node.js, which brings it")?;
        Ok(Self { installer, name: name.into(), requirement: format!("{name}@{version}") })
    }

    /// Reads `name==version` or `name@version`, with any `[extras]`. The version defaults as for npm.
    pub fn of_uv(text: &str, entry_version: &str) -> Result<Self> {
        let (wanted, version) = text.split_once("==").or_else(|| text.split_once('@')).unwrap_or((text, "latest"));
        let version = if version == "latest" { entry_version } else { version };
        let (name, extras) = wanted.strip_suffix(']').and_then(|it| it.split_once('[')).unzip();
        let name = name.unwrap_or(wanted);
        let is_named = is_name(name) && extras.is_none_or(|extras| extras.split(',').all(is_name));
        let is_exact =
            version.starts_with(|char: char| char.is_ascii_digit()) && version.split(['+', '!']).all(is_name);
        ensure!(is_named && is_exact, "{text:.100} is not a package's name with an exact version");
        let installer = which::which("uv").ok().context("uv is not on PATH; see https://docs.astral.sh/uv/")?;
        Ok(Self { installer, name: name.into(), requirement: format!("{wanted}=={version}") })
    }

    fn command(&self, files: &Path, tag: &str) -> Command {
        let mut command = Command::new(&self.installer);
        command.hide_console().current_dir(files).env_clear().envs(inherited(files, None)).env(TAG_VARIABLE, tag);
        command
    }

    /// The executable that `npx` or `uvx` would run: the one named like the package, or the only one.
    fn choose<'a>(&self, executables: &[&'a str]) -> Result<&'a str> {
        let own = self.name.rsplit('/').next().unwrap_or_default();
        match (executables.iter().find(|name| name.eq_ignore_ascii_case(own)), executables) {
            (Some(name), _) | (None, [name]) => Ok(name),
            (None, []) => bail!("{} has no executable", self.requirement),
            (None, _) => bail!("{} has no executable {own}, but {}", self.requirement, executables.join(", ")),
        }
    }
}

/// Installs into `files`, and gives the executable's path in it.
pub fn install_with_npm(package: &Package, files: &Path, tag: &str, progress: &mut Progress) -> Result<PathBuf> {
    fs::write(files.join("package.json"), r#"{"private": true}"#)?;
    let mut command = package.command(files, tag);
    command.args(["install", "--global=false", "--save-exact", "--bin-links", "--include=optional"]);
    command.args(["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error", "--prefix"]).arg(files);
    command.arg(&package.requirement);
    run("npm", command, files, tag, progress)?;

    let manifest = fs::read(files.join("node_modules").join(&package.name).join("package.json"));
    let manifest: Value = serde_json::from_slice(&manifest.context("npm has not installed the package")?)?;
    let mut executables = match &manifest["bin"] {
        Value::String(_) => Vec::from_iter(package.name.rsplit('/').next()),
        Value::Object(bins) => Vec::from_iter(bins.keys().map(String::as_str)),
        _ => Vec::new(),
    };
    let scripts = BTreeSet::from_iter(executables.iter().map(|name| manifest["bin"][name].as_str()));
    if scripts.len() == 1 {
        executables.truncate(1);
    }
    let suffix = if cfg!(windows) { ".cmd" } else { "" };
    archive::path_inside(&format!("node_modules/.bin/{}{suffix}", package.choose(&executables)?))
}

/// Installs into `files`, and gives the executable's path in it.
pub fn install_with_uv(package: &Package, files: &Path, tag: &str, progress: &mut Progress) -> Result<PathBuf> {
    let mut command = package.command(files, tag);
    command.args(["tool", "install", "--no-progress", "--color=never", &package.requirement]);
    command.env("UV_TOOL_DIR", files.join("tools")).env("UV_TOOL_BIN_DIR", files.join("bin"));
    run("uv", command, files, tag, progress)?;

    let suffix = std::env::consts::EXE_SUFFIX;
    let entries = fs::read_dir(files.join("bin")).context("uv has installed no executable")?.flatten();
    let names = Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
    let executables = Vec::from_iter(names.iter().filter_map(|name| name.strip_suffix(suffix)));
    Ok(Path::new("bin").join(format!("{}{suffix}", package.choose(&executables)?)))
}

/// Runs a package manager to its end, and leaves none of its processes if it is broken off.
fn run(name: &str, mut command: Command, files: &Path, tag: &str, progress: &mut Progress) -> Result<()> {
    progress.step(InstallStep::Installing)?;
    let mut output = tempfile::tempfile_in(files)?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
    let mut child = command.spawn().with_context(|| format!("cannot run {name}"))?;
    let started = Instant::now();
    let mut wait = || loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        progress.check()?;
        ensure!(started.elapsed() < TIMEOUT, "{name} did not end in {}", humantime::format_duration(TIMEOUT));
        std::thread::sleep(TICK);
    };
    let status = wait().inspect_err(|_| {
        processes::sweep(tag);
        let _ = child.kill();
        let _ = child.wait();
    })?;
    if status.success() {
        return Ok(());
    }
    let mut words = Vec::new();
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(LAST_WORDS)))?;
    output.take(LAST_WORDS).read_to_end(&mut words)?;
    bail!("{name} ended with {status}:\n{}", String::from_utf8_lossy(&words).trim())
}
