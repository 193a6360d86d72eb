//! Conversations: a second state machine beside the core, with no I/O and no clock of its own. It keeps each
//! conversation's settings and queue of turns, and has the core start, resume and stop agents as they are needed.
//!
//! It reads the core's state and changes it only through [`Input::Directive`]. Both are committed in one transaction.

mod alarms;
mod checkpoints;
mod commands;
mod driver;
mod ending;
mod footprint;
mod importing;
mod leftovers;
mod login;
mod options;
mod places;
mod questions;
mod queue;
pub mod recorded;
mod reports;
mod repository;
mod restoring;
mod rewinding;
pub mod rows;
mod rules;
mod sessions;
mod settings;
mod sleep;
mod status;
mod switching;
pub mod tables;
mod turns;
mod waking;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use alarms::Alarms;
use alwith_api::{RuntimeEvent, WaitsFor};
use driver::Driver;
use places::Places;
use rows::Conversation;
use settings::Secrets;
use tables::Tables;

use crate::core::state::{Caller, ConversationKey, Millis, State};
use crate::core::{Clock, Command, Config, Core, Directive, Input, Notice, Outcome, no_conversation, to_json};

/// All that the journal stores besides its entries.
pub struct Stored {
    pub core: State,
    pub conversations: Tables,
    /// The index of the next entry.
    pub head: u64,
}

/// The core and the conversation layer, which take their inputs as one.
pub struct Machines {
    pub core: Core,
    pub tables: Tables,
    /// Whether what was stored came from a copy that no runtime had used yet.
    pub was_just_restored: bool,
    layer: Layer,
}

/// What the layer holds that is never stored.
struct Layer {
    secrets: BTreeMap<ConversationKey, Secrets>,
    /// Its alarm is that of the conversation which is being changed.
    clock: Clock,
    alarms: Alarms,
    places: Places,
    /// The conversations that have been looked at since the last publication.
    touched: BTreeSet<ConversationKey>,
    /// The turns that have changed since, in order, each with whether its prompt is news.
    changed_turns: Vec<(ConversationKey, String, bool)>,
    /// Responses wait for the events that their requests have caused.
    responses: Vec<(ConversationKey, Caller, Response)>,
}

enum Response {
    Outcome(Outcome),
    /// The conversation, as it is when published.
    Conversation,
}

impl Machines {
    /// Carries on from what was stored.
    pub fn new(config: Config, stored: Stored, now: Millis) -> Self {
        let layer = Layer {
            secrets: BTreeMap::new(),
            clock: Clock { now, alarm: None },
            alarms: Alarms::default(),
            places: Places::load(&stored.conversations),
            touched: BTreeSet::new(),
            changed_turns: Vec::new(),
            responses: Vec::new(),
        };
        let was_just_restored = config.copy != stored.core.counters.copy;
        let core = Core::new(config, stored.core, stored.head, now);
        let mut machines = Self { core, tables: stored.conversations, was_just_restored, layer };
        if was_just_restored {
            machines.interrupt_all();
        }
        let mut notices = machines.notices_that_matter();
        notices.extend(machines.tables.conversations.keys().map(|key| (*key, Notice::Agent)));
        machines.work_through(notices);
        machines
    }

    /// Goes back to what is stored after a commit failed. The layer rests until [`Input::Recovered`].
    pub fn roll_back(&mut self, stored: Stored) {
        self.core.roll_back(stored.core, stored.head);
        self.tables = stored.conversations;
        self.layer.places = Places::load(&self.tables);
        let mut notices = self.notices_that_matter();
        // The core says this again at the end of the outage.
        notices.retain(|(_, notice)| !matches!(notice, Notice::Session(_)));
        self.work_through(notices);
    }

    /// The core has just loaded, and so has a word for every session with a run state. Only the live ones have changed.
    fn notices_that_matter(&mut self) -> Vec<(ConversationKey, Notice)> {
        let mut notices = self.core.take_notices();
        let sessions = &self.core.state.sessions;
        notices.retain(|(_, notice)| !matches!(notice, Notice::Session(id) if sessions.holder(id).is_none()));
        notices
    }

    /// Acts on one input.
    pub fn handle(&mut self, now: Millis, input: Input) {
        self.layer.clock.now = now;
        let is_alarm = matches!(input, Input::Alarm);
        let has_recovered = matches!(input, Input::Recovered);
        let is_ending = matches!(input, Input::End);
        let logged_in = if let Input::LoggedIn(engine) = &input { self.waiting_for_login(engine) } else { Vec::new() };
        self.core.handle(now, input);
        for key in &logged_in {
            self.drive(*key, Driver::engine_logged_in);
        }
        let mut notices = self.core.take_notices();
        notices.extend(logged_in.into_iter().map(|key| (key, Notice::Agent)));
        while is_alarm && let Some(key) = self.layer.alarms.take_due(now) {
            notices.push((key, Notice::Agent));
        }
        if has_recovered || is_ending {
            notices.extend(self.tables.conversations.keys().map(|key| (*key, Notice::Agent)));
        }
        if has_recovered {
            // Owners may have come and gone meanwhile.
            let served = self.core.state.agents.keys().flat_map(|agent| self.core.conversations_of(*agent));
            notices.extend(served.map(|key| (key, Notice::Agent)));
        }
        if !notices.is_empty() {
            self.work_through(notices);
        }
    }

    fn waiting_for_login(&self, engine: &str) -> Vec<ConversationKey> {
        let waits =
            |it: &Conversation| it.login.is_some() && it.deleter.is_none() && it.settings.launch.engine == engine;
        self.tables.conversations.iter().filter(|(_, it)| waits(it)).map(|(key, _)| *key).collect()
    }

    /// Whether a conversation will move on by itself. A turn that waits for a person does so only at its deadline.
    pub fn has_work(&self) -> bool {
        let waits_for_person =
            |it: &Conversation| matches!(it.status.waits_for, Some(WaitsFor::Launch | WaitsFor::Login));
        self.tables.conversations.values().any(|it| it.is_busy() && !waits_for_person(it))
            || self.tables.turns.values().any(|turn| turn.deadline.is_some() && !turn.state.has_ended())
    }

    /// When either machine next wants [`Input::Alarm`].
    pub fn alarm(&self) -> Option<Millis> {
        self.core.alarm().into_iter().chain(self.layer.alarms.next()).min()
    }

    /// Lets the two machines answer each other until both have nothing more to say, and then tells the clients.
    fn work_through(&mut self, mut notices: Vec<(ConversationKey, Notice)>) {
        let mut unsettled = BTreeSet::new();
        loop {
            // A conversation decides only when it has heard all that the core has done.
            while !notices.is_empty() {
                for (key, notice) in notices {
                    unsettled.extend(self.hear(key, notice));
                }
                notices = self.core.take_notices();
            }
            let has_more = match unsettled.pop_first() {
                Some(key) => {
                    self.drive(key, Driver::advance);
                    true
                }
                None => self.share_places(),
            };
            notices = self.core.take_notices();
            if !has_more && notices.is_empty() {
                break;
            }
        }
        self.publish();
    }

    /// Takes one notice, and gives the conversations that it concerns.
    fn hear(&mut self, key: ConversationKey, notice: Notice) -> Vec<ConversationKey> {
        match notice {
            // Places are shared out once all else is settled.
            Notice::PlaceFreed => return Vec::new(),
            Notice::Command(caller, command) => return Vec::from_iter(self.command(key, caller, *command)),
            Notice::Session(id) => {
                self.adopt_session(key, &id);
                self.drive(key, |driver| driver.session_changed(&id));
            }
            Notice::TurnBegan { call, request, moment } => {
                self.adopt_session(key, &moment.session);
                self.drive(key, |driver| driver.turn_began(call, request, moment));
            }
            Notice::TurnEnded { call, end, moment } => self.drive(key, |driver| driver.turn_ended(&call, end, moment)),
            Notice::Response(id, outcome) => self.drive(key, |driver| driver.responded(id, outcome)),
            Notice::SessionMoved(id) => self.drive(key, |driver| driver.session_moved(&id)),
            Notice::SessionDeleted(id) => self.drive(key, |driver| driver.session_deleted(&id)),
            Notice::OptionsChosen(id, values) => self.drive(key, |driver| driver.options_chosen(&id, values)),
            Notice::Stopped => self.drive(key, Driver::stopped_from_below),
            Notice::Cancelled => self.drive(key, Driver::withdraw_all),
            Notice::Agent => {}
        }
        vec![key]
    }

    /// Acts on a client's request, and gives the conversation that it was for.
    fn command(&mut self, key: ConversationKey, caller: Caller, command: Command) -> Option<ConversationKey> {
        let found = match &command {
            Command::Open(params) => self.find_or_make("conversationOpen", params),
            Command::Import(params) => self.find_or_import(params),
            _ => self.find(key),
        };
        match found {
            Ok(key) => {
                self.drive(key, |driver| driver.command(caller, command));
                Some(key)
            }
            Err(error) => {
                self.layer.responses.push((key, caller, Response::Outcome(Err(error))));
                None
            }
        }
    }

    /// `key`, if that conversation exists.
    fn find(&mut self, key: ConversationKey) -> Result<ConversationKey, alwith_api::ResponseError> {
        match self.tables.fetch(key) {
            Some(conversation) if conversation.deleter.is_none() => Ok(key),
            _ => Err(no_conversation(&self.core.config().conversation_id(key))),
        }
    }

    fn make(&mut self, key: ConversationKey, mut conversation: Conversation) {
        conversation.id = self.core.config().conversation_id(key);
        conversation.created_at = self.core.now();
        self.tables.conversations.insert(key, conversation);
    }

    /// Lets `work` change a copy of one conversation, if that exists, and stores the copy if it differs.
    fn drive<'a>(&'a mut self, key: ConversationKey, work: impl FnOnce(&mut Driver<'a>)) {
        let Some(conversation) = self.tables.fetch(key).cloned() else { return };
        self.layer.touched.insert(key);
        let mut driver = Driver::new(key, conversation, &mut self.core, &mut self.tables, &mut self.layer);
        work(&mut driver);
        driver.finish();
    }

    fn publish(&mut self) {
        let now = self.core.now();
        self.report_needs();
        let mut directives = Vec::new();
        for key in std::mem::take(&mut self.layer.touched) {
            directives.extend(self.news_of(key).map(|event| (key, Directive::Emit(event))));
        }
        for (key, id, with_prompt) in std::mem::take(&mut self.layer.changed_turns) {
            let Some(turn) = self.tables.turns.edit(&(key, id.clone())) else { continue };
            turn.version += 1;
            let event = RuntimeEvent::TurnChanged {
                conversation_id: self.core.config().conversation_id(key),
                turn: Box::new(turn.info(&id, with_prompt)),
                position: None,
            };
            directives.push((key, Directive::Emit(to_json(&event))));
        }
        for (key, caller, response) in std::mem::take(&mut self.layer.responses) {
            let outcome = match response {
                Response::Outcome(outcome) => outcome,
                Response::Conversation => self.find(key).map(|key| to_json(&self.tables.conversations[&key].info())),
            };
            directives.push((key, Directive::Respond(caller, outcome)));
        }
        for (key, directive) in directives {
            self.core.handle(now, Input::Directive(key, directive));
        }
        self.tables.evict();
    }

    /// The event for a conversation, if what clients see of it has changed.
    fn news_of(&mut self, key: ConversationKey) -> Option<String> {
        let conversation = self.tables.conversations.get(&key).filter(|it| it.deleter.is_none())?;
        let mut info = conversation.info();
        info.version = 0;
        let mut hasher = DefaultHasher::new();
        to_json(&info).hash(&mut hasher);
        if hasher.finish() == conversation.published {
            return None;
        }
        let conversation = self.tables.conversations.edit(&key)?;
        conversation.published = hasher.finish();
        // From the one counter, so that it also rises when a deleted session brings its conversation back.
        conversation.version = self.core.state.counters.next_key();
        info.version = conversation.version;
        Some(to_json(&RuntimeEvent::ConversationChanged { conversation: Box::new(info), position: None }))
    }
}

pub fn no_turn(conversation_id: &str, turn_id: &str) -> alwith_api::ResponseError {
    let message = format!("conversation {conversation_id} has no turn {turn_id:.100}");
    alwith_api::ResponseError::refused(alwith_api::Reason::NoTurn, message)
}
