//! Going on in a new session, which is given a transcript of the former ones.

use alwith_api::{ConversationSwitchParams, Launch, Reason, ResponseError, TurnState};

use super::commands::{Handled, Reply};
use super::driver::Driver;
use super::places::{self, holds_a_place};
use super::rows::{Carry, Configuring, Switch, Until, WakeStep, Waking};
use super::settings::{check_launch, launch_needed, merge_options, split_secrets};
use crate::core::state::{AgentKey, Caller, Owner, Work};
use crate::core::{Directive, Outcome};
use crate::framing::frame;

/// A transcript's length in characters.
pub(super) const DEFAULT_BUDGET: usize = 40_000;
const MAX_BUDGET: u64 = 1_000_000;

impl Driver<'_> {
    pub fn switch(&mut self, caller: Caller, params: ConversationSwitchParams) -> Handled {
        const METHOD: &str = "conversationSwitch";
        if self.it.chore.is_some() || self.it.awaits_worktree() {
            self.check_folder_is_free("switch")?;
        }
        let (launch, kept_options) = match params.launch {
            Some(launch) => (self.in_its_directory(launch), Default::default()),
            None => (self.whole_launch().ok_or_else(|| launch_needed(&self.it))?, self.it.options.clone()),
        };
        check_launch(METHOD, self.core.config(), &launch)?;
        let options = merge_options(METHOD, &kept_options, &params.options)?;
        self.mcp_servers().ok_or_else(|| launch_needed(&self.it))?;
        // An agent that is still waking may never be done.
        self.abort_switch(&ResponseError::refused(Reason::RequestSettled, "another switch has taken its place"));
        self.abandon_waking();
        let (public, whole) = split_secrets(launch.clone());
        let budget = params.budget.map_or(DEFAULT_BUDGET, |budget| budget.min(MAX_BUDGET) as usize);
        let claim = (params.claim == Some(true)).then_some(Owner { client: caller.client, label: params.owner });
        let switch = Switch { caller, launch: public, launch_has_secrets: whole.is_some(), options, budget, claim };
        self.edit_secrets(|secrets| secrets.next_launch = whole);
        if self.has_spare_place() {
            self.start_agent_for(switch, launch);
        } else {
            self.wait_for_place(switch);
        }
        Ok(Reply::Later)
    }

    fn start_agent_for(&mut self, switch: Switch, launch: Launch) {
        let claim = switch.claim.clone();
        self.start_agent(launch, Some(switch));
        if let (Some(agent), Some(owner)) = (self.it.waking.as_ref().and_then(|waking| waking.agent), claim) {
            self.direct(Directive::SetOwner(agent, owner));
        }
    }

    /// There is no room for two agents, so the former one goes first and leaves its place to the new one.
    fn wait_for_place(&mut self, switch: Switch) {
        let is_its_own = |agent: &AgentKey| self.core.conversations_of(*agent) == [self.key];
        if let Some(former) = self.holder().filter(|agent| holds_a_place(self.core, *agent)).filter(is_its_own) {
            if self.it.running.is_some() {
                self.cancel_running(Some(TurnState::Cancelled));
            }
            self.stop_agent(former);
        }
        if self.it.leaving.iter().any(|agent| holds_a_place(self.core, *agent)) {
            self.it.ticket = Some(places::FIRST);
        }
        let (step, since) = (WakeStep::Place, self.now());
        self.it.waking = Some(Waking { agent: None, step, request: 0, since, switch: Some(switch), began_here: true });
    }

    /// Starts the agent of a switch that has waited for a place, once there is one.
    pub fn advance_switch(&mut self) {
        let Some(Waking { step: WakeStep::Place, switch: Some(switch), .. }) = self.it.waking.clone() else { return };
        if self.core.is_ending() {
            return self.fail_waking(&ResponseError::refused(Reason::SpawnFailed, "the runtime is ending"));
        }
        let launch = match self.secrets().and_then(|secrets| secrets.next_launch.clone()) {
            Some(launch) => launch,
            None if switch.launch_has_secrets => {
                let message = "the runtime restarted before the switch, and its secrets were not stored; try it again";
                return self.fail_waking(&ResponseError::refused(Reason::LaunchNeeded, message));
            }
            None => switch.launch.clone(),
        };
        if self.take_place() {
            self.start_agent_for(switch, launch);
        }
    }

    /// Ends a switch that is under way, and leaves the conversation as it was.
    pub fn abort_switch(&mut self, error: &ResponseError) {
        if self.it.waking.as_ref().is_some_and(|waking| waking.switch.is_some()) {
            self.fail_waking(error);
        }
    }

    /// If the waking agent is for a switch, it has shown that it works, and takes the place of the former one.
    pub fn commit_switch(&mut self) {
        let Some(waking) = &mut self.it.waking else { return };
        let Some(switch) = waking.switch.take() else { return };
        let new_agent = waking.agent;
        if let Some(former) = self.holder().filter(|former| Some(*former) != new_agent) {
            if self.it.running.is_some() {
                self.cancel_running(Some(TurnState::Cancelled));
            }
            self.let_agent_go(former);
        }
        self.it.settings.launch = switch.launch;
        self.it.settings.launch_has_secrets = switch.launch_has_secrets;
        self.edit_secrets(|secrets| secrets.launch = secrets.next_launch.take());
        self.it.options = switch.options;
        self.it.configuring = Configuring::default();
        self.it.needs_new_session = true;
        self.it.carry = Carry::Due(switch.budget);
        self.it.wants_wake = true;
        self.it.login = None;
        self.it.error = None;
        self.it.failed = false;
        self.stamp();
        self.wait(switch.caller, Until::Switched);
    }

    /// Has a transcript written that is due, once the former agent has said all that it will.
    pub fn write_transcript(&mut self) {
        let Carry::Due(budget) = self.it.carry else { return };
        if self.it.running.is_none() && self.it.leaving.is_empty() {
            let id = self.next_number();
            let work = Work::Transcript { conversation: self.key, sessions: self.it.sessions.clone(), budget };
            self.direct(Directive::Work { id, work });
            self.it.carry = Carry::Writing(id);
        }
    }

    pub fn has_transcript_ready(&self) -> bool {
        matches!(self.it.carry, Carry::Nothing | Carry::Ready(_))
    }

    pub fn transcript_written(&mut self, outcome: Outcome) {
        self.it.carry = Carry::Nothing;
        match outcome {
            Ok(text) => self.it.carry = frame::read(&text).map_or(Carry::Nothing, Carry::Ready),
            // The new agent will know nothing of what went before, and nobody may be left to think otherwise.
            Err(error) => {
                self.set_error(&error);
                self.answer_waiters(Until::Switched, &Err(error.clone()));
                self.fail_waiting(&error);
            }
        }
    }
}
