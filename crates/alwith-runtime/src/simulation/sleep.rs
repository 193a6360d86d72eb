//! What must hold of sleep, and of the places among the agents.

use std::collections::{BTreeMap, BTreeSet};

use alwith_api::SleepAfter;

use super::process::Process;
use crate::conversations::Machines;
use crate::core::state::{AgentKey, StopCause};

/// The agents that nothing has told to stop.
pub struct Awake(BTreeSet<AgentKey>);

impl Awake {
    pub fn now(machines: &Machines) -> Self {
        let agents = machines.core.state.agents.iter();
        Self(agents.filter(|(_, agent)| agent.stopping.is_none()).map(|(key, _)| *key).collect())
    }

    /// None that has been put to sleep since had any work. Gives the kinds of thing that happened.
    pub fn check_who_fell_asleep(self, machines: &Machines, processes: &BTreeMap<AgentKey, Process>) -> Vec<String> {
        let state = &machines.core.state;
        let mut seen = Vec::new();
        for key in self.0.into_iter().filter(|key| state.agents[key].stopping == Some(StopCause::Sleep)) {
            assert!(!processes[&key].runs_command, "{key:?} sleeps with a command running");
            assert!(machines.core.owner(key).is_none(), "{key:?} sleeps with an owner");
            assert!(state.questions.of(key).next().is_none(), "{key:?} sleeps with a question");
            assert!(
                state.sessions.of(key).iter().all(|id| !state.sessions[id].turn.is_running()),
                "{key:?} has a turn"
            );
            let [conversation] = machines.core.conversations_of(key)[..] else { panic!("{key:?} is shared") };
            let conversation = &machines.tables.conversations[&conversation];
            let is_ready = conversation.session().is_some_and(|it| state.sessions.holder(&it.id) == Some(key));
            assert!(conversation.status.waiting == 0 || (!is_ready && conversation.login.is_some()));
            assert_ne!(conversation.settings.sleep_after, SleepAfter::Never);
            let is_wanted = machines.tables.conversations.values().any(|it| it.ticket.is_some());
            seen.push(if is_wanted { "made-room" } else { "fell-asleep" }.into());
        }
        seen
    }
}

/// There are never too many agents, and nobody waits while there is room. Gives the kind of thing that is going on.
pub fn check_places(machines: &Machines) -> Option<String> {
    let agents = &machines.core.state.agents;
    let awake = agents.values().filter(|agent| agent.managed).count();
    let limit = machines.core.config().limits.max_awake.unwrap_or(usize::MAX);
    assert!(awake <= limit, "{awake} agents are awake");
    let mut conversations = machines.tables.conversations.values();
    assert!(awake == limit || conversations.clone().all(|it| it.ticket.is_none()), "a place goes unused");
    let falls_asleep = |key| agents.get(key).is_some_and(|agent| agent.stopping == Some(StopCause::Sleep));
    let races = conversations.any(|it| it.status.waiting > 0 && it.leaving.iter().any(falls_asleep));
    races.then(|| "prompt-while-falling-asleep".into())
}

/// Whether a request is for a conversation that stands in line, which it may do for as long as the others stay awake.
pub fn waits_for_place(machines: &Machines, request: &str) -> bool {
    let id = &super::parse(request.as_bytes())["params"]["conversationId"];
    machines.tables.conversations.values().any(|it| it.ticket.is_some() && *id == it.id)
}
