//! Builds what the last stages of the tests need while the earlier ones, which mostly wait, leave a core free.

use std::process::{Child, Command, Stdio};

use anyhow::Result;
use xshell::cmd;

use crate::{released, test, windows, workspace};

pub const TASK: &str = "build-ahead";

/// A process at the lowest priority. Dropping this waits for it.
pub struct Ahead(Option<Child>);

impl Ahead {
    /// Starts the builds of `stages`. Each stage runs its own again, and reports any failure.
    pub fn start(stages: &[&str]) -> Self {
        let spawn = |own| {
            let mut command = Command::new("nice");
            command.args(["-n", "19"]).arg(own).arg(TASK).args(stages);
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        };
        // The file itself may have been replaced by a build since.
        Self(spawn(format!("/proc/{}/exe", std::process::id())).ok())
    }
}

impl Drop for Ahead {
    fn drop(&mut self) {
        if let Some(process) = &mut self.0 {
            let _ = process.wait();
        }
    }
}

/// That process.
pub fn build(stages: &[String]) -> Result<()> {
    let sh = workspace::shell()?;
    for stage in stages {
        let _ = match stage.as_str() {
            "tauri" => test::build_tauri(&sh),
            "windows" => windows::build(&sh),
            "upgrade" => released::build(&sh),
            "packages" => {
                if !test::packs_debug_build() {
                    let _ = crate::dist::build(&sh);
                }
                // The dependencies as `cargo install` wants them, where e2e/packages/project.ts looks for them.
                let install = cmd!(sh, "cargo build --locked --package alwith-runtime --target-dir target/packages");
                install.env("CARGO_BUILD_BUILD_DIR", workspace::target(&sh)).run().map_err(Into::into)
            }
            "lint" => test::clippy(&sh),
            _ => Ok(()),
        };
    }
    Ok(())
}
