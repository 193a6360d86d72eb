//! Closes the tools that an agent left open.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::fold::Fold;
use super::{Body, Kind, ToolRef, ToolStatus};

/// The ids under `key` of those `entries` that have this type.
pub(super) fn ids<'a>(entries: &'a [Value], tag: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    entries.iter().filter(move |entry| entry["type"] == tag).filter_map(move |entry| entry[key].as_str())
}

impl Fold<'_> {
    /// Gives `status` to the open tools, but for those that go on by themselves or under an open tool that does.
    pub fn close_tools(&mut self, status: &ToolStatus) {
        let (items, policy) = (&self.session.items, self.policy);
        let tools: HashSet<_> = ids(&self.session.background, "tool_call", "toolCallId").collect();
        let terminals: HashSet<_> = ids(&self.session.background, "terminal", "terminalId").collect();
        let outlives = |tool: ToolRef| {
            tools.contains(tool.id)
                || ids(&tool.tool.content, "terminal", "terminalId").any(|id| terminals.contains(id))
                || policy.outlives_turn(tool)
        };

        let mut verdicts = HashMap::new();
        let mut survives = |start: usize| {
            let (mut chain, mut survives, mut next) = (Vec::new(), false, items[start].tool_ref());
            while let Some(tool) = next.filter(|_| !survives) {
                if let Some(&known) = verdicts.get(tool.id) {
                    survives = known;
                    break;
                }
                // Noted before going up, so that a cycle ends here.
                verdicts.insert(tool.id, false);
                chain.push(tool.id);
                survives = !tool.tool.status.is_final() && outlives(tool);
                next = policy.parent_of(tool).and_then(|parent| items.find(Kind::Tool, parent)?.tool_ref());
            }
            verdicts.extend(chain.into_iter().map(|id| (id, survives)));
            survives
        };
        let ended = items.open_tools().filter(|&tool| !survives(tool)).collect();
        self.guess(ended, status);
    }

    /// The turn was cancelled, whatever its stop reason says, so the tools that it left open did not complete.
    pub fn cancel_guessed_tools(&mut self) {
        let turn = self.session.current_turn();
        let items = &mut self.session.items;
        let before = items.iter().rposition(|item| item.kind() == Kind::Tool && item.turn != turn);
        for position in before.map_or(0, |position| position + 1)..items.len() {
            items.edit(position, |item| {
                if let Body::Tool(tool) = &mut item.body
                    && tool.guessed
                    && tool.status == ToolStatus::Completed
                {
                    tool.status = ToolStatus::Cancelled;
                }
            });
        }
    }

    /// Ends tools without the agent's word for it.
    pub fn guess(&mut self, positions: Vec<usize>, status: &ToolStatus) {
        for position in positions {
            self.session.items.edit(position, |item| {
                if let Body::Tool(tool) = &mut item.body {
                    tool.status = status.clone();
                    tool.ended_at = Some(self.now.max(item.at));
                    tool.guessed = true;
                }
            });
        }
    }
}
