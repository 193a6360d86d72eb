//! The checkout, and the set-up that the tasks share.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use xshell::{Cmd, Shell, cmd};

/// A shell at the root of the repository.
pub fn shell() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("xtask has no parent directory")?);
    Ok(sh)
}

/// Cargo's target directory.
pub fn target(sh: &Shell) -> PathBuf {
    sh.current_dir().join(sh.var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Where Cargo puts an executable of the `debug` or `release` profile.
pub fn executable(sh: &Shell, profile: &str, name: &str) -> PathBuf {
    target(sh).join(profile).join(format!("{name}{EXE_SUFFIX}"))
}

/// An npm command. The lookup is what finds `npm.cmd` on Windows.
pub fn npm(sh: &Shell) -> Result<Cmd<'_>> {
    Ok(sh.cmd(which::which("npm").context("npm is not on PATH; install Node 20 or later")?))
}

/// Finds a program, also where Debian keeps those that a user's PATH does not have.
pub fn system_program(name: &str) -> Option<PathBuf> {
    which::which(name).or_else(|_| which::which(Path::new("/usr/sbin").join(name))).ok()
}

/// Runs `npm` with `args` in `dir`, unless it has already succeeded there for today's content of `manifest`.
pub fn install(sh: &Shell, dir: &str, manifest: &str, args: &[&str]) -> Result<()> {
    let _dir = sh.push_dir(dir);
    let stamp = "node_modules/.installed";
    if sh.read_file(stamp).ok() != Some(sh.read_file(manifest)?) {
        npm(sh)?.args(args).args(["--no-audit", "--no-fund", "--loglevel=error"]).run()?;
        sh.write_file(stamp, sh.read_file(manifest)?)?;
    }
    Ok(())
}

/// Installs the npm packages and builds the TypeScript SDK.
pub fn sdk(sh: &Shell) -> Result<()> {
    install(sh, ".", "package-lock.json", &["install", "--ignore-scripts"])?;
    Ok(npm(sh)?.args(["run", "--silent", "build", "-w", "packages/api"]).run()?)
}

/// Builds the SDK and the reference application's page.
pub fn page(sh: &Shell) -> Result<()> {
    sdk(sh)?;
    Ok(npm(sh)?.args(["run", "--silent", "build", "-w", "apps/workbuddy"]).run()?)
}

/// Builds the runtime for trying out, which is quicker than a release build, and says where it is.
pub fn runtime(sh: &Shell) -> Result<PathBuf> {
    cmd!(sh, "cargo build --workspace --bin alwith-runtime").run()?;
    Ok(executable(sh, "debug", "alwith-runtime"))
}

static SKIPPED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Says that something is left out, which in CI is an error.
pub fn skip(what: &str, why: &str) -> Result<()> {
    if std::env::var_os("CI").is_some() {
        bail!("cannot run {what}: {why}");
    }
    let notice = format!("*** SKIPPED {what}: {why} ***");
    eprintln!("{notice}");
    SKIPPED.lock().unwrap_or_else(PoisonError::into_inner).push(notice);
    Ok(())
}

/// Says again what was left out, where it will be seen.
pub fn repeat_skips() {
    SKIPPED.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|notice| eprintln!("{notice}"));
}
