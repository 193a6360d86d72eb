//! The editor's open requests. An agent may tie a questionnaire to one, and knows it by another id than the editor.

use serde_json::Value;

pub struct OpenRequests {
    /// Begins the ids that agents get, so that no earlier editor can have left one of them open.
    prefix: String,
    /// Those that the runtime sends under an id of its own, each with its session as the editor calls it.
    indirect: Vec<(Value, String)>,
}

impl OpenRequests {
    pub fn new(name: &str) -> Self {
        Self { prefix: format!("{name}:"), indirect: Vec::new() }
    }

    /// The id under which a request is passed on.
    pub fn wire_id(&self, id: &Value) -> Value {
        format!("{}{id}", self.prefix).into()
    }

    /// The editor's id of a request that was passed on.
    pub fn editors_id(&self, wire_id: &Value) -> Option<Value> {
        serde_json::from_str(wire_id.as_str()?.strip_prefix(&self.prefix)?).ok()
    }

    pub fn add_indirect(&mut self, id: &Value, session_id: &str) {
        self.indirect.push((id.clone(), session_id.to_owned()));
    }

    /// Newest first.
    pub fn indirect(&self) -> impl Iterator<Item = &(Value, String)> {
        self.indirect.iter().rev()
    }

    pub fn remove(&mut self, id: &Value) {
        self.indirect.retain(|(open, _)| open != id);
    }
}
