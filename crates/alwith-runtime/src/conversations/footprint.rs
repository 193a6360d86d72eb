//! Tells what an agent runs for itself from what a turn has left running. When in doubt, it is the turn's.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::system::scan::{Scan, ScannedProcess};

/// What is part of the name of an MCP server's or a language server's program.
const SERVER_NAMES: [&str; 8] =
    ["mcp", "modelcontextprotocol", "language-server", "langserver", "lsp", "gopls", "rust-analyzer", "clangd"];

/// Programs whose first argument that is no flag says what they really run.
const LAUNCHERS: [&str; 8] = ["node", "bun", "bunx", "deno", "npx", "uvx", "python", "python3"];

/// What an agent had running before its first turn. Most have several processes, and opencode listens on a port.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    /// Each with its start.
    processes: Vec<(u32, u64)>,
    ports: Vec<u16>,
}

impl Footprint {
    pub fn of(scan: &Scan) -> Self {
        Self { processes: scan.processes.iter().map(|it| (it.pid, it.started)).collect(), ports: scan.ports.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.processes.is_empty()
    }

    /// Whether `scan` shows no process and no port of a turn's.
    pub fn explains(&self, scan: &Scan, agent: Option<u32>, mcp_servers: &[Value]) -> bool {
        self.others(scan, agent, mcp_servers).is_empty() && scan.ports.iter().all(|port| self.ports.contains(port))
    }

    /// What `scan` shows besides this, the agent's own process, and the servers that an agent starts when it first needs
    /// them.
    pub fn others<'a>(&self, scan: &'a Scan, agent: Option<u32>, mcp_servers: &[Value]) -> Vec<&'a ScannedProcess> {
        let is_known = |it: &&ScannedProcess| Some(it.pid) == agent || self.processes.contains(&(it.pid, it.started));
        let known = BTreeSet::from_iter(scan.processes.iter().filter(is_known).map(|it| it.pid));
        let mut servers = BTreeSet::new();
        loop {
            let is_server = |it: &&ScannedProcess| {
                let Some(parent) = it.parent.filter(|_| !it.is_detached && Some(it.pid) != agent) else { return false };
                servers.contains(&parent) || (known.contains(&parent) && is_server(&it.command, mcp_servers))
            };
            let found = BTreeSet::from_iter(scan.processes.iter().filter(is_server).map(|it| it.pid));
            if found == servers {
                break;
            }
            servers = found;
        }
        scan.processes.iter().filter(|it| !known.contains(&it.pid) && !servers.contains(&it.pid)).collect()
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path).trim_end_matches(".exe")
}

/// Whether a command line is that of a server which the agent talks to over its stdin.
fn is_server(command: &[String], mcp_servers: &[Value]) -> bool {
    let Some((program, args)) = command.split_first() else { return false };
    let is_given = |server: &Value| {
        let given = server["args"].as_array().map_or(&[][..], Vec::as_slice);
        server["command"].as_str().is_some_and(|it| file_name(it) == file_name(program)) && given.iter().eq(args)
    };
    // npm puts its whole command line in the place of its name.
    let name = match program.strip_prefix("npm exec ") {
        Some(package) => package,
        None if LAUNCHERS.contains(&file_name(program)) => args
            .iter()
            .find(|arg| !arg.starts_with('-'))
            .map_or("", |arg| if arg.starts_with('@') { arg } else { file_name(arg) }),
        None => file_name(program),
    };
    mcp_servers.iter().any(is_given)
        || args.iter().any(|arg| arg == "--stdio")
        || SERVER_NAMES.iter().any(|part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const AGENT: u32 = 10;
    const KEEPER: u32 = 9;

    fn process(pid: u32, parent: u32, command: &str) -> ScannedProcess {
        let command = command.split(' ').map(Into::into).collect();
        ScannedProcess { pid, started: 1, parent: Some(parent), is_detached: false, command }
    }

    /// Whether an agent with one process of its own, 11, has nothing of a turn's when these have joined them.
    fn is_explained(later: impl IntoIterator<Item = ScannedProcess>) -> bool {
        let mut scan =
            Scan { processes: vec![process(AGENT, KEEPER, "mcp-agent"), process(11, AGENT, "cli")], ports: vec![4096] };
        let footprint = Footprint::of(&scan);
        scan.processes.extend(later);
        footprint.explains(&scan, Some(AGENT), &[json!({"command": "/bin/node", "args": ["tools.js"]})])
    }

    #[test]
    fn servers_that_start_late_are_the_agents_own() {
        for command in ["node tools.js", "bun /x/cli.mjs --stdio", "/go/bin/gopls", "npx -y @modelcontextprotocol/x"] {
            assert!(is_explained([process(20, 11, command), process(21, 20, "worker")]), "{command}");
        }
    }

    #[test]
    fn anything_else_is_a_turns() {
        for command in ["sleep 600", "node tools.js watch", "node /mcp/build.js", "bash -c mcp", "cargo test mcp"] {
            assert!(!is_explained([process(20, AGENT, command)]), "{command}");
        }
        assert!(!is_explained([process(20, KEEPER, "gopls")]), "an orphan");
        assert!(!is_explained([process(20, 11, "bash"), process(21, 20, "gopls")]), "a shell's child");
        assert!(!is_explained([
            process(20, 11, "gopls"),
            ScannedProcess { is_detached: true, ..process(21, 20, "x") }
        ]));
    }

    #[test]
    fn an_id_that_is_used_again_is_another_process() {
        let footprint = Footprint::of(&Scan { processes: vec![process(11, AGENT, "cli")], ports: Vec::new() });
        let later =
            Scan { processes: vec![ScannedProcess { started: 2, ..process(11, AGENT, "cli") }], ports: Vec::new() };
        assert!(!footprint.explains(&later, Some(AGENT), &[]));
    }
}
