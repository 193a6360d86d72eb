//! Passes on what the editor sends, and answers its requests.

use alwith_api::{AgentPort, PromptResult, ResponseError};
use anyhow::Result;
use futures_util::FutureExt;
use serde_json::{Value, json};

use super::Bridge;
use crate::acp::editor::{Frame, Outcome, response_error};
use crate::acp::host::Opened;
use crate::acp::v1::{self, Downgrade};
use crate::acp::view::{Phase, View};
use crate::calls;

/// Work for the editor that has come to an end. Each has the id of the editor's request.
pub enum Finished {
    Answered(Value, Outcome),
    Created(Value, String, Outcome),
    Opened { id: Value, session_id: String, replay: bool, opened: Result<Box<Opened>, ResponseError> },
    Deleted(Value, String, Outcome),
    Quietly,
}

impl Bridge<'_> {
    pub(super) fn hear(&mut self, frame: Frame) {
        match frame {
            Frame::Request { id, method, params } => self.request(id, &method, params),
            Frame::Notification { method, params } => self.notify(&method, params),
            Frame::Response { id, outcome } => self.answer(&id, outcome),
        }
    }

    fn request(&mut self, id: Value, method: &str, mut params: Value) {
        let host = self.host.clone();
        let client = self.host.client.clone();
        let agent_id = self.agent_for(&params);
        let session_id = params["sessionId"].as_str().unwrap_or_default().to_owned();
        let view = self.views.get(&session_id);
        let conversation = view.and_then(|view| view.conversation.as_ref()).map(|(it, _)| it.clone());
        if method == "authenticate" {
            host.remember_login(&params);
        }
        if matches!(method, "session/load" | "session/resume" | "session/prompt" | "session/set_config_option") {
            self.requests.add_indirect(&id, &session_id);
        }
        let wire_id = self.requests.wire_id(&id);
        let outcome = match method {
            "initialize" => host.initialize(wire_id, params).boxed_local(),
            "session/delete" => {
                let deleting = host.delete(wire_id, session_id.clone(), params);
                return self
                    .work
                    .push(deleting.map(|outcome| Finished::Deleted(id, session_id, outcome)).boxed_local());
            }
            "session/list" => host.list(params).boxed_local(),
            "session/new" | "session/fork" => {
                self.creating += 1;
                self.address(&mut params);
                let call = client.acp_request(&agent_id, method, params).with(|request| request.id = Some(wire_id));
                return self.work.push(call.map(|outcome| Finished::Created(id, agent_id, outcome)).boxed_local());
            }
            "session/load" | "session/resume" => {
                self.views.insert(session_id.clone(), View::default());
                let replay = method == "session/load";
                let opening = host.open(session_id.clone(), params, replay).map(|opened| opened.map(Box::new));
                let finished = move |opened| Finished::Opened { id, session_id, replay, opened };
                return self.work.push(opening.map(finished).boxed_local());
            }
            "session/prompt" => {
                let blocks = params["prompt"].as_array().cloned().unwrap_or_default();
                let meta = params.get("_meta").cloned();
                let current = self.address(&mut params).unwrap_or(session_id);
                async move {
                    let result = match conversation {
                        Some(it) => calls::prompt_result(it.send(blocks).meta(meta).await?.result().await?)?,
                        None => client.prompt(agent_id, &current, blocks).with(|turn| turn.meta = meta).await?,
                    };
                    client.mark_read(current).await?;
                    turn_outcome(result)
                }
                .boxed_local()
            }
            "session/set_config_option" => {
                let session_id = self.address(&mut params).unwrap_or(session_id);
                let option = params["configId"].as_str().unwrap_or_default();
                let call = client.set_config_option(agent_id, session_id, option, params["value"].clone());
                async { Ok(json!({"configOptions": v1::options(call.await?.into())})) }.boxed_local()
            }
            _ => {
                self.address(&mut params);
                let call = client.acp_request(agent_id, method, Some(params).filter(|params| !params.is_null()));
                call.with(|request| request.id = Some(wire_id)).boxed_local()
            }
        };
        self.work.push(outcome.map(|outcome| Finished::Answered(id, outcome)).boxed_local());
    }

    fn notify(&mut self, method: &str, mut params: Value) {
        let client = &self.host.client;
        let agent_id = self.agent_for(&params);
        self.address(&mut params);
        if method == "$/cancel_request" {
            params = json!({"requestId": self.requests.wire_id(&params["requestId"])});
        }
        let call = match (method, params["sessionId"].as_str()) {
            ("session/cancel", Some(session_id)) => client.cancel(agent_id, session_id).boxed_local(),
            _ => client.acp_notify(agent_id, method, params).boxed_local(),
        };
        self.work.push(call.map(|_| Finished::Quietly).boxed_local());
    }

    fn answer(&mut self, id: &Value, outcome: Outcome) {
        let Some((agent_id, request)) = id.as_u64().and_then(|id| self.asked.remove(&id)) else { return };
        let answer = request.answer(outcome);
        let client = self.host.client.clone();
        // If it is refused, another client has answered or has taken the question over.
        let answering = async move { AgentPort::acp_respond(&client, &agent_id, answer).await };
        self.work.push(answering.map(|_| Finished::Quietly).boxed_local());
    }

    pub(super) async fn finish(&mut self, finished: Finished) -> Result<()> {
        // An answer must not overtake the updates that came before it.
        self.relay_arrived().await?;
        if let Finished::Answered(id, _) | Finished::Opened { id, .. } = &finished {
            self.requests.remove(id);
        }
        match finished {
            Finished::Quietly => {}
            Finished::Deleted(id, session_id, outcome) => {
                if outcome.is_ok() {
                    self.views.remove(&session_id);
                }
                self.editor.respond(&id, outcome)?;
            }
            Finished::Answered(id, outcome) => self.editor.respond(&id, outcome)?,
            Finished::Created(id, agent_id, outcome) => {
                self.creating -= 1;
                let session_id =
                    outcome.as_ref().ok().and_then(|result| result["sessionId"].as_str()).map(str::to_owned);
                self.editor.respond(&id, outcome)?;
                // What the agent said before the editor could know the session was held back.
                if let Some(session_id) = session_id {
                    self.events.replay(&agent_id, &session_id);
                    self.views.insert(session_id, View::live(agent_id));
                }
            }
            Finished::Opened { id, session_id, opened: Err(error), .. } => {
                self.views.remove(&session_id);
                self.editor.respond(&id, Err(error))?;
            }
            Finished::Opened { id, session_id, replay, opened: Ok(opened) } => {
                self.present(&id, &session_id, replay, *opened).await?;
            }
        }
        Ok(())
    }

    /// Shows a session's history, answers the editor's load, and then asks what the agent is waiting for.
    async fn present(&mut self, id: &Value, session_id: &str, replay: bool, opened: Opened) -> Result<()> {
        let Opened { agent_id, speaks_v2, woken, conversation, follower, pending } = opened;
        let view = self.views.entry(session_id.to_owned()).or_default();
        view.phase = if replay { Phase::Replaying } else { Phase::Hidden };
        view.agent_id = agent_id.clone();
        view.downgrade = speaks_v2.then(Downgrade::default);
        view.woken = woken;
        view.conversation = Some((conversation, follower));
        self.show_arrived(session_id).await?;
        self.relay_arrived().await?;

        let view = self.views.entry(session_id.to_owned()).or_default();
        view.phase = Phase::Live;
        let current = view.current_session().unwrap_or(session_id).to_owned();
        self.editor
            .respond(id, Ok(view.options.take().map_or(json!({}), |options| json!({"configOptions": options}))))?;
        if let Some(update) = view.commands.take() {
            self.editor
                .send(json!({"method": "session/update", "params": {"sessionId": session_id, "update": update}}))?;
        }
        for request in pending.into_iter().chain(std::mem::take(&mut view.deferred)) {
            self.ask(agent_id.clone(), request).await?;
        }
        let seen = self.host.client.mark_read(current);
        self.work.push(seen.map(|_| Finished::Quietly).boxed_local());
        Ok(())
    }
}

/// v1 has no stop reason for a turn that broke: the request fails.
fn turn_outcome(result: PromptResult) -> Outcome {
    match result.stop_reason.as_deref().unwrap_or("end_turn") {
        "error" | "_error" => Err(response_error(result.error.unwrap_or_default())),
        "stopped" => Ok(json!({"stopReason": "cancelled", "_meta": result.meta})),
        reason => Ok(json!({"stopReason": reason, "_meta": result.meta})),
    }
}
