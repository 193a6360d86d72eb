//! Reads what a client sends, and refuses what is malformed with an error that names the cause.

use alwith_api::{Request, ResponseError, replace_lone_surrogates};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::config::limits::{check_values, too_large};
use crate::core::state::{Peer, RelayKey};
use crate::core::{Message, foreign_error};

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<&'a RawValue>,
    params: Option<&'a RawValue>,
    #[serde(rename = "type")]
    kind: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

fn invalid(id: u64, message: String) -> Message {
    Message::Refused(id, ResponseError::new(ResponseError::INVALID_PARAMS, message))
}

/// The id of a frame that cannot be parsed, where it stands first or last as clients put it; else 0.
fn apparent_id(line: &str) -> u64 {
    let digits = |text: &str| {
        text.trim_start().strip_prefix(':')?.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    let (start, end) =
        (&line[..line.floor_char_boundary(64)], &line[line.floor_char_boundary(line.len().saturating_sub(64))..]);
    start.split_once("\"id\"").or(end.rsplit_once("\"id\"")).and_then(|(_, rest)| digits(rest)).unwrap_or(0)
}

/// The message in `line`; `None` for a blank one.
pub fn parse(line: &str, peer: Peer, max_frame: usize) -> Option<Message> {
    if line.len() > max_frame {
        return Some(Message::Refused(apparent_id(line), too_large("the request", max_frame, "max-frame")));
    }
    let line = replace_lone_surrogates(line.trim_start_matches('\u{feff}').trim());
    if line.is_empty() {
        return None;
    }
    let envelope: Envelope = match serde_json::from_str(&line) {
        Ok(envelope) if line.starts_with('{') => envelope,
        Err(error) if line.starts_with('{') => return Some(invalid(apparent_id(&line), format!("bad JSON: {error}"))),
        _ => return Some(invalid(0, "bad JSON: a request is an object with id, method and params".into())),
    };
    let id = envelope.id.and_then(|id| id.get().parse::<u64>().ok());
    if peer == Peer::Module && envelope.method.is_none() {
        if envelope.kind.is_some() {
            return Some(Message::ModuleEvent(line.into_owned()));
        }
        let result = envelope.result.map_or("null", RawValue::get).to_owned();
        // An answer gets no answer, even a malformed one.
        return Some(Message::ModuleAnswer(
            RelayKey(id?),
            envelope.error.map_or(Ok(result), |error| Err(foreign_error(error.get()))),
        ));
    }
    let Some(id) = id else {
        return Some(invalid(0, "bad request: id: expected a whole number from 0 to 2^64-1".into()));
    };
    let Some(method) = envelope.method.and_then(|method| serde_json::from_str::<String>(method.get()).ok()) else {
        return Some(invalid(id, "bad request: method: expected a string".into()));
    };
    let params = envelope.params.map(RawValue::get);
    if let Some(path) = method.strip_prefix("modules/") {
        return Some(Message::ModuleCall { id, path: path.into(), params: params.unwrap_or("null").into() });
    }
    let params = params.unwrap_or("{}");
    if let Err(error) = check_values("the request", params) {
        return Some(Message::Refused(id, error));
    }
    Some(match Request::parse(&method, params) {
        Err(error) if error.code == ResponseError::UNKNOWN_METHOD => Message::Refused(id, error),
        _ if !params.starts_with('{') => invalid(id, format!("bad params for {method}: params: expected an object")),
        Ok(request) => Message::Request(id, Box::new(request)),
        Err(error) => Message::Refused(id, error),
    })
}
