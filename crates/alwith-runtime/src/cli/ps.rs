//! `ps`: lists sessions, conversations that have none yet, and agents.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use alwith_api::{AgentInfo, ConversationInfo, ConversationState, ConversationsParams, RunState, StoredSession};
use anyhow::Result;
use serde_json::{Value, json};

use super::connect::{Listen, Running};
use super::filter::{self, Filter, Subject};
use super::{Exit, columns, lookup, sanitize};
use crate::calls;
use crate::core::word;

const STATUSES: [&str; 8] =
    ["starting", "running", "requires_action", "done", "failed", "interrupted", "idle", "asleep"];

const FOLDER_WIDTH: usize = 24;

#[derive(Clone, Copy)]
enum Column {
    Session,
    State,
    Engine,
    Agent,
    Pid,
    Owner,
    Conversation,
    Age,
    Folder,
    Title,
}

impl Column {
    /// The first six keep their places, for scripts that count columns.
    const ALL: [Self; 10] = [
        Self::Session,
        Self::State,
        Self::Engine,
        Self::Agent,
        Self::Pid,
        Self::Owner,
        Self::Conversation,
        Self::Age,
        Self::Folder,
        Self::Title,
    ];
    const NARROW: [Self; 6] = [Self::Conversation, Self::State, Self::Engine, Self::Age, Self::Folder, Self::Title];

    fn heading(self) -> &'static str {
        match self {
            Self::Session => "SESSION",
            Self::State => "STATE",
            Self::Engine => "ENGINE",
            Self::Agent => "AGENT",
            Self::Pid => "PID",
            Self::Owner => "OWNER",
            Self::Conversation => "CONVERSATION",
            Self::Age => "AGE",
            Self::Folder => "FOLDER",
            Self::Title => "TITLE",
        }
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// Also list what has no agent and wants no attention, as any filter does
    #[arg(long, short)]
    all: bool,
    /// Show the session, agent, pid and owner too [default without a terminal]
    #[arg(long)]
    wide: bool,
    /// Print an array of JSON objects
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
    #[command(flatten)]
    filter: Filter,
    /// Only those in this state; may be repeated
    #[arg(long = "state", value_name = "STATE", value_parser = STATUSES, help_heading = "Filters")]
    statuses: Vec<String>,
}

/// What is known of one line of the list.
#[derive(Default)]
struct Row<'a> {
    session: Option<&'a StoredSession>,
    state: Option<&'a RunState>,
    conversation: Option<&'a ConversationInfo>,
    agent: Option<&'a AgentInfo>,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Exits).await?;
    let (agents, states, sessions) = tokio::try_join!(client.agents(), client.run_states(), calls::sessions(&client))?;
    let conversations = lookup::conversations(&client, ConversationsParams::default()).await?;
    let lists_all = args.all || !args.filter.is_empty() || !args.statuses.is_empty();
    let mut rows = join(&sessions, &states, &conversations, &agents);
    rows.retain(|row| {
        let has_status = args.statuses.is_empty() || row.status().is_some_and(|status| args.statuses.contains(&status));
        (lists_all || row.is_current()) && has_status && args.filter.takes(&row.subject())
    });
    if args.json {
        writeln!(io::stdout(), "{}", sanitize::json(&Vec::from_iter(rows.iter().map(Row::json))))?;
    } else {
        let shown: &[Column] = if args.wide || !io::stdout().is_terminal() { &Column::ALL } else { &Column::NARROW };
        let headings = Vec::from_iter(shown.iter().map(|column| column.heading()));
        columns::print_table(&headings, rows.iter().map(|row| shown.iter().map(|column| row.cell(*column)).collect()))?;
    }
    for advice in rows.iter().filter_map(Row::led_conversation).filter_map(super::stop::advice_on_leftovers) {
        writeln!(io::stderr(), "{advice}")?;
    }
    Ok(Exit::Done)
}

/// A row for each session, for each conversation without one, and for each agent without either; newest first.
fn join<'a>(
    sessions: &'a [StoredSession],
    states: &'a [RunState],
    conversations: &'a [ConversationInfo],
    agents: &'a [AgentInfo],
) -> Vec<Row<'a>> {
    let states: HashMap<_, _> = states.iter().map(|state| (&state.session_id, state)).collect();
    let agents_by_id: HashMap<_, _> = agents.iter().map(|agent| (&agent.agent_id, agent)).collect();
    let agent = |id: &Option<String>| agents_by_id.get(id.as_ref()?).copied();
    let homes: HashMap<_, _> =
        conversations.iter().flat_map(|it| it.sessions.iter().map(move |session| (&session.session_id, it))).collect();
    let mut rows = Vec::from_iter(sessions.iter().map(|session| Row {
        session: Some(session),
        state: states.get(&session.session_id).copied(),
        conversation: homes.get(session.parent_session_id.as_ref().unwrap_or(&session.session_id)).copied(),
        agent: agent(&session.agent_id),
    }));
    let listed: HashSet<_> = rows.iter().filter_map(|row| Some(&row.conversation?.conversation_id)).collect();
    for conversation in conversations.iter().filter(|it| !listed.contains(&it.conversation_id)) {
        rows.push(Row { conversation: Some(conversation), agent: agent(&conversation.agent_id), ..Row::default() });
    }
    let listed: HashSet<_> = rows.iter().filter_map(|row| Some(&row.agent?.agent_id)).collect();
    let bare = agents.iter().filter(|agent| !listed.contains(&agent.agent_id));
    rows.extend(bare.map(|agent| Row { agent: Some(agent), ..Row::default() }));
    rows.sort_by_key(|row| Reverse(row.updated_at()));
    rows
}

impl<'a> Row<'a> {
    /// Its conversation, unless that has gone on in another session or this is a subagent's.
    fn led_conversation(&self) -> Option<&'a ConversationInfo> {
        self.conversation
            .filter(|it| self.session.is_none_or(|session| it.session_id.as_ref() == Some(&session.session_id)))
    }

    /// Whether it has an agent or wants attention.
    fn is_current(&self) -> bool {
        let is_awake_or_failed =
            |it: &ConversationInfo| it.state != ConversationState::Asleep || it.failed && self.session.is_none();
        self.state.is_some()
            || self.session.is_none() && self.agent.is_some()
            || self.led_conversation().is_some_and(is_awake_or_failed)
    }

    fn status(&self) -> Option<String> {
        use ConversationState::{RequiresAction, Running, Starting};
        match (self.led_conversation(), self.state) {
            (Some(it), _) if matches!(it.state, Starting | Running | RequiresAction) => Some(word(&it.state)),
            (_, Some(state)) if state.interruption.is_some() => Some("interrupted".into()),
            (Some(it), _) if it.failed => Some("failed".into()),
            (_, Some(state)) => Some(word(&state.state)),
            (conversation, None) => conversation.map(|it| word(&it.state)),
        }
    }

    fn updated_at(&self) -> Option<u64> {
        self.session.map(|it| it.updated_at).or(self.conversation.map(|it| it.updated_at))
    }

    fn subject(&self) -> Subject<'a> {
        let engine = self.session.map(|it| &it.engine).or(self.conversation.map(|it| &it.engine));
        Subject {
            labels: self.conversation.map(|it| &it.labels),
            // The age that `prune` goes by.
            updated_at: self.led_conversation().map(|it| it.updated_at).or(self.updated_at()),
            engine: engine.or(self.agent.map(|it| &it.engine)).map_or("", String::as_str),
            cwd: self.session.map(|it| it.cwd.as_str()).or(self.conversation.map(|it| it.cwd.as_str())),
        }
    }

    fn title(&self) -> Option<&'a str> {
        let titles = [self.session.map(|it| &it.title), self.led_conversation().map(|it| &it.title)];
        titles.into_iter().flatten().map(String::as_str).find(|title| !title.is_empty())
    }

    fn owner(&self) -> Option<&'a str> {
        self.state.map(|state| state.owner.as_str()).filter(|owner| !owner.is_empty())
    }

    fn json(&self) -> Value {
        let Self { session, state, conversation, agent } = *self;
        json!({
            "sessionId": session.map(|it| &it.session_id),
            "state": state.map(|it| it.state),
            "interruption": state.and_then(|it| it.interruption.as_ref()),
            "engine": self.subject().engine,
            "agentId": agent.map(|it| &it.agent_id),
            "pid": agent.map(|it| it.pid),
            "memMb": agent.map(|it| it.mem_mb),
            "owner": self.owner(),
            "cwd": self.subject().cwd,
            "title": self.title(),
            "updatedAt": self.updated_at(),
            "createdAt": session.map(|it| it.created_at).or(conversation.map(|it| it.created_at)),
            "conversationId": conversation.map(|it| &it.conversation_id),
            "key": conversation.and_then(|it| it.key.as_ref()),
            "labels": conversation.map(|it| &it.labels),
            "status": self.status(),
            "waitsFor": self.led_conversation().and_then(|it| it.waits_for),
        })
    }

    fn cell(&self, column: Column) -> String {
        let text = match column {
            Column::Session => self.session.map(|it| it.session_id.clone()),
            Column::State => self.status(),
            Column::Engine => Some(self.subject().engine.to_owned()),
            Column::Agent => self.agent.map(|it| it.agent_id.clone()),
            Column::Pid => self.agent.map(|it| it.pid.to_string()),
            Column::Owner => self.owner().map(|owner| short_owner(owner).to_owned()),
            Column::Conversation => self.name(),
            Column::Age => self.subject().updated_at.map(short_age),
            Column::Folder => self.subject().cwd.map(short_folder),
            Column::Title => self.title().map(str::to_owned),
        };
        text.map_or_else(|| "-".into(), |text| sanitize::line(&text))
    }

    /// What the other commands take for it.
    fn name(&self) -> Option<String> {
        match self.conversation {
            Some(it) => Some(it.key.as_ref().filter(|key| key.len() <= 32).unwrap_or(&it.conversation_id).clone()),
            None => self.session.map(|it| it.session_id.clone()).or(self.agent.map(|it| it.agent_id.clone())),
        }
    }
}

/// An owner's label, or else the start of its connection's id.
fn short_owner(owner: &str) -> &str {
    match owner.strip_prefix("web-") {
        Some(id) => id.split_once(':').map_or(owner.get(..12).unwrap_or(owner), |(_, label)| label),
        None => owner,
    }
}

fn short_age(time: u64) -> String {
    match filter::age(time).as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The end of a path says the most.
fn short_folder(cwd: &str) -> String {
    let in_home =
        std::env::home_dir().and_then(|home| Some(Path::new("~").join(Path::new(cwd).strip_prefix(home).ok()?)));
    columns::cut_start(&in_home.map_or_else(|| cwd.to_owned(), |path| path.display().to_string()), FOLDER_WIDTH)
}
