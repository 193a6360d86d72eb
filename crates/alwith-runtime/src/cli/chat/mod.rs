//! A session at the terminal: prints it, puts its questions to the user, and cancels its turn on Ctrl-C.

mod events;
mod questions;

use std::io::{self, Write};
use std::time::Duration;

use alwith_api::{
    AgentRequests, AttachInfo, Call, ClientEvent, Connection, Conversation, ConversationChange, ConversationTurnParams,
    Events, FollowOptions, Follower, PromptResult, ResponseError, RuntimeClient,
};
use anstyle::Style;
use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

pub use self::questions::Policy;
use super::Exit;
use super::dialog::Dialog;
use super::keyboard::{self, Keyboard, Typed};
use super::style::{BAD, DIM};
use super::transcript::{Transcript, failure};
use crate::calls;

/// After something was printed over it, the `>` comes back once nothing more has come for this long.
const QUIET: Duration = Duration::from_millis(200);

pub struct Chat {
    pub client: RuntimeClient,
    /// The agent's requests; and its updates, unless a follower gives those.
    events: Events,
    follower: Option<Follower>,
    pub transcript: Transcript,
    pub agent_id: String,
    pub session_id: String,
    policy: Policy,
    connection: watch::Receiver<Connection>,
    keyboard: Keyboard,
    invitation: Invitation,
    at_terminal: bool,
    requests: AgentRequests,
    dialog: Option<Dialog>,
    /// The label that the agent's owner must have, where another client could take it.
    label: Option<String>,
    busy: bool,
    cancelled: bool,
    /// The turn that `send` follows. It may still wait for its checkpoint.
    sent: Option<(Conversation, String)>,
    /// What the user was last told of the processes that a cancel has left running.
    told_leftovers: Option<String>,
}

/// What ends a wait.
enum Wake {
    Change(Result<Option<ConversationChange>, ResponseError>),
    Event(Option<ClientEvent>),
    Typed(Typed),
    Connection,
    Quiet,
}

/// Whether the user has been asked for a prompt.
#[derive(Clone, Copy, PartialEq)]
enum Invitation {
    Due,
    Shown,
    DueAt(Instant),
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
            connection: client.connection(),
            keyboard: Keyboard::new()?,
            invitation: Invitation::Due,
            // A question that nobody can see must not wait for an answer.
            at_terminal: keyboard::at_terminal(),
            requests: AgentRequests::new(),
            dialog: None,
            label: None,
            busy: false,
            cancelled: false,
            sent: None,
            told_leftovers: None,
        })
    }

    /// Waits for `work` unless the user presses Ctrl-C.
    pub async fn unless_interrupted<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            outcome = work => outcome,
            _ = self.keyboard.next(false) => bail!(Exit::Interrupted),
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
        self.sent = Some((conversation.clone(), turn.id().to_owned()));
        self.follow_turn(&mut call).await?;
        self.sent = None;
        let turn = call.await?;
        if let Some(summary) = super::files::summary(&turn) {
            self.transcript.note(DIM, &summary)?;
        }
        self.conclude(calls::prompt_result(turn)?)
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
        self.invitation = Invitation::Due;
        self.cancelled = false;
        loop {
            if !self.busy && self.invitation == Invitation::Due {
                let seen = self.client.mark_read(&self.session_id);
                self.unless_interrupted(async { Ok(seen.await?) }).await?;
                self.handle_arrived().await?;
            }
            self.ask().await?;
            let free = !self.busy && self.dialog.is_none();
            if !free {
                self.make_room()?;
                self.invitation = Invitation::Due;
            } else if self.invitation == Invitation::Due {
                self.invite_prompt()?;
            }
            match self.wait::<(), ()>(None, free).await {
                Wake::Typed(Typed::Line(line)) if free => {
                    self.invitation = Invitation::Due;
                    if !line.trim().is_empty() {
                        return Ok(Some(line));
                    }
                }
                Wake::Typed(_) if free => return Ok(self.end_typed_line().map(|()| None)?),
                wake => self.react(wake).await?,
            }
        }
    }

    fn invite_prompt(&mut self) -> io::Result<()> {
        self.invitation = Invitation::Shown;
        self.transcript.end_message()?;
        if !self.at_terminal {
            return Ok(());
        }
        writeln!(io::stderr())?;
        self.keyboard.invite(self.transcript.take_prompts())
    }

    /// Gets the `>` out of the way of something that is about to be printed.
    fn make_room(&mut self) -> io::Result<()> {
        if self.invitation == Invitation::Shown && self.at_terminal && !self.keyboard.put_editor_away() {
            writeln!(io::stderr())?;
        }
        if self.invitation != Invitation::Due {
            self.invitation = Invitation::DueAt(Instant::now() + QUIET);
        }
        Ok(())
    }

    fn note(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.make_room()?;
        self.transcript.note(style, text)
    }

    /// Moves on from a line that has a question, a `>` or a `^C` on it.
    pub fn end_typed_line(&mut self) -> io::Result<()> {
        if self.invitation == Invitation::Shown {
            return self.make_room();
        }
        match self.at_terminal && !self.transcript.is_mid_line() {
            true => writeln!(io::stderr()),
            false => self.transcript.end_message(),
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
        let quiet = async {
            match self.invitation {
                Invitation::DueAt(time) => tokio::time::sleep_until(time).await,
                _ => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            typed = self.keyboard.next(listens) => Wake::Typed(typed),
            Some(change) = async { Some(self.follower.as_mut()?.recv().await) } => Wake::Change(change),
            event = event => Wake::Event(event),
            Ok(()) = self.connection.changed() => Wake::Connection,
            () = quiet => Wake::Quiet,
        }
    }

    async fn react(&mut self, wake: Wake) -> Result<()> {
        match wake {
            Wake::Change(change) => self.show(change?.unwrap_or(ConversationChange::Deleted))?,
            Wake::Event(Some(event)) => self.handle(event).await?,
            Wake::Event(None) => bail!("the connection to the runtime ended"),
            Wake::Connection => self.tell_connection()?,
            Wake::Quiet => self.invite_prompt()?,
            Wake::Typed(Typed::Interrupt) if self.cancelled => bail!(Exit::Interrupted),
            Wake::Typed(Typed::Interrupt) => {
                self.cancelled = true;
                self.dialog = None;
                self.requests.release();
                self.end_typed_line()?;
                self.transcript.note(DIM, "Cancelling; Ctrl-C again quits.")?;
                // The turn's end is the answer that counts.
                if let Some((conversation, turn_id)) = &self.sent {
                    drop(conversation.withdraw(turn_id).begin());
                }
                drop(self.client.cancel(&self.agent_id, &self.session_id).begin());
            }
            Wake::Typed(Typed::End) if self.label.is_some() => {
                self.end_typed_line()?;
                bail!(Exit::Done)
            }
            Wake::Typed(Typed::End) => {
                self.end_typed_line()?;
                self.at_terminal = false;
                self.policy.deny = true;
                self.dialog = None;
            }
            Wake::Typed(Typed::Line(line)) => match self.dialog.as_mut().map(|dialog| dialog.hear(&line)) {
                Some(Some(response)) => self.answer(response).await?,
                Some(None) => self.invite_answer()?,
                None => self.transcript.note(DIM, "Not sent: a turn is running. Ctrl-C cancels it.")?,
            },
        }
        Ok(())
    }

    fn tell_connection(&mut self) -> io::Result<()> {
        let connection = self.connection.borrow().clone();
        let news = match connection {
            Connection::Reconnecting { reason } => {
                format!("The runtime is gone; waiting for it to come back. ({reason})")
            }
            Connection::Connected => "The runtime is back.".into(),
            Connection::Closed { .. } => return Ok(()),
        };
        self.end_typed_line()?;
        self.transcript.note(DIM, &news)?;
        self.invite_answer()
    }
}
