//! The core's side of the conversation layer, which is a second state machine. That layer tells the core what to do with
//! [`Directive`]s, and hears what has happened from [`Notice`]s. Both are committed together, so none is ever lost.

use alwith_api::{
    AttachInfo, ConversationAnswerParams, ConversationClaimParams, ConversationEditParams, ConversationLoginParams,
    ConversationOpenParams, ConversationOptionParams, ConversationReorderParams, ConversationSendParams,
    ConversationSwitchParams, ConversationUpdateParams, Request, ResponseError, SetSessionTitleParams, StartParams,
};
use serde_json::Value;

use super::requests::{Handled, LATER};
use super::state::{
    AgentKey, Caller, ConversationKey, Cost, Millis, OpenRequest, Owner, Question, Scope, StopCause, Work,
};
use super::{Config, Core, Outcome};

/// What the layer has the core do for a conversation.
#[derive(Debug)]
pub enum Directive {
    /// Start an agent that has no owner. The request id is answered with [`Notice::Response`], here and below.
    Start {
        id: u64,
        params: Box<StartParams>,
        acp_version: Option<u8>,
    },
    /// Act on this request to an agent, whoever owns it.
    Request {
        id: u64,
        agent: AgentKey,
        request: Box<Request>,
    },
    Work {
        id: u64,
        work: Work,
    },
    Stop(AgentKey),
    /// Stop an idle agent, and leave it ample time to save its state.
    Sleep(AgentKey),
    /// Cancel the turn of this session.
    Cancel(String),
    /// Take this session from an agent that has others.
    Release(String),
    /// Note that this session, which the runtime does not have, would be the conversation's.
    Reserve(String),
    /// Take this session, with those of its subagents, from the conversation that it is in.
    Adopt(String),
    /// Note which session this one goes on from.
    Continues(String, Option<String>),
    SetTitle(SetSessionTitleParams),
    MarkRead(String),
    SetOwner(AgentKey, Owner),
    /// Give the agent's open request at this position its result.
    Answer {
        agent: AgentKey,
        position: u64,
        result: Value,
        by: String,
    },
    /// Forget the conversation's sessions, erase all its entries, and then answer the caller.
    Erase(Caller),
    /// Store this event, given as JSON text.
    Emit(String),
    /// Tell those who watch the runtime.
    Report(super::Fact),
    /// End a client's request.
    Respond(Caller, Outcome),
}

/// What has happened to a conversation.
#[derive(Debug)]
pub enum Notice {
    /// A client asks for something, and may.
    Command(Caller, Box<Command>),
    /// A request of the layer has ended.
    Response(u64, Outcome),
    /// Something about this session has changed.
    Session(String),
    /// This session belongs to another conversation now.
    SessionMoved(String),
    SessionDeleted(String),
    /// Its agent, or that agent's owner or questions, have changed.
    Agent,
    /// Some agent has ended, be it this conversation's or not.
    PlaceFreed,
    /// A client has stopped its agent by the methods of the lower levels.
    Stopped,
    /// A client has cancelled its turn by the methods of the lower levels.
    Cancelled,
    /// A prompt has gone to the agent. `request` is the layer's, if the prompt is.
    TurnBegan {
        call: String,
        request: Option<u64>,
        moment: Moment,
    },
    /// That prompt's turn has ended as this v1 response or v2 `idle` says, or the prompt was refused.
    TurnEnded {
        call: String,
        end: Result<Value, ResponseError>,
        moment: Moment,
    },
    /// These options of a session were chosen, or changed in mid-turn. One that is gone has the value null.
    OptionsChosen(String, Vec<(String, Value)>),
}

/// A moment in a session's history.
#[derive(Debug)]
pub struct Moment {
    pub session: String,
    pub epoch: u64,
    pub sequence: u64,
    pub cost: Option<Cost>,
}

/// A request that the layer handles.
#[derive(Debug)]
pub enum Command {
    Open(Box<ConversationOpenParams>),
    Import(Box<ConversationOpenParams>),
    Update(ConversationUpdateParams),
    SetOption(ConversationOptionParams),
    Send(ConversationSendParams),
    Withdraw(String),
    Edit(ConversationEditParams),
    Reorder(ConversationReorderParams),
    Answer(ConversationAnswerParams),
    Wake { wait: bool },
    Claim(ConversationClaimParams),
    Login(ConversationLoginParams),
    Switch(ConversationSwitchParams),
    Cancel,
    Stop,
    Delete { force: bool },
    Rewind(alwith_api::ConversationRewindParams),
    UndoRewind(alwith_api::ConversationUndoRewindParams),
    Commit(alwith_api::ConversationCommitParams),
}

impl Core {
    pub(super) fn direct(&mut self, conversation: ConversationKey, directive: Directive) {
        match directive {
            Directive::Start { id, params, acp_version } => {
                let caller = self.open_own_request(id, conversation, None);
                match self.start_agent(caller, *params) {
                    Ok(key) => {
                        let agent = self.edit_agent(key);
                        agent.managed = true;
                        agent.conversation = Some(conversation);
                        agent.owner = None;
                        agent.offer = acp_version.map_or(agent.offer, |version| version.min(agent.offer));
                    }
                    Err(error) => self.respond(caller, Err(error)),
                }
            }
            Directive::Request { id, agent, request } => {
                let caller = self.open_own_request(id, conversation, Some(agent));
                let handled = self.perform(caller, Some(agent), *request);
                self.conclude(caller, handled);
            }
            Directive::Work { id, work } => {
                let caller = self.open_own_request(id, conversation, None);
                self.ask_for_work(caller, work);
            }
            Directive::Stop(agent) => self.stop(agent, StopCause::Asked),
            Directive::Sleep(agent) => self.stop(agent, StopCause::Sleep),
            Directive::Cancel(session) => {
                // If the agent takes no more input, it is about to end.
                if let Some(agent) = self.state.sessions.holder(&session) {
                    let _ = self.cancel(agent, &session);
                }
            }
            Directive::Release(session) => {
                for id in self.state.sessions.family(&session) {
                    self.let_go(&id);
                }
            }
            Directive::Reserve(id) => self.state.sessions.reserve(&id, conversation),
            Directive::Adopt(session) => {
                for id in self.state.sessions.family(&session) {
                    if self.state.sessions.holder(&id).is_some() {
                        self.move_session(&id, conversation);
                    } else if let Some(session) = self.state.sessions.edit(&id) {
                        session.conversation = conversation;
                    }
                }
            }
            Directive::Continues(id, former) => self.state.sessions.edit_held(&id).continues = former,
            // This fails for a session that no agent has loaded yet, which then has no title to replace.
            Directive::SetTitle(params) => drop(self.set_title(params)),
            Directive::MarkRead(id) => {
                if let Some(session) = self.state.sessions.edit(&id) {
                    session.clear_attention();
                }
            }
            Directive::SetOwner(agent, owner) => self.set_owner(agent, Some(owner)),
            Directive::Answer { agent, position, result, by } => self.answer_by(agent, position, result, by),
            Directive::Erase(caller) => self.erase_conversation(caller, conversation),
            Directive::Emit(event) => self.emit_json(&Scope::of_conversation(conversation), &event),
            Directive::Report(fact) => self.report(fact),
            Directive::Respond(caller, outcome) => {
                self.rescope(caller, Scope::of_conversation(conversation));
                self.respond(caller, outcome);
            }
        }
    }

    fn open_own_request(&mut self, id: u64, conversation: ConversationKey, agent: Option<AgentKey>) -> Caller {
        let caller = Caller::layer(id);
        let scope = Scope { agent, ..Scope::of_conversation(conversation) };
        self.state.requests.insert((caller.client, id), OpenRequest { scope, twins: 0, method: None });
        caller
    }

    /// The handler of a method that the layer serves.
    pub(super) fn delegate(&mut self, caller: Caller, command: Command) -> Handled {
        let request = self.state.requests.get(&(caller.client, caller.id));
        let conversation = request.and_then(|request| request.scope.conversation).unwrap_or_default();
        self.notices.push((conversation, Notice::Command(caller, Box::new(command))));
        LATER
    }

    pub(super) fn notice_of_session(&mut self, id: &str, notice: Notice) {
        self.notices.push((self.state.sessions[id].conversation, notice));
    }

    /// Tells every conversation that an agent serves.
    pub(super) fn notice_of_agent(&mut self, key: AgentKey, notice: impl Fn() -> Notice) {
        for conversation in self.conversations_of(key) {
            self.notices.push((conversation, notice()));
        }
    }

    pub(super) fn moment(&self, id: &str) -> Moment {
        let session = &self.state.sessions[id];
        Moment { session: id.to_owned(), epoch: session.epoch, sequence: session.sequence, cost: session.cost.clone() }
    }

    /// Hands over what has happened, each with the conversation that it is about.
    pub fn take_notices(&mut self) -> Vec<(ConversationKey, Notice)> {
        std::mem::take(&mut self.notices)
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn now(&self) -> Millis {
        self.clock.now
    }

    pub fn is_ending(&self) -> bool {
        self.ending
    }

    /// The conversations that an agent serves.
    pub fn conversations_of(&self, key: AgentKey) -> Vec<ConversationKey> {
        let sessions = self.state.sessions.of(key);
        let mut served = Vec::from_iter(sessions.iter().map(|id| self.state.sessions[id].conversation));
        if served.is_empty() {
            served.extend(self.state.agents.get(&key).filter(|agent| agent.managed).and_then(|it| it.conversation));
        }
        served.sort();
        served.dedup();
        served
    }

    /// The agents that hold a session of a conversation, or that were started for it and hold none yet.
    pub fn agents_of(&self, conversation: ConversationKey) -> Vec<AgentKey> {
        let sessions = &self.state.sessions;
        let mut agents = Vec::from_iter(sessions.held_in(conversation).filter_map(|id| sessions.holder(id)));
        for (key, agent) in self.state.agents.iter() {
            if agent.managed && agent.conversation == Some(conversation) && !sessions.holds_any(*key) {
                agents.push(*key);
            }
        }
        agents.sort();
        agents.dedup();
        agents
    }

    /// The conversation that an agent's request is about.
    pub(super) fn conversation_of(&self, key: AgentKey, question: &Question) -> Option<ConversationKey> {
        let session = question.session.as_deref().and_then(|id| self.state.sessions.get(id));
        session.map(|session| session.conversation).or(self.agent(key).conversation)
    }

    /// A conversation's open questions for the user, oldest first.
    pub fn questions_of(&self, conversation: ConversationKey) -> Vec<(AgentKey, &Question)> {
        if self.state.questions.is_empty() {
            return Vec::new();
        }
        let mut open = Vec::new();
        for key in self.agents_of(conversation) {
            let is_ours = |it: &&Question| it.is_for_user() && self.conversation_of(key, it) == Some(conversation);
            open.extend(self.state.questions.of(key).map(|(_, it)| it).filter(is_ours).map(|it| (key, it)));
        }
        open.sort_by_key(|(_, question)| question.position);
        open
    }

    /// The open question of a conversation that has this id.
    pub fn question_of(&self, conversation: ConversationKey, id: &str) -> Result<(AgentKey, &Question), ResponseError> {
        let found = self.questions_of(conversation).into_iter().find(|(_, it)| self.config.question_id(it) == id);
        found.ok_or_else(|| {
            let message = format!("the conversation has no open question {id:.100}; it may have been answered");
            ResponseError::refused(alwith_api::Reason::RequestSettled, message)
        })
    }

    /// What a new owner of an agent has to know.
    pub fn attach_info(&self, key: AgentKey) -> AttachInfo {
        let mut pending = Vec::from_iter(self.state.questions.of(key).map(|(_, question)| question.listing()));
        pending.sort_by_key(|request| request.position);
        let agent = self.agent(key);
        AttachInfo {
            agent_id: agent.id.clone(),
            engine: agent.engine.clone(),
            provider: agent.provider.clone(),
            pending_agent_requests: pending,
        }
    }
}
