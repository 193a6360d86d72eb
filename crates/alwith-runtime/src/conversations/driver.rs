//! One conversation, while it is being changed. The other files of this layer each add the steps of one concern.

use alwith_api::{Reason, Request, ResponseError};

use super::rows::{Carry, Conversation, Forgetting, Json, Opening, Until, Waiter, WorktreeState};
use super::tables::Tables;
use super::{Layer, Response};
use crate::core::state::{Agent, AgentKey, Caller, ConversationKey, Millis};
use crate::core::{Core, Directive, Input, Outcome};

pub(super) struct Driver<'a> {
    pub key: ConversationKey,
    pub it: Conversation,
    pub core: &'a mut Core,
    pub tables: &'a mut Tables,
    pub layer: &'a mut Layer,
    /// Whether its row is to be removed.
    pub is_gone: bool,
    /// Whether this `advance` has asked for a place in vain.
    pub stands_in_line: bool,
}

impl<'a> Driver<'a> {
    pub fn new(
        key: ConversationKey,
        it: Conversation,
        core: &'a mut Core,
        tables: &'a mut Tables,
        layer: &'a mut Layer,
    ) -> Self {
        Self { key, it, core, tables, layer, is_gone: false, stands_in_line: false }
    }

    pub fn finish(self) {
        let former_ticket = self.tables.conversations.get(&self.key).and_then(|it| it.ticket);
        let (ticket, sleeper) = if self.is_gone { (None, None) } else { (self.it.ticket, self.as_sleeper()) };
        self.layer.places.update(self.key, former_ticket, ticket, sleeper);
        if let Some(time) = self.layer.clock.alarm.take() {
            self.layer.alarms.set(self.key, time);
        }
        if self.is_gone {
            self.layer.alarms.clear(self.key);
            self.tables.conversations.remove(&self.key);
        } else if self.tables.conversations.get(&self.key) != Some(&self.it) {
            self.tables.conversations.insert(self.key, self.it);
        }
    }

    /// Does whatever the conversation's state calls for. It may be called at any time, and any number of times.
    pub fn advance(&mut self) {
        let agents = &self.core.state.agents;
        self.it.leaving.retain(|agent| agents.contains_key(agent));
        if self.it.deleter.is_some() {
            self.it.ticket = None;
            self.it.idle = None;
            return self.finish_deletion();
        }
        self.check_turn_timeout();
        self.judge_next_question();
        self.advance_switch();
        self.advance_waking();
        self.stop_spare_agent();
        self.advance_login();
        self.write_transcript();
        self.apply_claim();
        if self.it.leaving.is_empty() && self.it.closing.is_none() {
            self.answer_waiters(Until::Stopped, &Ok("null".into()));
            if self.has_transcript_ready() {
                self.answer_waiters(Until::Switched, &Ok("null".into()));
            }
            let is_folder_ready = self.it.chore.is_none() && !self.it.awaits_worktree();
            if self.it.waking.is_none() && is_folder_ready && !self.core.is_ending() {
                self.go_on();
            }
        }
        if self.core.is_ending() {
            // Its turns wait for the next runtime. Requests do not.
            let error = ResponseError::refused(Reason::SpawnFailed, "the runtime is ending");
            self.fail_login(&error);
            self.refuse_waiters(&error);
        }
        if self.discard_failed_import() {
            return self.advance();
        }
        self.discard_unused_checkpoint();
        self.it.ticket.take_if(|_| !self.stands_in_line);
        self.refresh_status();
        self.advance_leftovers();
        self.advance_sleep();
    }

    /// Takes the next step towards a ready agent, and gives that the next turn.
    fn go_on(&mut self) {
        if !self.wants_agent() {
            return;
        }
        let Some(agent) = self.holder() else { return self.wake() };
        let is_opening = self.it.session().is_some_and(|it| self.core.state.sessions[&it.id].opening.is_some());
        if self.core.state.agents[&agent].stopping.is_some() || is_opening || self.it.login.is_some() {
            return;
        }
        // A turn that waits for its checkpoint has had the options set.
        if self.it.running.is_some() || self.it.opening.is_some() || self.has_set_options(agent) {
            self.became_ready(agent);
            self.start_next_turn(agent);
        }
    }

    pub fn wants_agent(&self) -> bool {
        self.it.wants_wake || self.first_waiting().is_some()
    }

    /// A request of the layer has ended.
    pub fn responded(&mut self, id: u64, outcome: Outcome) {
        if self.it.waking.as_ref().is_some_and(|waking| waking.request == id) {
            self.wake_step_ended(outcome);
        } else if self.it.running.as_ref().is_some_and(|running| running.request == Some(id)) {
            self.prompt_failed(outcome);
        } else if self.it.configuring.request.is_some_and(|(request, _)| request == id) {
            self.option_answered(outcome);
        } else if self.it.logging_in.as_ref().is_some_and(|login| login.request == Some(id)) {
            self.login_answered(outcome);
        } else if self.it.judging.request == Some(id) {
            self.question_judged(outcome);
        } else if self.it.carry == Carry::Writing(id) {
            self.transcript_written(outcome);
        } else if self.it.own_processes.as_ref().is_some_and(|own| own.request == Some(id)) {
            self.own_processes_scanned(outcome);
        } else if self.it.idle.as_ref().and_then(|idle| idle.scan).is_some_and(|(request, _)| request == id) {
            self.idle_agent_scanned(outcome);
        } else if self.it.leftovers.as_ref().is_some_and(|left| left.scan == Some(id)) {
            self.leftovers_scanned(outcome);
        } else if matches!(self.it.opening, Some(Opening::Asked { request, .. }) if request == id) {
            self.opening_checkpoint_taken(outcome);
        } else if self.it.closing.as_ref().is_some_and(|closing| closing.request == id) {
            self.closing_checkpoint_taken(outcome);
        } else if self.it.chore.as_ref().is_some_and(|chore| chore.request == id) {
            self.chore_advanced(outcome);
        } else if self.it.checkout == WorktreeState::Making(id) {
            self.worktree_made(outcome);
        } else if self.it.forgetting == Forgetting::Asked(id) {
            self.it.forgetting = Forgetting::Done;
        } else if self.it.waiters.iter().any(|waiter| waiter.until == Until::Committed(id)) {
            self.worktree_checked(id, outcome);
        } else {
            self.answer_waiters(Until::Response(id), &outcome.map(|_| "null".into()));
        }
    }

    pub fn now(&self) -> Millis {
        self.core.now()
    }

    /// The agent that holds its current session.
    pub fn holder(&self) -> Option<AgentKey> {
        let session = self.core.state.sessions.get(&self.it.session()?.id)?;
        session.agent.filter(|_| session.conversation == self.key)
    }

    /// The agent that is waking for it, unless that is for a switch.
    pub fn waking_agent(&self) -> Option<AgentKey> {
        let waking = self.it.waking.as_ref().filter(|waking| waking.switch.is_none())?;
        waking.agent.filter(|agent| self.core.state.agents.contains_key(agent))
    }

    /// Its agent, ready or not.
    pub fn agent(&self) -> Option<(AgentKey, &Agent)> {
        let key = self.holder().or(self.waking_agent())?;
        Some((key, &self.core.state.agents[&key]))
    }

    pub fn direct(&mut self, directive: Directive) {
        self.core.handle(self.core.now(), Input::Directive(self.key, directive));
    }

    pub fn next_number(&mut self) -> u64 {
        self.core.state.counters.next_key()
    }

    /// Makes a request to a live agent, and gives its id.
    pub fn ask(&mut self, agent: AgentKey, request: Request) -> u64 {
        let id = self.next_number();
        self.direct(Directive::Request { id, agent, request: Box::new(request) });
        id
    }

    /// Moves it to the top of the list.
    pub fn stamp(&mut self) {
        self.it.updated_at = self.core.state.counters.next_stamp(self.core.now());
    }

    pub fn set_error(&mut self, error: &ResponseError) {
        self.it.error = Some(Json::of(error));
    }

    pub fn respond(&mut self, caller: Caller, outcome: Outcome) {
        self.layer.responses.push((self.key, caller, Response::Outcome(outcome)));
    }

    pub fn wait(&mut self, caller: Caller, until: Until) {
        self.it.waiters.push(Waiter { caller, until });
    }

    pub fn answer_waiters(&mut self, until: Until, outcome: &Outcome) {
        for waiter in Vec::from_iter(self.it.waiters.extract_if(.., |waiter| waiter.until == until)) {
            self.respond(waiter.caller, outcome.clone());
        }
    }
}
