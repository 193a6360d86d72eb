//! `cargo xtask app`: builds WorkBuddy, serves it from a runtime, and opens it in a browser.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::workspace;

pub fn run(arguments: &[String]) -> Result<()> {
    let (no_open, flags): (Vec<_>, Vec<_>) = arguments.iter().partition(|argument| *argument == "--no-open");
    let sh = workspace::shell()?;
    workspace::page(&sh)?;
    let state = std::env::var_os("ALWITH_RUNTIME_JOURNAL").map(PathBuf::from).or_else(default_state);
    let state = state.context("there is no home directory; set ALWITH_RUNTIME_JOURNAL")?;
    let mut runtime = Command::new(workspace::runtime(&sh)?)
        .args(["--listen", "ws://", "--ui"])
        .arg(sh.current_dir().join("apps/workbuddy/dist"))
        .args(flags)
        .env("ALWITH_RUNTIME_JOURNAL", &state)
        .env("ALWITH_RUNTIME_PARENT_PID", std::process::id().to_string())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut stdout = BufReader::new(runtime.stdout.take().context("the runtime has no stdout")?);
    ensure!(stdout.read_line(&mut String::new())? > 0, "the runtime did not start");

    let endpoint = sh.read_file(std::path::absolute(state)?.join("endpoint.json"));
    let endpoint: Value =
        serde_json::from_str(&endpoint.context("name the state directory in ALWITH_RUNTIME_JOURNAL")?)?;
    let field = |name: &str| endpoint[name].as_str().with_context(|| format!("endpoint.json has no {name}"));
    let cwd = std::env::current_dir()?;
    show(field("url")?, &[("token", field("token")?), ("cwd", &cwd.to_string_lossy())], no_open.is_empty());
    ensure!(runtime.wait()?.success(), "the runtime failed");
    Ok(())
}

/// Prints WorkBuddy's address at the WebSocket `url`, and perhaps opens it.
pub fn show(url: &str, fragment: &[(&str, &str)], opens: bool) {
    let fields =
        fragment.iter().map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)));
    let page = format!("{}/#{}", url.replacen("ws", "http", 1), Vec::from_iter(fields).join("&"));
    println!("WorkBuddy is at {page}\nCtrl-C ends it, and its agents.");
    if opens && let Err(error) = open::that_detached(&page) {
        eprintln!("cannot open a browser ({error}); open that address yourself");
    }
}

/// The runtime's own default, where the command line looks for it too.
fn default_state() -> Option<PathBuf> {
    Some(directories::BaseDirs::new()?.data_local_dir().join("alwith-runtime"))
}
