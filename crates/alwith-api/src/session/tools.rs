//! Folds the frames of tool calls.

use serde::Deserialize;
use serde_json::Value;

use super::fields::{Patch, is_block, list, meta_field, object, patch, str_at, tagged, text};
use super::fold::{Fold, Update};
use super::{Body, Kind, Meta, Output, Refusal, Tool, ToolRef, ToolStatus};

const DEFAULT_KIND: &str = "other";

fn entry(value: &Value) -> Option<Value> {
    tagged(value).filter(|_| value["type"] != "content" || is_block(&value["content"]))
}

fn status(value: &Value) -> Option<ToolStatus> {
    ToolStatus::deserialize(value).ok().filter(|_| value.is_string())
}

fn refusal(meta: Option<&Meta>) -> Option<Refusal> {
    Refusal::deserialize(meta_field(meta, "alwith", "refusal").filter(|value| value.is_string())?).ok()
}

impl Fold<'_> {
    fn tool_for(&mut self, id: &str, update: &Meta) -> usize {
        self.item_for(Kind::Tool, id, update, |fold| {
            let v1 = fold.session.synthetic_prompt().is_some();
            Body::Tool(Box::new(Tool { tool_kind: DEFAULT_KIND.into(), v1, ..Tool::default() }))
        })
    }

    /// Whether the tool said in its `_meta` that it outlives its turn, and this frame does not say so too.
    fn only_launches(&self, tool: ToolRef, meta: Option<&Meta>) -> bool {
        let outlives_with = |meta| self.policy.outlives_turn(ToolRef { meta, ..tool });
        outlives_with(tool.meta) && !outlives_with(None) && !outlives_with(meta)
    }

    pub fn tool_update(&mut self, Update { fields, meta }: Update) -> Option<()> {
        let id = str_at(fields, "toolCallId")?;
        let name = patch(fields, "name", text)?;
        let title = patch(fields, "title", text)?;
        let kind = patch(fields, "kind", text)?;
        let status = patch(fields, "status", status)?;
        let content = patch(fields, "content", list(entry))?;
        let locations = patch(fields, "locations", list(object))?;
        let raw_input = patch(fields, "rawInput", |value| Some(value.clone()))?;
        let raw_output = patch(fields, "rawOutput", |value| Some(value.clone()))?;
        let capabilities = patch(fields, "capabilities", object)?;

        // The runtime's word of a refusal is no part of the tool's own `_meta`.
        let refusal = refusal(meta.value());
        let meta = if refusal.is_some() { Patch::Keep } else { meta };

        let position = self.tool_for(id, fields);
        let before = self.session.items[position].tool_ref()?;
        let v1 = before.tool.v1 || str_at(fields, "sessionUpdate") == Some("tool_call");
        let settled = before.tool.status.is_final() && !before.tool.guessed;
        let status = status.unless_null(v1).or_reset(ToolStatus::Pending).filter(|status| {
            if settled {
                status.is_final() && refusal.is_none()
            } else {
                !status.is_final() || refusal.is_some() || !self.only_launches(before, meta.value())
            }
        });
        self.session.items.edit(position, |item| {
            self.policy.meta().patch(&mut item.meta, meta.unless_null(v1));
            let Body::Tool(tool) = &mut item.body else { return };
            tool.v1 = v1;
            tool.refusal = refusal.or(tool.refusal);
            name.unless_null(v1).apply(&mut tool.name);
            title.unless_null(v1).apply(&mut tool.title);
            kind.unless_null(v1).apply_or(&mut tool.tool_kind, DEFAULT_KIND.into());
            locations.unless_null(v1).apply_or(&mut tool.locations, Vec::new());
            raw_input.unless_null(v1).apply_or(&mut tool.raw_input, Value::Null);
            raw_output.unless_null(v1).apply_or(&mut tool.raw_output, Value::Null);
            capabilities.unless_null(v1).apply(&mut tool.capabilities);
            match content.unless_null(v1) {
                Patch::Set(more) if self.policy.tool_content() == Output::Append => tool.content.extend(more),
                content => content.apply_or(&mut tool.content, Vec::new()),
            }
            if let Some(status) = status {
                if !settled {
                    tool.ended_at = status.is_final().then(|| self.now.max(item.at));
                    tool.guessed = false;
                }
                if status.is_final() && item.updated_in.is_some() {
                    // Once it has its result, the same turn may use its id for another.
                    item.updated_in = item.turn;
                }
                tool.status = status;
            }
        });
        if let Some((meta, output)) = meta.value().zip(self.policy.terminal_meta()) {
            self.terminal_meta(meta, output, fields.get("rawInput"));
        }
        Some(())
    }

    pub fn tool_chunk(&mut self, Update { fields, meta }: Update) -> Option<()> {
        let (id, content) = (str_at(fields, "toolCallId")?, entry(fields.get("content")?)?);
        let position = self.tool_for(id, fields);
        self.session.items.edit(position, |item| {
            self.policy.meta().chunk(&mut item.meta, meta);
            if let Body::Tool(tool) = &mut item.body {
                tool.content.push(content);
            }
        });
        Some(())
    }
}
