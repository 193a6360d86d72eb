//! Which events a connection wants, and may have.

use std::collections::HashSet;

use crate::core::Wanted;
use crate::core::entry::{Kind, Label};
use crate::core::state::{ConversationKey, Interest};

/// The events that a list of conversations needs.
const LIST_EVENTS: [&str; 2] = ["conversationChanged", "conversationDeleted"];
const TURN_EVENT: &str = "turnChanged";

/// The events that can be about one conversation alone. An agent's stderr and a module's events may speak of any.
const EVENTS_OF_ONE: [&str; 7] = [
    "conversationChanged",
    "conversationDeleted",
    "turnChanged",
    "promptAccepted",
    "requestSettled",
    "epochChanged",
    "exit",
];

#[derive(Debug)]
pub struct Subscription {
    /// The one conversation that it may be shown, whatever it wants; `None` for all.
    pub only: Option<ConversationKey>,
    /// The event types; `None` for all.
    events: Option<HashSet<String>>,
    /// `None` until the client has used conversations.
    interest: Option<Interest>,
}

impl Subscription {
    pub fn new(only: Option<ConversationKey>, events: Option<Vec<String>>, interest: Option<Interest>) -> Self {
        Self { only, events: events.map(HashSet::from_iter), interest }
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
        if !self.may_have(label) {
            return false;
        }
        let Some(Interest { only: Some(only), list }) = &self.interest else { return true };
        let is_event = |names: &[&str]| label.kind == Kind::Event && names.contains(&label.name.as_str());
        only.contains(&label.conversation)
            || label.kind == Kind::Response
            || is_event(&["module"])
            || (*list && is_event(&LIST_EVENTS))
    }

    fn may_have(&self, label: &Label<String>) -> bool {
        let Some(only) = self.only else { return true };
        let is_about_one = match label.kind {
            Kind::Event => EVENTS_OF_ONE.contains(&label.name.as_str()),
            // A frame outside a session, such as the answer to `session/list`, may speak of any.
            _ => label.session.is_some(),
        };
        label.conversation == only && is_about_one
    }
}
