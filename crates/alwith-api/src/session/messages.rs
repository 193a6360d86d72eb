//! Folds what the user and the agent say, whole or in chunks.

use std::slice;

use serde_json::Value;

use super::content::{append, is_empty};
use super::fields::{block, flagged, is_block, list, patch, str_at};
use super::fold::{Fold, Speaker, Update};
use super::{Kind, Message};

impl Fold<'_> {
    /// The message that a chunk without an id continues.
    fn continued(&mut self, kind: Kind) -> Option<usize> {
        if kind != Kind::User {
            self.advance_queue();
        }
        let session = &*self.session;
        let last = session.last_of_turn().filter(|&last| session.items[last].kind() == kind)?;
        (kind != Kind::User || (!session.items[last].is_pending() && session.open_turn().is_some())).then_some(last)
    }

    /// The message that a frame is about, made if need be; none for an echo that is shown already.
    fn message_for(&mut self, speaker: Speaker, id: Option<&str>, content: &[Value], update: Update) -> Option<usize> {
        let body = speaker(Message::default());
        let kind = body.kind();
        if let Some(named) = id.and_then(|id| self.addressed(kind, id, update.fields)) {
            if self.session.items[named].is_pending() {
                self.adopt(named, id);
            }
            return Some(named);
        }
        let user = kind == Kind::User;
        if user && !flagged(update.meta.value(), "synthetic") && self.session.repeats_synthetic(id, content) {
            return None;
        }
        if id.is_none()
            && let Some(last) = self.continued(kind)
        {
            return Some(last);
        }
        if user && let Some(prompt) = self.session.match_for(id, content) {
            self.adopt(prompt, id);
            return Some(prompt);
        }
        let id = id.map_or_else(|| self.session.items.fresh_id(kind), str::to_owned);
        let turn = if user { self.turn_for_prompt() } else { self.turn_for_output() };
        Some(self.push(id, turn, body))
    }

    pub fn message_chunk(&mut self, speaker: Speaker, update: Update) -> Option<()> {
        let id = patch(update.fields, "messageId", Value::as_str)?.value();
        let chunk =
            update.fields.get("content").filter(|chunk| is_block(chunk) && (id.is_some() || !is_empty(chunk)))?;
        let position = self.message_for(speaker, id, slice::from_ref(chunk), update)?;
        self.session.items.edit(position, |item| {
            self.policy.meta().chunk(&mut item.meta, update.meta);
            let Some(message) = item.message_mut().filter(|_| !is_empty(chunk)) else { return };
            if message.local.as_mut().is_some_and(|local| std::mem::take(&mut local.shown)) {
                message.content.clear();
            }
            append(&mut message.content, chunk);
        });
        Some(())
    }

    pub fn whole_message(&mut self, speaker: Speaker, update: Update) -> Option<()> {
        let id = str_at(update.fields, "messageId")?;
        let content = patch(update.fields, "content", list(block))?.or_reset(Vec::new());
        let position = self.message_for(speaker, Some(id), content.as_deref().unwrap_or_default(), update)?;
        self.session.items.edit(position, |item| {
            self.policy.meta().patch(&mut item.meta, update.meta);
            let Some((message, content)) = item.message_mut().zip(content) else { return };
            message.content = content;
            if let Some(local) = &mut message.local {
                local.shown = message.content.iter().all(is_empty);
                if local.shown {
                    message.content.clone_from(&local.content);
                }
            }
        });
        Some(())
    }
}
