//! `ps`: lists sessions and agents.

use std::io::{self, Write};

use alwith_api::{AgentInfo, RunState, StoredSession};
use anyhow::Result;
use serde_json::{Value, json};

use super::connect::{self, Listen, Running};
use super::transcript::BOLD;
use super::{Exit, columns, sanitize};

/// A title keeps this many columns even where the others fill the terminal.
const NARROWEST_TITLE: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// Also list the stored sessions that have no agent and want no attention
    #[arg(long, short)]
    all: bool,
    /// Print an array of JSON objects
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Exits).await?;
    let (agents, states, sessions) =
        tokio::try_join!(client.agents(), client.run_states(), connect::sessions(&client))?;
    let mut rows = Vec::new();
    for session in &sessions {
        let state = states.iter().find(|state| state.session_id == session.session_id);
        let agent = agents.iter().find(|agent| Some(&agent.agent_id) == session.agent_id.as_ref());
        if args.all || state.is_some() {
            rows.push(row(Some(session), state, agent));
        }
    }
    let holds_none =
        |agent: &&AgentInfo| sessions.iter().all(|session| session.agent_id.as_ref() != Some(&agent.agent_id));
    rows.extend(agents.iter().filter(holds_none).map(|agent| row(None, None, Some(agent))));
    if args.json {
        writeln!(io::stdout(), "{}", sanitize::json(&rows))?;
    } else {
        print_table(&rows)?;
    }
    Ok(Exit::Done)
}

fn row(session: Option<&StoredSession>, state: Option<&RunState>, agent: Option<&AgentInfo>) -> Value {
    json!({
        "sessionId": session.map(|session| &session.session_id),
        "state": state.map(|state| state.state),
        "interruption": state.and_then(|state| state.interruption.as_ref()),
        "engine": session.map(|session| &session.engine).or(agent.map(|agent| &agent.engine)),
        "agentId": agent.map(|agent| &agent.agent_id),
        "pid": agent.map(|agent| agent.pid),
        "memMb": agent.map(|agent| agent.mem_mb),
        "owner": state.map(|state| &state.owner).filter(|owner| !owner.is_empty()),
        "cwd": session.map(|session| &session.cwd),
        "title": session.map(|session| &session.title).filter(|title| !title.is_empty()),
        "updatedAt": session.map(|session| session.updated_at),
    })
}

fn print_table(rows: &[Value]) -> io::Result<()> {
    let mut table = vec![["SESSION", "STATE", "ENGINE", "AGENT", "PID", "OWNER", "TITLE"].map(String::from)];
    table.extend(rows.iter().map(|row| {
        let state = if row["interruption"].is_null() { &row["state"] } else { &json!("interrupted") };
        let owner = row["owner"].as_str().map(short_owner).into();
        [&row["sessionId"], state, &row["engine"], &row["agentId"], &row["pid"], &owner, &row["title"]].map(|cell| {
            match cell {
                Value::Null => "-".into(),
                Value::String(text) => sanitize::line(text),
                number => number.to_string(),
            }
        })
    }));
    let widths: [usize; 6] = std::array::from_fn(|at| columns::width_for(table.iter().map(|row| &row[at])));
    let taken: usize = widths.iter().map(|width| width + 2).sum();
    let title_width = columns::available().saturating_sub(taken).max(NARROWEST_TITLE);
    let mut style = BOLD;
    for [cells @ .., title] in &table {
        let mut line: String = cells.iter().zip(widths).map(|(cell, width)| columns::fit(cell, width) + "  ").collect();
        line += &columns::cut(title, title_width);
        writeln!(anstream::stdout(), "{style}{}{style:#}", line.trim_end())?;
        style = anstyle::Style::new();
    }
    Ok(())
}

/// An owner's label, or else the start of its connection's id.
fn short_owner(owner: &str) -> &str {
    match owner.strip_prefix("web-") {
        Some(id) => id.split_once(':').map_or(owner.get(..12).unwrap_or(owner), |(_, label)| label),
        None => owner,
    }
}
