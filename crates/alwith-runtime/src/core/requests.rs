//! The way of a request: repeats, limits and access, then its handler.

use std::time::Duration;

use alwith_api::description::{FullDisk, Target};
use alwith_api::{EngineInfo, FindFilesParams, Reason, Request, ResponseError, VersionResult};

use super::state::{AgentKey, Caller, ConnectionKey, OpenRequest, Owner, Peer, Scope};
use super::watching::only_watches;
use super::{Command, Core, Effect, EngineTask, Job, LoginJob, Message, Query, Urgent, Wanted, refuse, to_json};
use crate::config::limits::too_many;
use crate::workspace::Lookup;

/// What a handler has done about its caller.
pub(super) enum Response {
    /// This is the result, as JSON text.
    Now(String),
    /// It has kept the caller for later.
    Later,
    /// The caller's connection is to work out the response.
    Job(Job),
}

pub(super) type Handled = Result<Response, ResponseError>;

pub(super) const LATER: Handled = Ok(Response::Later);

pub(super) fn now(result: &(impl serde::Serialize + ?Sized)) -> Handled {
    Ok(Response::Now(to_json(result)))
}

impl Core {
    pub(super) fn message(&mut self, connection: ConnectionKey, message: Message) {
        let Some((client, peer)) = self.state.clients.on(connection) else { return };
        if let Message::Request(_, request) = &message
            && request.is_about_conversations()
        {
            self.note_interest(connection, client);
        }
        match message {
            Message::Request(id, request) if self.is_watcher(client) => {
                let (caller, method) = (Caller { client, id }, request.method());
                let handled = self.watch(caller, *request);
                self.conclude_unstored(connection, caller, method, handled);
            }
            Message::ModuleCall { id, .. } if self.is_watcher(client) => {
                self.conclude_unstored(connection, Caller { client, id }, "modules/*", Err(only_watches("a module")));
            }
            Message::Request(id, request) if request.describe().full_disk == FullDisk::Unaffected => {
                let (caller, method) = (Caller { client, id }, request.method());
                let authorized = self.authorize(client, peer, &request);
                let handled = authorized.and_then(|scope| self.dispatch(caller, scope.agent, *request));
                self.conclude_unstored(connection, caller, method, handled);
            }
            Message::Request(id, request) => self.stored_request(connection, Caller { client, id }, peer, *request),
            Message::ModuleCall { id, path, params } => {
                let caller = Caller { client, id };
                if self.admit(connection, caller, "modules/*", Scope::default(), false) {
                    let handled = self.relay(caller, &path, &params);
                    self.conclude(caller, handled);
                }
            }
            Message::ModuleAnswer(key, outcome) => self.module_answer(connection, key, outcome),
            Message::ModuleEvent(event) => self.module_event(connection, &event),
            Message::Refused(id, error) => self.refuse_unstored(connection, Caller { client, id }, None, error),
        }
    }

    fn conclude_unstored(&mut self, connection: ConnectionKey, caller: Caller, method: &'static str, handled: Handled) {
        match handled {
            Ok(Response::Now(result)) => self.assign(connection, Job::Reply(caller.id, Ok(result))),
            Ok(Response::Job(job)) => self.assign(connection, job),
            Ok(Response::Later) => unreachable!("a request that is not stored cannot wait"),
            Err(error) => self.refuse_unstored(connection, caller, Some(method), error),
        }
    }

    fn refuse_unstored(
        &mut self,
        connection: ConnectionKey,
        caller: Caller,
        method: Option<&'static str>,
        error: ResponseError,
    ) {
        self.report_refusal(caller.client, method, &error);
        self.assign(connection, Job::Reply(caller.id, Err(error)));
    }

    fn stored_request(&mut self, connection: ConnectionKey, caller: Caller, peer: Peer, request: Request) {
        let description = request.describe();
        // These are how a client gets its other requests to end.
        let frees = matches!(description.full_disk, FullDisk::Stops | FullDisk::Cancels)
            || matches!(description.target, Target::Question(..));
        let mut scope = self.find_target(description.target).unwrap_or_default();
        if let (None, Target::Agent(id, _) | Target::AgentSession(id, ..)) = (scope.agent, description.target) {
            // The refusal will quote that agent's last words.
            scope.agent = self.recent_exit(id).map(|exit| exit.key);
        }
        let agent = scope.agent;
        if self.admit(connection, caller, request.method(), scope, frees) {
            if let (Request::Initialize(params), Some(agent)) = (&request, agent) {
                self.take_over_if_sessionless(agent, Owner { client: caller.client, label: params.owner.clone() });
            }
            let authorized = self.authorize(caller.client, peer, &request);
            let handled = authorized.and_then(|scope| self.perform(caller, scope.agent, request));
            self.conclude(caller, handled);
        }
    }

    /// Opens a request, and tells whether to act on it: it takes effect once, and only within the limit.
    fn admit(
        &mut self,
        connection: ConnectionKey,
        caller: Caller,
        method: &'static str,
        scope: Scope,
        frees: bool,
    ) -> bool {
        let key = (caller.client, caller.id);
        if self.state.clients.is_repeat(caller) {
            if !self.state.requests.contains_key(&key) {
                self.assign(connection, Job::Repeat(caller.id));
            }
            return false;
        }
        let limit = self.config.limits.max_requests;
        let open: usize = self.state.requests.of(caller.client).map(|(_, request)| 1 + request.twins as usize).sum();
        self.state.clients.note_request(caller);
        match self.state.requests.edit(&key) {
            Some(request) => request.twins += 1,
            None => self.state.requests.insert(key, OpenRequest { scope, twins: 0, method: Some(method) }),
        }
        let has_room = open < if frees { limit.saturating_mul(2).max(64) } else { limit };
        if !has_room {
            self.respond(caller, Err(too_many("open requests", limit, "max-requests")));
        }
        has_room
    }

    pub(super) fn conclude(&mut self, caller: Caller, handled: Handled) {
        match handled {
            Ok(Response::Now(result)) => self.respond(caller, Ok(result)),
            Ok(Response::Later) => {}
            Ok(Response::Job(_)) => unreachable!("a stored request has a stored response"),
            Err(error) => self.respond(caller, Err(error)),
        }
    }

    /// Changes what an open request is about, once that is better known.
    pub(super) fn rescope(&mut self, caller: Caller, scope: Scope) {
        if let Some(request) = self.state.requests.edit(&(caller.client, caller.id)) {
            request.scope = Scope { conversation: scope.conversation.or(request.scope.conversation), ..scope };
        }
    }

    pub(super) fn assign(&mut self, connection: ConnectionKey, job: Job) {
        self.out.effects.push(Effect::Job(connection, job));
    }

    /// Acts on a request that is authorized, now or when its wait is over.
    pub(super) fn perform(&mut self, caller: Caller, agent: Option<AgentKey>, request: Request) -> Handled {
        match agent {
            Some(agent) if self.needs_handshake(agent, &request)? => self.wait(agent, caller, &request, None),
            _ => self.dispatch(caller, agent, request),
        }
    }

    /// The handler of each method. `target` is the live agent that the request is about.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) fn dispatch(&mut self, caller: Caller, target: Option<AgentKey>, request: Request) -> Handled {
        let agent = || target.expect("a method for an agent's owner is refused if there is no such agent");
        let key = |id: &str| self.config.conversation_key(id);
        let read = |query| Ok(Response::Job(Job::Read(caller.id, query)));
        let install = |task| Ok(Response::Job(Job::Engines(caller.id, task)));
        let login = |job| Ok(Response::Job(Job::Login(caller.id, Box::new(job))));
        let look_up = |lookup| Ok(Response::Job(Job::LookUp(caller.id, lookup)));
        match request {
            Request::Start(params) => self.start(caller, params),
            Request::Stop(_) | Request::StopSession(_) => self.stop_for(caller, target),
            Request::Agents(_) => read(Query::Agents(self.agent_infos())),
            Request::Engines(_) => {
                now(&Vec::from_iter(self.config.engines.all().into_iter().map(|name| EngineInfo { name })))
            }
            Request::EngineSessions(params) => self.list_sessions(caller, params),
            Request::EngineRegistry(_) => install(EngineTask::Registry),
            Request::InstalledEngines(_) => install(EngineTask::Installed),
            Request::EngineInstall(params) => install(EngineTask::Install(params.id)),
            Request::EngineUpdate(params) => install(EngineTask::Update(params.id)),
            Request::EngineRemove(params) => install(EngineTask::Remove(params.id)),
            Request::Initialize(_) => {
                Ok(Response::Now(self.agent(agent()).handshake_result().unwrap_or("null").into()))
            }
            Request::Login(params) => self.login(agent(), caller, params),
            Request::EngineLoginStatus(params) => login(LoginJob::Status(params.launch)),
            Request::EngineLogout(params) => login(LoginJob::Logout(params.launch)),
            Request::EngineLogin(params) => login(LoginJob::Start(params)),
            Request::EngineLoginRead(params) => login(LoginJob::Read(params.login_id)),
            Request::EngineLoginWrite(params) => login(LoginJob::Write(params)),
            Request::EngineLoginCancel(params) => login(LoginJob::Cancel(params.login_id)),

            Request::SessionNew(params) => self.session_new(agent(), caller, params),
            Request::SessionLoad(params) => self.session_load(agent(), caller, params),
            Request::SessionResume(params) => self.session_resume(agent(), caller, params),
            Request::SessionFork(params) => self.session_fork(agent(), caller, params),
            Request::SetConfigOption(params) => self.set_option(agent(), caller, params),
            Request::Prompt(params) => self.prompt(agent(), caller, params),
            Request::Cancel(params) => self.cancel_for_client(agent(), &params.session_id).and(now(&())),

            Request::AcpRequest(params) => self.acp_request(agent(), caller, params),
            Request::AcpNotify(params) => self.acp_notify(agent(), caller, params),
            Request::AcpRespond(params) => self.acp_respond(agent(), caller, params),
            Request::Send(params) => self.send(agent(), caller, params),

            Request::AttachSession(params) => self.attach(caller, target, params.owner),
            Request::ReleaseSession(_) => self.orphan(target),
            Request::DetachOwner(params) => {
                let detached = Owner { client: caller.client, label: Some(params.owner) };
                self.orphan(self.owned(|owner| *owner == detached))
            }
            Request::AgentForSession(_) => now(&target.map(|agent| &self.agent(agent).id)),
            Request::RunStates(_) => {
                self.state.sessions.publish_activity();
                Ok(Response::Job(Job::RunStates(caller.id)))
            }
            Request::MarkRead(params) => self.mark_read(&params),
            Request::SetSessionTitle(params) => self.set_title(params),
            Request::ReleaseExecution(params) => self.release_execution(&params.execution_id),

            Request::SessionEvents(params) => read(Query::Events(params)),
            Request::SessionLifecycle(params) => read(Query::Lifecycle(params)),
            Request::SessionReplay(params) => read(Query::Replay(params.session_id)),
            Request::Sessions(params) => read(Query::Sessions(params)),
            Request::SessionDelete(params) => self.delete_session(caller, &params.session_id),

            Request::ConversationOpen(params) => self.delegate(caller, Command::Open(params.into())),
            Request::ConversationImport(params) => self.delegate(caller, Command::Import(params.into())),
            Request::ConversationUpdate(params) => self.delegate(caller, Command::Update(params)),
            Request::ConversationSetOption(params) => self.delegate(caller, Command::SetOption(params)),
            Request::ConversationSend(params) => self.delegate(caller, Command::Send(params)),
            Request::ConversationWithdraw(params) => self.delegate(caller, Command::Withdraw(params.turn_id)),
            Request::ConversationEdit(params) => self.delegate(caller, Command::Edit(params)),
            Request::ConversationReorder(params) => self.delegate(caller, Command::Reorder(params)),
            Request::ConversationAnswer(params) => self.delegate(caller, Command::Answer(params)),
            Request::ConversationWake(params) => {
                self.delegate(caller, Command::Wake { wait: params.wait == Some(true) })
            }
            Request::ConversationClaim(params) => self.delegate(caller, Command::Claim(params)),
            Request::ConversationLogin(params) => self.delegate(caller, Command::Login(params)),
            Request::ConversationSwitch(params) => self.delegate(caller, Command::Switch(params)),
            Request::ConversationCancel(_) => self.delegate(caller, Command::Cancel),
            Request::ConversationStop(_) => self.delegate(caller, Command::Stop),
            Request::ConversationDelete(params) => {
                self.delegate(caller, Command::Delete { force: params.force == Some(true) })
            }

            Request::ConversationRewind(params) => self.delegate(caller, Command::Rewind(params)),
            Request::ConversationUndoRewind(params) => self.delegate(caller, Command::UndoRewind(params)),
            Request::ConversationCommit(params) => self.delegate(caller, Command::Commit(params)),
            Request::ConversationChanges(params) => look_up(Lookup::Changes(key(&params.conversation_id)?, params)),
            Request::ConversationDiff(params) => look_up(Lookup::Diff(key(&params.conversation_id)?, params)),
            Request::ConversationFiles(params) => look_up(Lookup::FilesOf(key(&params.conversation_id)?, params)),
            Request::FindFiles(params) => {
                look_up(Lookup::Files(FindFilesParams { cwd: self.config.absolute(&params.cwd), ..params }))
            }
            Request::Folders(params) => {
                look_up(Lookup::Folders(self.config.absolute(&params.path.unwrap_or_default())))
            }

            Request::ConversationGet(params) => {
                read(Query::Conversation(key(&params.conversation_id)?, params.conversation_id))
            }
            Request::Conversations(params) => {
                read(Query::Conversations(params, self.only_conversation_of(caller.client)))
            }
            Request::ConversationTurn(params) => read(Query::Turn(key(&params.conversation_id)?, params)),
            Request::ConversationTurns(params) => read(Query::Turns(key(&params.conversation_id)?, params)),
            Request::ConversationHistory(params) => read(Query::History(key(&params.conversation_id)?, params)),
            Request::ConversationContent(params) => read(Query::Content(key(&params.conversation_id)?, params)),
            Request::ConversationStderr(params) => read(Query::Stderr(key(&params.conversation_id)?, params)),
            Request::ConversationQuestion(params) => {
                let (_, question) = self.question_of(key(&params.conversation_id)?, &params.question_id)?;
                now(&question.info(params.question_id, question.params()))
            }
            Request::ConversationSubscribe(params) => self.narrow(caller, params),

            Request::OwnerId(params) => {
                let name = &self.state.clients.table[&caller.client].name;
                now(&Owner { client: caller.client, label: params.owner }.name_under(name))
            }
            Request::Access(_) => now(&self.access_info(caller.client)),
            Request::SetSlowMode(params) => self.only(Effect::Pace(Duration::from_millis(params.delay_ms))),
            Request::Subscribe(params) => self.only(Effect::Subscribe(
                self.connection_of(caller),
                self.out.batch.head,
                Wanted::Events(params.events),
            )),
            Request::Resume(params) => self.resume(caller, params),
            Request::Modules(_) => now(&Vec::from_iter(self.modules.values())),
            Request::Version(_) => now(&VersionResult { version: crate::VERSION.into(), local: None }),
            Request::Ping(_) => now("pong"),
            Request::Shutdown(_) => self.only(Effect::Shutdown),
        }
    }

    /// The handler of a method that has one effect and no result.
    fn only(&mut self, effect: Effect) -> Handled {
        self.out.effects.push(effect);
        now(&())
    }

    pub(super) fn connection_of(&self, caller: Caller) -> ConnectionKey {
        self.state.clients.connection_of(caller.client).expect("a request that never waits has its connection")
    }

    /// What `message` would do if the journal could not be written; `None` if it is no request that needs the journal.
    pub fn on_full_disk(&self, connection: ConnectionKey, message: &Message) -> Option<(u64, FullDisk)> {
        let (id, full_disk) = match message {
            Message::Request(id, request) => (*id, request.describe().full_disk),
            Message::ModuleCall { id, .. } => (*id, FullDisk::Refused),
            Message::ModuleAnswer(..) | Message::ModuleEvent(_) | Message::Refused(..) => return None,
        };
        let (client, _) = self.state.clients.on(connection)?;
        let is_repeat = self.state.clients.is_repeat(Caller { client, id });
        (full_disk != FullDisk::Unaffected && !is_repeat && !self.is_watcher(client)).then_some((id, full_disk))
    }

    /// What a request that stops or cancels has to do when nothing can be stored.
    pub fn urgent_part(&self, connection: ConnectionKey, request: &Request) -> Result<Option<Urgent>, ResponseError> {
        let Some((client, peer)) = self.state.clients.on(connection) else { return Ok(None) };
        let Scope { mut agent, mut session, conversation } = self.authorize(client, peer, request)?;
        if let Some(conversation) = conversation {
            // Its waiting turns are given back when the core hears what was done to its agent, so it must have one.
            let mut held = self.state.sessions.held_in(conversation);
            session = held.find(|id| self.state.sessions[id].parent.is_none()).map(Into::into);
            agent = self.agents_of(conversation).pop().filter(|agent| self.conversations_of(*agent).len() == 1);
            if agent.is_none() || (session.is_none() && request.describe().full_disk == FullDisk::Cancels) {
                return refuse(Reason::Storage, "cannot write the journal");
            }
        }
        Ok(match request.describe().full_disk {
            FullDisk::Stops => agent.map(Urgent::Stop),
            FullDisk::Cancels => agent.zip(session).map(|(agent, session)| Urgent::Cancel(agent, session)),
            FullDisk::Unaffected | FullDisk::Refused | FullDisk::MakesRoom => None,
        })
    }
}
