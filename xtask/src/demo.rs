//! `cargo xtask demo`: runs one turn through the TypeScript SDK.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace;

pub fn run(arguments: &[String]) -> Result<()> {
    let sh = workspace::shell()?;
    workspace::sdk(&sh)?;
    let binary = workspace::runtime(&sh)?;
    // Not through the shell, which would take the terminal away from it.
    let mut demo = Command::new("node");
    demo.arg(sh.current_dir().join("examples/demo.mjs")).arg("--binary").arg(binary).args(arguments);
    ensure!(demo.status().context("cannot run node")?.success(), "the demo did not finish its turn");
    Ok(())
}
