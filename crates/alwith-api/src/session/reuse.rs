//! Tells a late update from an id that a later turn uses again. The id then passes to a new item, and the former one
//! stays as it was under another id. The first frame of a turn decides for those that follow it.

use serde::Deserialize;
use serde_json::Value;

use super::fields::str_at;
use super::fold::Fold;
use super::{Body, Item, Kind, Meta, Session, ToolStatus};

/// An id for something that gives up its own.
fn spare_id(id: &str, turn: usize, is_taken: impl Fn(&str) -> bool) -> String {
    let mut spare = format!("{id}#{turn}");
    while is_taken(&spare) {
        spare.push('#');
    }
    spare
}

fn refers_to(entry: &Value, id: &str) -> bool {
    entry["type"] == "terminal" && entry["terminalId"] == id
}

impl Session {
    /// Whether a frame of a later turn begins another item than `former`.
    fn is_reuse(&self, former: &Item, update: &Meta) -> bool {
        let is_updated = former.updated_in == self.current_turn();
        match &former.body {
            Body::Tool(tool) => {
                // This reads no field that a compact history may leave out.
                let variant = str_at(update, "sessionUpdate");
                let status = update.get("status").filter(|status| status.is_string());
                let status = status.and_then(|status| ToolStatus::deserialize(status).ok());
                if !tool.status.is_final() {
                    return false;
                }
                if tool.v1 && variant == Some("tool_call") {
                    return true;
                }
                if is_updated {
                    return false;
                }
                if !tool.guessed {
                    // In v2 a tool begins with a `tool_call_update`, which may say nothing but its title.
                    return status.is_some() || (!tool.v1 && variant == Some("tool_call_update"));
                }
                match status {
                    Some(ToolStatus::Pending) => true,
                    Some(status) if status.is_final() => false,
                    _ => str_at(update, "kind").is_some() || str_at(update, "name").is_some(),
                }
            }
            // A message goes on if the user's words cut into it, or if the agent has yet to take up the next prompt.
            Body::Assistant(_) | Body::Thought(_) if !is_updated => {
                let ended = &self.turn_records[former.turn.unwrap_or(0)..self.turn_records.len() - 1];
                !ended.iter().all(|record| record.steered) && !self.is_unstarted()
            }
            Body::Compaction(compaction) => !is_updated && compaction.status != super::timeline::COMPACTING,
            Body::Plan { .. } => true,
            _ => false,
        }
    }

    /// Sets aside a terminal of an earlier turn if it has exited, or if its tool gave up its id.
    pub(super) fn address_terminal(&mut self, id: &str) -> Option<()> {
        let turn = self.current_turn()?;
        let terminal = self.terminals.get_mut(id).filter(|terminal| terminal.updated_in != Some(turn))?;
        let began = terminal.turn.filter(|&began| began < turn)?;
        let items = &mut self.items;
        let before = items.iter().rposition(|item| item.kind() == Kind::Tool && item.turn.unwrap_or(0) < began);
        let shows_it = |item: &Item| item.tool().is_some_and(|tool| tool.content.iter().any(|it| refers_to(it, id)));
        let tools: Vec<_> = (before.map_or(0, |position| position + 1)..items.len())
            .filter(|&position| items[position].turn != Some(turn) && shows_it(&items[position]))
            .collect();
        if terminal.exit_status.is_none() && tools.iter().all(|&tool| items[tool].former_id.is_none()) {
            terminal.updated_in = Some(turn);
            return None;
        }
        let spare = spare_id(id, began, |each| self.terminals.contains_key(each));
        for position in tools {
            items.edit(position, |item| {
                let Body::Tool(tool) = &mut item.body else { return };
                for entry in tool.content.iter_mut().filter(|entry| refers_to(entry, id)) {
                    entry["terminalId"] = spare.as_str().into();
                }
            });
        }
        let mut terminal = self.terminals.remove(id)?;
        terminal.id.clone_from(&spare);
        self.terminals.insert(spare, terminal);
        Some(())
    }
}

impl Fold<'_> {
    /// Whether the item's turn is over, and another has begun.
    pub fn is_earlier(&mut self, position: usize) -> bool {
        self.session.items[position].turn.is_some_and(|turn| turn < self.turn_for_output())
    }

    /// The item that a frame with this id is about; none if it is about a new one, which may then take the id.
    pub fn addressed(&mut self, kind: Kind, id: &str, update: &Meta) -> Option<usize> {
        let position = self.session.items.position(kind, id)?;
        if matches!(kind, Kind::User | Kind::Subagent | Kind::Message) || !self.is_earlier(position) {
            return Some(position);
        }
        let session = &mut *self.session;
        let former = &session.items[position];
        if !session.is_reuse(former, update) {
            if !session.is_unstarted() {
                let turn = session.current_turn();
                session.items.edit(position, |item| item.updated_in = turn);
            }
            return Some(position);
        }
        let spare = spare_id(id, former.turn.unwrap_or(0), |each| session.items.position(kind, each).is_some());
        let renamed = Item { id: spare, former_id: Some(id.to_owned()), ..former.clone() };
        session.items.replace(vec![(position, renamed)]);
        None
    }
}
