//! WorkBuddy as a Debian package.
//!
//! Tauri's bundler would put the sidecar in /usr/bin, where it collides with a runtime that is installed on its own.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::{NOTICES, notices};

const PACKAGE: &str = "alwith-workbuddy";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const HOST: &str = "apps/workbuddy/src-tauri";

/// Fails at once on a system that cannot make the package, and not after the build.
pub fn check() -> Result<()> {
    which::which("dpkg-shlibdeps").context("a Debian package needs dpkg-shlibdeps; install dpkg-dev")?;
    Ok(())
}

/// Packs the two executables, and gives the package's path. It is the only package in target/deb.
pub fn pack(sh: &Shell, application: &Path, runtime: &Path) -> Result<PathBuf> {
    check()?;
    sh.remove_path("target/deb")?;
    let stage = sh.create_dir("target/deb")?;
    // dpkg-shlibdeps works only in a source package's layout.
    sh.write_file(stage.join("debian/control"), "")?;
    let root = stage.join("debian").join(PACKAGE);

    // The application finds the runtime beside its own executable.
    let private = sh.create_dir(root.join("usr/lib").join(PACKAGE))?;
    let executables = [private.join("workbuddy"), private.join("alwith-runtime")];
    for (built, packed) in [application, runtime].into_iter().zip(&executables) {
        cmd!(sh, "install --strip {built} {packed}").run()?;
    }
    let bin = sh.create_dir(root.join("usr/bin"))?;
    cmd!(sh, "ln --symbolic ../lib/{PACKAGE}/workbuddy {bin}").run()?;

    let share = root.join("usr/share");
    let copy = |from: &str, to: String| sh.write_file(share.join(to), sh.read_binary_file(from)?);
    copy(&format!("{HOST}/workbuddy.desktop"), format!("applications/{PACKAGE}.desktop"))?;
    copy("apps/workbuddy/public/icon.svg", format!("icons/hicolor/scalable/apps/{PACKAGE}.svg"))?;
    copy("LICENSE", format!("doc/{PACKAGE}/copyright"))?;
    sh.write_file(share.join("doc").join(PACKAGE).join(NOTICES), notices::workbuddy(sh)?)?;

    let control = sh.create_dir(root.join("DEBIAN"))?.join("control");
    let _stage = sh.push_dir(&stage);
    let architecture = cmd!(sh, "dpkg --print-architecture").read()?;
    let libraries = cmd!(sh, "dpkg-shlibdeps --warnings=0 -O {executables...}").read()?;
    let libraries = libraries.strip_prefix("shlibs:Depends=").context("dpkg-shlibdeps names no dependencies")?;
    let usage = cmd!(sh, "du --summarize --block-size=1K {root}").read()?;
    let size = usage.split_whitespace().next().context("du gives no size")?;
    sh.write_file(control, describe(&architecture, libraries, size))?;

    // Whatever the umask was.
    cmd!(sh, "chmod --recursive u=rwX,go=rX {root}").run()?;
    let package = stage.join(format!("{PACKAGE}_{VERSION}_{architecture}.deb"));
    cmd!(sh, "dpkg-deb --root-owner-group -Zgzip -z6 --build {root} {package}").run()?;
    sh.remove_path("debian")?;
    Ok(package)
}

/// The control file. Checkpoints need git, links open through xdg-open, and most agents are installed by npm.
fn describe(architecture: &str, libraries: &str, size: &str) -> String {
    format!(
        "\
Package: {PACKAGE}
Version: {VERSION}
Architecture: {architecture}
Maintainer: The alwith-runtime maintainers <maintainers@alwith.example>
Installed-Size: {size}
Depends: {libraries}
Recommends: ca-certificates, git, xdg-utils
Suggests: nodejs, npm
Section: devel
Priority: optional
Description: desktop application for working with coding agents
 WorkBuddy runs agents that speak the Agent Client Protocol, keeps their
 conversations, and shows, undoes and commits their changes.
 .
 It has its own copy of alwith-runtime, which is not on PATH.
"
    )
}
