//! What the user and the agent said in one turn of a history, message by message.

use std::ops::{ControlFlow, Range};

use alwith_api::session::{Engine, Kind, Session, transcript};
use anyhow::Result;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::config::limits::check_values;
use crate::core::entry;
use crate::core::state::SessionRef;
use crate::framing::frame;
use crate::journal::history::{self, Found, Selection};
use crate::logging;

/// Of a longer prompt or answer, this much of its start and this much of its end are indexed. Without a bound, an agent
/// that has run wild would fill the disk a second time, and take minutes to be deleted.
const EACH_END: usize = 128 * 1024;

/// History that is not divided into turns is read in stretches of about this much text.
const STRETCH: usize = 1024 * 1024;

pub struct Speech {
    pub messages: Vec<String>,
    /// The sequence up to which it was read.
    pub end: u64,
}

/// The user's own words in a prompt's content blocks.
pub fn of_prompt(blocks: &[Value]) -> String {
    bounded(&Vec::from_iter(blocks.iter().filter_map(|block| block["text"].as_str()).map(own_words)).join("\n"))
}

fn own_words(text: &str) -> &str {
    transcript::unwrap(text).map_or(text, |(_, own_words)| own_words)
}

fn bounded(text: &str) -> String {
    if text.len() <= 2 * EACH_END {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(EACH_END), text.floor_char_boundary(text.len() - EACH_END));
    format!("{} … {}", &text[..head], &text[tail..])
}

/// Reads `sequences`, in which no further turn begins. `is_turn` says that they are known to be one turn's.
pub fn read(db: &Connection, session: &SessionRef, sequences: Range<u64>, is_turn: bool) -> Speech {
    let mut listener = Listener {
        policy: Engine::named(&session.engine),
        folded: Session::new("", ""),
        prompt: None,
        is_turn,
        bytes: 0,
    };
    let end = listener.read(db, session, sequences.clone()).unwrap_or_else(|error| {
        tracing::error!(session = session.id, cause = logging::cause(&error), "cannot index a part of a session");
        sequences.end
    });
    let mut messages = Vec::from_iter(listener.prompt);
    for turn in listener.folded.items.split_inclusive(|item| item.kind() == Kind::User) {
        let answer = turn.iter().filter(|item| item.kind() == Kind::Assistant).map(|item| item.text());
        messages.push(bounded(&Vec::from_iter(answer).join("\n")));
        messages.extend(turn.last().filter(|it| it.kind() == Kind::User).map(|it| bounded(own_words(&it.text()))));
    }
    Speech { messages, end }
}

struct Listener {
    policy: Engine,
    folded: Session,
    /// The prompt as it was sent. An agent's copy of it may be missing, as when it refuses the prompt.
    prompt: Option<String>,
    is_turn: bool,
    /// How much text has been folded.
    bytes: usize,
}

impl Listener {
    fn read(&mut self, db: &Connection, session: &SessionRef, sequences: Range<u64>) -> Result<u64> {
        let mut stop = sequences.end;
        history::visit(db, &Selection::of(session, sequences.clone()), |found| {
            if self.bytes >= if self.is_turn { EACH_END } else { STRETCH } {
                stop = found.sequence;
                return ControlFlow::Break(());
            }
            self.hear(&found);
            ControlFlow::Continue(())
        })?;
        if !self.is_turn || stop == sequences.end {
            return Ok(stop);
        }
        let (mut tail, mut bytes) = (sequences.end, 0);
        history::visit(db, &Selection { backwards: true, ..Selection::of(session, stop..sequences.end) }, |found| {
            tail = found.sequence;
            if matches!(found.update_kind().as_deref(), Some("agent_message" | "agent_message_chunk")) {
                bytes += text_length(&found.update());
            }
            if bytes < EACH_END { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        history::visit(db, &Selection::of(session, tail..sequences.end), |found| {
            self.hear(&found);
            ControlFlow::Continue(())
        })?;
        Ok(sequences.end)
    }

    fn hear(&mut self, found: &Found) {
        if found.run.label.kind == entry::Kind::Outbound {
            let line = Some(found.line()).filter(|line| check_values("", line).is_ok());
            let request: Value = line.and_then(|line| frame::read(&line)).unwrap_or_default();
            self.prompt = request["params"]["prompt"].as_array().map(|blocks| of_prompt(blocks));
            self.is_turn = true;
            return;
        }
        let update = match found.update_kind().as_deref().unwrap_or_default() {
            "agent_message" | "agent_message_chunk" => text_only(found),
            "user_message" | "user_message_chunk" if self.prompt.is_none() => text_only(found),
            // These end a message that has no id, so that its last word is not joined to the first of the next.
            "tool_call" | "agent_thought" | "agent_thought_chunk" if self.is_in_message() => {
                json!({"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": " "}})
            }
            _ => return,
        };
        self.bytes += text_length(&update);
        self.folded.apply(&update, &self.policy);
    }

    fn is_in_message(&self) -> bool {
        self.folded.items.last().is_some_and(|item| item.kind() != Kind::Thought)
    }
}

/// An update with nothing but the text of its content, so that the fold holds no images.
fn text_only(found: &Found) -> Value {
    let mut update = found.update();
    match update.get_mut("content") {
        Some(Value::Array(blocks)) => blocks.retain(|block| block["type"] == "text"),
        Some(block) if block["type"] != "text" => *block = json!({"type": "text", "text": " "}),
        _ => {}
    }
    update
}

fn text_length(update: &Value) -> usize {
    let content = &update["content"];
    let blocks = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
    blocks.iter().filter_map(|block| block["text"].as_str()).map(str::len).sum()
}
