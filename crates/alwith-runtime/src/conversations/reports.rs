//! What the layer reports: that a turn has ended, and that a conversation needs a person.

use alwith_api::{ConversationState, QuestionInfo, ResponseError};
use serde_json::{Value, json};

use super::Machines;
use super::driver::Driver;
use super::rows::{Conversation, Json, read};
use crate::core::{Directive, Fact, WebhookEvent, to_json};

/// An event has this many characters of a text of the agent's, and this many paths of a question.
const MAX_TEXT: usize = 2000;
const MAX_PATHS: usize = 16;

/// `usage` is the agent's, and is left out if it is larger than this.
const MAX_USAGE_BYTES: usize = 4096;

impl Machines {
    /// Is called when both machines are at rest, so that a need which passes at once is none.
    pub(super) fn report_needs(&mut self) {
        for key in self.layer.touched.clone() {
            if self.tables.conversations.get(&key).is_some_and(|it| needs_of(it) != it.reported_needs) {
                self.drive(key, Driver::report_needs);
            }
        }
    }
}

impl Driver<'_> {
    pub fn report_turn_end(&mut self, id: &str) {
        let Some(turn) = self.tables.turns.get(&(self.key, id.to_owned())) else { return };
        let fact = Fact::TurnEnded {
            conversation: self.it.id.clone(),
            state: turn.state,
            reason: read::<ResponseError>(&turn.error).and_then(|error| error.reason()),
            ran: turn.started_at.map(|start| self.now().saturating_sub(start)),
        };
        let usage = turn.usage.clone().filter(|usage| usage.0.len() <= MAX_USAGE_BYTES);
        let session = turn.span.as_ref().map(|span| span.session.clone());
        let details = json!({
            "turnId": id,
            "state": turn.state,
            "stopReason": turn.stop_reason,
            "error": summary_of_error(&turn.error),
            "usage": read::<Value>(&usage),
            "cost": turn.cost,
            "startedAt": turn.started_at,
            "endedAt": turn.ended_at,
        });
        self.direct(Directive::Report(fact));
        self.post("turn.ended", session, details);
    }

    /// Tells of what it needs a person for, unless that has been told: each question once, and each other need once
    /// for as long as it lasts.
    fn report_needs(&mut self) {
        let needs = needs_of(&self.it);
        let is_news = needs.iter().any(|need| !self.it.reported_needs.contains(need));
        self.it.reported_needs = needs;
        if !is_news {
            return;
        }
        let status = &self.it.status;
        let details = json!({
            "waitsFor": status.waits_for,
            "turnId": self.it.running.as_ref().map(|running| &running.turn),
            "questions": Vec::from_iter(status.questions.iter().map(|(info, _)| summary_of_question(info))),
            "error": summary_of_error(&self.it.error),
        });
        self.post("conversation.requires_action", self.it.session().map(|session| session.id.clone()), details);
    }

    fn post(&mut self, kind: &'static str, session: Option<String>, details: Value) {
        if self.it.deleter.is_some() {
            return;
        }
        let mut data = json!({
            "conversationId": self.it.id,
            "key": self.it.name,
            "title": self.it.title,
            "labels": self.it.labels,
        });
        if let (Some(data), Value::Object(details)) = (data.as_object_mut(), details) {
            data.extend(details);
        }
        let event =
            WebhookEvent { number: self.next_number(), conversation: self.key, session, kind, at: self.now(), data };
        self.direct(Directive::Report(Fact::Webhook(event)));
    }
}

/// A name for each thing that a conversation needs a person for.
fn needs_of(conversation: &Conversation) -> Vec<String> {
    let status = &conversation.status;
    if status.state != ConversationState::RequiresAction {
        Vec::new()
    } else if status.questions.is_empty() {
        vec![to_json(&status.waits_for)]
    } else {
        // Not by its id, which is another after a reboot.
        status.question_keys.iter().map(|(.., position)| format!("q{position}")).collect()
    }
}

fn shorten(text: &str) -> String {
    match text.char_indices().nth(MAX_TEXT) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn summary_of_error(error: &Option<Json>) -> Option<Value> {
    let error: ResponseError = read(error)?;
    Some(json!({"code": error.code, "message": shorten(&error.to_string()), "reason": error.reason()}))
}

fn summary_of_question(question: &QuestionInfo) -> Value {
    let paths = |paths: &Vec<String>| Vec::from_iter(paths.iter().take(MAX_PATHS).map(|path| shorten(path)));
    json!({
        "questionId": question.question_id,
        "method": question.method,
        "title": question.title.as_deref().map(shorten),
        "kind": question.kind.as_deref().map(shorten),
        "command": question.command.as_deref().map(shorten),
        "paths": question.paths.as_ref().map(paths),
    })
}
