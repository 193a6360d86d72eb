//! Folds the rarer items: plans, compactions, subagents, messages between sessions, and the unknown.

use serde_json::{Value, json};

use super::content::append;
use super::fields::{Patch, block, is_block, list, object, patch, str_at, text};
use super::fold::{Fold, Update};
use super::{Body, Compaction, Kind, Meta, SessionMessage, Subagent};

pub(super) const COMPACTING: &str = "in_progress";

fn compaction() -> Body {
    Body::Compaction(Compaction { status: COMPACTING.into(), ..Compaction::default() })
}

impl Fold<'_> {
    /// Patches the item with this id, which starts as `blank` if it is new.
    fn upsert(&mut self, id: &str, blank: Body, meta: Patch<&Meta>, change: impl FnOnce(&mut Body)) -> Option<()> {
        let position = self.item_for(blank.kind(), id, &Meta::new(), |_| blank);
        self.session.items.edit(position, |item| {
            self.policy.meta().patch(&mut item.meta, meta);
            change(&mut item.body);
        });
        Some(())
    }

    /// Adds a chunk to a compaction or to a message between sessions.
    fn chunk(&mut self, id_key: &str, blank: Body, Update { fields, meta }: Update) -> Option<()> {
        let (id, chunk) = (str_at(fields, id_key)?, fields.get("content").filter(|chunk| is_block(chunk))?);
        let position = self.item_for(blank.kind(), id, &Meta::new(), |_| blank);
        self.session.items.edit(position, |item| {
            self.policy.meta().chunk(&mut item.meta, meta);
            if let Body::Compaction(Compaction { summary: content, .. })
            | Body::Message(SessionMessage { content, .. }) = &mut item.body
            {
                append(content, chunk);
            }
        });
        Some(())
    }

    fn put_plan(&mut self, plan: &Value, meta: Patch<&Meta>) -> Option<()> {
        let (id, plan) = (plan["planId"].as_str()?, object(plan)?);
        self.upsert(id, Body::Plan { plan: Meta::new() }, meta, |body| *body = Body::Plan { plan })
    }

    pub fn plan_update(&mut self, Update { fields, meta }: Update) -> Option<()> {
        let plan = fields.get("plan")?;
        match plan["type"].as_str()? {
            "items" => _ = list(object)(&plan["entries"])?,
            "markdown" => _ = plan["content"].as_str()?,
            _ => {}
        }
        self.put_plan(plan, meta)
    }

    pub fn nameless_plan(&mut self, Update { fields, meta }: Update) -> Option<()> {
        let entries = list(object)(fields.get("entries")?)?;
        let id = format!("plan:{}", self.turn_for_output());
        self.put_plan(&json!({"type": "items", "planId": id, "entries": entries}), meta)
    }

    pub fn plan_removed(&mut self, Update { fields, .. }: Update) -> Option<()> {
        let position = self.session.items.position(Kind::Plan, str_at(fields, "planId")?)?;
        if !self.is_earlier(position) {
            self.session.items.remove(position);
        }
        Some(())
    }

    pub fn compaction_update(&mut self, Update { fields, meta }: Update) -> Option<()> {
        let status = patch(fields, "status", text)?;
        let summary = patch(fields, "summary", list(block))?;
        let error = patch(fields, "error", text)?;
        self.upsert(str_at(fields, "compactionId")?, compaction(), meta, |body| {
            let Body::Compaction(compaction) = body else { return };
            status.apply_or(&mut compaction.status, COMPACTING.into());
            summary.apply_or(&mut compaction.summary, Vec::new());
            error.apply(&mut compaction.error);
        })
    }

    pub fn compaction_chunk(&mut self, update: Update) -> Option<()> {
        self.chunk("compactionId", compaction(), update)
    }

    pub fn subagent_update(&mut self, Update { fields, meta }: Update) -> Option<()> {
        let id = str_at(fields, "sessionId")?;
        let title = patch(fields, "title", text)?;
        let description = patch(fields, "description", text)?;
        let state = patch(fields, "state", |state| text(&state["state"]))?;
        patch(fields, "cwd", Value::as_str)?;
        self.upsert(id, Body::Subagent(Subagent { session_id: id.into(), ..Subagent::default() }), meta, |body| {
            let Body::Subagent(subagent) = body else { return };
            title.apply(&mut subagent.title);
            description.apply(&mut subagent.description);
            state.apply(&mut subagent.state);
        })
    }

    pub fn session_message(&mut self, Update { fields, meta }: Update) -> Option<()> {
        let content = patch(fields, "content", list(block))?;
        let sender = patch(fields, "senderSessionId", text)?;
        let recipient = patch(fields, "recipientSessionId", text)?;
        let as_sent = patch(fields, "senderMessageId", text)?;
        let as_received = patch(fields, "recipientMessageId", text)?;
        self.upsert(str_at(fields, "messageId")?, Body::Message(SessionMessage::default()), meta, |body| {
            let Body::Message(message) = body else { return };
            content.apply_or(&mut message.content, Vec::new());
            sender.apply(&mut message.sender_session_id);
            recipient.apply(&mut message.recipient_session_id);
            as_sent.apply(&mut message.sender_message_id);
            as_received.apply(&mut message.recipient_message_id);
        })
    }

    pub fn session_message_chunk(&mut self, update: Update) -> Option<()> {
        self.chunk("messageId", Body::Message(SessionMessage::default()), update)
    }

    pub fn unknown(&mut self, fields: &Meta) {
        let meta = patch(fields, "_meta", Value::as_object).unwrap_or(Patch::Keep);
        let id = self.session.items.fresh_id(Kind::Unknown);
        self.upsert(&id, Body::Unknown { update: fields.clone() }, meta, |_| {});
    }
}
