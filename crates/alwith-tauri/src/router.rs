//! Shares the runtime's one stdio connection among windows, so that each seems to have its own. No I/O happens here.
//!
//! A `window` here is the label of a webview, of which one of Tauri's windows may have several.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use alwith_api::ResponseError;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

/// A line, and where it goes.
#[derive(Debug, PartialEq)]
pub(crate) enum Route {
    Runtime(String),
    Response { window: String, line: String },
    Event { windows: Vec<String>, line: String },
}

#[derive(Default)]
pub(crate) struct Router {
    /// By the label of the webview.
    connections: HashMap<String, Connection>,
    /// By the id that the runtime knows. The runtime's limit on open requests bounds it.
    open: HashMap<u64, OpenRequest>,
    last_id: u64,
}

struct Connection {
    id: String,
    owner: String,
    /// Every owner label that it has acted under, to detach when it ends.
    owners: BTreeSet<String>,
    /// `None` is every event.
    events: Option<BTreeSet<String>>,
}

struct OpenRequest {
    window: String,
    id: u64,
}

#[derive(Deserialize)]
struct Request<'a> {
    id: u64,
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Frame<'a> {
    r#type: Option<String>,
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

const MAX_OWNERS: usize = 1024;

impl Router {
    /// Makes `id` the window's connection, in place of any that it had.
    pub(crate) fn connect(&mut self, window: &str, id: &str) -> Vec<Route> {
        if self.connections.get(window).is_some_and(|connection| connection.id == id) {
            return Vec::new();
        }
        let mut routes = self.disconnect(window);
        let owner = format!("{window}#{}", self.next_id());
        let connection = Connection { id: id.into(), owners: BTreeSet::from([owner.clone()]), owner, events: None };
        self.connections.insert(window.into(), connection);
        routes.push(self.subscribe());
        routes
    }

    /// Fails the window's open requests and makes orphans of its agents.
    pub(crate) fn disconnect(&mut self, window: &str) -> Vec<Route> {
        let Some(connection) = self.connections.remove(window) else { return Vec::new() };
        let error = ResponseError::new(ResponseError::DISCONNECTED, "this window has opened a newer connection");
        let mut routes: Vec<_> = self
            .open
            .extract_if(|_, request| request.window == window)
            .map(|(_, request)| connection.refuse(window, request.id, &error))
            .collect();
        for owner in connection.owners {
            routes.push(request(self.next_id(), "detachOwner", &json!({"owner": owner}).to_string()));
        }
        routes.push(self.subscribe());
        routes
    }

    /// Gives a window's request an id and an owner that no other window has.
    pub(crate) fn window_sent(&mut self, window: &str, connection_id: &str, line: &str) -> Result<Route, String> {
        let runtime_id = self.next_id();
        let connection = (self.connections.get_mut(window).filter(|connection| connection.id == connection_id))
            .ok_or_else(|| format!("connection {connection_id} is not open in this window; call runtime_start"))?;
        let Request { id, method, params } =
            serde_json::from_str(line).map_err(|error| format!("the line is not a request: {error}"))?;
        let params = params.map_or("{}", RawValue::get);

        let params = match method.as_str() {
            // These act on the pipe, which belongs to all windows.
            "shutdown" | "resume" => {
                Err(ResponseError::new(ResponseError::UNKNOWN_METHOD, format!("unknown runtime method {method}")))
            }
            "subscribe" => connection.subscribe(params).map(|()| None),
            _ if method.starts_with("modules/") => Ok(Some(params.into())),
            _ => connection.with_owner(params).map(Some),
        };
        let params = match params {
            Ok(params) => params.unwrap_or_else(|| self.wanted_events()),
            Err(error) => return Ok(connection.refuse(window, id, &error)),
        };
        self.open.insert(runtime_id, OpenRequest { window: window.into(), id });
        Ok(request(runtime_id, &method, &params))
    }

    /// Sends a response to the window that asked, and an event to those that want it.
    pub(crate) fn runtime_sent(&mut self, line: String) -> Option<Route> {
        // An event that begins with its type, as the runtime's do, passes unparsed.
        if let Some((kind, _)) = line.strip_prefix(r#"{"type":""#).and_then(|rest| rest.split_once('"')) {
            return Some(Route::Event { windows: self.subscribers(kind), line });
        }
        let frame: Frame = serde_json::from_str(&line).ok()?;
        if let Some(kind) = frame.r#type {
            return Some(Route::Event { windows: self.subscribers(&kind), line });
        }
        let OpenRequest { window, id } = self.open.remove(&frame.id?.get().parse().ok()?)?;
        let [result, error] = [frame.result, frame.error].map(|part| part.map_or("null", RawValue::get));
        Some(Route::Response { line: self.connections.get(&window)?.response(id, result, error), window })
    }

    fn subscribers(&self, kind: &str) -> Vec<String> {
        let wants = |connection: &Connection| {
            kind == "lagged" || connection.events.as_ref().is_none_or(|events| events.contains(kind))
        };
        self.connections.iter().filter(|(_, connection)| wants(connection)).map(|(window, _)| window.clone()).collect()
    }

    fn subscribe(&mut self) -> Route {
        request(self.next_id(), "subscribe", &self.wanted_events())
    }

    /// The params of a `subscribe` to whatever any window wants.
    fn wanted_events(&self) -> String {
        let each: Option<Vec<_>> = self.connections.values().map(|connection| connection.events.as_ref()).collect();
        json!({"events": each.map(|each| each.into_iter().flatten().collect::<BTreeSet<_>>())}).to_string()
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

impl Connection {
    fn subscribe(&mut self, params: &str) -> Result<(), ResponseError> {
        let params: alwith_api::SubscribeParams = serde_json::from_str(params).map_err(bad_params)?;
        self.events = params.events.map(BTreeSet::from_iter);
        Ok(())
    }

    /// Adds `owner`, which the methods that have no use for it ignore. A label of the window's own goes below it.
    fn with_owner(&mut self, params: &str) -> Result<String, ResponseError> {
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(params).map_err(bad_params)?;
        let label: Option<String> =
            serde_json::from_str(fields.get("owner").map_or("null", |owner| owner.get())).map_err(bad_params)?;
        let owner = label.map_or_else(|| self.owner.clone(), |label| format!("{}:{label}", self.owner));
        if self.owners.len() >= MAX_OWNERS && !self.owners.contains(&owner) {
            let message = format!("a window may use at most {MAX_OWNERS} owner labels");
            return Err(ResponseError::refused(alwith_api::Reason::Limit, message));
        }
        let raw = to_raw_value(&owner).map_err(bad_params)?;
        self.owners.insert(owner);
        fields.insert("owner".into(), &raw);
        serde_json::to_string(&fields).map_err(bad_params)
    }

    fn response(&self, id: u64, result: &str, error: &str) -> String {
        format!(r#"{{"id":{id},"connectionId":{},"result":{result},"error":{error}}}"#, json!(self.id))
    }

    fn refuse(&self, window: &str, id: u64, error: &ResponseError) -> Route {
        Route::Response { window: window.into(), line: self.response(id, "null", &json!(error).to_string()) }
    }
}

fn request(id: u64, method: &str, params: &str) -> Route {
    // In valid JSON a line break is only white space, but on the pipe it would begin another request.
    let line = format!(r#"{{"id":{id},"method":{},"params":{params}}}"#, json!(method));
    Route::Runtime(line.replace(['\n', '\r'], " "))
}

fn bad_params(error: serde_json::Error) -> ResponseError {
    ResponseError::new(ResponseError::INVALID_PARAMS, format!("bad params: {error}"))
}

#[cfg(test)]
mod tests;
