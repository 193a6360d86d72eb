//! The compact form of a history: chunks joined, and what a later update replaces left out. Under [`Plain`] and every
//! [`Engine`](super::Engine) it folds to the same session as the whole history, whatever came before it.
//!
//! An update is changed only in favour of a later one for the same thing, and only if nothing between the two can
//! notice: the end of a turn reads what its tools hold, and after a tool's end its id may be used again.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::content::plain;
use super::fold::Fold;
use super::{Meta, Plain, Session, ToolStatus};

/// A frame of the compact form, with whatever the caller keeps beside it.
pub struct Kept<T> {
    /// What was given with the frame. A joined chunk has that of its first.
    pub tag: T,
    /// The frame.
    pub line: String,
}

enum Slot<T> {
    Settled(Kept<T>),
    /// A frame that a later one may change.
    Open(Box<Open<T>>),
    Gone,
}

struct Open<T> {
    tag: T,
    frame: Value,
    /// The frame as it came, until it is changed.
    line: Option<String>,
    /// About its length as text.
    size: usize,
    /// Whether it may be what made its item, and so gave that its place and time.
    is_first: bool,
}

impl<T> Open<T> {
    fn update(&mut self) -> &mut Meta {
        self.frame["params"]["update"].as_object_mut().expect("only updates are kept open")
    }
}

/// What an update is about, and those of its fields whose new value takes the place of the old.
struct Subject {
    key: (&'static str, String),
    replaced: &'static [&'static str],
    /// Whether the update is still well formed without them.
    is_patch: bool,
}

fn subject(variant: &str, update: &Meta) -> Option<Subject> {
    let (kind, id, replaced, is_patch): (_, _, &[&str], _) = match variant {
        "tool_call" | "tool_call_update" => {
            ("tool", update.get("toolCallId"), &["content", "rawOutput", "rawInput", "title", "locations"], true)
        }
        "terminal_update" => ("terminal", update.get("terminalId"), &["output"], true),
        "agent_message" => ("message", update.get("messageId"), &["content"], true),
        "agent_thought" => ("thought", update.get("messageId"), &["content"], true),
        "plan_update" => ("plan", update.get("plan")?.get("planId"), &["plan"], false),
        "plan" => ("nameless plan", None, &["entries"], false),
        "usage_update" => ("usage", None, &["used", "size", "cost"], false),
        "available_commands_update" => ("commands", None, &["availableCommands"], false),
        _ => return None,
    };
    Some(Subject { key: (kind, id.and_then(Value::as_str).unwrap_or_default().to_owned()), replaced, is_patch })
}

fn ends_tool(update: &Meta) -> bool {
    let status = update.get("status").and_then(|status| serde_json::from_value::<ToolStatus>(status.clone()).ok());
    status.is_some_and(|status| status.is_final())
}

/// The terminals that a tool's update also writes to. That may go by its `rawInput`.
fn reported_terminals(update: &Meta) -> impl Iterator<Item = &str> {
    let reports = update.get("_meta").and_then(Value::as_object).into_iter().flat_map(Meta::values);
    reports.filter_map(|report| report["terminal_id"].as_str())
}

/// Makes the compact form of frames that are given in order.
pub struct Compactor<T> {
    slots: Vec<Slot<T>>,
    /// The last update of each thing, as long as a later one may replace it.
    latest: HashMap<(&'static str, String), usize>,
    /// The last frame, if it is a chunk that the next may join.
    chunk: Option<usize>,
    /// The terminals that have been written to in this turn. Whether one is new depends on what the tools hold.
    terminals: HashSet<String>,
    size: usize,
}

impl<T> Default for Compactor<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), latest: HashMap::new(), chunk: None, terminals: HashSet::new(), size: 0 }
    }
}

impl<T> Compactor<T> {
    /// About how many bytes the frames so far come to.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Adds a frame that is not read: one to the agent, or one that is too large to read.
    pub fn push_unread(&mut self, tag: T, line: String) {
        self.settle_all();
        self.terminals.clear();
        self.keep(tag, line);
    }

    /// Adds a frame from the agent.
    pub fn push(&mut self, tag: T, line: String) {
        let Ok(frame) = serde_json::from_str::<Value>(&line) else { return self.push_unread(tag, line) };
        let update = &frame["params"]["update"];
        let variant = match frame["method"].as_str() {
            Some("session/update") => Fold::new(&mut Session::default(), &Plain).update(update),
            _ => None,
        };
        let (Some(variant), Some(update)) = (variant, update.as_object()) else {
            // On its own it changes nothing, but it may find something to change in a session.
            return if update["sessionUpdate"] == "plan_removed" {
                self.push_unread(tag, line)
            } else {
                self.keep(tag, line)
            };
        };
        for terminal in reported_terminals(update).chain(update.get("terminalId").and_then(Value::as_str)) {
            if self.terminals.insert(terminal.to_owned()) {
                self.settle_all();
            }
        }
        let subject = subject(variant, update);
        match (variant, subject) {
            ("state_update" | "user_message" | "user_message_chunk" | "replay_complete", _) => {
                self.push_unread(tag, line);
            }
            ("agent_message_chunk" | "agent_thought_chunk", _) if !self.join(update) => {
                let has_text = update.get("content").and_then(plain).is_some_and(|text| !text.is_empty());
                let slot = self.open(tag, frame, line, true);
                self.chunk = Some(slot);
                if !has_text {
                    self.settle_chunk();
                }
            }
            ("agent_message_chunk" | "agent_thought_chunk", _) => {}
            (_, Some(subject)) => {
                let former = self.latest.remove(&subject.key);
                let goes_on = former.filter(|_| variant != "tool_call");
                if let Some(former) = goes_on {
                    self.replace(former, update, &subject);
                }
                if let Some(former) = former {
                    self.settle(former);
                }
                if ends_tool(update) {
                    return self.keep(tag, line);
                }
                let slot = self.open(tag, frame, line, goes_on.is_none());
                self.latest.insert(subject.key, slot);
            }
            _ => self.keep(tag, line),
        }
    }

    /// The frames that are left, in order.
    pub fn finish(mut self) -> impl Iterator<Item = Kept<T>> {
        self.settle_all();
        self.slots.into_iter().filter_map(|slot| if let Slot::Settled(kept) = slot { Some(kept) } else { None })
    }

    fn keep(&mut self, tag: T, line: String) {
        self.settle_chunk();
        self.size += line.len();
        self.slots.push(Slot::Settled(Kept { tag, line }));
    }

    fn open(&mut self, tag: T, frame: Value, line: String, is_first: bool) -> usize {
        self.settle_chunk();
        self.size += line.len();
        self.slots.push(Slot::Open(Box::new(Open { tag, frame, size: line.len(), line: Some(line), is_first })));
        self.slots.len() - 1
    }

    fn settle(&mut self, slot: usize) {
        if let Slot::Open(open) = std::mem::replace(&mut self.slots[slot], Slot::Gone) {
            let line = open.line.unwrap_or_else(|| open.frame.to_string());
            self.size = self.size - open.size + line.len();
            self.slots[slot] = Slot::Settled(Kept { tag: open.tag, line });
        }
    }

    fn settle_chunk(&mut self) {
        if let Some(slot) = self.chunk.take() {
            self.settle(slot);
        }
    }

    fn settle_all(&mut self) {
        self.settle_chunk();
        for slot in std::mem::take(&mut self.latest).into_values() {
            self.settle(slot);
        }
    }

    /// Adds a chunk's text to the chunk before it, if the two differ in nothing else.
    fn join(&mut self, update: &Meta) -> bool {
        let Some(Slot::Open(open)) = self.chunk.map(|slot| &mut self.slots[slot]) else { return false };
        let Some(more) = update.get("content").and_then(plain) else { return false };
        let former = open.update();
        let is_alike = former.len() == update.len()
            && update.iter().all(|(name, value)| name == "content" || former.get(name) == Some(value));
        let Some(Value::String(text)) = former["content"].get_mut("text").filter(|_| is_alike) else { return false };
        text.push_str(more);
        open.line = None;
        open.size += more.len();
        self.size += more.len();
        true
    }

    /// Takes out of the update in `slot` what `later` replaces, and drops it if the rest says nothing of its own.
    fn replace(&mut self, slot: usize, later: &Meta, subject: &Subject) {
        let Slot::Open(open) = &mut self.slots[slot] else { return };
        let is_first = open.is_first;
        let former = open.update();
        let reports_terminal = reported_terminals(former).next().is_some();
        let is_replaced = |name: &str| {
            subject.replaced.contains(&name)
                && later.get(name).is_some_and(|value| !value.is_null())
                && !(reports_terminal && name == "rawInput")
        };
        let is_covered = former.iter().all(|(name, value)| is_replaced(name) || later.get(name) == Some(value));
        if is_covered && !is_first && !reports_terminal {
            self.size -= open.size;
            self.slots[slot] = Slot::Gone;
        } else if subject.is_patch && former.keys().any(|name| is_replaced(name)) {
            former.retain(|name, _| !is_replaced(name));
            open.line = None;
        }
    }
}
