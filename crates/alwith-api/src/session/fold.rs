//! The fold itself: one table of ACP's update variants, and the methods of a session that use it.

use serde_json::Value;

use super::fields::{Patch, patch, str_at};
use super::{Body, Kind, Message, Meta, Policy, Session};
use crate::protocol::{Direction, HistoryEntry, replace_lone_surrogates};

/// A session being changed.
pub(super) struct Fold<'a> {
    pub session: &'a mut Session,
    pub policy: &'a dyn Policy,
    /// The time of the update in hand.
    pub now: u64,
    /// Whether the updates begin in the middle of a history.
    pub partial: bool,
}

/// An update whose `_meta` is well formed.
#[derive(Clone, Copy)]
pub(super) struct Update<'a> {
    pub fields: &'a Meta,
    pub meta: Patch<&'a Meta>,
}

impl<'a> Fold<'a> {
    pub fn new(session: &'a mut Session, policy: &'a dyn Policy) -> Self {
        Self { session, policy, now: policy.now(), partial: false }
    }

    /// Folds one update, and gives its variant unless it was ignored or malformed.
    pub fn update<'u>(&mut self, update: &'u Value) -> Option<&'u str> {
        let fields = update.as_object().filter(|_| !self.policy.ignores(update))?;
        let variant = str_at(fields, "sessionUpdate")?;
        let fold: fn(&mut Self, Update) -> Option<()> = match variant {
            "user_message_chunk" => |fold, update| fold.message_chunk(Body::User, update),
            "agent_message_chunk" => |fold, update| fold.message_chunk(Body::Assistant, update),
            "agent_thought_chunk" => |fold, update| fold.message_chunk(Body::Thought, update),
            "user_message" => |fold, update| fold.whole_message(Body::User, update),
            "agent_message" => |fold, update| fold.whole_message(Body::Assistant, update),
            "agent_thought" => |fold, update| fold.whole_message(Body::Thought, update),
            "state_update" => Self::state_update,
            "tool_call" | "tool_call_update" => Self::tool_update,
            "tool_call_content_chunk" => Self::tool_chunk,
            "terminal_update" => Self::terminal_update,
            "terminal_output_chunk" => Self::terminal_chunk,
            "plan" => Self::nameless_plan,
            "plan_update" => Self::plan_update,
            "plan_removed" => Self::plan_removed,
            "compaction_update" => Self::compaction_update,
            "compaction_summary_chunk" => Self::compaction_chunk,
            "subagent_update" => Self::subagent_update,
            "session_message" => Self::session_message,
            "session_message_chunk" => Self::session_message_chunk,
            "config_option_update" => Self::config_options,
            "current_mode_update" => Self::current_mode,
            "available_commands_update" => Self::commands,
            "prompt_suggestions_update" => Self::suggestions,
            "session_info_update" => Self::info,
            "usage_update" => Self::usage,
            "notice" => Self::notice,
            "replay_complete" => {
                if self.session.restoring {
                    self.end_replay();
                }
                return Some(variant);
            }
            "cursor_update" => return Some(variant),
            _ => {
                self.unknown(fields);
                return Some(variant);
            }
        };
        fold(self, Update { fields, meta: patch(fields, "_meta", Value::as_object)? })?;
        Some(variant)
    }

    /// Folds stored frames, and hands each `subagent_update` to `child`.
    pub fn history<'e>(
        &mut self,
        entries: impl IntoIterator<Item = &'e HistoryEntry>,
        mut child: impl FnMut(&Self, &Value),
    ) {
        let mut entries = entries.into_iter().peekable();
        self.partial = entries.peek().is_some_and(|first| first.sequence > 0);
        for entry in entries.filter(|entry| entry.direction == Direction::In) {
            let frame: Value = serde_json::from_str(&replace_lone_surrogates(&entry.line)).unwrap_or_default();
            if frame["method"] != "session/update" {
                continue;
            }
            let (update, restoring) = (&frame["params"]["update"], self.session.restoring);
            self.now = entry.recorded_at;
            match self.update(update) {
                Some("replay_complete") if !restoring => self.mark_replayed(),
                Some("subagent_update") => child(self, update),
                _ => {}
            }
        }
    }

    /// A history shows where a replay ended but not that it began, since it begins with it.
    fn mark_replayed(&mut self) {
        let items = &mut self.session.items;
        let first = items.iter().rposition(|item| item.replayed).map_or(0, |position| position + 1);
        for position in first..items.len() {
            items.edit(position, |item| item.replayed = item.local().is_none());
        }
        self.end_replay();
    }

    /// The position of the item of this kind and id, which starts as `body` if it is new.
    pub fn item_for(&mut self, kind: Kind, id: &str, update: &Meta, body: impl FnOnce(&Self) -> Body) -> usize {
        self.addressed(kind, id, update).unwrap_or_else(|| {
            let turn = self.turn_for_output();
            self.push(id.to_owned(), turn, body(self))
        })
    }
}

/// Makes the body of one of the three kinds of message.
pub(super) type Speaker = fn(Message) -> Body;

impl Session {
    /// A session in which nothing has happened.
    pub fn new(id: impl Into<String>, cwd: impl Into<String>) -> Self {
        Self { id: id.into(), cwd: cwd.into(), ..Self::default() }
    }

    /// Folds the `update` of one `session/update` frame, of either ACP version. A malformed one changes nothing.
    pub fn apply(&mut self, update: &Value, policy: &dyn Policy) {
        Fold::new(self, policy).update(update);
    }

    /// Folds entries of `sessionEvents` at their recorded times. They may start in the middle of the history, and
    /// must follow whatever the session holds already.
    pub fn apply_history<'e>(&mut self, entries: impl IntoIterator<Item = &'e HistoryEntry>, policy: &dyn Policy) {
        Fold::new(self, policy).history(entries, |_, _| {});
    }

    /// Shows the user's message under `local_id`, until the agent's copy takes its place.
    pub fn add_prompt(&mut self, content: Vec<Value>, local_id: &str, policy: &dyn Policy) {
        Fold::new(self, policy).add(content, local_id, None);
    }

    /// Says which of the agent's messages a prompt became, whether or not that message has come yet.
    pub fn acknowledge_prompt(&mut self, local_id: &str, message_id: &str, policy: &dyn Policy) {
        Fold::new(self, policy).acknowledge(local_id, message_id);
    }

    /// Removes a prompt that was refused or taken back. One that the agent has echoed stays.
    pub fn withdraw_prompt(&mut self, local_id: &str) {
        self.withdraw(local_id);
    }

    /// Empties the conversation for the agent to replay it. The title, options, commands and usage stay.
    pub fn begin_replay(&mut self) {
        let Self { id, cwd, title, config_options, commands, usage, cost, attached, read_only, .. } =
            std::mem::take(self);
        let empty = Self { restoring: true, ..Self::new(id, cwd) };
        *self = Self { title, config_options, commands, usage, cost, attached, read_only, ..empty };
    }

    /// For a session whose process is gone: its turn ends, and every open tool becomes interrupted.
    pub fn mark_interrupted(&mut self, policy: &dyn Policy) {
        Fold::new(self, policy).interrupt();
    }
}
