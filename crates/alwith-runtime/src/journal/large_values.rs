//! Large images and outputs in a history. A client may be given a link in the place of each, and fetch it when wanted.

use std::ops::ControlFlow;

use alwith_api::{ConversationContentParams, Reason, ResponseError};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::abridged::{self, Abridged};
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
const _: () = assert!(4 * PREVIEW_CHARS < abridged::KEPT);

/// The entry that a value is in.
pub struct Origin<'a> {
    pub session: &'a SessionRef,
    pub sequence: u64,
}

/// The parts of a frame that may be large. They stay slices of its text, which tells where they lie.
#[derive(Deserialize)]
struct Call<'a> {
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    prompt: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    update: Option<Fields<'a>>,
}

/// What is looked at in an update, in an entry of a tool's content, or in a block.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields<'a> {
    #[serde(borrow)]
    tool_call_id: Option<&'a RawValue>,
    content: Option<&'a RawValue>,
    raw_output: Option<&'a RawValue>,
    r#type: Option<&'a RawValue>,
    mime_type: Option<&'a RawValue>,
    text: Option<&'a RawValue>,
}

impl<'a> Fields<'a> {
    /// None is set unless `value` is an object.
    fn of(value: &'a RawValue) -> Self {
        let object = Some(value.get()).filter(|json| json.starts_with('{'));
        object.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }
}

/// A value in a frame, and its JSON pointer.
struct Place<'a> {
    pointer: String,
    value: &'a RawValue,
    /// A message's text is always shown, and a tool's need not be.
    is_output: bool,
}

/// `line` with a link for each value of over `limit` bytes; `None` if it has none.
pub fn with_links(line: &str, limit: usize, origin: &Origin) -> Option<String> {
    if line.len() <= limit {
        return None;
    }
    let abridged = Abridged::of(line);
    check_values("", &abridged.text).ok()?;
    let Call { params } = serde_json::from_str(&abridged.text).ok()?;
    let mut places = places(params);
    places.sort_by_key(|place| place.value.get().as_ptr());
    let SessionRef { id, epoch, .. } = origin.session;
    let (mut linked, mut copied) = (String::new(), 0);
    for Place { pointer, value, is_output } in places {
        let range = abridged.range_of(value.get());
        if range.len() <= limit {
            continue;
        }
        let fields = Fields::of(value);
        if is_output || string(fields.r#type).as_deref() != Some("text") {
            let uri = format!("{SCHEME}{epoch}:{}:{pointer}:{id}", origin.sequence);
            linked += &line[copied..range.start];
            linked += &link(value, &fields, range.len(), uri).to_string();
            copied = range.end;
        }
    }
    (copied > 0).then(|| linked + &line[copied..])
}

/// Where a frame has values that may be left out: what a tool has put out, and the blocks of a message.
fn places(Params { prompt, update }: Params<'_>) -> Vec<Place<'_>> {
    let update = update.unwrap_or_default();
    let pointer = "/params/update/content";
    let mut content = match update.content {
        Some(value) if value.get().starts_with('{') => vec![Place { pointer: pointer.into(), value, is_output: false }],
        Some(list) => blocks(pointer, serde_json::from_str(list.get()).unwrap_or_default()),
        None => Vec::new(),
    };
    if string(update.tool_call_id).is_none() {
        content.extend(blocks("/params/prompt", prompt.unwrap_or_default()));
        return content;
    }
    let output = |pointer, value| Place { pointer, value, is_output: true };
    let mut outputs = Vec::new();
    for Place { pointer, value, .. } in content {
        outputs.extend(Fields::of(value).content.map(|value| output(pointer + "/content", value)));
    }
    outputs.extend(update.raw_output.map(|value| output("/params/update/rawOutput".into(), value)));
    outputs
}

fn blocks<'a>(pointer: &str, list: Vec<&'a RawValue>) -> Vec<Place<'a>> {
    let place = |(index, value)| Place { pointer: format!("{pointer}/{index}"), value, is_output: false };
    list.into_iter().enumerate().map(place).collect()
}

fn string(value: Option<&RawValue>) -> Option<String> {
    frame::read(value.map(RawValue::get).filter(|json| json.starts_with('"'))?)
}

/// An ACP `resource_link`, so that an application which knows nothing of this still shows something.
fn link(value: &RawValue, fields: &Fields, size: usize, uri: String) -> Value {
    let name = string(fields.r#type).filter(|name| name.len() < 32).unwrap_or_else(|| "output".into());
    let mut link = json!({"type": "resource_link", "uri": uri, "name": name, "size": size, "_meta": {"alwith": {"deferred": true}}});
    if let Some(mime_type) = string(fields.mime_type) {
        link["mimeType"] = format!("{mime_type:.256}").into();
    }
    if let Some(text) = string(fields.text.or(Some(value))) {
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
