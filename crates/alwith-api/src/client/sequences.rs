//! Where one receiver stands in each session's history, and so what is a repeat and what is missing.

use std::collections::HashMap;
use std::ops::Range;

use super::ClientEvent;
use crate::RuntimeEvent;

/// Past this many sessions, those without a live agent are forgotten.
const MOST_REMEMBERED: usize = 10_000;

/// An event's place in a session's history.
pub(super) struct Number<'a> {
    pub agent_id: &'a str,
    pub session_id: &'a str,
    pub epoch: u64,
    pub sequence: u64,
}

impl<'a> Number<'a> {
    pub fn of(event: &'a ClientEvent) -> Option<Self> {
        use RuntimeEvent::*;
        match event {
            ClientEvent::Runtime(
                AcpNotification { agent_id, session_id, epoch, sequence, .. }
                | AcpAgentRequest { agent_id, session_id, epoch, sequence, .. }
                | Outbound { agent_id, session_id, epoch, sequence, .. },
            ) => Some(Self {
                agent_id,
                session_id: session_id.as_ref()?,
                epoch: epoch.unwrap_or(0),
                sequence: (*sequence)?,
            }),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Sequences {
    places: HashMap<String, Place>,
    /// The size at which to forget again, so that forgetting costs no more than remembering.
    sweep_at: usize,
}

struct Place {
    agent_id: String,
    live: bool,
    epoch: u64,
    /// Unknown in an older epoch that the receiver has seen nothing of.
    next: Option<u64>,
    /// The epoch before and its next sequence, which are current again if a replay fails.
    former: Option<(u64, Option<u64>)>,
}

impl Sequences {
    /// Notes that `run` has reached the receiver. Gives the sequences up to its end that the receiver has not had,
    /// which begin before `run` if some were skipped. A session's past is not missing when it is first seen.
    pub fn advance(&mut self, agent_id: &str, session_id: &str, epoch: u64, run: Range<u64>) -> Range<u64> {
        let Some(place) = self.places.get_mut(session_id) else {
            self.sweep();
            let place = Place { agent_id: agent_id.to_owned(), live: true, epoch, next: Some(run.end), former: None };
            self.places.insert(session_id.to_owned(), place);
            return run;
        };
        place.enter(epoch);
        agent_id.clone_into(&mut place.agent_id);
        place.live = true;
        let next = place.next.unwrap_or(run.start);
        place.next = Some(next.max(run.end));
        next..run.end
    }

    /// Makes `epoch` the current one, and tells whether that is news.
    pub fn enter(&mut self, session_id: &str, epoch: u64) -> bool {
        self.places.get_mut(session_id).is_none_or(|place| place.enter(epoch))
    }

    /// Each session whose agent may have said more, with that agent.
    pub fn live(&self) -> impl Iterator<Item = (&String, &String)> {
        self.places.iter().filter(|(_, place)| place.live).map(|(session_id, place)| (session_id, &place.agent_id))
    }

    pub fn exited(&mut self, agent_id: &str) {
        for place in self.places.values_mut().filter(|place| place.agent_id == agent_id) {
            place.live = false;
        }
    }

    pub fn knows(&self, session_id: &str) -> bool {
        self.places.contains_key(session_id)
    }

    pub fn forget(&mut self, session_id: &str) {
        self.places.remove(session_id);
    }

    fn sweep(&mut self) {
        if self.places.len() >= self.sweep_at.max(MOST_REMEMBERED) {
            self.places.retain(|_, place| place.live);
            self.sweep_at = 2 * self.places.len();
        }
    }
}

impl Place {
    fn enter(&mut self, epoch: u64) -> bool {
        if self.epoch == epoch {
            return false;
        }
        self.next = match self.former.replace((self.epoch, self.next)) {
            Some((former, next)) if former == epoch => next,
            _ => (epoch > self.epoch).then_some(0),
        };
        self.epoch = epoch;
        true
    }
}
