//! Reads the values of flags and arguments that several commands share.

use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// `NAME=VALUE`.
pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it has no =")
}

/// The value of one of an agent's options.
pub fn option(text: &str) -> Value {
    text.parse().map_or_else(|_| text.into(), Value::Bool)
}

/// A time limit, which cannot be none.
pub fn timeout(text: &str) -> Result<Duration, String> {
    let timeout = crate::config::limits::duration(text)?;
    if timeout.as_millis() == 0 { Err("leave the flag out for no limit".into()) } else { Ok(timeout) }
}

/// A prompt, which is read from stdin if it is `-`.
pub fn prompt(argument: &str) -> Result<String> {
    let prompt = match argument {
        "-" => io::read_to_string(io::stdin()).context("cannot read the prompt from stdin")?,
        text => text.to_owned(),
    };
    ensure!(!prompt.trim().is_empty(), "the prompt is empty");
    Ok(prompt)
}

/// The JSON in a file, or on stdin if that is `-`.
pub fn json_file(path: &Path) -> Result<Value> {
    let text = if path == "-" { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(path) };
    let text = text.with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).with_context(|| format!("{} is not JSON", path.display()))
}
