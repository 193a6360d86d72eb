//! What an agent asks. Each request gets one answer, through [`Core::answer`], or ends with its process.

use alwith_api::{AcpRespondParams, PendingAgentRequest, Reason, ResponseError, RuntimeEvent};
use serde_json::{Value, json};

use super::answers::{REQUEST_CANCELLED, id_key};
use super::log::{Logged, params_of};
use super::outbound::Outgoing;
use super::requests::{Handled, LATER};
use super::state::{AgentKey, Caller, Question};
use super::{Amendment, Core, refuse};
use crate::config::limits::{check_values, too_large, too_many};
use crate::core::entry::{Kind, Slot};
use crate::framing::frame::{self, Call};

const PERMISSION: &str = "session/request_permission";
const QUESTIONNAIRE: &str = "elicitation/create";

/// Where either version says what a request is about.
const SUBJECTS: [&str; 6] = [
    "/toolCall/toolCallId",
    "/subject/toolCall/toolCallId",
    "/subject/toolCallId",
    "/subject/terminalId",
    "/toolCallId",
    "/sessionId",
];

impl Question {
    fn is_for_user(&self) -> bool {
        self.method == PERMISSION || self.method == QUESTIONNAIRE
    }

    /// The result that says that nobody chose.
    fn cancelled(&self) -> Value {
        if self.method == PERMISSION {
            json!({"outcome": {"outcome": "cancelled"}})
        } else {
            json!({"action": "cancel"})
        }
    }
}

impl Core {
    pub(super) fn question(&mut self, key: AgentKey, line: &str, id: &str, call: &Call) {
        self.out.state_changed = true;
        let name = id_key(id);
        // An agent that asks again under an open id has given up the first request.
        self.settle(key, &name, None);
        let (method, params, permission) = (&*call.method, call.params, call.method == PERMISSION);
        let session = call
            .session
            .as_deref()
            .filter(|id| self.held(key, Some(id)).is_some() || (permission && self.discover(key, id)));
        let logged = Logged {
            kind: Kind::Request,
            method,
            id: Some(id),
            line,
            params,
            session,
            numbered: permission,
            lifecycle: true,
        };
        let index = self.log_frame(key, logged);
        let (position, turn, session) =
            (Slot::Main.of(index), session.and_then(|id| self.turn_over(id)), session.map(Into::into));
        let mut question = Question {
            id: id.into(),
            method: method.into(),
            line: line.into(),
            session,
            turn,
            subjects: Vec::new(),
            index,
            position,
        };
        let refusal = self.check_question(key, line).err();
        if question.is_for_user() && refusal.is_none() {
            let params: Value = params.and_then(frame::read).unwrap_or_default();
            question.subjects =
                SUBJECTS.iter().filter_map(|path| Some(params.pointer(path)?.as_str()?.to_owned())).collect();
        }
        let turn = question.turn.clone();
        self.stale.extend(turn.clone());
        self.state.questions.insert((key, name.clone()), question);
        if refusal.is_some() && self.state.agents[&key].unread > self.config.limits.max_input {
            // It asks without reading, so refusals would pile up without end.
            self.settle(key, &name, None);
        } else if let Some(refusal) = refusal {
            self.answer_with(key, &name, Err(refusal), None);
        } else if let Some(turn) =
            turn.filter(|turn| self.state.sessions[turn].cancel.is_some_and(|cancel| cancel.answers_questions))
        {
            // It crossed the cancel on its way.
            self.cancel_questions(key, &turn, false);
        }
    }

    /// Whether the agent may have the request in `line` open too. Open requests are held in memory.
    fn check_question(&self, key: AgentKey, line: &str) -> Result<(), ResponseError> {
        let (most, most_bytes) = (self.config.limits.max_requests, self.config.limits.max_frame);
        let open = || self.state.questions.of(key).map(|(_, question)| question.line.len());
        if open().count() >= most {
            return Err(too_many("open requests of one agent", most, "max-requests"));
        }
        if open().sum::<usize>() + line.len() > most_bytes {
            return Err(too_large("the size of one agent's open requests", most_bytes, "max-frame"));
        }
        check_values("the request", line)
    }

    /// The session whose running turn a request in session `id` is part of: that one, or its topmost busy ancestor.
    fn turn_over(&self, id: &str) -> Option<String> {
        let family = std::iter::successors(Some(id), |id| self.state.sessions.get(*id)?.parent.as_deref());
        family
            .take(64)
            .filter(|id| self.state.sessions.get(*id).is_some_and(|session| session.busy()))
            .last()
            .map(Into::into)
    }

    /// Whether the turn of `session` waits on `question`. Background work is not part of the turn.
    fn blocks(&self, question: &Question, session: &str) -> bool {
        let background = || self.state.sessions[session].tasks().any(|task| question.subjects.contains(&task.id));
        question.is_for_user() && question.turn.as_deref() == Some(session) && !background()
    }

    pub(super) fn waits_on_user(&self, key: AgentKey, session: &str) -> bool {
        self.state.questions.of(key).any(|(_, question)| self.blocks(question, session))
    }

    /// Answers `cancelled` to the requests that the turn waits on, or to all that the session has for the user.
    pub(super) fn cancel_questions(&mut self, key: AgentKey, session: &str, all: bool) {
        let picked = self.state.questions.of(key).filter(|(_, question)| {
            self.blocks(question, session)
                || (all && question.is_for_user() && question.session.as_deref() == Some(session))
        });
        for (name, result) in Vec::from_iter(picked.map(|(name, question)| (name.clone(), question.cancelled()))) {
            self.answer_with(key, &name, Ok(result), None);
        }
    }

    pub(super) fn withdrawn(&mut self, key: AgentKey, id: &Value) {
        let name = id.to_string();
        let Some(question) = self.state.questions.get(&(key, name.clone())) else { return };
        let answer = if question.method == PERMISSION && self.state.agents[&key].v2() {
            Ok(question.cancelled())
        } else {
            Err(ResponseError::new(REQUEST_CANCELLED, "Request cancelled"))
        };
        self.answer_with(key, &name, answer, None);
    }

    /// The table's name for the request `id`, if it is open and at `position`.
    pub(super) fn open_question(
        &self,
        key: Option<AgentKey>,
        id: &Value,
        position: Option<u64>,
    ) -> Result<String, ResponseError> {
        match key.and_then(|key| self.state.questions.get(&(key, id.to_string()))) {
            Some(question) if position.is_none_or(|position| position == question.position) => Ok(id.to_string()),
            _ => refuse(Reason::RequestSettled, format!("the agent's request {id} is not open any more")),
        }
    }

    pub(super) fn acp_respond(&mut self, caller: Caller, params: AcpRespondParams) -> Handled {
        let key = self.agent_named(&params.agent_id);
        let name = self.open_question(key, &params.id, params.position)?;
        let key = key.expect("it has an open request");
        self.check_owner(key, caller.client, &params.owner)?;
        self.check_room(key, params.result.as_ref().map_or(0, |result| result.to_string().len()))?;
        self.answer_with(key, &name, params.error.map_or(Ok(params.result.unwrap_or_default()), Err), Some(caller));
        LATER
    }

    fn answer_with(
        &mut self,
        key: AgentKey,
        name: &str,
        answer: Result<Value, ResponseError>,
        receipt: Option<Caller>,
    ) {
        let Some(question) = self.state.questions.get(&(key, name.to_owned())) else { return };
        let (field, value) = match answer {
            Ok(result) => ("result", result),
            Err(ResponseError { code, message, data: None }) => ("error", json!({"code": code, "message": message})),
            Err(error) => ("error", json!(error)),
        };
        let line = format!(r#"{{"jsonrpc":"2.0","id":{},"{field}":{value}}}"#, question.id);
        let frame = json!({"jsonrpc": "2.0", "id": frame::read::<Value>(&question.id), field: value});
        self.answer(key, name, Outgoing { frame, verbatim: Some(&line), receipt, answers: None });
    }

    pub(super) fn answer(&mut self, key: AgentKey, name: &str, mut outgoing: Outgoing) {
        let answer = match outgoing.frame.get("error").filter(|error| !error.is_null()) {
            Some(error) => json!({"error": error}),
            None => outgoing.frame["result"].clone(),
        };
        outgoing.answers = self.state.questions.get(&(key, name.to_owned())).cloned();
        if self.state.agents[&key].stdin_closed.is_none() {
            let line = outgoing.line();
            self.transmit(key, outgoing, line, None);
        }
        self.settle(key, name, Some(answer));
    }

    /// Closes a request, in the table, in the history and in every window.
    fn settle(&mut self, key: AgentKey, name: &str, answer: Option<Value>) {
        let Some(question) = self.state.questions.remove(&(key, name.to_owned())) else { return };
        self.out.state_changed = true;
        if question.method == PERMISSION {
            let answer = answer.unwrap_or_else(|| question.cancelled());
            self.out.amendments.push(Amendment::Answer(question.index, answer.to_string()));
        }
        let (agent_id, id) = (self.state.agents[&key].id.clone(), frame::read(&question.id).unwrap_or_default());
        self.emit(Some(key), &RuntimeEvent::RequestSettled { agent_id, id, position: None });
        self.stale.extend(question.turn);
    }

    pub(super) fn drop_questions(&mut self, key: AgentKey) {
        for name in Vec::from_iter(self.state.questions.of(key).map(|(name, _)| name.clone())) {
            self.settle(key, &name, None);
        }
    }

    /// Asks a questionnaire again, because its answer was lost before the agent got it.
    pub(super) fn reopen(&mut self, key: AgentKey, mut question: Question) {
        let Question { method, id, line, session, .. } = &question;
        let (params, session) = (params_of(line), self.held(key, session.as_deref()));
        let index = self.log_frame(
            key,
            Logged { kind: Kind::Reopened, method, id: Some(id), line, params, session, ..Logged::default() },
        );
        (question.index, question.position) = (index, Slot::Main.of(index));
        self.stale.extend(question.turn.clone());
        self.state.questions.insert((key, id_key(&question.id)), question);
    }

    pub(super) fn pending(&self, key: AgentKey) -> Vec<PendingAgentRequest> {
        let pending = self.state.questions.of(key).map(|(_, question)| PendingAgentRequest {
            id: frame::read(&question.id).unwrap_or_default(),
            method: question.method.clone(),
            params: params_of(&question.line).and_then(frame::read).unwrap_or_default(),
            position: Some(question.position),
        });
        let mut pending = Vec::from_iter(pending);
        pending.sort_by_key(|request| request.position);
        pending
    }
}
