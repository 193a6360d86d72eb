//! The choices that depend on the engine or the application, and ready answers for the known engines.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use super::fields::{flagged, meta_field};
use super::{Meta, Tool};

/// The choices that depend on the engine or the application. The defaults are those of [`Plain`].
pub trait Policy {
    /// What a tool update's `content` does to the former.
    fn tool_content(&self) -> Output {
        Output::Replace
    }

    /// How an item's `_meta` accumulates.
    fn meta(&self) -> MetaMerge {
        MetaMerge::Deep
    }

    /// Whether to read the terminals that v1 agents report in a tool's `_meta`, and what `terminal_output` then does
    /// to the output so far. `terminal_output_delta` always appends.
    fn terminal_meta(&self) -> Option<Output> {
        None
    }

    /// The id of the tool that this one ran under.
    fn parent_of<'a>(&self, _tool: ToolRef<'a>) -> Option<&'a str> {
        None
    }

    /// Whether the tool stays open when its turn ends.
    fn outlives_turn(&self, _tool: ToolRef<'_>) -> bool {
        false
    }

    /// Whether to leave an update out altogether.
    fn ignores(&self, _update: &Value) -> bool {
        false
    }

    /// The clock, in epoch milliseconds.
    fn now(&self) -> u64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
    }
}

/// A tool, as a [`Policy`] is asked about it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ToolRef<'a> {
    /// Its `toolCallId`.
    pub id: &'a str,
    /// Its fields.
    pub tool: &'a Tool,
    /// Its `_meta`.
    pub meta: Option<&'a Meta>,
}

/// What new output does to the old.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Output {
    /// It takes its place.
    Replace,
    /// It follows it.
    Append,
}

/// How an item's `_meta` accumulates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MetaMerge {
    /// Objects merge at every depth.
    Deep,
    /// ACP v2's rule: a key's value is replaced whole, and a chunk's `_meta` is not kept.
    TopLevel,
}

/// No policy: tools are flat, none outlives its turn, and content replaces.
#[derive(Debug, Clone, Copy, Default)]
pub struct Plain;

impl Policy for Plain {}

/// The policy for an engine.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// claude-agent-acp.
    Claude,
    /// codex-acp.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// opencode.
    Opencode,
    /// The conventions that belong to no one engine.
    #[default]
    Other,
}

impl Engine {
    /// The engine whose name is part of `name`, as in `claude-v1`.
    pub fn named(name: &str) -> Self {
        let name = name.to_lowercase();
        [("claude", Self::Claude), ("codex", Self::Codex), ("gemini", Self::Gemini), ("opencode", Self::Opencode)]
            .into_iter()
            .find_map(|(known, engine)| name.contains(known).then_some(engine))
            .unwrap_or_default()
    }
}

impl Policy for Engine {
    fn terminal_meta(&self) -> Option<Output> {
        Some(if *self == Self::Claude { Output::Replace } else { Output::Append })
    }

    fn parent_of<'a>(&self, tool: ToolRef<'a>) -> Option<&'a str> {
        meta_field(tool.meta, "claudeCode", "parentToolUseId").filter(|_| *self == Self::Claude)?.as_str()
    }

    fn outlives_turn(&self, tool: ToolRef<'_>) -> bool {
        flagged(tool.meta, "runInBackground")
    }

    /// Gemini replays its preamble, and a mark for each tool's result, as if the user had written them.
    fn ignores(&self, update: &Value) -> bool {
        *self == Self::Gemini
            && update["sessionUpdate"] == "user_message_chunk"
            && update["content"]["type"] == "text"
            && update["content"]["text"].as_str().is_some_and(|text| {
                (text.starts_with("<session_context>") && text.ends_with("</session_context>"))
                    || (text.starts_with("[Function Response: ") && text.ends_with(']') && !text.contains('\n'))
            })
    }
}
