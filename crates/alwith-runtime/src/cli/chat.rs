//! A session at the terminal: prints it, puts its questions to the user, and cancels its turn on Ctrl-C.

use std::io::{self, IsTerminal, Write};

use alwith_api::session::{Kind, Tool};
use alwith_api::{
    AgentPort, AgentRequests, Answer, AttachInfo, Call, ClientEvent, Connection, Conversation, ConversationChange,
    ConversationState, ConversationTurnParams, Events, FollowOptions, Follower, PendingAgentRequest, PendingRequest,
    PromptResult, Reason, RequestKind, ResponseError, RuntimeClient, RuntimeEvent, WaitsFor,
};
use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::dialog::Dialog;
use super::input::{self, Interrupts};
use super::transcript::{ASKING, BAD, BOLD, DIM, Transcript, failure};
use super::{Exit, connect, sanitize};

/// How permission requests are answered without asking.
#[derive(clap::Args)]
pub struct Policy {
    /// Allow each permission request, once
    #[arg(long, conflicts_with = "deny")]
    allow: bool,
    /// Deny each permission request [default without a terminal]
    #[arg(long)]
    deny: bool,
}

pub struct Chat {
    pub client: RuntimeClient,
    /// The agent's requests; and its updates, unless a follower gives those.
    events: Events,
    follower: Option<Follower>,
    pub transcript: Transcript,
    pub agent_id: String,
    pub session_id: String,
    policy: Policy,
    interrupts: Interrupts,
    connection: watch::Receiver<Connection>,
    /// Opened at the first need, so that a command with no question to ask leaves stdin alone.
    keyboard: Option<mpsc::Receiver<String>>,
    at_terminal: bool,
    requests: AgentRequests,
    dialog: Option<Dialog>,
    /// The label that the agent's owner must have, where another client could take it.
    label: Option<String>,
    busy: bool,
    cancelled: bool,
}

/// What ends a wait.
enum Wake {
    Change(Result<Option<ConversationChange>, ResponseError>),
    Event(Option<ClientEvent>),
    Line(Option<String>),
    Interrupt,
    Connection,
}

impl Chat {
    pub fn new(client: &RuntimeClient, transcript: Transcript, policy: Policy) -> Result<Self> {
        Ok(Self {
            client: client.clone(),
            events: client.events(),
            follower: None,
            transcript,
            agent_id: String::new(),
            session_id: String::new(),
            policy,
            interrupts: input::interrupts()?,
            connection: client.connection(),
            keyboard: None,
            // A question that nobody can see must not wait for an answer.
            at_terminal: io::stdin().is_terminal() && io::stderr().is_terminal(),
            requests: AgentRequests::new(),
            dialog: None,
            label: None,
            busy: false,
            cancelled: false,
        })
    }

    /// Waits for `work` unless the user presses Ctrl-C.
    pub async fn unless_interrupted<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            outcome = work => outcome,
            _ = self.interrupts.recv() => bail!(Exit::Interrupted),
        }
    }

    /// Prints the conversation so far, and from then on insists on owning its agent under `label`.
    pub async fn join(&mut self, conversation: &Conversation, label: String, attached: AttachInfo) -> Result<()> {
        let mut options = FollowOptions::default();
        options.turns = u64::MAX;
        options.replay = true;
        options.max_inline = None;
        let follower = conversation.follow_with(options).await?;
        if follower.snapshot().earlier_removed() {
            self.transcript.note(DIM, "Earlier turns were removed to save space.")?;
        }
        self.agent_id = attached.agent_id;
        self.session_id = follower.snapshot().info.session_id.clone().unwrap_or_default();
        self.follower = Some(follower);
        self.label = Some(label);
        self.show_arrived().await?;
        for request in attached.pending_agent_requests {
            let refusal = self.receive(request).await?;
            self.respond(refusal).await?;
        }
        self.handle_arrived().await?;
        self.show(ConversationChange::Info)
    }

    /// An agent may hold other sessions too, whose questions are not this user's to answer.
    async fn receive(&mut self, request: PendingAgentRequest) -> Result<Option<Answer>> {
        if let Some(other) = request.params["sessionId"].as_str().filter(|id| *id != self.session_id) {
            let sessions = connect::sessions(&self.client).await?;
            let parent = |id: &&str| sessions.iter().find(|it| it.session_id == *id)?.parent_session_id.as_deref();
            if !std::iter::successors(Some(other), parent).take(sessions.len()).any(|id| id == self.session_id) {
                self.transcript.note(DIM, &format!("Session {other} of this agent waits for an answer too."))?;
                return Ok(None);
            }
        }
        Ok(self.requests.receive(request))
    }

    async fn handle_arrived(&mut self) -> Result<()> {
        while let Some(event) = self.events.recv_arrived().await {
            self.handle(event).await?;
        }
        self.show_arrived().await
    }

    async fn show_arrived(&mut self) -> Result<()> {
        while let Some(follower) = &mut self.follower
            && let Some(change) = follower.recv_arrived().await?
        {
            self.show(change)?;
        }
        Ok(())
    }

    fn show(&mut self, change: ConversationChange) -> Result<()> {
        let Some(info) = self.follower.as_ref().map(|follower| &follower.snapshot().info) else { return Ok(()) };
        let is_own = |session_id: &str| info.sessions.iter().any(|session| session.session_id == session_id);
        match change {
            ConversationChange::Update { session_id, update, .. } if is_own(&session_id) => {
                self.transcript.update(&update)?;
            }
            ConversationChange::Gap { session_id, from, to, .. } if is_own(&session_id) => self.tell_gap(from, to)?,
            ConversationChange::Info | ConversationChange::Reset => {
                self.busy = info.turn_id.is_some()
                    || info.state == ConversationState::Running
                    || info.waits_for == Some(WaitsFor::Question);
                if info.owner.as_ref().zip(self.label.as_ref()).is_some_and(|(owner, label)| !owner.ends_with(label)) {
                    bail!("another client has taken this session over");
                }
            }
            ConversationChange::Deleted => bail!("the conversation was deleted"),
            _ => {}
        }
        Ok(())
    }

    fn tell_gap(&mut self, from: u64, to: u64) -> io::Result<()> {
        self.transcript.note(DIM, &format!("[frames {from} to {to} are no longer stored]"))
    }

    /// Runs a turn of the session, and tells how it ended.
    pub async fn prompt(&mut self, text: &str) -> Result<(PromptResult, Exit)> {
        let mut call = self.client.prompt(&self.agent_id, &self.session_id, text);
        self.follow_turn(&mut call).await?;
        self.conclude(call.await?)
    }

    /// Runs a turn of the conversation that was joined, and tells how it ended.
    pub async fn send(&mut self, conversation: &Conversation, text: &str) -> Result<(PromptResult, Exit)> {
        let turn = self.unless_interrupted(async { Ok(conversation.send(text).await?) }).await?;
        let mut call = self.client.conversation_turn(ConversationTurnParams {
            conversation_id: conversation.id().to_owned(),
            turn_id: turn.id().to_owned(),
            wait: Some(true),
        });
        self.follow_turn(&mut call).await?;
        self.conclude(connect::prompt_result(call.await?)?)
    }

    /// Prints and asks until `call` is answered.
    async fn follow_turn<P: Serialize, R>(&mut self, call: &mut Call<P, R>) -> Result<()> {
        self.cancelled = false;
        self.transcript.shows_failures = false;
        loop {
            self.ask().await?;
            match self.wait(Some(&mut *call), false).await {
                Wake::Event(None) => break,
                wake => self.react(wake).await?,
            }
        }
        self.show_arrived().await?;
        self.transcript.shows_failures = true;
        Ok(self.transcript.end_message()?)
    }

    fn conclude(&mut self, result: PromptResult) -> Result<(PromptResult, Exit)> {
        let exit = match result.stop_reason.as_deref() {
            Some("error" | "_error") => {
                self.transcript.note(BAD, &failure(&json!(result.error)))?;
                Exit::Failed
            }
            None | Some("end_turn") => Exit::Done,
            Some(_) if self.cancelled => Exit::Interrupted,
            Some(_) => Exit::StoppedEarly,
        };
        Ok((result, exit))
    }

    /// Follows whatever turn is running, and then gives the user's next prompt, or `None` if the user leaves.
    pub async fn next_prompt(&mut self) -> Result<Option<String>> {
        let mut invited = false;
        self.cancelled = false;
        loop {
            if !self.busy && !invited {
                let seen = self.client.mark_read(&self.session_id);
                self.unless_interrupted(async { Ok(seen.await?) }).await?;
                self.handle_arrived().await?;
            }
            self.ask().await?;
            let free = !self.busy && self.dialog.is_none();
            if free && !invited {
                self.transcript.end_message()?;
                if self.at_terminal {
                    write!(anstream::stderr(), "\n{BOLD}> {BOLD:#}")?;
                }
            }
            invited = free;
            match self.wait::<(), ()>(None, free).await {
                Wake::Line(Some(line)) if free && line.trim().is_empty() => invited = false,
                Wake::Line(Some(line)) if free => return Ok(Some(line)),
                Wake::Line(None) | Wake::Interrupt if free => return Ok(self.end_typed_line().map(|()| None)?),
                wake => {
                    invited &= !matches!(wake, Wake::Connection);
                    self.react(wake).await?;
                }
            }
        }
    }

    async fn wait<P: Serialize, R>(&mut self, call: Option<&mut Call<P, R>>, wants_prompt: bool) -> Wake {
        // At a terminal, Ctrl-D must be able to leave a turn running. From a pipe, lines are prompts that wait.
        let listens = wants_prompt || self.dialog.is_some() || self.at_terminal && self.label.is_some();
        let event = async {
            match call {
                Some(call) => self.events.recv_during(call).await,
                None => self.events.recv().await,
            }
        };
        tokio::select! {
            biased;
            _ = self.interrupts.recv() => Wake::Interrupt,
            line = async { self.keyboard.get_or_insert_with(input::lines).recv().await }, if listens => Wake::Line(line),
            Some(change) = async { Some(self.follower.as_mut()?.recv().await) } => Wake::Change(change),
            event = event => Wake::Event(event),
            Ok(()) = self.connection.changed() => Wake::Connection,
        }
    }

    async fn react(&mut self, wake: Wake) -> Result<()> {
        match wake {
            Wake::Change(change) => self.show(change?.unwrap_or(ConversationChange::Deleted))?,
            Wake::Event(Some(event)) => self.handle(event).await?,
            Wake::Event(None) => bail!("the connection to the runtime ended"),
            Wake::Connection => self.tell_connection()?,
            Wake::Interrupt if self.cancelled => bail!(Exit::Interrupted),
            Wake::Interrupt => {
                self.cancelled = true;
                self.dialog = None;
                self.requests.release();
                self.end_typed_line()?;
                self.transcript.note(DIM, "Cancelling; Ctrl-C again quits.")?;
                // The turn's end is the answer that counts.
                drop(self.client.cancel(&self.agent_id, &self.session_id).begin());
            }
            Wake::Line(None) if self.label.is_some() => {
                self.end_typed_line()?;
                bail!(Exit::Done)
            }
            Wake::Line(None) => {
                self.end_typed_line()?;
                self.at_terminal = false;
                self.policy.deny = true;
                self.dialog = None;
            }
            Wake::Line(Some(line)) => match self.dialog.as_mut().map(|dialog| dialog.hear(&line)) {
                Some(Some(response)) => self.answer(response).await?,
                Some(None) => self.invite()?,
                None => self.transcript.note(DIM, "Not sent: a turn is running. Ctrl-C cancels it.")?,
            },
        }
        Ok(())
    }

    fn tell_connection(&mut self) -> io::Result<()> {
        let connection = self.connection.borrow().clone();
        let news = match connection {
            Connection::Reconnecting { .. } => "The runtime is gone; waiting for it to come back.",
            Connection::Connected => "The runtime is back.",
            Connection::Closed { .. } => return Ok(()),
        };
        self.end_typed_line()?;
        self.transcript.note(DIM, news)?;
        self.invite()
    }

    async fn handle(&mut self, event: ClientEvent) -> Result<()> {
        // What the agent said before it asked or ended comes first.
        self.show_arrived().await?;
        let is_shown = |session_id: Option<&str>| self.follower.is_none() && session_id == Some(&self.session_id);
        let event = match event {
            ClientEvent::Runtime(event) => event,
            ClientEvent::Gap { session_id, from, to } if is_shown(Some(&session_id)) => {
                return Ok(self.tell_gap(from, to)?);
            }
            ClientEvent::Closed { reason } => bail!("the connection to the runtime ended: {reason}"),
            _ => return Ok(()),
        };
        let answer = match event {
            RuntimeEvent::AcpNotification { agent_id, method, params, .. } if agent_id == self.agent_id => {
                if method == "session/update" && is_shown(params["sessionId"].as_str()) {
                    self.transcript.update(&params["update"])?;
                }
                self.requests.on_notification(&method, &params)
            }
            RuntimeEvent::AcpAgentRequest { agent_id, id, method, params, position, .. }
                if agent_id == self.agent_id =>
            {
                self.receive(PendingAgentRequest { id, method, params, position }).await?
            }
            RuntimeEvent::RequestSettled { agent_id, id, .. } if agent_id == self.agent_id => {
                self.requests.settled(&id);
                None
            }
            // Without a label there is one prompt, whose error tells of the exit.
            RuntimeEvent::Exit { agent_id, stderr, reason, .. }
                if agent_id == self.agent_id && self.label.is_some() =>
            {
                return Err(connect::agent_ended(reason.as_deref(), &stderr));
            }
            _ => None,
        };
        self.respond(answer).await
    }

    /// What earlier updates said of the tool that a question is about, which may be a subagent's.
    fn tool_of(&self, request: &PendingRequest) -> Option<&Tool> {
        let subject = &request.params["subject"];
        let id = subject["toolCall"].get("toolCallId").unwrap_or(&subject["toolCallId"]);
        let Some(follower) = &self.follower else { return self.transcript.tools.get(id) };
        follower.snapshot().session_of(request.session_id.as_ref()?)?.items.find(Kind::Tool, id.as_str()?)?.tool()
    }

    /// Opens the oldest question, unless one is open. Those that the flags decide are answered at once.
    async fn ask(&mut self) -> Result<()> {
        if self.dialog.take_if(|dialog| self.requests.get(&dialog.request.key).is_none()).is_some() {
            self.transcript.note(DIM, "\nThe question is no longer open.")?;
        }
        while let (None, Some(request)) = (&self.dialog, self.requests.pending().first()) {
            let dialog = Dialog::new(request.clone(), self.tool_of(request));
            let allow = self.policy.allow;
            let deny = self.policy.deny;
            let (style, verdict, response) = match (request.kind, dialog.allowance()) {
                _ if self.at_terminal && !allow && !deny => (ASKING, "?", None),
                (RequestKind::Elicitation, _) => (BAD, "Declined:", Some(dialog.refusal())),
                (_, Some(allowance)) if allow => (DIM, "Allowed:", Some(allowance)),
                (_, None) if allow => (BAD, "Denied, as it cannot be allowed just once:", Some(dialog.refusal())),
                _ if deny => (BAD, "Denied:", Some(dialog.refusal())),
                _ => (BAD, "Denied, with no terminal to ask at and no --allow:", Some(dialog.refusal())),
            };
            let title = if response.is_some() { dialog.summary() } else { dialog.title() };
            self.transcript.note(style, &format!("{verdict} {title}"))?;
            let details = dialog.details();
            self.dialog = Some(dialog);
            if let Some(response) = response {
                self.answer(response).await?;
                continue;
            }
            if !details.is_empty() {
                self.transcript.note(anstyle::Style::new(), &details)?;
            }
            self.discard_typeahead();
            self.invite()?;
        }
        Ok(())
    }

    /// Moves on from a line that has a question, a `>` or a `^C` on it.
    pub fn end_typed_line(&mut self) -> io::Result<()> {
        match self.at_terminal && !self.transcript.is_mid_line() {
            true => writeln!(io::stderr()),
            false => self.transcript.end_message(),
        }
    }

    /// What was typed before a question appeared must not answer it.
    fn discard_typeahead(&mut self) {
        #[cfg(unix)]
        let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
        while self.keyboard.as_mut().is_some_and(|keyboard| keyboard.try_recv().is_ok()) {}
    }

    fn invite(&self) -> io::Result<()> {
        let Some(dialog) = &self.dialog else { return Ok(()) };
        write!(io::stderr(), "{}", sanitize::text(&dialog.question()))
    }

    async fn answer(&mut self, response: Value) -> Result<()> {
        let Some(dialog) = self.dialog.take() else { return Ok(()) };
        let answer = self.requests.answer(&dialog.request.key, response)?;
        self.respond(Some(answer)).await
    }

    async fn respond(&mut self, answer: Option<Answer>) -> Result<()> {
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
