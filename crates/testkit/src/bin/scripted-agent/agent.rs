//! The agent's side of ACP: the handshake, sessions, and requests in both directions.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::{process, thread};

use serde_json::{Value, json};

use crate::Flags;
use crate::script::Turn;

pub struct Agent {
    pub flags: &'static Flags,
    record: Option<File>,
    is_v2: AtomicBool,
    logged_in: AtomicBool,
    counter: AtomicU64,
    next_request: AtomicU64,
    /// For each session, whether its latest turn was cancelled.
    cancelled: Mutex<HashMap<String, Arc<AtomicBool>>>,
    asked: Mutex<HashMap<u64, mpsc::Sender<Value>>>,
    hanging: Mutex<Vec<Value>>,
}

pub fn error(code: i64, message: &str) -> Value {
    json!({"code": code, "message": message, "data": {"from": "scripted-agent"}})
}

fn append(path: &Path) -> File {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    File::options().create(true).append(true).open(path).unwrap()
}

impl Agent {
    pub fn new(flags: &'static Flags) -> Self {
        Self {
            flags,
            record: flags.record.as_deref().map(append),
            is_v2: false.into(),
            logged_in: (!flags.auth).into(),
            counter: 0.into(),
            next_request: 0.into(),
            cancelled: Mutex::default(),
            asked: Mutex::default(),
            hanging: Mutex::default(),
        }
    }

    pub fn is_v2(&self) -> bool {
        self.is_v2.load(SeqCst)
    }

    /// An id that no other process makes.
    pub fn fresh_id(&self, prefix: &str) -> String {
        format!("{prefix}{}-{}", process::id(), self.counter.fetch_add(1, SeqCst))
    }

    pub fn receive(&'static self, line: &str) {
        self.record("out", line);
        let frame: Value = serde_json::from_str(line).unwrap();
        let (id, params) = (frame["id"].clone(), &frame["params"]);
        let session = params["sessionId"].as_str().unwrap_or_default();
        match frame["method"].as_str() {
            None => {
                if let Some(asker) = id.as_u64().and_then(|id| self.asked.lock().unwrap().remove(&id)) {
                    asker.send(frame["result"].clone()).unwrap();
                }
            }
            Some("session/cancel") => {
                self.cancelled.lock().unwrap().get(session).inspect(|cancelled| cancelled.store(true, SeqCst));
            }
            Some("$/cancel_request") => {
                for id in self.hanging.lock().unwrap().extract_if(.., |id| *id == params["requestId"]) {
                    self.respond(&id, Err(error(-32800, "cancelled")));
                }
            }
            Some(_) if id.is_null() => {}
            Some("_hang") => self.hanging.lock().unwrap().push(id),
            Some("session/prompt") => {
                let cancelled = Arc::new(AtomicBool::new(false));
                self.cancelled.lock().unwrap().insert(session.into(), cancelled.clone());
                let turn = Turn { agent: self, session: session.into(), message: self.fresh_id("m"), cancelled };
                let prompt = params["prompt"].clone();
                thread::spawn(move || turn.run(&id, &prompt));
            }
            Some(method) => self.respond(&id, self.serve(method, session, params)),
        }
    }

    fn serve(&self, method: &str, session: &str, params: &Value) -> Result<Value, Value> {
        match (method, self.is_v2()) {
            ("initialize", _) => {
                self.is_v2.store(self.flags.acp >= 2 && params["protocolVersion"] == 2, SeqCst);
                Ok(self.introduction())
            }
            ("authenticate", false) | ("auth/login", true) if params["methodId"] == "key" => {
                self.logged_in.store(true, SeqCst);
                Ok(json!({}))
            }
            ("session/new", _) if !self.logged_in.load(SeqCst) => Err(error(-32000, "Authentication required")),
            ("session/new" | "session/fork", _) => {
                let id = self.fresh_id("s");
                if let Some(path) = self.conversation(&id) {
                    append(&path).write_all(self.recall(session).unwrap_or_default().as_bytes()).unwrap();
                }
                let mut result = self.settings("small");
                result["sessionId"] = id.into();
                Ok(result)
            }
            ("session/load", false) | ("session/resume", _) => {
                let updates = self.recall(session).ok_or_else(|| error(-32002, "no such session"))?;
                if method == "session/load" || params["replayFrom"].is_object() {
                    updates.lines().for_each(|update| self.update(session, serde_json::from_str(update).unwrap()));
                }
                Ok(self.settings("small"))
            }
            ("session/set_config_option", _) => match params["value"].as_str() {
                Some(model @ ("small" | "large")) => {
                    Ok(json!({"configOptions": self.settings(model)["configOptions"]}))
                }
                _ => Err(error(-32602, "no such value")),
            },
            ("session/set_mode", false) | ("session/close", _) => Ok(json!({})),
            ("_echo", _) => Ok(params.clone()),
            _ => Err(error(-32601, "Method not found")),
        }
    }

    fn introduction(&self) -> Value {
        let info = json!({"name": "scripted-agent", "version": "1.0.0"});
        if self.is_v2() {
            json!({"protocolVersion": 2, "info": info, "capabilities": {"session": {"fork": {}}},
                "authMethods": [{"type": "agent", "methodId": "key", "name": "Key"}]})
        } else {
            json!({"protocolVersion": 1, "agentInfo": info, "authMethods": [{"id": "key", "name": "Key"}],
                "agentCapabilities": {"loadSession": true, "sessionCapabilities": {"resume": {}, "fork": {}, "close": {}}}})
        }
    }

    fn settings(&self, model: &str) -> Value {
        let mut option = json!({"name": "Model", "category": "model", "type": "select", "currentValue": model,
            "options": [{"value": "small", "name": "Small"}, {"value": "large", "name": "Large"}]});
        option[if self.is_v2() { "configId" } else { "id" }] = "model".into();
        let mut settings = json!({"configOptions": [option]});
        if !self.is_v2() {
            let modes = json!([{"id": "ask", "name": "Ask"}, {"id": "auto", "name": "Auto"}]);
            settings["modes"] = json!({"currentModeId": "ask", "availableModes": modes});
        }
        settings
    }

    fn conversation(&self, session: &str) -> Option<PathBuf> {
        Some(self.flags.store.as_ref()?.join(format!("{session}.ndjson")))
    }

    fn recall(&self, session: &str) -> Option<String> {
        fs::read_to_string(self.conversation(session)?).ok()
    }

    /// Keeps an update for a later replay.
    pub fn remember(&self, session: &str, update: &Value) {
        if let Some(path) = self.conversation(session) {
            append(&path).write_all(format!("{update}\n").as_bytes()).unwrap();
        }
    }

    pub fn update(&self, session: &str, update: Value) {
        // Written as text, which keeps a flood quick in a build without optimisation.
        let params = format!(r#"{{"sessionId":{},"update":{update}}}"#, Value::from(session));
        self.write(&format!(r#"{{"jsonrpc":"2.0","method":"session/update","params":{params}}}"#));
    }

    pub fn respond(&self, id: &Value, outcome: Result<Value, Value>) {
        let frame = match outcome {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        };
        self.write(&frame.to_string());
    }

    /// Asks the client, and waits for the result.
    pub fn request(&self, method: &str, params: Value) -> Value {
        let id = self.next_request.fetch_add(1, SeqCst);
        let (sender, answer) = mpsc::channel();
        self.asked.lock().unwrap().insert(id, sender);
        self.write(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string());
        answer.recv().unwrap()
    }

    /// Writes one frame. The record has it first, so that nobody can see a frame that the record lacks.
    fn write(&self, line: &str) {
        let mut stdout = io::stdout().lock();
        self.record("in", line);
        if stdout.write_all(format!("{line}\n").as_bytes()).is_err() {
            process::exit(1);
        }
    }

    fn record(&self, direction: &str, line: &str) {
        if let Some(mut file) = self.record.as_ref() {
            let entry = json!({"pid": process::id(), "direction": direction, "line": line});
            file.write_all(format!("{entry}\n").as_bytes()).unwrap();
        }
    }
}
