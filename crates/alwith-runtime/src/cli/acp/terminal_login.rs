//! A login in the editor's terminal. ACP has the editor run its agent's command again, with the arguments of the login
//! method appended, and take exit code 0 for success. Those arguments are meant for the engine.

use std::path::Path;
use std::process::Command;

use alwith_api::Launch;
use anyhow::{Context, Result};

use crate::cli::Exit;
use crate::config::engines::{Engines, Resolved};
use crate::config::offer::Offer;

pub fn run(name: &str, table: Option<&Path>, args: Vec<String>) -> Result<Exit> {
    // The runtime may offer the installed engines beside its table.
    let engines = Offer::new(Engines::load(table, &std::env::current_exe()?)?, Engines::is_fixed(table), true);
    engines.acp_version(name).with_context(|| {
        format!("cannot log in: the engine {name} is not known here; give `acp` the runtime's table with --engines")
    })?;
    let (engine, _in_use) = engines.open(name)?;
    let cwd = std::env::current_dir()?;
    let launch = Launch { args: Some(args), ..Launch::new(name).cwd(cwd.to_string_lossy()) };
    let Resolved { argv, env } = engine.resolve(&launch, &cwd)?;
    let status = Command::new(&argv[0]).args(&argv[1..]).env_clear().envs(env).status();
    let status = status.with_context(|| format!("cannot run the login of {name}"))?;
    Ok(if status.success() { Exit::Done } else { Exit::Failed })
}
