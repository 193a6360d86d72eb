//! `cargo xtask dist`: a release build in target/release, and the packages in dist/.

pub mod deb;
mod notices;
mod versions;

use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::workspace;

const NOTICES: &str = "THIRD-PARTY-NOTICES.txt";

/// Builds the two npm packages for this platform, and on Linux the server's archive.
pub fn run() -> Result<()> {
    let sh = workspace::shell()?;
    versions::check(&sh)?;
    build(&sh)?;
    pack(&sh, "release")
}

/// The release builds. They are made apart, so that the server's features add nothing to the runtime's dependencies.
pub fn build(sh: &Shell) -> Result<()> {
    // Otherwise the executable needs VCRUNTIME140.dll, which Windows does not come with.
    let static_c = r#"--config=target.'cfg(target_env = "msvc")'.rustflags=["-Ctarget-feature=+crt-static"]"#;
    cmd!(sh, "cargo build --release --locked --package alwith-runtime {static_c}").run()?;
    if cfg!(target_os = "linux") {
        cmd!(sh, "cargo build --release --locked --package alwith-server").run()?;
    }
    Ok(())
}

/// [`run`], but it packs the debug build that the tests have made.
pub fn run_with_debug_build() -> Result<()> {
    let sh = workspace::shell()?;
    versions::check(&sh)?;
    cmd!(sh, "cargo build --locked --workspace --bins --examples").run()?;
    pack(&sh, "debug")
}

fn pack(sh: &Shell, profile: &str) -> Result<()> {
    workspace::sdk(sh)?;
    let stage = sh.current_dir().join("target/npm");
    sh.remove_path(&stage)?;
    let api = stage_api(sh, &stage)?;
    let runtime = stage_runtime(sh, &stage, profile)?;
    sh.remove_path("dist")?;
    let dist = sh.create_dir("dist")?;
    for package in [api, runtime] {
        let _inside = sh.push_dir(package);
        let tarball = workspace::npm(sh)?.args(["pack", "--loglevel=warn", "--pack-destination"]).arg(&dist).read()?;
        println!("dist/{tarball}");
    }
    if cfg!(target_os = "linux") {
        pack_server(sh, &stage, profile)?;
    }
    Ok(())
}

/// An archive of the server's executable, which holds a runtime too.
fn pack_server(sh: &Shell, stage: &Path, profile: &str) -> Result<()> {
    let name = format!("alwith-server-{}-linux-{}", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let directory = sh.create_dir(stage.join(&name))?;
    sh.copy_file(workspace::executable(sh, profile, "alwith-server"), &directory)?;
    sh.copy_file("LICENSE", &directory)?;
    sh.write_file(directory.join(NOTICES), notices::executable(sh, "alwith-server")?)?;
    cmd!(sh, "tar -C {stage} --owner=0 --group=0 -czf dist/{name}.tar.gz {name}").quiet().run()?;
    println!("dist/{name}.tar.gz");
    Ok(())
}

/// [`run`], and then the desktop application as a Debian package.
pub fn run_with_deb() -> Result<()> {
    deb::check()?;
    run()?;
    let sh = workspace::shell()?;
    workspace::page(&sh)?;
    cmd!(sh, "cargo build --release --locked --package workbuddy")
        .args(["--manifest-path", "crates/alwith-tauri/Cargo.toml", "--target-dir", "target/tauri"])
        .run()?;
    let runtime = workspace::executable(&sh, "release", "alwith-runtime");
    let package = deb::pack(&sh, Path::new("target/tauri/release/workbuddy"), &runtime)?;
    sh.copy_file(&package, "dist")?;
    println!("dist/{}", package.file_name().unwrap_or_default().display());
    Ok(())
}

/// `cargo xtask deb`: packs executables that are already built.
pub fn pack_deb(application: &str, runtime: &str) -> Result<()> {
    let package = deb::pack(&workspace::shell()?, &absolute(application)?, &absolute(runtime)?)?;
    println!("{}", package.display());
    Ok(())
}

fn stage_api(sh: &Shell, stage: &Path) -> Result<PathBuf> {
    let package = stage_package(sh, stage, "api")?;
    // Compiled afresh, because packages/api/dist keeps the output of sources that have since been removed.
    let tsc = ["exec", "--no", "--", "tsc", "--project", "packages/api", "--sourceRoot", "@alwith/api/src", "--outDir"];
    workspace::npm(sh)?.args(tsc).arg(package.join("dist")).run()?;
    let rust = sh.create_dir(package.join("rust"))?;
    sh.copy_file("LICENSE", &rust)?;
    sh.copy_file("crates/alwith-api/Cargo.toml", &rust)?;
    copy_tree(sh, Path::new("crates/alwith-api/src"), &rust.join("src"))?;
    // The manifest names it, and a workspace that has the crate as a member looks for it.
    sh.copy_file("crates/alwith-api/examples/conversation.rs", sh.create_dir(rust.join("examples"))?)?;
    sh.write_file(package.join(NOTICES), notices::api(sh)?)?;
    Ok(package)
}

fn stage_runtime(sh: &Shell, stage: &Path, profile: &str) -> Result<PathBuf> {
    let package = stage_package(sh, stage, "runtime")?;
    sh.copy_file("packages/runtime/launch.js", &package)?;
    let platform = cmd!(sh, "node --print").arg("process.platform + '-' + process.arch").read()?;
    let directory = sh.create_dir(package.join("bin").join(platform))?;
    sh.copy_file(workspace::executable(sh, profile, "alwith-runtime"), directory)?;
    sh.write_file(package.join(NOTICES), notices::executable(sh, "alwith-runtime")?)?;
    Ok(package)
}

/// A directory with what both packages have.
fn stage_package(sh: &Shell, stage: &Path, name: &str) -> Result<PathBuf> {
    let package = sh.create_dir(stage.join(name))?;
    for file in ["LICENSE".into(), format!("packages/{name}/package.json"), format!("packages/{name}/README.md")] {
        sh.copy_file(file, &package)?;
    }
    Ok(package)
}

fn copy_tree(sh: &Shell, from: &Path, to: &Path) -> Result<()> {
    sh.create_dir(to)?;
    for entry in sh.read_dir(from)? {
        let copy = to.join(entry.strip_prefix(sh.current_dir().join(from))?);
        if entry.is_dir() { copy_tree(sh, &entry, &copy)? } else { sh.copy_file(entry, copy)? }
    }
    Ok(())
}

/// The package.json in a directory.
fn manifest(sh: &Shell, directory: &str) -> Result<Value> {
    let path = format!("{directory}/package.json");
    serde_json::from_str(&sh.read_file(&path)?).with_context(|| format!("cannot parse {path}"))
}

/// The crates that `cargo metadata` reports with these flags.
fn crates(sh: &Shell, flags: &[&str]) -> Result<Vec<Value>> {
    let mut metadata: Value = serde_json::from_str(&cmd!(sh, "cargo metadata --format-version 1 {flags...}").read()?)?;
    Ok(serde_json::from_value(metadata["packages"].take())?)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
