//! What is known of one live agent.

use std::collections::VecDeque;
use std::ffi::OsString;

use alwith_api::{Reason, ResponseError, RuntimeEvent};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Caller, ClientKey, ConversationKey, Listing, Millis};
use crate::framing::frame;
use crate::keeper::protocol::Status;

/// How much of its stderr explains an agent's end.
const LAST_LINES: usize = 20;
const LAST_LINE_BYTES: usize = 1024;

/// Who an agent belongs to, while that client is connected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub client: ClientKey,
    pub label: Option<String>,
}

/// How far `initialize` has come.
#[derive(Debug, Default, Serialize, Deserialize)]
pub enum Handshake {
    #[default]
    NotAsked,
    /// The deadline is gone once it has passed, until somebody waits again.
    Asked {
        deadline: Option<Millis>,
    },
    Done {
        version: u64,
        result: String,
    },
}

/// Why an agent is being stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopCause {
    /// Somebody called `stop`.
    Asked,
    /// Its conversation is falling asleep.
    Sleep,
    RuntimeEnding,
    /// The runtime cannot follow it any more, and so does not read its frames. `fault` says why.
    Untracked,
}

/// A live agent.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Agent {
    pub id: String,
    pub engine: String,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub connection: Option<String>,
    pub started_at: Millis,
    /// Only ever reported; never signalled.
    pub pid: Option<u32>,
    pub owner: Option<Owner>,
    /// Labels those of its entries that belong to no session. An agent that serves several has the first.
    pub conversation: Option<ConversationKey>,
    /// Whether the runtime started it: for that conversation, or for a listing.
    #[serde(default)]
    pub managed: bool,
    /// Whether it has been woken for a session whose history we hold, and has had no prompt yet. Whatever it says of
    /// messages, tools and plans is a replay then.
    #[serde(default)]
    pub is_replaying: bool,
    /// When it last sent such a frame.
    #[serde(skip)]
    pub replayed_at: Option<Millis>,
    /// Whether any of its sessions has had a turn.
    #[serde(default)]
    pub has_worked: bool,
    /// The ACP version to offer.
    pub offer: u8,
    /// The params of `initialize` for version 1, as JSON text, while it may still refuse version 2.
    #[serde(default)]
    pub second_offer: Option<String>,
    pub handshake: Handshake,
    /// Present if it was started only to list its sessions.
    #[serde(default)]
    pub listing: Option<Listing>,
    pub starter: Option<Caller>,
    pub stoppers: Vec<Caller>,
    pub stopping: Option<StopCause>,
    /// The last record of its keeper that was handled.
    pub record: u64,
    /// The last number given to a write, a waiting request or an ACP id.
    pub counter: u64,
    /// How many sessions it has brought up unasked.
    #[serde(default)]
    pub announced_sessions: usize,
    /// Why nothing more can be written to it.
    pub stdin_closed: Option<String>,
    /// What the runtime knows of its end beyond the exit status.
    pub fault: Option<String>,
    pub stderr: VecDeque<String>,
    /// The size of its writes and waiting requests.
    #[serde(skip)]
    pub queued_bytes: usize,
    /// Whether this runtime has reached its keeper.
    #[serde(skip)]
    pub linked: bool,
    #[serde(skip)]
    pub ports: Vec<u16>,
    /// Its PATH, if this runtime started it. No part of an environment is stored.
    #[serde(skip)]
    pub search_path: Option<OsString>,
}

impl Agent {
    /// Whether it speaks ACP v2.
    pub fn v2(&self) -> bool {
        matches!(self.handshake, Handshake::Done { version: 2.., .. })
    }

    pub fn next_number(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub fn is_shaking_hands(&self) -> bool {
        matches!(self.handshake, Handshake::Asked { .. })
    }

    pub fn handshake_result(&self) -> Option<&str> {
        match &self.handshake {
            Handshake::Done { result, .. } => Some(result),
            Handshake::NotAsked | Handshake::Asked { .. } => None,
        }
    }

    /// Whether its handshake has this capability, by its JSON pointer in each version.
    pub fn can(&self, v1: &str, v2: &str) -> bool {
        let result: Value = self.handshake_result().and_then(frame::read).unwrap_or_default();
        let capability = result.pointer(if self.v2() { v2 } else { v1 });
        capability.is_some_and(|value| !matches!(value, Value::Null | Value::Bool(false)))
    }

    /// Whether it can open a stored session without replaying it.
    pub fn can_resume(&self) -> bool {
        self.v2() || self.can("/agentCapabilities/sessionCapabilities/resume", "")
    }

    /// Whether it can replay a stored session.
    pub fn can_load(&self) -> bool {
        self.v2() || self.can("/agentCapabilities/loadSession", "")
    }

    pub fn remember_stderr(&mut self, line: &str) {
        if line.trim().is_empty() {
            return;
        }
        if self.stderr.len() == LAST_LINES {
            self.stderr.pop_front();
        }
        self.stderr.push_back(line[..line.floor_char_boundary(LAST_LINE_BYTES)].to_owned());
    }

    pub fn was_asked_to_stop(&self) -> bool {
        matches!(self.stopping, Some(StopCause::Asked | StopCause::Sleep))
    }

    /// The error of the requests that were open when it ended with `status`.
    pub fn exit_error(&self, status: &Status) -> ResponseError {
        let mut message = format!("agent {} ", self.id);
        if self.was_asked_to_stop() {
            message += "was stopped";
        } else {
            message += &self.describe_exit(status);
        }
        let mut error = ResponseError::refused(Reason::AgentExited, message);
        if let Some(data) = &mut error.data {
            data["stderr"] = Vec::from(self.stderr.clone()).into();
            if self.was_asked_to_stop() {
                data["stopped"] = true.into();
            }
        }
        error
    }

    fn describe_exit(&self, status: &Status) -> String {
        let mut text = match (&status.code, &status.signal) {
            (Some(code), _) => format!("exited with code {code}"),
            (None, Some(signal)) => format!("exited on {signal}"),
            (None, None) => "exited".to_owned(),
        };
        if self.is_shaking_hands() {
            text += " before it answered the handshake";
        }
        if let Some(fault) = &self.fault {
            text += &format!(": {fault}");
        }
        for line in &self.stderr {
            text += &format!("\n{line}");
        }
        text
    }

    /// Its `exit` event, as JSON text.
    pub fn exit_event(&self, Status { code, signal }: Status) -> String {
        let mut stderr = Vec::from(self.stderr.clone());
        // Clients that know nothing of `reason` still show these lines.
        stderr.extend(self.fault.iter().map(|fault| format!("alwith-runtime: {fault}")));
        let reason = self.fault.clone();
        let mut event =
            json!(RuntimeEvent::Exit { agent_id: self.id.clone(), code, signal, stderr, reason, position: None });
        // The released Rust type has no room for this field.
        if self.was_asked_to_stop() {
            event["stopped"] = true.into();
        }
        event.to_string()
    }
}
