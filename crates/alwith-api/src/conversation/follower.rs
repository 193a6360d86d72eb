//! Joins a conversation's history to its live events, and keeps its snapshot.

use std::collections::{HashSet, VecDeque};
use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::history::{History, subagent_in, update_in, without_transcript};
use super::records::RecordPages;
use super::{Conversation, ConversationSnapshot};
use crate::client::routes::Route;
use crate::{AgentGoneError, ClientEvent, ConversationInfo, Events, Reason, ResponseError, RuntimeEvent, TurnInfo};

/// How much history a [`Follower`] begins with.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FollowOptions {
    /// How many of the last turns to read: 50, or `u64::MAX` for all.
    pub turns: u64,
    /// Whether their updates also come first among the changes, for a program that prints rather than draws: no.
    pub replay: bool,
    /// Whether to read them with chunks joined, and without what a later update replaces: yes. The snapshot is the same
    /// either way. Turn it off to fold the replayed updates under a policy of your own.
    pub compact: bool,
    /// A stored image or output of more bytes than this comes as a link for [`Conversation::fetch_content`]: 256 KiB.
    /// `None` keeps everything inline.
    pub max_inline: Option<u64>,
}

impl Default for FollowOptions {
    fn default() -> Self {
        Self { turns: 50, replay: false, compact: true, max_inline: Some(256 * 1024) }
    }
}

/// What has happened to a conversation. The snapshot shows it already.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum ConversationChange {
    /// The snapshot's `info` has changed. After events were missed, so may its `waiting` and each turn's `info`.
    Info,
    /// A turn was sent, or has changed. It has no `text`.
    Turn(Box<TurnInfo>),
    /// A `session/update` of one of its sessions or subagents.
    #[non_exhaustive]
    Update {
        /// The ACP session.
        session_id: String,
        /// ACP's update, in the agent's version.
        update: Value,
    },
    /// Part of a session's history was missed and cannot be fetched.
    #[non_exhaustive]
    Gap {
        /// The ACP session.
        session_id: String,
        /// The first missing sequence.
        from: u64,
        /// The last missing sequence.
        to: u64,
    },
    /// Its agent has ended. The next turn starts another.
    AgentEnded(AgentGoneError),
    /// Its history was replaced, as `sessionLoad` does, and the snapshot has been read anew.
    Reset,
    /// It was deleted. Nothing follows.
    Deleted,
}

/// Follows one conversation, in order and through reconnects. Its snapshot moves on only as its changes are read, and
/// what is unread has the bounds of [`Events`]. Every method that waits is cancel safe.
pub struct Follower {
    conversation: Conversation,
    options: FollowOptions,
    route: Arc<Route>,
    events: Events,
    snapshot: ConversationSnapshot,
    /// The sessions whose frames are wanted.
    followed: HashSet<String>,
    /// Outlasts `info.agent_id`, which may be cleared before the exit is read.
    last_agent_id: Option<String>,
    ready: VecDeque<ConversationChange>,
    /// A read that has to end before the next event.
    reading: Option<BoxFuture<'static, Result<Read, ResponseError>>>,
    deleted: bool,
}

/// What the runtime says of a conversation now.
struct Read {
    info: ConversationInfo,
    waiting: Vec<TurnInfo>,
    records: RecordPages,
    history: Option<History>,
}

impl Read {
    /// With the records of the turns from the time `since` on.
    async fn state(conversation: Conversation, since: u64) -> Result<Self, ResponseError> {
        let records = RecordPages::read(&conversation, None, since);
        let (info, waiting, records) = tokio::try_join!(conversation.info(), conversation.waiting(), records)?;
        Ok(Self { info, waiting, records, history: None })
    }

    async fn all(conversation: Conversation, route: Arc<Route>, options: FollowOptions) -> Result<Self, ResponseError> {
        loop {
            let before = conversation.info().await?.session_id;
            if let Some(session_id) = &before {
                route.add_session(session_id);
            }
            let history = History::read(&conversation, &route, &options, None, HashSet::new()).await?;
            let state = Self::state(conversation.clone(), history.since()).await?;
            // The frames of a session that began meanwhile may be neither in the history nor on the route.
            if state.info.session_id == before {
                return Ok(Self { history: Some(history), ..state });
            }
        }
    }
}

impl Follower {
    pub(super) async fn begin(conversation: Conversation, options: FollowOptions) -> Result<Self, ResponseError> {
        let (route, events) = conversation.client.route(conversation.id());
        let route = Arc::new(route);
        let read = Read::all(conversation.clone(), route.clone(), options.clone()).await?;
        let ready = read.history.iter().filter(|_| options.replay).flat_map(updates_of).collect();
        let mut follower = Self {
            conversation,
            options,
            route,
            events,
            snapshot: ConversationSnapshot::default(),
            followed: HashSet::new(),
            last_agent_id: None,
            ready,
            reading: None,
            deleted: false,
        };
        follower.accept_read(read);
        Ok(follower)
    }

    /// The conversation after the last change that was read.
    pub fn snapshot(&self) -> &ConversationSnapshot {
        &self.snapshot
    }

    /// The next change, or `None` after [`ConversationChange::Deleted`]. It fails once the connection is gone for good.
    pub async fn recv(&mut self) -> Result<Option<ConversationChange>, ResponseError> {
        self.next(true).await
    }

    /// The next change among those that have arrived already, or `None`. After a call's answer, such as a turn's
    /// result, these include all that came before it.
    pub async fn recv_arrived(&mut self) -> Result<Option<ConversationChange>, ResponseError> {
        self.next(false).await
    }

    /// Reads changes until the snapshot is as wanted, and gives it. It fails if the conversation is deleted first.
    pub async fn wait_for(
        &mut self,
        mut wanted: impl FnMut(&ConversationSnapshot) -> bool,
    ) -> Result<&ConversationSnapshot, ResponseError> {
        while !wanted(&self.snapshot) {
            if self.recv().await?.is_none() {
                let message = format!("conversation {} was deleted", self.conversation.id());
                return Err(ResponseError::refused(Reason::NoConversation, message));
            }
        }
        Ok(&self.snapshot)
    }

    /// Adds up to `turns` turns before those that the snapshot has.
    pub async fn load_earlier(&mut self, turns: u64) -> Result<(), ResponseError> {
        let Some(cursor) = self.snapshot.cursor.clone().filter(|_| turns > 0) else { return Ok(()) };
        let options = FollowOptions { turns, ..self.options.clone() };
        let history =
            History::read(&self.conversation, &self.route, &options, Some(cursor), self.followed.clone()).await?;
        if let Some(cursor) = self.snapshot.records.cursor.clone() {
            let records = RecordPages::read(&self.conversation, Some(cursor), history.since()).await?;
            self.snapshot.records.accept_pages(records);
        }
        self.snapshot.prepend(&history);
        for part in &history.subagents {
            self.followed.insert(part.session_id.clone());
            self.events.continue_at(&part.session_id, part.epoch, part.end);
        }
        Ok(())
    }

    async fn next(&mut self, wait: bool) -> Result<Option<ConversationChange>, ResponseError> {
        while self.ready.is_empty() && !self.deleted {
            if let Some(reading) = &mut self.reading {
                let read = reading.await;
                self.reading = None;
                match read {
                    Ok(read) => {
                        let is_whole = read.history.is_some();
                        self.ready.push_back(if is_whole {
                            ConversationChange::Reset
                        } else {
                            ConversationChange::Info
                        });
                        self.accept_read(read);
                    }
                    Err(error) if error.reason() == Some(Reason::NoConversation) => self.end(),
                    Err(error) => {
                        self.read_all();
                        return Err(error);
                    }
                }
                continue;
            }
            let event = if wait { self.events.recv().await } else { self.events.recv_arrived().await };
            match event {
                Some(event) => self.accept(event),
                None => return self.conversation.client.closed_error().map_or(Ok(None), Err),
            }
        }
        Ok(self.ready.pop_front())
    }

    fn accept(&mut self, event: ClientEvent) {
        use RuntimeEvent::*;
        let event = match event {
            ClientEvent::Runtime(event) => event,
            ClientEvent::Gap { session_id, from, to } => {
                return self.ready.push_back(ConversationChange::Gap { session_id, from, to });
            }
            _ => return,
        };
        match event {
            AcpNotification { method, mut params, session_id: Some(session_id), sequence: Some(_), .. }
                if method == "session/update" && self.followed.contains(&session_id) =>
            {
                if let Some(update) = params.get_mut("update").map(Value::take).and_then(without_transcript) {
                    self.accept_update(session_id, update);
                }
            }
            Outbound { session_id: Some(id), sequence: Some(sequence), epoch, .. } if self.followed.contains(&id) => {
                self.snapshot.note_prompt(&id, epoch, sequence);
            }
            ConversationChanged { conversation, .. } if conversation.version > self.snapshot.info.version => {
                self.accept_info(*conversation);
                self.ready.push_back(ConversationChange::Info);
            }
            TurnChanged { turn, .. } => {
                self.ready.extend(self.snapshot.accept_turn(*turn).map(|turn| ConversationChange::Turn(turn.into())));
            }
            Exit { agent_id, code, signal, stderr, reason, .. } if self.last_agent_id.as_ref() == Some(&agent_id) => {
                self.last_agent_id = None;
                let gone = AgentGoneError { agent_id, code, signal, stderr, reason };
                self.ready.push_back(ConversationChange::AgentEnded(gone));
            }
            ConversationDeleted { .. } => self.end(),
            EpochChanged { session_id, .. } if self.followed.contains(&session_id) => self.read_all(),
            Lagged { .. } => self.catch_up(),
            _ => {}
        }
    }

    fn accept_update(&mut self, session_id: String, update: Value) {
        self.snapshot.accept(&session_id, &update);
        if let Some(subagent) = subagent_in(&update).filter(|id| !self.followed.contains(*id)) {
            self.snapshot.add_subagent(subagent, &session_id);
            self.follow_from_start(subagent);
        }
        self.ready.push_back(ConversationChange::Update { session_id, update });
    }

    fn accept_info(&mut self, info: ConversationInfo) {
        let former = std::mem::replace(&mut self.snapshot.info, info);
        if let Some(agent_id) = &self.snapshot.info.agent_id {
            self.last_agent_id = Some(agent_id.clone());
        }
        let begun = self.snapshot.info.sessions.iter().filter(|session| !former.sessions.contains(session));
        for session in begun.cloned().collect::<Vec<_>>() {
            if self.snapshot.add_own(&session.session_id, &session.engine) {
                self.follow_from_start(&session.session_id);
            }
        }
    }

    fn accept_read(&mut self, Read { info, waiting, records, history }: Read) {
        let Some(history) = history else {
            self.snapshot.waiting = waiting;
            self.snapshot.records.accept_pages(records);
            return self.accept_info(info);
        };
        self.followed.clear();
        for part in history.parts.last().into_iter().chain(&history.subagents) {
            self.followed.insert(part.session_id.clone());
            self.events.continue_at(&part.session_id, part.epoch, part.end);
        }
        self.last_agent_id = info.agent_id.clone().or(self.last_agent_id.take());
        self.snapshot = ConversationSnapshot::new(info, waiting, &history);
        self.snapshot.records.accept_pages(records);
    }

    fn follow_from_start(&mut self, session_id: &str) {
        self.followed.insert(session_id.to_owned());
        self.route.add_session(session_id);
        self.events.replay("", session_id);
    }

    /// Frames that were missed can be fetched. Other events cannot, so the state is read instead.
    fn catch_up(&mut self) {
        if self.events.take_new_journal() {
            return self.read_all();
        }
        for session_id in &self.followed {
            self.events.catch_up(session_id);
        }
        self.reading = Some(Box::pin(Read::state(self.conversation.clone(), self.snapshot.since)));
    }

    fn read_all(&mut self) {
        self.reading = Some(Box::pin(Read::all(self.conversation.clone(), self.route.clone(), self.options.clone())));
    }

    fn end(&mut self) {
        self.deleted = true;
        self.ready.push_back(ConversationChange::Deleted);
    }
}

fn updates_of(history: &History) -> impl Iterator<Item = ConversationChange> {
    let settings = history.parts.iter().take(1).flat_map(|part| part.settings.iter().map(move |entry| (part, entry)));
    settings.chain(history.entries()).filter_map(|(part, entry)| {
        Some(ConversationChange::Update { session_id: part.session_id.clone(), update: update_in(entry)? })
    })
}

impl fmt::Debug for Follower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Follower").field(&self.conversation).finish()
    }
}
