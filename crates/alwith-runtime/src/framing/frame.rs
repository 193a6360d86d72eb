//! A borrowed view of an ACP frame: the few fields that the core decides on, with no JSON tree.

use std::borrow::Cow;

use alwith_api::replace_lone_surrogates;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// One JSON-RPC message. Every `&str` is JSON text inside `line`.
#[derive(Debug, Clone, PartialEq)]
pub struct Frame<'a> {
    /// The whole message.
    pub line: &'a str,
    /// Absent from a notification.
    pub id: Option<&'a str>,
    /// What kind of message it is.
    pub body: Body<'a>,
}

/// The part of a frame that differs between requests and responses.
#[derive(Debug, Clone, PartialEq)]
pub enum Body<'a> {
    /// A request or a notification.
    Call(MethodCall<'a>),
    /// A response: its `result` or its `error`.
    Answer(Result<&'a str, &'a str>),
}

/// A request or a notification.
#[derive(Debug, Clone, PartialEq)]
pub struct MethodCall<'a> {
    /// The ACP method.
    pub method: Cow<'a, str>,
    /// Its params.
    pub params: Option<&'a str>,
    /// `params.sessionId`.
    pub session: Option<Cow<'a, str>>,
    /// `params.update.sessionUpdate`.
    pub update: Option<Cow<'a, str>>,
}

/// A piece of an agent's stdout.
#[derive(Debug, Clone, PartialEq)]
pub enum Piece<'a> {
    /// A JSON-RPC message.
    Frame(Frame<'a>),
    /// Anything else.
    Noise(&'a str),
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "present")]
    id: Option<&'a RawValue>,
    method: Option<Text<'a>>,
    params: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "present")]
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scope<'a, Update> {
    #[serde(borrow)]
    session_id: Option<Text<'a>>,
    update: Option<Update>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UpdateKind<'a> {
    #[serde(borrow)]
    session_update: Option<Text<'a>>,
}

/// Tells `null` from a missing key.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

impl<'a> Frame<'a> {
    /// Views `line`, if it is one JSON-RPC message.
    pub fn parse(line: &'a str) -> Option<Self> {
        let envelope: Envelope = line.starts_with('{').then(|| serde_json::from_str(line).ok())??;
        let id = envelope.id.map(RawValue::get);
        let Some(Text(method)) = envelope.method else {
            let answer = match (envelope.error, envelope.result) {
                (Some(error), _) => Err(error.get()),
                (None, Some(result)) => Ok(result.get()),
                // `JSON.stringify` leaves out a result that is `undefined`.
                (None, None) => envelope.jsonrpc.map(|_| Ok("null"))?,
            };
            return Some(Self { line, id: Some(id?), body: Body::Answer(answer) });
        };
        let params = envelope.params.map(RawValue::get);
        // A JSON log line may have a `method` too.
        envelope.jsonrpc.map(RawValue::get).or(params).or(id)?;
        let (session, update) = params.filter(|params| params.starts_with('{')).and_then(scope).unwrap_or_default();
        Some(Self {
            line,
            id: id.filter(|id| *id != "null"),
            body: Body::Call(MethodCall { method, params, session, update }),
        })
    }
}

type Names<'a> = (Option<Cow<'a, str>>, Option<Cow<'a, str>>);

fn scope(params: &str) -> Option<Names<'_>> {
    if let Ok(Scope::<UpdateKind> { session_id, update }) = serde_json::from_str(params) {
        return Some((session_id.map(|id| id.0), update.and_then(|update| update.session_update).map(|kind| kind.0)));
    }
    // A malformed update still belongs to its session.
    let scope: Scope<serde::de::IgnoredAny> = serde_json::from_str(params).ok()?;
    Some((scope.session_id.map(|id| id.0), None))
}

/// Hands over the frames in one line of an agent's stdout, or the line itself if it holds none.
pub fn pieces<'a>(line: &'a str, mut each: impl FnMut(Piece<'a>)) {
    let json = skip_terminal_sequences(line).trim_end();
    if let Some(frame) = Frame::parse(json) {
        return each(Piece::Frame(frame));
    }
    let is_list = json.starts_with('[') && crate::config::limits::check_values("", json).is_ok();
    let batch: Vec<&RawValue> = is_list.then(|| serde_json::from_str(json).ok()).flatten().unwrap_or_default();
    if batch.iter().any(|item| Frame::parse(item.get()).is_some()) {
        for item in batch {
            each(Frame::parse(item.get()).map_or(Piece::Noise(item.get()), Piece::Frame));
        }
    } else if !line.trim().is_empty() {
        each(Piece::Noise(line));
    }
}

/// Skips the window titles, colours and byte-order marks that wrappers print in front of a frame.
fn skip_terminal_sequences(mut line: &str) -> &str {
    while !line.starts_with('{') {
        line = line.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let rest = if let Some(title) = line.strip_prefix("\x1b]") {
            title.split_once(['\x07', '\x1b']).map(|(_, rest)| rest.strip_prefix('\\').unwrap_or(rest))
        } else {
            line.strip_prefix("\x1b[")
                .and_then(|control| control.split_once(|c| ('@'..='~').contains(&c)))
                .map(|(_, rest)| rest)
        };
        match rest {
            Some(rest) => line = rest,
            None => break,
        }
    }
    line
}

/// The params inside a frame that is a request or a notification.
pub fn params_of(line: &str) -> Option<&str> {
    match Frame::parse(line)?.body {
        Body::Call(call) => call.params,
        Body::Answer(_) => None,
    }
}

/// Parses JSON text from an agent; `None` if it has another shape.
pub fn read<T: DeserializeOwned>(json: &str) -> Option<T> {
    serde_json::from_str(&replace_lone_surrogates(json)).ok()
}
