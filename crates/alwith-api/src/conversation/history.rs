//! Reads some turns of a conversation, with the subagents that they show.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Conversation, FollowOptions};
use crate::client::HISTORY_PAGE;
use crate::client::routes::Route;
use crate::session::transcript;
use crate::{
    ConversationHistory, ConversationHistoryParams, HistoryEntry, HistoryPart, Reason, ResponseError, parse_json,
};

/// How many turns one request asks for at most.
const PAGE: u64 = 1_000;

pub(super) struct History {
    /// The conversation's own sessions, oldest first. A session may have several parts.
    pub parts: Vec<HistoryPart>,
    pub subagents: Vec<HistoryPart>,
    /// Leads to the turns before these.
    pub cursor: Option<String>,
    /// Whether retention has removed the conversation's beginning.
    pub removed: bool,
}

impl History {
    /// Reads the last turns before `cursor`. The subagents that are not `known` are added to `route` before they are
    /// read, so that none of their frames falls in between.
    pub async fn read(
        conversation: &Conversation,
        route: &Route,
        options: &FollowOptions,
        cursor: Option<String>,
        mut known: HashSet<String>,
    ) -> Result<Self, ResponseError> {
        let ConversationHistory { parts, cursor, removed } = read_parts(conversation, None, options, cursor).await?;
        // A subagent's turns begin and end in its parent's frames, and the compact form would join chunks across those.
        let whole = FollowOptions { turns: u64::MAX, compact: false, ..options.clone() };
        known.extend(parts.iter().map(|part| part.session_id.clone()));
        let mut announced: Vec<_> = parts.iter().flat_map(announced_in).collect();
        let mut subagents = Vec::new();
        while let Some(session_id) = announced.pop() {
            if !known.insert(session_id.clone()) {
                continue;
            }
            route.add_session(&session_id);
            match read_parts(conversation, Some(session_id), &whole, None).await {
                Ok(ConversationHistory { parts, .. }) => {
                    announced.extend(parts.iter().flat_map(announced_in));
                    subagents.extend(parts);
                }
                // An agent may name a session that the runtime keeps nothing of.
                Err(error) if error.reason() == Some(Reason::NoSession) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self { parts, subagents, cursor, removed })
    }

    /// When its first entry was stored, or 0 if it has none.
    pub fn since(&self) -> u64 {
        self.parts.iter().flat_map(|part| part.entries.first()).map(|entry| entry.recorded_at).min().unwrap_or(0)
    }

    /// All entries in the order in which they came, since a parent's frames also say when its subagents begin and end.
    pub fn entries(&self) -> Vec<(&HistoryPart, &HistoryEntry)> {
        let mut entries = Vec::new();
        for part in self.parts.iter().chain(&self.subagents) {
            let mut position = 0;
            for entry in &part.entries {
                position = position.max(entry.position.unwrap_or(0));
                entries.push((position, part, entry));
            }
        }
        if !self.subagents.is_empty() {
            entries.sort_by_key(|(position, ..)| *position);
        }
        entries.into_iter().map(|(_, part, entry)| (part, entry)).collect()
    }
}

async fn read_parts(
    conversation: &Conversation,
    session_id: Option<String>,
    options: &FollowOptions,
    mut cursor: Option<String>,
) -> Result<ConversationHistory, ResponseError> {
    let client = &conversation.client;
    let mut turns = options.turns.max(1);
    let mut parts = Vec::new();
    loop {
        let conversation_id = conversation.id().to_owned();
        let asked = turns.min(PAGE);
        let params = ConversationHistoryParams {
            conversation_id,
            session_id: session_id.clone(),
            turns: Some(asked),
            cursor,
            compact: Some(options.compact),
            max_inline: options.max_inline,
        };
        let mut page = client.repeat(|| client.conversation_history(params.clone())).await?;
        for part in &mut page.parts {
            complete(conversation, part).await?;
        }
        parts.splice(0..0, page.parts);
        cursor = page.cursor;
        turns -= asked;
        if turns == 0 || cursor.is_none() {
            return Ok(ConversationHistory { parts, cursor, removed: page.removed });
        }
    }
}

/// Reads what did not fit into the page, and leaves transcripts out.
async fn complete(conversation: &Conversation, part: &mut HistoryPart) -> Result<(), ResponseError> {
    let client = &conversation.client;
    while part.next < part.end {
        let read = || {
            client.session_events(&part.session_id).with(|params| {
                params.epoch = Some(part.epoch);
                params.after_sequence = part.next.checked_sub(1).map(u64::cast_signed);
                params.limit = Some((part.end - part.next).min(HISTORY_PAGE));
                params.include_answered = Some(true);
            })
        };
        let mut entries = client.repeat(read).await?;
        entries.retain(|entry| entry.sequence < part.end);
        part.next = entries.last().map_or(part.end, |last| last.sequence + 1);
        part.entries.extend(entries);
    }
    for entry in part.entries.iter_mut().filter(|entry| entry.line.contains("user_message")) {
        if let Some(update) = update_in(entry) {
            let params = json!({"sessionId": part.session_id, "update": without_transcript(update)});
            entry.line = json!({"method": "session/update", "params": params}).to_string();
        }
    }
    Ok(())
}

/// Whether a content block or a tool's raw output is a link in the place of something large, which
/// [`Conversation::fetch_content`] reads by its `uri`.
pub fn is_deferred(value: &Value) -> bool {
    value["type"] == "resource_link" && value["_meta"]["alwith"]["deferred"] == true
}

fn announced_in(part: &HistoryPart) -> impl Iterator<Item = String> {
    let entries = part.entries.iter().filter(|entry| entry.line.contains("subagent_update"));
    entries.filter_map(|entry| Some(subagent_in(&update_in(entry)?)?.to_owned()))
}

/// The session of the subagent that an update tells of.
pub(super) fn subagent_in(update: &Value) -> Option<&str> {
    update["sessionId"].as_str().filter(|_| update["sessionUpdate"] == "subagent_update")
}

pub(super) fn update_in(entry: &HistoryEntry) -> Option<Value> {
    let mut frame: Value = parse_json(&entry.line).ok()?;
    let is_update = frame["method"] == "session/update";
    frame.pointer_mut("/params/update").map(Value::take).filter(|update| is_update && update.is_object())
}

/// An update less the transcript that a switch put in front of a prompt, since the history shows those turns already.
pub(super) fn without_transcript(mut update: Value) -> Option<Value> {
    let first = match update["sessionUpdate"].as_str() {
        Some("user_message") => "/content/0/text",
        Some("user_message_chunk") => "/content/text",
        _ => return Some(update),
    };
    let Some((_, rest)) = update.pointer(first).and_then(Value::as_str).and_then(transcript::unwrap) else {
        return Some(update);
    };
    match rest.to_owned() {
        rest if rest.is_empty() => drop(update["content"].as_array_mut()?.remove(0)),
        rest => *update.pointer_mut(first)? = rest.into(),
    }
    Some(update)
}
