//! The ledger of what an agent waits on. It does no I/O: whatever ends a request gives the [`Answer`] to send.

use std::fmt;

use serde_json::{Value, json};

use crate::{AgentEvent, PendingAgentRequest, Reason, ResponseError};

const MOST_PENDING: usize = 4_096;

/// The answer to a request of an agent, for [`Agent::respond`](crate::Agent::respond).
#[derive(Debug, Clone, PartialEq)]
#[must_use = "the agent waits until this is sent"]
pub struct Answer {
    /// The request's id, in its own JSON type.
    pub id: Value,
    /// The result or the error.
    pub outcome: Result<Value, ResponseError>,
    /// The request's position, which keeps a late answer from settling a newer request of the same id.
    pub position: Option<u64>,
}

impl PendingAgentRequest {
    /// Addresses `outcome` to this request.
    pub fn answer(&self, outcome: Result<Value, ResponseError>) -> Answer {
        Answer { id: self.id.clone(), outcome, position: self.position }
    }
}

/// What kind of question a [`PendingRequest`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    /// `session/request_permission`.
    Permission,
    /// `elicitation/create`: a questionnaire.
    Elicitation,
}

/// A question for the user.
#[derive(Debug, Clone, PartialEq)]
pub struct PendingRequest {
    /// Names this question and never another, not even in another ledger or after a restart.
    pub key: String,
    /// What is asked.
    pub kind: RequestKind,
    /// Its session; a questionnaire may have none.
    pub session_id: Option<String>,
    /// The params in ACP v2's shape: a v1 permission gains `title` and `subject` from its `toolCall`.
    pub params: Value,
    id: Value,
    position: Option<u64>,
}

impl PendingRequest {
    /// The id of a permission's one option of `kind`, such as `"allow_once"`. Ids differ between agents; kinds do not.
    ///
    /// `None` also if there are several, such as "drop the table" and "keep it": only a person can choose between those.
    pub fn option_of_kind(&self, kind: &str) -> Option<&str> {
        let mut fitting = self.options().filter(|option| option["kind"] == kind);
        fitting.next().filter(|_| fitting.next().is_none())?["optionId"].as_str()
    }

    fn options(&self) -> impl Iterator<Item = &Value> {
        self.params["options"].as_array().into_iter().flatten()
    }

    fn end(self, outcome: Result<Value, ResponseError>) -> Answer {
        Answer { id: self.id, outcome, position: self.position }
    }

    fn cancel(self) -> Answer {
        let result = match self.kind {
            RequestKind::Permission => json!({"outcome": {"outcome": "cancelled"}}),
            RequestKind::Elicitation => json!({"action": "cancel"}),
        };
        self.end(Ok(result))
    }
}

/// Why the ledger gave no answer to send.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum AnswerError {
    /// The request was answered or withdrawn already.
    NotPending,
    /// The agent did not offer this `optionId`. The request is still pending.
    NotOffered(String),
}

impl fmt::Display for AnswerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotPending => f.write_str("the request is not pending any more"),
            Self::NotOffered(option) => write!(f, "the agent did not offer the option {option}"),
        }
    }
}

impl std::error::Error for AnswerError {}

/// The permission requests and questionnaires that one agent waits on, each answered once. It never picks an option.
#[derive(Debug, Default)]
pub struct AgentRequests {
    pending: Vec<PendingRequest>,
}

impl AgentRequests {
    /// An empty ledger.
    pub fn new() -> Self {
        Self::default()
    }

    /// What is waiting, oldest first.
    pub fn pending(&self) -> &[PendingRequest] {
        &self.pending
    }

    /// One waiting request.
    pub fn get(&self, key: &str) -> Option<&PendingRequest> {
        self.pending.iter().find(|request| request.key == key)
    }

    /// Keeps the ledger in step with an agent: [`receive`](Self::receive), [`on_notification`](Self::on_notification)
    /// or [`settled`](Self::settled), as the event needs.
    #[must_use = "the agent waits until this is sent"]
    pub fn accept(&mut self, event: &AgentEvent) -> Option<Answer> {
        match event {
            AgentEvent::Request(request) => return self.receive(request.clone()),
            AgentEvent::Notification { method, params } => return self.on_notification(method, params),
            AgentEvent::Settled { id } => self.settled(id),
            AgentEvent::Gap { .. } => {}
        }
        None
    }

    /// Adds a request, unless it is held already. One of another method, or beyond 4,096, gets an error to send at
    /// once; an application that serves `fs/*` or `terminal/*` picks those out first.
    #[must_use = "the agent waits until this is sent"]
    pub fn receive(&mut self, request: PendingAgentRequest) -> Option<Answer> {
        let kind = match request.method.as_str() {
            "session/request_permission" => RequestKind::Permission,
            "elicitation/create" => RequestKind::Elicitation,
            method => {
                let error = ResponseError::new(ResponseError::UNKNOWN_METHOD, format!("this client has no {method}"));
                return Some(request.answer(Err(error)));
            }
        };
        if let Some(held) = self.pending.iter().find(|held| held.id == request.id) {
            // An id is used again only after its answer, so a later position shows the held one to be stale.
            if held.position.zip(request.position).is_none_or(|(held, new)| new <= held) {
                return None;
            }
            self.settled(&request.id);
        }
        if self.pending.len() >= MOST_PENDING {
            let message = format!("this client has its limit of {MOST_PENDING} open questions");
            return Some(request.answer(Err(ResponseError::refused(Reason::Limit, message))));
        }
        let PendingAgentRequest { id, mut params, position, .. } = request;
        if let Some(tool) = params.get("toolCall").filter(|_| kind == RequestKind::Permission).cloned() {
            if params["title"].is_null() {
                params["title"] = tool["title"].as_str().unwrap_or("Permission request").into();
            }
            if params["subject"].is_null() {
                params["subject"] = json!({"type": "tool_call", "toolCall": tool});
            }
        }
        let key = uuid::Uuid::new_v4().to_string();
        let session_id = params["sessionId"].as_str().map(str::to_owned);
        self.pending.push(PendingRequest { key, kind, session_id, params, id, position });
        None
    }

    /// [`receive`](Self::receive) for each of an attach's pending requests.
    #[must_use = "the agent waits until these are sent"]
    pub fn receive_all(&mut self, requests: impl IntoIterator<Item = PendingAgentRequest>) -> Vec<Answer> {
        requests.into_iter().filter_map(|request| self.receive(request)).collect()
    }

    /// Ends a request with `response`, the ACP result.
    pub fn answer(&mut self, key: &str, response: Value) -> Result<Answer, AnswerError> {
        let at = self.pending.iter().position(|request| request.key == key).ok_or(AnswerError::NotPending)?;
        let request = &self.pending[at];
        let outcome = &response["outcome"];
        let selected = request.kind == RequestKind::Permission && outcome["outcome"] == "selected";
        if selected && !request.options().any(|option| option["optionId"] == outcome["optionId"]) {
            return Err(AnswerError::NotOffered(outcome["optionId"].to_string()));
        }
        Ok(self.pending.remove(at).end(Ok(response)))
    }

    /// Ends a permission request by choosing one of its options.
    pub fn select(&mut self, key: &str, option_id: &str) -> Result<Answer, AnswerError> {
        self.answer(key, json!({"outcome": {"outcome": "selected", "optionId": option_id}}))
    }

    /// Ends the oldest permission request about a tool call with ACP's `outcome`.
    pub fn answer_permission(&mut self, tool_call_id: &str, outcome: Value) -> Result<Answer, AnswerError> {
        let about = self.pending.iter().filter(|request| request.kind == RequestKind::Permission).find(|request| {
            let subject = &request.params["subject"];
            subject["toolCall"]["toolCallId"] == tool_call_id || subject["toolCallId"] == tool_call_id
        });
        let key = about.ok_or(AnswerError::NotPending)?.key.clone();
        self.answer(&key, json!({"outcome": outcome}))
    }

    /// Follows `$/cancel_request`, which withdraws a request, and `elicitation/complete`, which closes a questionnaire.
    #[must_use = "the agent waits until this is sent"]
    pub fn on_notification(&mut self, method: &str, params: &Value) -> Option<Answer> {
        match method {
            "$/cancel_request" => {
                let request = self.take(|request| request.id == params["requestId"])?;
                let v2_permission = request.kind == RequestKind::Permission && request.params["toolCall"].is_null();
                Some(match v2_permission {
                    true => request.cancel(),
                    false => request.end(Err(ResponseError::new(-32800, "the request was cancelled"))),
                })
            }
            "elicitation/complete" => {
                let id = params.get("elicitationId")?;
                let request = self.take(|request| request.params.get("elicitationId") == Some(id))?;
                Some(request.end(Ok(json!({"action": "accept"}))))
            }
            _ => None,
        }
    }

    /// For Stop: ends a session's permission requests as `cancelled` and its questionnaires as `cancel`.
    #[must_use = "the agent waits until these are sent"]
    pub fn cancel_session(&mut self, session_id: &str) -> Vec<Answer> {
        let ended = self.pending.extract_if(.., |request| request.session_id.as_deref() == Some(session_id));
        ended.map(PendingRequest::cancel).collect()
    }

    /// Drops a request that the runtime reports as settled.
    pub fn settled(&mut self, id: &Value) {
        self.take(|request| request.id == *id);
    }

    /// Empties the ledger and answers nothing. It can be used again.
    pub fn release(&mut self) {
        self.pending.clear();
    }

    fn take(&mut self, wanted: impl Fn(&PendingRequest) -> bool) -> Option<PendingRequest> {
        let at = self.pending.iter().position(wanted)?;
        Some(self.pending.remove(at))
    }
}
