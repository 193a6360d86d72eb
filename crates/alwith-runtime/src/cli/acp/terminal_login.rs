//! A login in the editor's terminal. ACP has the editor run its agent's command again, with the arguments of the login
//! method appended, and take exit code 0 for success. Those arguments are meant for the engine.

use std::path::Path;
use std::process::Command;

use alwith_api::Launch;
use anyhow::{Context, Result};

use crate::cli::Exit;
use crate::config::engines::{Engines, Resolved};

pub fn run(name: &str, table: Option<&Path>, args: Vec<String>) -> Result<Exit> {
    let engines = Engines::load(table, &std::env::current_exe()?)?;
    let engine = engines.0.get(name).with_context(|| {
        format!("cannot log in: the engine {name} is not known here; give `acp` the runtime's table with --engines")
    })?;
    let cwd = std::env::current_dir()?;
    let launch = Launch { args: Some(args), ..Launch::new(name).cwd(cwd.to_string_lossy()) };
    let Resolved { argv, env } = engine.resolve(&launch, &cwd)?;
    let status = Command::new(&argv[0]).args(&argv[1..]).env_clear().envs(env).status();
    let status = status.with_context(|| format!("cannot run the login of {name}"))?;
    Ok(if status.success() { Exit::Done } else { Exit::Failed })
}
