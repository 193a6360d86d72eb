//! Builds what the last stages of the tests need while the earlier ones, which mostly wait, leave a core free.

use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};

use xshell::Shell;

/// Starts the builds of those of `stages` that have long ones. Each stage runs its own again, and reports any failure.
pub fn build(sh: &Shell, stages: &[&str]) -> JoinHandle<()> {
    let root = sh.current_dir();
    let cargo = |directory: &str, arguments: &str| {
        let mut command = Command::new("nice");
        command.args(["-n", "19", "cargo"]).args(arguments.split(' ')).current_dir(root.join(directory));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let mut commands = Vec::new();
    if stages.contains(&"packages") && !crate::test::packs_debug_build() {
        commands.push(cargo(".", "build --release --locked --package alwith-runtime"));
    }
    if stages.contains(&"tauri") {
        let mut command = cargo("crates/alwith-tauri", "build --locked --workspace --all-targets");
        command.env("CARGO_TARGET_DIR", root.join("target/tauri")).envs(crate::test::WITH_CLIPPY);
        commands.push(command);
    }
    thread::spawn(move || {
        for mut command in commands {
            let _ = command.status();
        }
    })
}
