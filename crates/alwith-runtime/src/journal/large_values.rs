//! Large images and outputs in a history. A client may be given a link in the place of each, and fetch it when wanted.

use std::ops::ControlFlow;

use alwith_api::{ConversationContentParams, Reason, ResponseError};
use serde_json::{Value, json};

use super::conversation_reads::existing;
use super::history::{self, END, Selection};
use super::{Reader, rows};
use crate::config::limits::check_values;
use crate::core::state::{ConversationKey, SessionRef};
use crate::core::{Outcome, invalid};
use crate::framing::frame;

const SCHEME: &str = "alwith:";

/// How much of a text its link shows.
const PREVIEW_CHARS: usize = 2000;

/// The entry that a value is in.
pub struct Origin<'a> {
    pub session: &'a SessionRef,
    pub sequence: u64,
}

/// `line` with a link for each value of over `limit` bytes; `None` if it has none.
pub fn with_links(line: &str, limit: usize, origin: &Origin) -> Option<String> {
    let mut frame: Value = frame::read(Some(line).filter(|_| line.len() > limit && check_values("", line).is_ok())?)?;
    let mut has_changed = false;
    for pointer in places(&frame) {
        let Some(value) = frame.pointer_mut(&pointer) else { continue };
        let size = value.to_string().len();
        if size > limit {
            let SessionRef { id, epoch, .. } = origin.session;
            *value = link(value, size, format!("{SCHEME}{epoch}:{}:{pointer}:{id}", origin.sequence));
            has_changed = true;
        }
    }
    has_changed.then(|| frame.to_string())
}

/// Where a frame has values that may be left out: what a tool has put out, and whatever in a message is no text.
fn places(frame: &Value) -> Vec<String> {
    let list = |pointer: &str| {
        let length = frame.pointer(pointer).and_then(Value::as_array).map_or(0, Vec::len);
        Vec::from_iter((0..length).map(|index| format!("{pointer}/{index}")))
    };
    let update = &frame["params"]["update"];
    let mut content = list("/params/update/content");
    content.extend(update["content"].is_object().then(|| "/params/update/content".to_owned()));
    if update["toolCallId"].is_string() {
        let outputs = content.into_iter().map(|entry| entry + "/content");
        return outputs.chain(["/params/update/rawOutput".to_owned()]).collect();
    }
    content.extend(list("/params/prompt"));
    content.retain(|pointer| frame.pointer(pointer).is_some_and(|block| block["type"] != "text"));
    content
}

/// An ACP `resource_link`, so that an application which knows nothing of this still shows something.
fn link(value: &Value, size: usize, uri: String) -> Value {
    let name = value["type"].as_str().filter(|name| name.len() < 32).unwrap_or("output");
    let mut link = json!({"type": "resource_link", "uri": uri, "name": name, "size": size, "_meta": {"alwith": {"deferred": true}}});
    if let Some(mime_type) = value["mimeType"].as_str() {
        link["mimeType"] = format!("{mime_type:.256}").into();
    }
    if let Some(text) = value["text"].as_str().or(value.as_str()) {
        link["description"] = format!("{text:.PREVIEW_CHARS$}").into();
    }
    link
}

fn parse(uri: &str) -> Option<(SessionRef, u64, &str)> {
    let mut parts = uri.strip_prefix(SCHEME)?.splitn(4, ':');
    let epoch = parts.next()?.parse().ok()?;
    let sequence = parts.next()?.parse().ok().filter(|sequence| *sequence < END)?;
    let pointer = parts.next()?;
    Some((SessionRef { id: parts.next()?.to_owned(), epoch, engine: String::new() }, sequence, pointer))
}

impl Reader {
    /// The result of `conversationContent`.
    pub fn content(&self, key: ConversationKey, params: &ConversationContentParams) -> Outcome {
        let bad = || invalid("bad params for conversationContent: uri: expected that of a link in conversationHistory");
        let (session, sequence, pointer) = parse(&params.uri).ok_or_else(bad)?;
        self.read(|db| {
            let is_listed = existing(db, key, &params.conversation_id)?.sessions.iter().any(|it| it.id == session.id);
            let mut value = None;
            if is_listed || rows::session(db, &session.id)?.is_some_and(|it| it.conversation == key) {
                history::visit(db, &Selection::of(&session, sequence..sequence + 1), |found| {
                    let line = Some(found.line()).filter(|line| check_values("", line).is_ok());
                    let frame: Option<Value> = line.and_then(|line| frame::read(&line));
                    value = frame.and_then(|frame| Some(frame.pointer(pointer)?.to_string()));
                    ControlFlow::Break(())
                })?;
            }
            let message = "the conversation has no such content; retention may have removed it";
            Ok(value.ok_or_else(|| ResponseError::refused(Reason::NoContent, message))?)
        })
    }
}
