//! JSON-RPC with the editor, whatever carries it.

use std::io;
use std::time::Duration;

use alwith_api::{Reason, ResponseError, parse_json};
use serde_json::{Value, json};
use tokio::sync::mpsc;

const PARSE_ERROR: i64 = -32700;
const INTERNAL_ERROR: i64 = -32603;

/// How long a bridge that has failed at its start waits for a request to answer with the cause.
const FIRST_REQUEST: Duration = Duration::from_secs(5);

pub type Outcome = Result<Value, ResponseError>;

/// What the editor sends.
pub enum Frame {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: Value, outcome: Outcome },
}

pub struct Editor {
    frames: mpsc::Receiver<String>,
    write: Box<dyn FnMut(String) -> io::Result<()>>,
    /// The ids of its requests that have no answer yet.
    unanswered: Vec<Value>,
    has_asked: bool,
}

impl Editor {
    /// `write` gets each frame as a line. It blocks while the editor does not read, which holds up the bridge's client
    /// too: what the editor has yet to see then waits in the journal, and not in memory.
    pub fn new(frames: mpsc::Receiver<String>, write: impl FnMut(String) -> io::Result<()> + 'static) -> Self {
        Self { frames, write: Box::new(write), unanswered: Vec::new(), has_asked: false }
    }

    /// The editor's next frame; `None` once it has left. Safe to cancel.
    pub(super) async fn next(&mut self) -> io::Result<Option<Frame>> {
        while let Some(text) = self.frames.recv().await {
            if let Some(frame) = self.read(&text)? {
                return Ok(Some(frame));
            }
        }
        Ok(None)
    }

    fn read(&mut self, text: &str) -> io::Result<Option<Frame>> {
        let mut frame = match parse_json::<serde_json::Map<String, Value>>(text) {
            Ok(frame) => frame,
            Err(_) if text.trim().is_empty() => return Ok(None),
            Err(error) => {
                self.respond(&Value::Null, Err(ResponseError::new(PARSE_ERROR, format!("not a frame: {error}"))))?;
                return Ok(None);
            }
        };
        let params = frame.remove("params").unwrap_or_default();
        Ok(match (frame.remove("id"), frame.remove("method")) {
            (Some(id), Some(Value::String(method))) => {
                self.has_asked = true;
                self.unanswered.push(id.clone());
                Some(Frame::Request { id, method, params })
            }
            (None, Some(Value::String(method))) => Some(Frame::Notification { method, params }),
            (Some(id), _) => {
                let outcome = match frame.remove("error").filter(|error| !error.is_null()) {
                    Some(error) => Err(response_error(error)),
                    None => Ok(frame.remove("result").unwrap_or_default()),
                };
                Some(Frame::Response { id, outcome })
            }
            (None, _) => None,
        })
    }

    pub(super) fn respond(&mut self, id: &Value, outcome: Outcome) -> io::Result<()> {
        if let Some(index) = self.unanswered.iter().position(|open| open == id) {
            self.unanswered.swap_remove(index);
        }
        let mut error = match outcome {
            Ok(result) => return self.send(json!({"id": id, "result": result})),
            Err(error) => error,
        };
        if error.reason() == Some(Reason::NotOwner) {
            error.message =
                "another client has taken this agent over; load one of its sessions again to take it back".into();
        }
        // To an editor, the code of the runtime's refusals would mean that the user has to log in.
        if error.reason().is_some() || error.code == ResponseError::DISCONNECTED {
            error.code = INTERNAL_ERROR;
        }
        self.send(json!({"id": id, "error": error}))
    }

    /// Takes back a request that the editor was sent.
    pub(super) fn withdraw(&mut self, id: u64) -> io::Result<()> {
        self.send(json!({"method": "$/cancel_request", "params": {"requestId": id}}))
    }

    pub(super) fn send(&mut self, mut frame: Value) -> io::Result<()> {
        frame["jsonrpc"] = "2.0".into();
        (self.write)(format!("{frame}\n"))
    }

    /// Fails the editor's open requests, or else its first one, with why the bridge has ended. ACP clients show that,
    /// but seldom why a socket was closed.
    pub async fn fail(&mut self, cause: &str) -> io::Result<()> {
        if !self.has_asked {
            let _ = tokio::time::timeout(FIRST_REQUEST, self.next()).await;
        }
        for id in std::mem::take(&mut self.unanswered) {
            self.respond(&id, Err(ResponseError::new(INTERNAL_ERROR, cause)))?;
        }
        Ok(())
    }
}

pub fn response_error(error: Value) -> ResponseError {
    serde_json::from_value(error)
        .unwrap_or_else(|_| ResponseError::new(INTERNAL_ERROR, "it failed, and gave no reason"))
}
