//! Folds what describes the session as a whole: its title, options, commands, usage and suggestions.

use serde_json::{Value, json};

use super::fields::{flagged, list, object, patch, str_at, text};
use super::fold::{Fold, Update};
use super::{ContextUsage, Cost, Meta};

/// Changes v1's name for a field to v2's.
fn rename(fields: &mut Meta, from: &str, to: &str) {
    if let (Some(id), None) = (str_at(fields, from), str_at(fields, to)) {
        fields.insert(to.into(), id.into());
        fields.remove(from);
    }
}

fn in_v2_shape(option: &Value) -> Option<Meta> {
    let mut option = object(option)?;
    rename(&mut option, "id", "configId");
    let groups = option.get_mut("options").and_then(Value::as_array_mut).into_iter().flatten();
    groups.filter_map(Value::as_object_mut).for_each(|group| rename(group, "group", "groupId"));
    str_at(&option, "configId").is_some().then_some(option)
}

/// A whole number that JavaScript holds exactly, however it is written.
fn count(value: &Value) -> Option<u64> {
    value.as_f64().filter(|count| count.fract() == 0.0 && (0.0..2f64.powi(53)).contains(count)).map(|it| it as u64)
}

impl Fold<'_> {
    pub fn config_options(&mut self, Update { fields, .. }: Update) -> Option<()> {
        let options = list(in_v2_shape)(fields.get("configOptions")?)?;
        // A v1 agent's own list leaves out the options that were made from its modes and models.
        self.session.config_options.retain(|old| {
            let shares = |new: &Meta, key| str_at(old, key).is_some() && str_at(old, key) == str_at(new, key);
            flagged(old.get("_meta").and_then(Value::as_object), "legacy")
                && !options.iter().any(|new| shares(new, "configId") || shares(new, "category"))
        });
        self.session.config_options.splice(0..0, options);
        Some(())
    }

    pub fn current_mode(&mut self, Update { fields, .. }: Update) -> Option<()> {
        let mode = str_at(fields, "currentModeId")?;
        let options = &mut self.session.config_options;
        let by = |key| options.iter().position(|option| str_at(option, key) == Some("mode"));
        match by("category").or_else(|| by("configId")) {
            Some(position) => _ = options[position].insert("currentValue".into(), mode.into()),
            None => options.extend(object(&json!({
                "configId": "mode", "name": "Mode", "category": "mode", "type": "select", "currentValue": mode,
                "options": [{"value": mode, "name": mode}], "_meta": {"alwith": {"legacy": true}},
            }))),
        }
        Some(())
    }

    pub fn commands(&mut self, Update { fields, .. }: Update) -> Option<()> {
        self.session.commands = list(object)(fields.get("availableCommands")?)?;
        Some(())
    }

    pub fn suggestions(&mut self, Update { fields, .. }: Update) -> Option<()> {
        self.session.suggestions = list(object)(fields.get("suggestions")?)?;
        Some(())
    }

    pub fn info(&mut self, Update { fields, .. }: Update) -> Option<()> {
        patch(fields, "title", text)?.apply(&mut self.session.title);
        Some(())
    }

    pub fn usage(&mut self, Update { fields, .. }: Update) -> Option<()> {
        let usage = ContextUsage { used: count(fields.get("used")?)?, size: count(fields.get("size")?)? };
        let cost = |cost: &Value| Some(Cost { amount: cost["amount"].as_f64()?, currency: text(&cost["currency"])? });
        patch(fields, "cost", cost)?.apply(&mut self.session.cost);
        self.session.usage = Some(usage);
        Some(())
    }
}
