//! Makes a session's MCP servers fit its agent. Errors name a server and no more, since all else of it may be secret.

use std::ffi::OsStr;
use std::path::Path;

use alwith_api::{Reason, ResponseError};
use serde_json::{Value, json};

use super::state::Agent;
use super::{Config, invalid, refuse};

/// Any other is an extension, for the agent to judge.
const TRANSPORTS: [&str; 4] = ["stdio", "http", "sse", "acp"];

pub(super) fn prepare(config: &Config, agent: &Agent, cwd: &str, servers: &mut [Value]) -> Result<(), ResponseError> {
    if servers.is_empty() {
        return Ok(());
    }
    let offered = Vec::from_iter(TRANSPORTS.into_iter().filter(|transport| takes(agent, transport)));
    for server in servers.iter_mut().filter(|server| server.is_object()) {
        let name = format!("{:.100}", server["name"].as_str().unwrap_or_default());
        let transport = server["type"].as_str().unwrap_or("stdio");
        if TRANSPORTS.contains(&transport) && !offered.contains(&transport) {
            let mut message = format!(
                "{} cannot take the MCP server {name:?}: its type is {transport}, and the agent takes [{}]",
                agent.engine,
                offered.join(", ")
            );
            if transport == "sse" && agent.v2() {
                message += ". Only ACP v1 has sse; acpVersion 1 holds an agent to that";
            }
            return refuse(Reason::Unsupported, message);
        }
        // A v1 agent may yet find the command itself. One of v2 must refuse it.
        if transport == "stdio" && !make_command_absolute(config, agent, cwd, server) && agent.v2() {
            let message =
                format!("the command of the MCP server {name:?} is not on PATH; install it, or give its path");
            return Err(invalid(message));
        }
        shape(server, agent.v2());
    }
    Ok(())
}

/// Every v1 agent takes stdio. So, in practice, does one of v2 that lists no transports at all.
fn takes(agent: &Agent, transport: &str) -> bool {
    let v1 = format!("/agentCapabilities/mcpCapabilities/{transport}");
    (transport == "stdio" && !(agent.v2() && agent.can("", "/capabilities/session/mcp")))
        || agent.can(&v1, &format!("/capabilities/session/mcp/{transport}"))
}

/// ACP wants an absolute path. Tells whether the command, if there is one, is that now.
fn make_command_absolute(config: &Config, agent: &Agent, cwd: &str, server: &mut Value) -> bool {
    let Some(command) = server["command"].as_str().filter(|command| !Path::new(command).is_absolute()) else {
        return true;
    };
    let own_path = server["env"].as_array().into_iter().flatten().rfind(|variable| variable["name"] == "PATH");
    let path = own_path.and_then(|variable| variable["value"].as_str()).map(OsStr::new);
    let Some(found) = (config.find_command)(command, path.or(agent.search_path.as_deref()), cwd) else { return false };
    server["command"] = found.into();
    true
}

/// v2 tags a stdio server and lets lists be left out; v1 does neither.
fn shape(server: &mut Value, v2: bool) {
    let Some(server) = server.as_object_mut() else { return };
    if v2 {
        server.entry("type").or_insert("stdio".into());
        return;
    }
    let lists: &[&str] = match server.get("type").and_then(Value::as_str).unwrap_or("stdio") {
        "stdio" => {
            server.shift_remove("type");
            &["args", "env"]
        }
        "http" | "sse" => &["headers"],
        _ => &[],
    };
    for list in lists {
        server.entry(*list).or_insert(json!([]));
    }
}
