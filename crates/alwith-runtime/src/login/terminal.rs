//! A login in a pseudo-terminal: its command, and the passing on of what is shown and typed.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use alwith_api::{LoginStep, Reason, ResponseError};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc::{Receiver, Sender};

use super::process::{Process, Program};
use crate::config::environment::find_command;
use crate::keeper::login::Order;

/// What to run for `method`. ACP appends to the engine's own command; the older convention names a whole one.
pub fn program(mut program: Program, method: &Value) -> Result<Program, ResponseError> {
    let whole = &method["_meta"]["terminal-auth"];
    // Mistral Vibe gives both the same `args`. They begin with its own script, and so fit only the whole command.
    let begins_with_path = method["args"][0].as_str().is_some_and(|first| Path::new(first).is_absolute());
    let is_appended = method["type"] == "terminal" && !(begins_with_path && method["args"] == whole["args"]);
    let recipe = if is_appended { method } else { whole };
    let command = &mut program.command;
    command.env.entry("TERM".into()).or_insert("xterm-256color".into());
    // A map in v1, and a list in v2.
    let mapped = recipe["env"].as_object().into_iter().flatten().map(|(name, value)| (Some(name.as_str()), value));
    let listed = recipe["env"].as_array().into_iter().flatten().map(|it| (it["name"].as_str(), &it["value"]));
    for (name, value) in mapped.chain(listed) {
        if let (Some(name), Some(value)) = (name, value.as_str()) {
            command.env.insert(name.into(), value.into());
        }
    }
    if !is_appended {
        let name = recipe["command"].as_str().unwrap_or_default();
        command.argv.truncate(1);
        // An agent names itself as if it were on PATH, which it need not be.
        if Path::new(&command.argv[0]).file_stem() != Some(OsStr::new(name)) {
            let path = command.env.get(OsStr::new("PATH")).map(OsString::as_os_str);
            command.argv[0] = find_command(name, path, &program.cwd.to_string_lossy()).ok_or_else(|| {
                let message = format!("the login of {} runs {name:?}, which is not on PATH", program.engine);
                ResponseError::refused(Reason::SpawnFailed, message)
            })?;
        }
    }
    command.argv.extend(recipe["args"].as_array().into_iter().flatten().filter_map(Value::as_str).map(Into::into));
    Ok(program)
}

/// Passes output and orders on until the output ends. A client that does not read holds the program up.
pub async fn relay(process: &mut Process, orders: &mut Receiver<Order>, steps: &Sender<LoginStep>) {
    let mut bytes = Vec::new();
    loop {
        bytes.reserve(16 * 1024);
        let next = async { (steps.reserve().await, process.output.read_buf(&mut bytes).await) };
        tokio::select! {
            Some(order) = orders.recv() => process.order(&order).await,
            next = next => {
                let (Ok(room), Ok(1..)) = next else { return };
                room.send(LoginStep { output: Some(take_text(&mut bytes)), ..LoginStep::default() });
            }
        }
    }
}

/// Takes the text out of `bytes`, and leaves a character that has not arrived whole.
pub fn take_text(bytes: &mut Vec<u8>) -> String {
    let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let unfinished = if str::from_utf8(tail).is_err_and(|error| error.error_len().is_none()) { tail.len() } else { 0 };
    let whole = Vec::from_iter(bytes.drain(..bytes.len() - unfinished));
    String::from_utf8_lossy(&whole).into_owned()
}
