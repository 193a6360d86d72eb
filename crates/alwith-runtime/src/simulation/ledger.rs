//! The invariants, worked out from what was asked and what was stored.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::conversations::Conversations;
use super::{Process, parse};
use crate::conversations::Machines;
use crate::core::entry::{Kind, Run};
use crate::core::state::{AgentKey, Caller, ClientKey};

#[derive(Default)]
pub struct Ledger {
    pub conversations: Conversations,
    /// The methods that succeeded, and the reasons for which others did not.
    pub seen: BTreeSet<String>,
    /// The unanswered requests, each with the process that it was first seen to wait for.
    requests: BTreeMap<(ClientKey, u64), (Value, Option<AgentKey>)>,
    /// The agents' unsettled requests, by agent and id.
    questions: BTreeSet<(String, String)>,
    /// The next sequence of each session and epoch.
    sequences: BTreeMap<(String, u64), u64>,
}

impl Ledger {
    pub fn asked(&mut self, client: ClientKey, line: &str) {
        let request = parse(line.as_bytes());
        self.requests.insert((client, request["id"].as_u64().unwrap()), (request, None));
    }

    /// The commit that held this request has failed, so it had no effect.
    pub fn refused(&mut self, client: ClientKey, id: u64) {
        self.requests.remove(&(client, id));
        self.seen.insert("storage".into());
    }

    /// These clients cannot come back, so they are owed nothing.
    pub fn leave(&mut self, clients: impl IntoIterator<Item = ClientKey>) {
        for gone in clients {
            self.requests.retain(|(client, _), _| *client != gone);
        }
    }

    pub fn unanswered(&self, client: ClientKey) -> Vec<String> {
        self.requests.range((client, 0)..=(client, u64::MAX)).map(|(_, (request, _))| request.to_string()).collect()
    }

    pub fn open(&self) -> Vec<String> {
        self.requests.values().map(|(request, _)| request.to_string()).collect()
    }

    pub fn stored(&mut self, run: &Run) {
        let label = &run.label;
        let is_labelled = label.session.is_none() || label.conversation != Default::default();
        assert!(is_labelled, "a session's entry has no conversation: {label:?}");
        for entry in run.entries() {
            if let Some(sequence) = entry.sequence {
                let next = self.sequences.entry((label.session.clone().unwrap(), label.epoch)).or_default();
                assert_eq!(sequence, *next, "a hole or a repeat in {label:?}");
                *next += 1;
            }
            match label.kind {
                Kind::Response => self.answered(label.client, &parse(entry.text)),
                Kind::Request | Kind::Reopened => {
                    let new = self.questions.insert((label.agent.clone(), label.request.clone().unwrap()));
                    assert!(new, "asked while it is open: {label:?}");
                }
                Kind::Event => self.happened(&parse(entry.text)),
                _ => {}
            }
        }
    }

    fn answered(&mut self, client: ClientKey, response: &Value) {
        let asked = self.requests.remove(&(client, response["id"].as_u64().unwrap()));
        let (request, _) = asked.unwrap_or_else(|| panic!("a second response: {response}"));
        let error = &response["error"];
        if error.is_null() {
            self.conversations.answered(&request);
        }
        self.seen.extend(
            if error.is_null() { &request["method"] } else { &error["data"]["reason"] }.as_str().map(Into::into),
        );
    }

    fn happened(&mut self, event: &Value) {
        self.seen.extend(self.conversations.happened(event));
        let agent = event["agentId"].as_str().unwrap_or_default();
        if event["type"] == "requestSettled" {
            assert!(self.questions.remove(&(agent.into(), event["id"].to_string())), "settled twice: {event}");
        } else if event["type"] == "exit" {
            assert!(self.questions.iter().all(|(asker, _)| asker != agent), "a question outlives {agent}");
        }
    }

    /// After a commit, nothing waits for an agent that is gone.
    pub fn check(&mut self, machines: &Machines, processes: &BTreeMap<AgentKey, Process>) {
        self.conversations.check(machines);
        let state = &machines.core.state;
        assert!(state.agents.keys().eq(processes.keys()), "the agents are not the processes");
        for (&(client, id), (request, awaited)) in &mut self.requests {
            let outlasts_agents = request["method"].as_str().is_some_and(|it| it.starts_with("conversation"));
            if outlasts_agents || state.work.values().any(|pending| pending.caller == Caller { client, id }) {
                continue;
            }
            // The session that a `stopSession` names may since have gone to another agent.
            let is_for = |key: &&AgentKey| match request["method"].as_str() {
                Some("stopSession") => state.agents[key].stoppers.contains(&Caller { client, id }),
                _ => request["params"]["agentId"] == *processes[key].id,
            };
            *awaited = awaited.or_else(|| processes.keys().find(is_for).copied());
            assert!(awaited.is_some_and(|key| processes.contains_key(&key)), "open without its agent: {request}");
        }
        let mut holders = (state.calls.keys().chain(state.questions.keys()).map(|(key, _)| *key))
            .chain(state.writes.keys().chain(state.waiting.keys()).map(|(key, _)| *key))
            .chain(state.sessions.table.values().filter_map(|session| session.agent));
        assert!(holders.all(|key| processes.contains_key(&key)), "a row outlives its agent");
        for (key, agent) in state.agents.iter() {
            let inputs = state.writes.of(*key).map(|(_, input)| input.bytes);
            let unread: usize = inputs.chain(state.waiting.of(*key).map(|(_, waiting)| waiting.bytes)).sum();
            assert_eq!(agent.queued_bytes, unread, "the input limit is checked against a wrong count");
        }
    }
}
