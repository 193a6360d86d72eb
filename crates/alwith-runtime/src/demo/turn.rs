//! The one turn that the demo agent knows: introduce itself, plan, ask, list the working directory, report.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Flags, write};

const STEPS: [&str; 3] = ["Say hello", "List the working directory", "Report what is there"];
const WORD_PAUSE: Duration = Duration::from_millis(12);
const MOST_LISTED: usize = 50;

/// What the client can tell a running turn.
pub(super) enum Signal {
    Cancel,
    /// The `outcome` of the permission request.
    Answer(Value),
}

struct Cancelled;

pub(super) struct Turn {
    pub id: String,
    pub session_id: String,
    pub cwd: PathBuf,
    pub prompt: String,
    pub first: bool,
    pub flags: Arc<Flags>,
    pub signals: Receiver<Signal>,
}

impl Turn {
    /// Plays the turn and gives its stop reason.
    pub fn run(&self) -> &'static str {
        match self.play() {
            Ok(()) => "end_turn",
            Err(Cancelled) => "cancelled",
        }
    }

    fn play(&self) -> Result<(), Cancelled> {
        let said = excerpt(&self.prompt, 200);
        if self.first && !said.is_empty() {
            self.update(json!({"sessionUpdate": "session_info_update", "title": excerpt(&said, 48)}));
        }
        self.plan(0);
        let introduction = if self.first {
            "Hello! I am the **demo agent**. I need no model and no key: I follow a script, so that you can see \
             a whole turn before you set up a real engine."
        } else {
            "The **demo agent** again, with no model and no key, and so with the same script."
        };
        self.say("hello", &format!("{introduction} You said:\n\n> {said}\n\nLet me look at the working directory."))?;
        self.plan(1);
        let report = self.list()?;
        self.plan(2);
        let farewell = "For real answers, start the `claude`, `codex`, `gemini` or `opencode` engine.";
        self.say("report", &format!("{report}\n\n{farewell}"))?;
        self.plan(3);
        Ok(())
    }

    /// Runs the tool call, and gives what to say about it.
    fn list(&self) -> Result<String, Cancelled> {
        let tool = json!({
            "toolCallId": self.id,
            "title": "List the working directory",
            "kind": "read",
            "status": "pending",
            "locations": [{"path": self.cwd}],
            "rawInput": {"path": self.cwd},
        });
        let mut announcement = tool.clone();
        announcement["sessionUpdate"] = "tool_call".into();
        self.update(announcement);
        if !self.permitted(&tool)? {
            self.finish_tool("failed", "Permission denied.");
            return Ok("You said no, so I have not looked.".into());
        }
        self.update(json!({"sessionUpdate": "tool_call_update", "toolCallId": self.id, "status": "in_progress"}));
        Ok(match self.names() {
            Ok(names) => {
                let mut listing = names[..names.len().min(MOST_LISTED)].join("\n");
                if names.len() > MOST_LISTED {
                    listing += &format!("\n… and {} more", names.len() - MOST_LISTED);
                }
                self.finish_tool("completed", &listing);
                summary(&names)
            }
            Err(error) => {
                self.finish_tool("failed", &error.to_string());
                format!("I could not list {}: {error}.", code(&self.cwd.to_string_lossy()))
            }
        })
    }

    /// The directory's entries in order, folders with a closing slash.
    fn names(&self) -> std::io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in std::fs::read_dir(&self.cwd)? {
            let entry = entry?;
            let slash = if entry.path().is_dir() { "/" } else { "" };
            names.push(format!("{}{slash}", entry.file_name().to_string_lossy()));
        }
        names.sort();
        Ok(names)
    }

    fn permitted(&self, tool: &Value) -> Result<bool, Cancelled> {
        if self.flags.always_allowed.load(Ordering::SeqCst) {
            return Ok(true);
        }
        write(json!({"id": self.id, "method": "session/request_permission", "params": {
            "sessionId": self.session_id,
            "toolCall": tool,
            "options": [
                {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
                {"optionId": "always", "name": "Always allow", "kind": "allow_always"},
                {"optionId": "deny", "name": "Deny", "kind": "reject_once"},
            ],
        }}));
        match self.signals.recv() {
            Ok(Signal::Answer(outcome)) if outcome["outcome"] != "cancelled" => {
                let always = outcome["optionId"] == "always";
                self.flags.always_allowed.store(always, Ordering::SeqCst);
                Ok(always || outcome["optionId"] == "allow")
            }
            _ => Err(Cancelled),
        }
    }

    fn finish_tool(&self, status: &str, output: &str) {
        self.update(json!({
            "sessionUpdate": "tool_call_update",
            "toolCallId": self.id,
            "status": status,
            "content": [{"type": "content", "content": {"type": "text", "text": output}}],
        }));
    }

    fn plan(&self, done: usize) {
        let entries = STEPS.iter().enumerate().map(|(step, content)| {
            let status = match step.cmp(&done) {
                std::cmp::Ordering::Less => "completed",
                std::cmp::Ordering::Equal => "in_progress",
                std::cmp::Ordering::Greater => "pending",
            };
            json!({"content": content, "priority": "medium", "status": status})
        });
        self.update(json!({"sessionUpdate": "plan", "entries": entries.collect::<Vec<_>>()}));
    }

    fn say(&self, part: &str, text: &str) -> Result<(), Cancelled> {
        for word in text.split_inclusive(' ') {
            let pause = if self.flags.instant.load(Ordering::SeqCst) { Duration::ZERO } else { WORD_PAUSE };
            if let Ok(Signal::Cancel) | Err(RecvTimeoutError::Disconnected) = self.signals.recv_timeout(pause) {
                return Err(Cancelled);
            }
            self.update(json!({
                "sessionUpdate": "agent_message_chunk",
                "messageId": format!("{}-{part}", self.id),
                "content": {"type": "text", "text": word},
            }));
        }
        Ok(())
    }

    fn update(&self, update: Value) {
        write(json!({"method": "session/update", "params": {"sessionId": self.session_id, "update": update}}));
    }
}

fn summary(names: &[String]) -> String {
    if names.is_empty() {
        return "The directory is empty.".into();
    }
    let (folders, files): (Vec<_>, Vec<_>) = names.iter().partition(|name| name.ends_with('/'));
    let mut summary = String::from("Here is what I found:\n");
    for (noun, names) in [("folder", folders), ("file", files)] {
        if !names.is_empty() {
            let plural = if names.len() == 1 { "" } else { "s" };
            let examples = names.iter().take(5).map(|name| code(name)).collect::<Vec<_>>().join(", ");
            let more = if names.len() > 5 { ", …" } else { "" };
            summary += &format!("\n- **{} {noun}{plural}**: {examples}{more}", names.len());
        }
    }
    summary
}

/// A Markdown code span, which a name cannot break out of.
fn code(name: &str) -> String {
    format!("`{}`", name.replace(['`', '\n', '\r'], "\u{fffd}"))
}

/// The start of `text`, on one line.
fn excerpt(text: &str, most: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(most) {
        Some((cut, _)) => format!("{}…", line[..cut].trim_end()),
        None => line,
    }
}
