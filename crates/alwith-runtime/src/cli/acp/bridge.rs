//! Carries frames between the editor and the runtime.

use std::collections::HashMap;
use std::io::{self, Write};

use alwith_api::{
    Activity, AgentPort, Answer, ClientEvent, ConversationChange, Events, PendingAgentRequest, PromptResult, Reason,
    ResponseError, RunState, RuntimeEvent, parse_json,
};
use anyhow::{Result, bail};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};

use super::host::{Host, Opened};
use super::requests::OpenRequests;
use super::v1::{self, Downgrade};
use super::view::{Phase, View};
use crate::cli::{connect, input};

/// Past this many unanswered requests, the editor's next line is not read.
const MOST_OPEN: usize = 1_024;

type Outcome = Result<Value, ResponseError>;

pub struct Bridge {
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

/// Work for the editor that has come to an end. Each has the id of the editor's request.
enum Finished {
    Answered(Value, Outcome),
    Created(Value, String, Outcome),
    Opened { id: Value, session_id: String, replay: bool, opened: Result<Box<Opened>, ResponseError> },
    Deleted(Value, String, Outcome),
    Quietly,
}

impl Bridge {
    pub fn new(host: Host) -> Self {
        let events = host.client.events();
        let work = FuturesUnordered::new();
        Self {
            requests: OpenRequests::new(&host.name),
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

    /// Serves until the editor closes stdin.
    pub async fn serve(mut self) -> Result<()> {
        let mut lines = input::lines();
        loop {
            // Work comes first, so that each call is sent before the next line is read, and they start in order.
            tokio::select! {
                biased;
                Some(finished) = self.work.next() => self.finish(finished).await?,
                line = lines.recv(), if self.work.len() < MOST_OPEN => match line {
                    Some(line) => self.hear(&line)?,
                    None => return Ok(()),
                },
                Some(event) = self.events.recv() => self.relay(event).await?,
            }
        }
    }

    fn hear(&mut self, line: &str) -> io::Result<()> {
        let mut frame = match parse_json::<serde_json::Map<String, Value>>(line) {
            Ok(frame) => frame,
            Err(_) if line.trim().is_empty() => return Ok(()),
            Err(error) => {
                return respond(&Value::Null, Err(ResponseError::new(-32700, format!("not a frame: {error}"))));
            }
        };
        let mut take = |field| frame.remove(field);
        let id = take("id");
        let method = take("method");
        let params = take("params").unwrap_or_default();
        match (id, method.as_ref().and_then(Value::as_str)) {
            (Some(id), Some(method)) => self.request(id, method, params),
            (None, Some(method)) => self.notify(method, params),
            (Some(id), None) => {
                let Some((agent_id, request)) = id.as_u64().and_then(|id| self.asked.remove(&id)) else {
                    return Ok(());
                };
                self.answer(
                    agent_id,
                    request.answer(match take("error").filter(|error| !error.is_null()) {
                        Some(error) => Err(response_error(error)),
                        None => Ok(take("result").unwrap_or_default()),
                    }),
                );
            }
            (None, None) => {}
        }
        Ok(())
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
                        Some(it) => connect::prompt_result(it.send(blocks).meta(meta).await?.result().await?)?,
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

    fn answer(&mut self, agent_id: String, answer: Answer) {
        let client = self.host.client.clone();
        // If it is refused, another client has answered or has taken the question over.
        let answering = async move { AgentPort::acp_respond(&client, &agent_id, answer).await };
        self.work.push(answering.map(|_| Finished::Quietly).boxed_local());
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

    async fn finish(&mut self, finished: Finished) -> Result<()> {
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
                respond(&id, outcome)?;
            }
            Finished::Answered(id, outcome) => respond(&id, outcome)?,
            Finished::Created(id, agent_id, outcome) => {
                self.creating -= 1;
                let session_id =
                    outcome.as_ref().ok().and_then(|result| result["sessionId"].as_str()).map(str::to_owned);
                respond(&id, outcome)?;
                // What the agent said before the editor could know the session was held back.
                if let Some(session_id) = session_id {
                    self.events.replay(&agent_id, &session_id);
                    self.views.insert(session_id, View::live(agent_id));
                }
            }
            Finished::Opened { id, session_id, opened: Err(error), .. } => {
                self.views.remove(&session_id);
                respond(&id, Err(error))?;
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
        respond(id, Ok(view.options.take().map_or(json!({}), |options| json!({"configOptions": options}))))?;
        if let Some(update) = view.commands.take() {
            write(json!({"method": "session/update", "params": {"sessionId": session_id, "update": update}}))?;
        }
        for request in pending.into_iter().chain(std::mem::take(&mut view.deferred)) {
            self.ask(agent_id.clone(), request).await?;
        }
        let seen = self.host.client.mark_read(current);
        self.work.push(seen.map(|_| Finished::Quietly).boxed_local());
        Ok(())
    }

    /// Passes on the updates that the conversation of a loaded session has ready.
    async fn show_arrived(&mut self, editors_id: &str) -> Result<()> {
        let Some(view) = self.views.get_mut(editors_id) else { return Ok(()) };
        while let Some((_, follower)) = &mut view.conversation
            && let Some(change) = follower.recv_arrived().await?
        {
            if let ConversationChange::Update { session_id, update, .. } = change
                && follower.snapshot().info.sessions.iter().any(|own| own.session_id == session_id)
            {
                for update in view.show(update) {
                    write(json!({"method": "session/update", "params": {"sessionId": editors_id, "update": update}}))?;
                }
            }
        }
        Ok(())
    }

    async fn relay_arrived(&mut self) -> Result<()> {
        while let Some(event) = self.events.recv_arrived().await {
            self.relay(event).await?;
        }
        Ok(())
    }

    async fn relay(&mut self, event: ClientEvent) -> Result<()> {
        let event = match event {
            ClientEvent::Runtime(event) => event,
            ClientEvent::Closed { reason } => bail!("the connection to the runtime ended: {reason}"),
            _ => return Ok(()),
        };
        match event {
            RuntimeEvent::AcpNotification { agent_id, method, params, .. } => {
                self.tell(&agent_id, &method, params).await?
            }
            RuntimeEvent::AcpAgentRequest { agent_id, id, method, params, position, .. } => {
                self.ask(agent_id, PendingAgentRequest { id, method, params, position }).await?;
            }
            RuntimeEvent::RequestSettled { agent_id, id, .. } => {
                let views =
                    self.views.values_mut().filter(|view| view.agent_id == agent_id || view.agent_id.is_empty());
                for view in views {
                    view.deferred.retain(|request| request.id != id);
                }
                for (asked, _) in self.asked.extract_if(|_, (agent, request)| *agent == agent_id && request.id == id) {
                    withdraw(asked)?;
                }
            }
            RuntimeEvent::RunStates { sessions } => {
                self.states = sessions;
                let moved = |request: &PendingAgentRequest| taken_over(&self.states, request, &self.host.name);
                for (asked, _) in self.asked.extract_if(|_, (_, request)| moved(request)) {
                    withdraw(asked)?;
                }
                self.take_back();
            }
            RuntimeEvent::Exit { agent_id, stderr, reason, .. } if agent_id == self.host.name => {
                return Err(connect::agent_ended(reason.as_deref(), &stderr));
            }
            RuntimeEvent::Exit { agent_id, .. } => self.views.retain(|_, view| view.agent_id != agent_id),
            _ => {}
        }
        Ok(())
    }

    /// Owns each agent that was started for this editor again, once whoever took it has left it at rest. As an orphan
    /// it would be cleared up.
    fn take_back(&mut self) {
        let mut by_agent = HashMap::<&str, Vec<&RunState>>::new();
        for (known, view) in self.views.iter().filter(|(_, view)| self.is_own(&view.agent_id)) {
            let session_id = view.current_session().unwrap_or(known);
            let state = self.states.iter().find(|state| state.session_id == session_id);
            by_agent.entry(&view.agent_id).or_default().extend(state);
        }
        let is_left =
            |state: &&RunState| state.owner.is_empty() && matches!(state.state, Activity::Idle | Activity::Done);
        for state in by_agent.values().filter(|states| states.iter().all(is_left)).filter_map(|states| states.first()) {
            let attach = self.host.client.attach_session(&state.session_id);
            let attach = attach.with(|params| params.owner = Some(self.host.name.clone()));
            self.work.push(attach.map(|_| Finished::Quietly).boxed_local());
        }
    }

    async fn tell(&mut self, agent_id: &str, method: &str, mut params: Value) -> Result<()> {
        let session_id = self.editors_id(&params);
        let is_own = self.is_own(agent_id);
        let told = match session_id.as_ref().and_then(|session_id| self.views.get_mut(session_id)) {
            Some(view) if method == "session/update" && view.conversation.is_some() => {
                return self.show_arrived(&session_id.unwrap_or_default()).await;
            }
            // It is being opened, and its follower will have this.
            Some(view) if method == "session/update" && view.phase == Phase::Hidden => Ok(()),
            Some(view) if method == "session/update" => {
                let mut shown = view.show(params["update"].take()).into_iter();
                shown.try_for_each(|update| {
                    params["update"] = update;
                    write(json!({"method": method, "params": params}))
                })
            }
            // The agent's ids are not the editor's; `requestSettled` follows and withdraws the right one.
            _ if method == "$/cancel_request" || !is_own => Ok(()),
            None if session_id.is_some() && self.creating > 0 => Ok(()),
            _ if params["update"]["_meta"]["alwith"]["synthetic"] == true => Ok(()),
            _ => write(json!({"method": method, "params": params})),
        };
        Ok(told?)
    }

    /// Makes a subagent's question one of the session that the editor has, unless the editor follows that subagent.
    async fn raise_to_known_session(&self, agent_id: &str, params: &mut Value) -> Result<()> {
        let is_known = |id: &str| self.views.iter().any(|(known, it)| known == id || it.current_session() == Some(id));
        let Some(session_id) = params["sessionId"].as_str().filter(|id| !is_known(id)) else { return Ok(()) };
        let may_be_shown = self.views.values().any(|view| view.agent_id == agent_id || view.agent_id.is_empty());
        if !may_be_shown || (self.is_own(agent_id) && self.host.shows_subagents()) {
            return Ok(());
        }
        if let Some(known) = self.host.ancestors(session_id).await?.into_iter().find(|id| is_known(id)) {
            params["sessionId"] = known.into();
        }
        Ok(())
    }

    /// The editor's id of the request that an agent has tied a questionnaire to, if that is a request of the editor's.
    async fn tied_request(&self, agent_id: &str, params: &Value) -> Result<Option<Value>> {
        let Some(wire_id) = params.get("requestId").filter(|_| params["sessionId"].is_null()) else { return Ok(None) };
        if let Some(id) = self.requests.editors_id(wire_id) {
            return Ok(Some(id));
        }
        for (id, known) in self.requests.indirect() {
            let session_id = self.views.get(known).and_then(View::current_session).unwrap_or(known);
            if self.host.client.agent_for_session(session_id).await?.as_deref() == Some(agent_id) {
                return Ok(Some(id.clone()));
            }
        }
        Ok(None)
    }

    async fn ask(&mut self, agent_id: String, mut request: PendingAgentRequest) -> Result<()> {
        self.raise_to_known_session(&agent_id, &mut request.params).await?;
        let tied_to = self.tied_request(&agent_id, &request.params).await?;
        let session_id = self.editors_id(&request.params);
        let is_own = self.is_own(&agent_id) || tied_to.is_some();
        match session_id.as_ref().and_then(|session_id| self.views.get_mut(session_id)) {
            Some(view) if view.phase != Phase::Live => {
                view.deferred.push(request);
                return Ok(());
            }
            None if !is_own => return Ok(()),
            _ => {}
        }
        let has_it = self.asked.values().any(|(agent, asked)| *agent == agent_id && asked.id == request.id);
        if has_it || taken_over(&self.states, &request, &self.host.name) {
            return Ok(());
        }
        let mut params = request.params.clone();
        if let Some(session_id) = session_id {
            params["sessionId"] = session_id.into();
        }
        if let Some(id) = tied_to {
            params["requestId"] = id;
        }
        if request.method == "session/request_permission" {
            v1::permission(&mut params);
        }
        self.last_id += 1;
        write(json!({"id": self.last_id, "method": request.method, "params": params}))?;
        self.asked.insert(self.last_id, (agent_id, request));
        Ok(())
    }
}

/// Whether the session of a question is not owned by `label`, which then cannot answer it.
fn taken_over(states: &[RunState], request: &PendingAgentRequest, label: &str) -> bool {
    let state = states.iter().find(|state| request.params["sessionId"] == state.session_id);
    state.is_some_and(|state| !state.owner.ends_with(label))
}

fn withdraw(asked: u64) -> io::Result<()> {
    write(json!({"method": "$/cancel_request", "params": {"requestId": asked}}))
}

/// v1 has no stop reason for a turn that broke: the request fails.
fn turn_outcome(result: PromptResult) -> Outcome {
    match result.stop_reason.as_deref().unwrap_or("end_turn") {
        "error" | "_error" => Err(response_error(result.error.unwrap_or_default())),
        "stopped" => Ok(json!({"stopReason": "cancelled", "_meta": result.meta})),
        reason => Ok(json!({"stopReason": reason, "_meta": result.meta})),
    }
}

fn response_error(error: Value) -> ResponseError {
    serde_json::from_value(error).unwrap_or_else(|_| ResponseError::new(-32603, "it failed, and gave no reason"))
}

fn respond(id: &Value, outcome: Outcome) -> io::Result<()> {
    let mut error = match outcome {
        Ok(result) => return write(json!({"id": id, "result": result})),
        Err(error) => error,
    };
    if error.reason() == Some(Reason::NotOwner) {
        error.message =
            "another client has taken this agent over; load one of its sessions again to take it back".into();
    }
    // To an editor, the code of the runtime's refusals would mean that the user has to log in.
    if error.reason().is_some() || error.code == ResponseError::DISCONNECTED {
        error.code = -32603;
    }
    write(json!({"id": id, "error": error}))
}

fn write(mut frame: Value) -> io::Result<()> {
    frame["jsonrpc"] = "2.0".into();
    io::stdout().write_all(format!("{frame}\n").as_bytes())
}
