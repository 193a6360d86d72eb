//! Which events a connection wants.

use std::collections::HashSet;

use crate::core::Wanted;
use crate::core::entry::{Kind, Label};
use crate::core::state::Interest;

/// The events that a list of conversations needs.
const LIST_EVENTS: [&str; 2] = ["conversationChanged", "conversationDeleted"];
const TURN_EVENT: &str = "turnChanged";

#[derive(Debug, Default)]
pub struct Subscription {
    /// The event types; `None` for all.
    events: Option<HashSet<String>>,
    /// `None` until the client has used conversations.
    interest: Option<Interest>,
}

impl Subscription {
    pub fn new(events: Option<Vec<String>>, interest: Option<Interest>) -> Self {
        Self { events: events.map(HashSet::from_iter), interest }
    }

    pub fn change(&mut self, wanted: Wanted) {
        match wanted {
            Wanted::Events(events) => self.events = events.map(HashSet::from_iter),
            Wanted::Conversations(interest) => self.interest = Some(interest),
        }
    }

    pub fn wants(&self, event: &str) -> bool {
        match &self.events {
            Some(events) => events.contains(event),
            None => self.interest.is_some() || !(LIST_EVENTS.contains(&event) || event == TURN_EVENT),
        }
    }

    /// Whether entries with this label are about something that the connection follows.
    pub fn follows(&self, label: &Label<String>) -> bool {
        let Some(Interest { only: Some(only), list }) = &self.interest else { return true };
        let is_event = |names: &[&str]| label.kind == Kind::Event && names.contains(&label.name.as_str());
        only.contains(&label.conversation)
            || label.kind == Kind::Response
            || is_event(&["module"])
            || (*list && is_event(&LIST_EVENTS))
    }
}
