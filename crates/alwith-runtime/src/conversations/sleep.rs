//! Stopping an agent that has no work, and making sure first that it has none.

use alwith_api::SleepAfter;

use super::driver::Driver;
use super::footprint::Footprint;
use super::places::{self, Sleeper};
use super::rows::{Idle, OwnProcesses, WakeStep};
use crate::core::state::{AgentKey, Millis, Work};
use crate::core::{Directive, Outcome};
use crate::framing::frame;
use crate::system::scan::Scan;

/// What `conversationOpen` gives a new conversation.
pub(super) const DEFAULT: SleepAfter = SleepAfter::Millis(15 * 60 * 1000);

/// An agent that was found at work is looked at again after its `sleepAfterMs`, within these bounds. For a place that is
/// wanted, it is the shorter one.
const SOONEST_LOOK: Millis = 1000;
const LATEST_LOOK: Millis = 60_000;

/// Over a century, and still a time that every system's timer takes.
const FARTHEST: Millis = 1 << 42;

impl Driver<'_> {
    /// Whether it is known what a waking agent runs for itself. If not, that is asked for.
    pub fn knows_own_processes(&mut self, agent: AgentKey) -> bool {
        if let Some(own) = self.it.own_processes.as_ref().filter(|own| own.agent == agent) {
            return own.request.is_none();
        }
        let request = Some(self.ask_for_scan(agent));
        self.it.own_processes = Some(OwnProcesses { agent, request, footprint: Footprint::default() });
        false
    }

    pub fn own_processes_scanned(&mut self, outcome: Outcome) {
        let Some(own) = &mut self.it.own_processes else { return };
        own.request = None;
        // A prompt of the lower levels does not wait for the scan.
        if self.core.state.agents.get(&own.agent).is_some_and(|agent| !agent.has_worked) {
            own.footprint = read_scan(outcome).as_ref().map(Footprint::of).unwrap_or_default();
        }
    }

    pub fn ask_for_scan(&mut self, agent: AgentKey) -> u64 {
        let id = self.next_number();
        self.direct(Directive::Work { id, work: Work::Scan(agent) });
        id
    }

    /// Keeps the time for which its agent has been idle, and has that agent looked at when the time is up.
    pub fn advance_sleep(&mut self) {
        self.it.own_processes.take_if(|own| !self.core.state.agents.contains_key(&own.agent));
        let Some(agent) = self.idle_agent() else {
            self.it.idle = None;
            return;
        };
        if self.it.idle.as_ref().is_none_or(|idle| idle.agent != agent) {
            self.it.idle = Some(Idle { agent, since: self.now(), found_at_work: None, scan: None });
        }
        let Some(Idle { found_at_work, scan, .. }) = self.it.idle else { return };
        if scan.is_some() {
            return;
        }
        if let Some(at) = found_at_work {
            // It may be asked for its place from then on.
            self.layer.clock.is_due(at + SOONEST_LOOK);
        }
        if self.is_time_to_sleep() {
            self.look_at_idle_agent();
        }
    }

    /// Its agent, if that may sleep at all, and nothing that the conversation hears of keeps it awake.
    fn idle_agent(&self) -> Option<AgentKey> {
        let (key, agent) = self.agent().filter(|_| self.it.settings.sleep_after != SleepAfter::Never)?;
        let is_in_use = self.core.is_ending()
            || agent.stopping.is_some()
            || self.core.owner(key).is_some()
            || !self.it.status.questions.is_empty();
        let is_idle = if self.holder().is_some() {
            let has_turn = self.core.state.sessions[&self.it.session()?.id].turn.is_running();
            !self.it.is_busy() && !has_turn && (agent.can_resume() || agent.can_load())
        } else {
            self.is_stalled_by_login()
        };
        (is_idle && !is_in_use).then_some(key)
    }

    /// Whether its waking agent has been refused a session for lack of a login, and nobody is logging in. Such an agent
    /// has nothing to lose, and the next try starts another.
    fn is_stalled_by_login(&self) -> bool {
        let is_at_login = self.it.waking.as_ref().is_some_and(|waking| waking.step == WakeStep::Login);
        is_at_login && self.it.login.is_some() && self.it.logging_in.is_none()
    }

    /// Whether it has work of a kind whose end the conversation does not hear of, such as a subagent's or another's.
    fn has_background_work(&self, agent: AgentKey) -> bool {
        let state = &self.core.state;
        let is_at_work = |id: &String| {
            let session = &state.sessions[id];
            session.conversation != self.key
                || session.turn.is_running()
                || session.opening.is_some()
                || session.background.tasks().next().is_some()
        };
        state.sessions.of(agent).iter().any(is_at_work) || state.questions.of(agent).next().is_some()
    }

    /// When its agent last sent a frame of a session, or was sent one.
    fn last_frame_at(&self, agent: AgentKey) -> Millis {
        let sessions = &self.core.state.sessions;
        sessions.of(agent).iter().map(|id| sessions[id].last_activity_at).max().unwrap_or_default()
    }

    /// Sets the alarm if it is not.
    fn is_time_to_sleep(&mut self) -> bool {
        let (Some(idle), SleepAfter::Millis(after)) = (&self.it.idle, self.it.settings.sleep_after) else {
            return false;
        };
        let due = idle.since.max(self.last_frame_at(idle.agent)).saturating_add(after.min(FARTHEST));
        let next_look = idle.found_at_work.map_or(0, |at| at + after.clamp(SOONEST_LOOK, LATEST_LOOK));
        // Without its secrets it could not wake by itself.
        !self.lacks_secrets() && self.layer.clock.is_due(due.max(next_look))
    }

    /// Finds out whether its idle agent has anything running.
    pub fn look_at_idle_agent(&mut self) {
        let Some(agent) = self.it.idle.as_ref().map(|idle| idle.agent) else { return };
        if self.has_background_work(agent) {
            return self.found_at_work();
        }
        let scan = Some((self.ask_for_scan(agent), self.last_frame_at(agent)));
        if let Some(idle) = &mut self.it.idle {
            idle.scan = scan;
        }
    }

    fn found_at_work(&mut self) {
        let now = self.now();
        self.layer.clock.wake_at(now + SOONEST_LOOK);
        if let Some(idle) = &mut self.it.idle {
            idle.found_at_work = Some(now);
        }
    }

    /// A turn that came during the scan has ended its idle time, and the result is then never brought here.
    pub fn idle_agent_scanned(&mut self, outcome: Outcome) {
        let Some((_, last_frame_at)) = self.it.idle.as_mut().and_then(|idle| idle.scan.take()) else { return };
        let Some(agent) = self.idle_agent() else { return };
        let is_quiet = self.last_frame_at(agent) == last_frame_at && !self.has_background_work(agent);
        if !is_quiet || !read_scan(outcome).is_some_and(|scan| self.is_all_its_own(agent, &scan)) {
            return self.found_at_work();
        }
        let frees_a_place = self.core.state.agents[&agent].managed;
        if self.is_time_to_sleep() || (frees_a_place && self.layer.places.shortage(self.core) > 0) {
            self.direct(Directive::Sleep(agent));
            self.it.leaving.push(agent);
            self.it.waking = None;
            self.it.idle = None;
        }
    }

    fn is_all_its_own(&self, key: AgentKey, scan: &Scan) -> bool {
        let agent = &self.core.state.agents[&key];
        let servers = self.mcp_servers().unwrap_or_default();
        match self.it.own_processes.as_ref().filter(|own| own.agent == key) {
            Some(own) => !agent.has_worked || own.footprint.explains(scan, agent.pid, &servers),
            None if self.is_stalled_by_login() => true,
            None => Footprint::default().explains(scan, agent.pid, &servers),
        }
    }

    /// What it has to offer to those who wait for a place.
    pub fn as_sleeper(&self) -> Option<Sleeper> {
        let idle = self.it.idle.as_ref().filter(|idle| places::holds_a_place(self.core, idle.agent))?;
        Some(Sleeper {
            is_being_scanned: idle.scan.is_some(),
            not_before: idle.found_at_work.map_or(0, |at| at + SOONEST_LOOK),
            lacks_secrets: self.lacks_secrets(),
            idle_since: idle.since,
        })
    }
}

pub(super) fn read_scan(outcome: Outcome) -> Option<Scan> {
    frame::read(&outcome.ok()?)
}
