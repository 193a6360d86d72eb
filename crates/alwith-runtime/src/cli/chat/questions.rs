//! Puts an agent's questions to the user of a chat, or answers them as the flags say.

use std::io::{self, Write};

use alwith_api::session::Tool;
use alwith_api::{
    AgentPort, Answer, ConversationAnswerParams, PendingAgentRequest, PendingRequest, Reason, RequestKind,
    ResponseError, RuntimeClient,
};
use anyhow::Result;
use serde_json::Value;

use super::Chat;
use crate::calls;
use crate::cli::dialog::{self, Dialog};
use crate::cli::style::{ASKING, BAD, DIM};
use crate::cli::{identity, lookup, sanitize};

/// How permission requests are answered without asking.
#[derive(clap::Args)]
pub struct Policy {
    /// Allow each permission request, once
    #[arg(long, conflicts_with = "deny")]
    pub allow: bool,
    /// Deny each permission request [default without a terminal]
    #[arg(long)]
    pub deny: bool,
}

impl Chat {
    /// An agent may hold other sessions too, whose questions are not this user's to answer.
    pub(super) async fn receive(&mut self, request: PendingAgentRequest) -> Result<Option<Answer>> {
        if let Some(other) = request.params["sessionId"].as_str().filter(|id| *id != self.session_id)
            && !calls::ancestors(&self.client, other).await?.contains(&self.session_id)
        {
            self.note(DIM, &format!("Session {other} of this agent waits for an answer too."))?;
            return Ok(None);
        }
        Ok(self.requests.receive(request))
    }

    /// What earlier updates said of the tool that a question is about, which may be a subagent's.
    fn tool_of(&self, request: &PendingRequest) -> Option<&Tool> {
        match &self.follower {
            Some(follower) => dialog::tool_in(follower.snapshot(), request),
            None => self.transcript.tools.get(dialog::tool_id(request)),
        }
    }

    /// Opens the oldest question, unless one is open. Those that the flags decide are answered at once.
    pub(super) async fn ask(&mut self) -> Result<()> {
        if self.dialog.take_if(|dialog| self.requests.get(&dialog.request.key).is_none()).is_some() {
            self.note(DIM, "\nThe question is no longer open.")?;
        }
        while let (None, Some(request)) = (&self.dialog, self.requests.pending().first()) {
            let dialog = Dialog::new(request.clone(), self.tool_of(request));
            let allow = self.policy.allow;
            let deny = self.policy.deny;
            let is_a_choice =
                (allow && dialog.has_several("allow_once")) || (deny && dialog.has_several("reject_once"));
            let (style, verdict, response) = match (request.kind, dialog.allowance()) {
                _ if self.at_terminal && (is_a_choice || (!allow && !deny)) => (ASKING, "?", None),
                (RequestKind::Elicitation, _) => (BAD, "Declined:", Some(dialog.refusal())),
                (_, Some(allowance)) if allow => (DIM, "Allowed:", Some(allowance)),
                _ if allow && is_a_choice => {
                    (BAD, "Denied, as only a person can choose between its ways to allow:", Some(dialog.refusal()))
                }
                (_, None) if allow => (BAD, "Denied, as it cannot be allowed just once:", Some(dialog.refusal())),
                _ if deny => (BAD, "Denied:", Some(dialog.refusal())),
                _ => (BAD, "Denied, with no terminal to ask at and no --allow:", Some(dialog.refusal())),
            };
            let title = if response.is_some() { dialog.summary() } else { dialog.title() };
            self.note(style, &format!("{verdict} {title}"))?;
            let details = dialog.details();
            self.dialog = Some(dialog);
            if let Some(response) = response {
                self.answer(response).await?;
                continue;
            }
            if !details.is_empty() {
                self.note(anstyle::Style::new(), &details)?;
            }
            self.keyboard.discard_typeahead();
            self.invite_answer()?;
        }
        Ok(())
    }

    pub(super) fn invite_answer(&self) -> io::Result<()> {
        let Some(dialog) = &self.dialog else { return Ok(()) };
        write!(io::stderr(), "{}", sanitize::text(&dialog.question()))
    }

    pub(super) async fn answer(&mut self, response: Value) -> Result<()> {
        let Some(Dialog { request, .. }) = self.dialog.take() else { return Ok(()) };
        let answer = self.requests.answer(&request.key, response.clone())?;
        if let Some(follower) = &self.follower {
            let client = self.client.clone();
            let conversation_id = follower.snapshot().info.conversation_id.clone();
            let signed = answer_by_name(&client, conversation_id, &request, response);
            if self.unless_interrupted(async { Ok(signed.await) }).await?.unwrap_or(false) {
                return Ok(());
            }
        }
        self.respond(Some(answer)).await
    }

    pub(super) async fn respond(&mut self, answer: Option<Answer>) -> Result<()> {
        let Some(answer) = answer else { return Ok(()) };
        let client = self.client.clone();
        let agent_id = self.agent_id.clone();
        match self.unless_interrupted(async { Ok(AgentPort::acp_respond(&client, &agent_id, answer).await) }).await? {
            Err(error) if !matches!(error.reason(), Some(Reason::RequestSettled | Reason::NoAgent)) => {
                Err(error.into())
            }
            _ => Ok(()),
        }
    }
}

/// Answers through the conversation, whose history then says who it was. Tells whether that lists the question.
async fn answer_by_name(
    client: &RuntimeClient,
    conversation_id: String,
    request: &PendingRequest,
    response: Value,
) -> Result<bool, ResponseError> {
    let mut questions = lookup::info(client, &conversation_id).await?.questions;
    questions.retain(|it| dialog::request(&it.method, it.params.clone()).is_ok_and(|it| it.params == request.params));
    let Some(question) = questions.pop().filter(|_| questions.is_empty()) else { return Ok(false) };
    let by = Some(identity::user_name());
    let params =
        ConversationAnswerParams { conversation_id, question_id: question.question_id, response, by, owner: None };
    client.conversation_answer(params).await.map(|()| true)
}
