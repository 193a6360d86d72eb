//! Type-checks the code for Windows and macOS, which needs their standard libraries but no linker or SDK.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::workspace;

/// A standard library works only with the compiler that built it, so both come from conda-forge, in a version that it
/// has for every target.
const TOOLCHAIN: &str = "1.96.0";

const TARGETS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];

/// The `links` names of the crates that build C. That of ring has its version in it.
const C_LIBRARIES: [&str; 2] = ["zstd", "ring_core_0_17_14_"];

/// Fails on any error or warning for either target.
pub fn run() -> Result<()> {
    let sh = workspace::shell()?;
    if which::which("micromamba").is_err() {
        return workspace::skip("the type checks for Windows and macOS", "micromamba is not on PATH");
    }
    let directory = sh.current_dir().join("target/cross");
    let toolchain = directory.join(format!("rust-{TOOLCHAIN}"));
    install(&sh, &toolchain)?;
    let targets = TARGETS.map(|target| format!("--target={target}"));
    // Bundling SQLite, zstd or ring would need each target's C compiler. These settings take the place of build scripts.
    let unbuilt = TARGETS.iter().flat_map(|target| {
        C_LIBRARIES.map(|library| format!("--config=target.{target}.{library}.rustc-link-lib=['{library}']"))
    });
    // The other crates are the tests and benchmarks, for Linux.
    let crates = ["-palwith-runtime", "-palwith-api", "-palwith-server", "-pxtask"];
    cmd!(sh, "cargo check --locked {crates...} --no-default-features {targets...} {unbuilt...}")
        .env("CARGO_TARGET_DIR", &directory)
        .env("RUSTC", toolchain.join("bin/rustc"))
        .env("RUSTFLAGS", "--deny warnings")
        .run()?;
    Ok(())
}

fn install(sh: &Shell, toolchain: &Path) -> Result<()> {
    let installed = toolchain.join("installed");
    if !sh.path_exists(&installed) {
        let host = cmd!(sh, "rustc --print host-tuple").read()?;
        let libraries =
            TARGETS.into_iter().chain([host.as_str()]).map(|target| format!("rust-std-{target}={TOOLCHAIN}"));
        sh.remove_path(toolchain)?;
        cmd!(
            sh,
            "micromamba create --yes --quiet --no-deps -c conda-forge -p {toolchain} rust={TOOLCHAIN} {libraries...}"
        )
        .run()?;
        sh.write_file(installed, "")?;
    }
    Ok(())
}
