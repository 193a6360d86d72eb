//! What an agent asks. Each request gets one answer, through [`Core::answer`], or ends with its process.

use alwith_api::{AcpRespondParams, Reason, ResponseError, RuntimeEvent};
use serde_json::{Value, json};

use super::answers::id_key;
use super::entry::{Kind, Slot};
use super::log::Logged;
use super::outbound::Outgoing;
use super::requests::{Handled, LATER};
use super::state::turn::REQUEST_CANCELLED;
use super::state::{AgentKey, Caller, PERMISSION, Question, Scope};
use super::{Core, NotedAnswer, Notice, refuse};
use crate::config::limits::{check_values, too_large, too_many};
use crate::framing::frame::{self, MethodCall};

fn unattended(method: &str) -> ResponseError {
    ResponseError::new(ResponseError::UNKNOWN_METHOD, format!("Method not found: {method:.100}"))
}

impl Core {
    pub(super) fn question(&mut self, key: AgentKey, line: &str, id: &str, call: &MethodCall) {
        let name = id_key(id);
        // An agent that asks again under an open id has given up the first request.
        self.settle(key, &name, None);
        let is_permission = call.method == PERMISSION;
        let session = self.session_of_frame(key, call, is_permission);
        let logged = Logged {
            kind: Kind::Request,
            method: &call.method,
            id: Some(id),
            line,
            params: call.params,
            session,
            numbered: is_permission,
            lifecycle: true,
            mark: None,
        };
        let index = self.log_frame(key, logged);
        let turn = session.and_then(|id| self.state.sessions.turn_over(id));
        let mut question = Question {
            id: id.into(),
            method: call.method.to_string(),
            line: line.into(),
            session: session.map(Into::into),
            turn: turn.clone(),
            subjects: Vec::new(),
            details: Default::default(),
            is_withdrawn: false,
            index,
            position: Slot::Main.of(index),
        };
        let is_unattended = !question.is_for_user() && self.agent(key).managed && self.owner(key).is_none();
        let refusal = if is_unattended { Some(unattended(&call.method)) } else { self.check_question(key, line).err() };
        if question.is_for_user() && refusal.is_none() {
            question.examine(session.map(|id| &self.state.sessions[id]));
            self.keep_tool_input(key, &question);
        }
        self.add_question(key, question);
        if let Some(refusal) = refusal {
            self.report_refusal_to_agent(key, &refusal);
            if self.agent(key).queued_bytes > self.config.limits.max_input {
                // It asks without reading, so refusals would pile up without end.
                self.settle(key, &name, None);
            } else {
                self.answer_with(key, &name, Err(refusal), None);
            }
        } else if let Some(turn) = turn.filter(|turn| self.state.sessions[turn].turn.cancels_questions()) {
            self.cancel_questions(key, &turn, false);
        }
    }

    fn add_question(&mut self, key: AgentKey, question: Question) {
        if let Some(turn) = &question.turn {
            self.state.sessions.mark_stale(turn);
        }
        self.notices.extend(self.conversation_of(key, &question).map(|conversation| (conversation, Notice::Agent)));
        self.state.questions.insert((key, id_key(&question.id)), question);
    }

    /// Whether the agent may have the request in `line` open too. Open requests are held in memory.
    fn check_question(&self, key: AgentKey, line: &str) -> Result<(), ResponseError> {
        let limits = &self.config.limits;
        let sizes = || self.state.questions.of(key).map(|(_, question)| question.line.len());
        if sizes().count() >= limits.max_requests {
            return Err(too_many("open requests of one agent", limits.max_requests, "max-requests"));
        }
        if sizes().sum::<usize>() + line.len() > limits.max_frame {
            return Err(too_large("the size of one agent's open requests", limits.max_frame, "max-frame"));
        }
        check_values("the request", line)
    }

    /// Whether the turn of `session` waits on `question`. Background work is not part of the turn.
    fn blocks(&self, question: &Question, session: &str) -> bool {
        let mut tasks = self.state.sessions[session].background.tasks();
        question.is_for_user()
            && question.turn.as_deref() == Some(session)
            && !tasks.any(|task| question.subjects.contains(&task.id))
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
        let Ok(question) = self.open_question(Some(key), id, None) else { return };
        let answer = if question.method == PERMISSION && self.agent(key).v2() {
            Ok(question.cancelled())
        } else {
            Err(ResponseError::new(REQUEST_CANCELLED, "Request cancelled"))
        };
        if let Some(question) = self.state.questions.edit(&(key, id.to_string())) {
            question.is_withdrawn = true;
        }
        self.answer_with(key, &id.to_string(), answer, None);
    }

    /// The request `id`, if it is open and at `position`.
    pub(super) fn open_question(
        &self,
        key: Option<AgentKey>,
        id: &Value,
        position: Option<u64>,
    ) -> Result<&Question, ResponseError> {
        match key.and_then(|key| self.state.questions.get(&(key, id.to_string()))) {
            Some(question) if position.is_none_or(|position| position == question.position) => Ok(question),
            _ => refuse(Reason::RequestSettled, format!("the agent's request {id} is not open any more")),
        }
    }

    pub(super) fn acp_respond(&mut self, key: AgentKey, caller: Caller, params: AcpRespondParams) -> Handled {
        self.check_room(key, params.result.as_ref().map_or(0, |result| result.to_string().len()))?;
        let answer = params.error.map_or(Ok(params.result.unwrap_or_default()), Err);
        self.answer_with(key, &params.id.to_string(), answer, Some(caller));
        LATER
    }

    /// Gives the open request at `position` its result, and notes in the history who did.
    pub(super) fn answer_by(&mut self, key: AgentKey, position: u64, result: Value, by: String) {
        let Some((name, question)) = self.state.questions.of(key).find(|(_, it)| it.position == position) else {
            return;
        };
        let (name, index) = (name.clone(), question.index);
        self.answer_with(key, &name, Ok(result), None);
        if let Some(noted) = self.out.answers.last_mut().filter(|noted| noted.index == index) {
            noted.by = Some(by);
        }
    }

    /// An agent that the runtime started has lost its owner for good, so nobody will answer what only an application can.
    pub(super) fn refuse_unattended(&mut self, key: AgentKey) {
        if !self.agent(key).managed || self.owner(key).is_some() {
            return;
        }
        let open = self.state.questions.of(key).filter(|(_, question)| !question.is_for_user());
        for (name, error) in Vec::from_iter(open.map(|(name, question)| (name.clone(), unattended(&question.method)))) {
            self.answer_with(key, &name, Err(error), None);
        }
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
        self.answer(key, name, Outgoing { verbatim: Some(&line), receipt, ..Outgoing::new(frame) });
    }

    pub(super) fn answer(&mut self, key: AgentKey, name: &str, mut outgoing: Outgoing) {
        let answer = match &outgoing.frame["error"] {
            Value::Null => outgoing.frame["result"].clone(),
            error => json!({"error": error}),
        };
        outgoing.answers = self.state.questions.get(&(key, name.to_owned())).cloned();
        if self.agent(key).stdin_closed.is_none() {
            let line = outgoing.line();
            self.transmit(key, outgoing, line, None);
        }
        self.note_refusal(key, name, &answer);
        self.settle(key, name, Some(answer));
    }

    /// Closes a request, in the table, in the history and in every window.
    pub(super) fn settle(&mut self, key: AgentKey, name: &str, answer: Option<Value>) {
        let Some(question) = self.state.questions.remove(&(key, name.to_owned())) else { return };
        if question.method == PERMISSION {
            let answer = answer.unwrap_or_else(|| question.cancelled());
            self.out.answers.push(NotedAnswer { index: question.index, answer: answer.to_string(), by: None });
        }
        self.notices.extend(self.conversation_of(key, &question).map(|conversation| (conversation, Notice::Agent)));
        let event = RuntimeEvent::RequestSettled {
            agent_id: self.agent(key).id.clone(),
            id: frame::read(&question.id).unwrap_or_default(),
            position: None,
        };
        self.emit(&Scope::of(key, question.session.as_deref()), &event);
        if let Some(turn) = &question.turn {
            self.state.sessions.mark_stale(turn);
        }
    }

    pub(super) fn drop_questions(&mut self, key: AgentKey) {
        for name in Vec::from_iter(self.state.questions.of(key).map(|(name, _)| name.clone())) {
            self.settle(key, &name, None);
        }
    }

    /// Refuses whatever an agent still asks about a session that is being deleted.
    pub(super) fn refuse_questions(&mut self, key: AgentKey, session: &str) {
        let asked = self.state.questions.of(key).filter(|(_, question)| question.session.as_deref() == Some(session));
        for name in Vec::from_iter(asked.map(|(name, _)| name.clone())) {
            self.answer_with(key, &name, Err(ResponseError::new(REQUEST_CANCELLED, "Request cancelled")), None);
        }
    }

    /// Asks a questionnaire again, because its answer was lost before the agent got it.
    pub(super) fn reopen(&mut self, key: AgentKey, mut question: Question) {
        let logged = Logged {
            kind: Kind::Reopened,
            method: &question.method,
            id: Some(&question.id),
            line: &question.line,
            params: frame::params_of(&question.line),
            session: self.state.sessions.if_held(key, question.session.as_deref()),
            ..Logged::default()
        };
        question.index = self.log_frame(key, logged);
        question.position = Slot::Main.of(question.index);
        self.add_question(key, question);
    }
}
