//! Builds the runtime and its tests for Windows, and runs them under Wine.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use crate::{toolchain, workspace};

const TARGET: &str = "x86_64-pc-windows-gnu";
const C_COMPILER: &str = "x86_64-w64-mingw32-gcc";

/// Rust's standard library takes random bytes from `bcryptprimitives.dll`, which Wine 8 lacks.
const RANDOM_BYTES: &str = "
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG length);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T length) {
    return SystemFunction036(buffer, (ULONG)length);
}";

/// The `windows` stage of the tests.
pub fn test(sh: &Shell) -> Result<()> {
    let needed = ["micromamba", C_COMPILER, "wine", "wineserver"];
    if let Some(missing) = needed.iter().find(|name| which::which(name).is_err()) {
        return workspace::skip("the tests for Windows", &format!("they run under Wine, and need {missing} on PATH"));
    }
    build(sh)?;
    // A prefix has a link to `/`, which tools that walk the checkout would follow.
    let scratch = sh.create_temp_dir()?;
    let prefix = scratch.path().join("prefix");
    let _variables = [
        sh.push_env("WINEPREFIX", &prefix),
        sh.push_env("WINEDEBUG", "-all"),
        // Wine is to download nothing, and to add nothing to the desktop's menu.
        sh.push_env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe="),
        sh.push_env("DISPLAY", ""),
        // It names files in the locale's encoding.
        sh.push_env("LC_ALL", "C.UTF-8"),
    ];
    let tested = make_prefix(sh, &prefix).and_then(|()| {
        let agent = directory(sh).join(TARGET).join("debug/scripted-agent.exe");
        let command = cargo(sh, "test")?.args(["--test", "windows"]).env("CARGO_BIN_EXE_scripted-agent", agent);
        Ok(command.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", "wine").run()?)
    });
    // This ends the processes of our prefix alone.
    cmd!(sh, "wineserver --kill").ignore_status().run()?;
    tested
}

pub fn build(sh: &Shell) -> Result<()> {
    // A build in the background may be installing the compiler.
    let lock = File::create(sh.create_dir(directory(sh))?.join("lock"))?;
    lock.lock()?;
    Ok(cargo(sh, "build")?.args(["--bins", "--test", "windows"]).run()?)
}

fn directory(sh: &Shell) -> PathBuf {
    sh.current_dir().join("target/windows")
}

/// No standard library is packaged for the target, so Cargo builds it. Clippy compiles our own crates.
fn cargo<'a>(sh: &'a Shell, command: &str) -> Result<Cmd<'a>> {
    let directory = directory(sh);
    let programs = toolchain::install(sh, &directory, &["rust-src".into()])?.join("bin");
    let cargo = cmd!(sh, "{programs}/cargo {command} --locked -Zbuild-std --target {TARGET} --target-dir {directory}");
    Ok(cargo
        .args(["-palwith-runtime", "-ptestkit"])
        .env("RUSTC", programs.join("rustc"))
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTC_WORKSPACE_WRAPPER", programs.join("clippy-driver"))
        .env("CLIPPY_ARGS", "-Dwarnings"))
}

/// Makes the directory that is Wine's Windows. Wine links it to a home, which is not to be the user's.
fn make_prefix(sh: &Shell, prefix: &Path) -> Result<()> {
    cmd!(sh, "wine wineboot --init").env("HOME", sh.create_dir(prefix.with_file_name("home"))?).run()?;
    let library = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
    if !library.exists() {
        cmd!(sh, "{C_COMPILER} -shared -x c - -o {library}").stdin(RANDOM_BYTES).run()?;
    }
    Ok(())
}
