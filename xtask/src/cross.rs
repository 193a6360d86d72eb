//! Type-checks the code for Windows and macOS, which needs their standard libraries but no linker or SDK.

use anyhow::Result;
use xshell::cmd;

use crate::{toolchain, workspace};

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
    let toolchain = toolchain::install(&sh, &directory, &TARGETS.map(|target| format!("rust-std-{target}")))?;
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
