//! What a bridge knows of its editor's sessions, and the loop that carries frames both ways.

mod from_editor;
mod questions;
mod to_editor;

use std::collections::HashMap;

use alwith_api::{Events, PendingAgentRequest, RunState};
use anyhow::Result;
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;

use self::from_editor::Finished;
use super::editor::Editor;
use super::host::Host;
use super::requests::OpenRequests;
use super::view::View;

/// Past this many unanswered requests, the editor's next frame is not read.
const MOST_OPEN: usize = 1_024;

pub struct Bridge<'a> {
    editor: &'a mut Editor,
    host: Host,
    events: Events,
    work: FuturesUnordered<LocalBoxFuture<'static, Finished>>,
    views: HashMap<String, View>,
    /// Sessions being created, whose ids are not known yet.
    creating: usize,
    states: Vec<RunState>,
    /// The agents' requests that the editor has, by the id that it got them under.
    asked: HashMap<u64, (String, PendingAgentRequest)>,
    last_id: u64,
    requests: OpenRequests,
}

impl<'a> Bridge<'a> {
    pub fn new(host: Host, editor: &'a mut Editor) -> Self {
        let events = host.client.events();
        let work = FuturesUnordered::new();
        Self {
            requests: OpenRequests::new(&host.name),
            editor,
            host,
            events,
            work,
            views: HashMap::new(),
            creating: 0,
            states: Vec::new(),
            asked: HashMap::new(),
            last_id: 0,
        }
    }

    /// Serves until the editor leaves.
    pub async fn serve(mut self) -> Result<()> {
        loop {
            // Work comes first, so that each call is sent before the next frame is read, and they start in order.
            tokio::select! {
                biased;
                Some(finished) = self.work.next() => self.finish(finished).await?,
                frame = self.editor.next(), if self.work.len() < MOST_OPEN => match frame? {
                    Some(frame) => self.hear(frame),
                    None => return Ok(()),
                },
                Some(event) = self.events.recv() => self.relay(event).await?,
            }
        }
    }

    /// Puts the session that the agent has in place of the one that the editor knows, and gives it.
    fn address(&self, params: &mut Value) -> Option<String> {
        let current = self.views.get(params["sessionId"].as_str()?)?.current_session()?;
        params["sessionId"] = current.into();
        Some(current.to_owned())
    }

    /// What the editor calls a session of an agent.
    fn editors_id(&self, params: &Value) -> Option<String> {
        let session_id = params["sessionId"].as_str()?;
        let loaded = self.views.iter().find(|(_, view)| view.current_session() == Some(session_id));
        Some(loaded.map_or(session_id, |(known, _)| known).to_owned())
    }

    /// Whether an agent was started for this editor.
    fn is_own(&self, agent_id: &str) -> bool {
        agent_id == self.host.name || self.views.values().any(|view| view.woken && view.agent_id == agent_id)
    }

    fn agent_for(&self, params: &Value) -> String {
        let view = params["sessionId"].as_str().and_then(|session_id| self.views.get(session_id));
        view.map(|view| &view.agent_id).filter(|agent_id| !agent_id.is_empty()).unwrap_or(&self.host.name).clone()
    }
}
