//! The built-in `demo` engine: an ACP v1 agent on stdio that needs no model and no key.
//!
//! It stores nothing, so it can resume any session and replay none.

mod turn;

use std::collections::HashMap;
use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use alwith_api::{ResponseError, replace_lone_surrogates};
use serde_json::{Value, json};

use turn::{Signal, Turn};

/// Serves ACP on stdin and stdout until stdin ends.
pub fn run() -> anyhow::Result<()> {
    let mut agent = Demo::default();
    for line in std::io::stdin().lock().lines() {
        let line = line?;
        match serde_json::from_str(&replace_lone_surrogates(&line)) {
            Ok(frame) => agent.receive(&frame),
            Err(_) if line.trim().is_empty() => {}
            Err(error) => respond(&Value::Null, Err(ResponseError::new(-32700, format!("not JSON: {error}")))),
        }
    }
    Ok(())
}

#[derive(Default)]
struct Demo {
    sessions: HashMap<String, Session>,
}

struct Session {
    cwd: PathBuf,
    /// Not prompted yet, so it still needs a title.
    fresh: bool,
    flags: Arc<Flags>,
    /// The id of the latest turn, which is also that of its permission request, and the way to reach its thread.
    turn: Option<(String, mpsc::SyncSender<Signal>)>,
}

/// What a session shares with the thread of its turn.
#[derive(Default)]
struct Flags {
    running: AtomicBool,
    instant: AtomicBool,
    always_allowed: AtomicBool,
}

impl Demo {
    fn receive(&mut self, frame: &Value) {
        let params = &frame["params"];
        match (frame["method"].as_str(), frame.get("id")) {
            (Some("session/prompt"), Some(id)) => {
                if let Err(error) = self.prompt(id, params) {
                    respond(id, Err(error));
                }
            }
            (Some(method), Some(id)) => respond(id, self.request(method, params)),
            (Some("session/cancel"), None) => {
                if let Ok(Session { turn: Some((_, signals)), .. }) = self.session(params) {
                    let _ = signals.try_send(Signal::Cancel);
                }
            }
            (None, Some(id)) => {
                let mut turns = self.sessions.values().filter_map(|session| session.turn.as_ref());
                if let Some((_, signals)) = turns.find(|(turn, _)| id == turn) {
                    let _ = signals.try_send(Signal::Answer(frame["result"]["outcome"].clone()));
                }
            }
            (_, None) => {}
        }
    }

    fn request(&mut self, method: &str, params: &Value) -> Result<Value, ResponseError> {
        match method {
            "initialize" => Ok(json!({
                "protocolVersion": 1,
                "agentInfo": {"name": "alwith-demo", "title": "Demo agent", "version": env!("CARGO_PKG_VERSION")},
                // It stands in for any agent, so it takes whatever a program may send, and reads only the text.
                "agentCapabilities": {
                    "sessionCapabilities": {"resume": {}, "additionalDirectories": {}, "systemPrompt": {}},
                    "promptCapabilities": {"image": true, "audio": true, "embeddedContext": true},
                    "mcpCapabilities": {"http": true, "sse": true},
                },
                "authMethods": [],
            })),
            "session/new" => {
                let id = format!("demo-{}", uuid::Uuid::new_v4());
                Ok(json!({"sessionId": id, "configOptions": self.open(&id, params, true)?}))
            }
            "session/resume" => Ok(json!({"configOptions": self.open(text(params, "sessionId")?, params, false)?})),
            "session/set_config_option" => {
                let flags = &self.session(params)?.flags;
                match (text(params, "configId")?, text(params, "value")?) {
                    ("pace", pace @ ("natural" | "instant")) => {
                        flags.instant.store(pace == "instant", Ordering::SeqCst)
                    }
                    _ => return Err(invalid("the only option is pace, which is natural or instant")),
                }
                Ok(json!({"configOptions": options(flags)}))
            }
            _ => Err(ResponseError::new(ResponseError::UNKNOWN_METHOD, format!("the demo agent has no {method}"))),
        }
    }

    fn open(&mut self, id: &str, params: &Value, fresh: bool) -> Result<Value, ResponseError> {
        let cwd = text(params, "cwd")?.into();
        let session = Session { cwd, fresh, flags: Arc::default(), turn: None };
        Ok(options(&self.sessions.entry(id.to_owned()).or_insert(session).flags))
    }

    fn prompt(&mut self, request: &Value, params: &Value) -> Result<(), ResponseError> {
        let blocks = params["prompt"].as_array().ok_or_else(|| invalid("prompt must be an array"))?;
        let session_id = text(params, "sessionId")?.to_owned();
        let session = self.session(params)?;
        if session.flags.running.swap(true, Ordering::SeqCst) {
            return Err(ResponseError::new(-32600, "this session is in mid-turn"));
        }
        // A turn needs one answer and one cancel; more would change nothing.
        let (sender, signals) = mpsc::sync_channel(8);
        let turn = Turn {
            id: uuid::Uuid::new_v4().simple().to_string(),
            session_id,
            cwd: session.cwd.clone(),
            prompt: blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join(" "),
            first: std::mem::take(&mut session.fresh),
            flags: session.flags.clone(),
            signals,
        };
        session.turn = Some((turn.id.clone(), sender));
        let request = request.clone();
        std::thread::spawn(move || {
            let stop_reason = turn.run();
            turn.flags.running.store(false, Ordering::SeqCst);
            respond(&request, Ok(json!({"stopReason": stop_reason})));
        });
        Ok(())
    }

    fn session(&mut self, params: &Value) -> Result<&mut Session, ResponseError> {
        let id = text(params, "sessionId")?;
        self.sessions.get_mut(id).ok_or_else(|| ResponseError::new(-32002, format!("no session {id}")))
    }
}

fn options(flags: &Flags) -> Value {
    json!([{
        "id": "pace",
        "name": "Pace",
        "type": "select",
        "currentValue": if flags.instant.load(Ordering::SeqCst) { "instant" } else { "natural" },
        "options": [
            {"value": "natural", "name": "Natural", "description": "Word by word, as a model would"},
            {"value": "instant", "name": "Instant", "description": "Without pauses"},
        ],
    }])
}

fn text<'a>(params: &'a Value, field: &str) -> Result<&'a str, ResponseError> {
    params[field].as_str().ok_or_else(|| invalid(format!("{field} must be a string")))
}

fn invalid(message: impl Into<String>) -> ResponseError {
    ResponseError::new(ResponseError::INVALID_PARAMS, message)
}

fn respond(id: &Value, outcome: Result<Value, ResponseError>) {
    write(match outcome {
        Ok(result) => json!({"id": id, "result": result}),
        Err(error) => json!({"id": id, "error": {"code": error.code, "message": error.message}}),
    });
}

fn write(mut frame: Value) {
    frame["jsonrpc"] = "2.0".into();
    // A client that stopped reading has closed stdin too, which ends the agent.
    let _ = std::io::stdout().write_all(format!("{frame}\n").as_bytes());
}
