//! Judges a permission request by a conversation's rules. That reads the disk and parses what a model wrote, so it is
//! slow work. Only [`check`] is for the hub's thread.
//!
//! A rule that allows matches only what is certain. One that denies or asks matches whatever is possible.

mod commands;
mod paths;
mod script;
#[cfg(test)]
mod tests;
mod words;

use std::cell::LazyCell;

use alwith_api::{Rule, RuleKind, RuleVerdict};
use commands::CommandLine;
use paths::Whereabouts;

use crate::core::state::Case;

const MAX_RULES: usize = 256;
const MAX_RULE_COMMAND_BYTES: usize = 1024;

/// The stack to reserve for [`Case::judge`], since the shell parser recurses. This is twice what a debug build needs
/// for the worst command that is parsed, `[[ ! ! ! …`. An ordinary one touches a few pages of it.
pub const STACK_BYTES: usize = 256 * 1024 * 1024;

/// Says what is wrong with `rules`, beginning with the name of the field.
pub fn check(rules: &[Rule]) -> Result<(), String> {
    if rules.len() > MAX_RULES {
        return Err(format!("rules: a conversation has at most {MAX_RULES}, not {}", rules.len()));
    }
    for (index, rule) in rules.iter().enumerate() {
        check_can_match(rule).map_err(|why| format!("rules[{index}]: it would never match: {why}"))?;
        let Some(command) = &rule.command else { continue };
        if command.len() > MAX_RULE_COMMAND_BYTES {
            return Err(format!("rules[{index}].command: expected at most {MAX_RULE_COMMAND_BYTES} bytes"));
        }
        words::of_rule(command).map_err(|why| format!("rules[{index}].command: {why}"))?;
    }
    Ok(())
}

/// A rule that can allow nothing would leave an unattended turn waiting, and nothing would tell why.
fn check_can_match(rule: &Rule) -> Result<(), &'static str> {
    if rule.then != RuleVerdict::Allow {
        return Ok(());
    }
    if rule.paths.is_some() && (rule.command.is_some() || rule.kind == Some(RuleKind::Execute)) {
        return Err("nobody can tell which files a command touches, so `paths` allows none; leave out `paths`");
    }
    if rule.command.is_some() && rule.kind.is_some_and(|kind| kind != RuleKind::Execute) {
        return Err("`command` allows only tools of the kind `execute`; leave out `kind`");
    }
    Ok(())
}

impl Case {
    /// The index of the first rule that matches.
    pub fn judge(&self) -> Option<usize> {
        let kind = self.kind();
        let is_command = kind == RuleKind::Execute;
        let may_be_command = is_command || self.tool.command.is_some() || self.tool.kind.is_none();
        let line = LazyCell::new(|| CommandLine::read(self.tool.command.as_deref().unwrap_or_default()));
        let whereabouts = LazyCell::new(|| self.whereabouts(kind));
        self.rules.iter().position(|rule| {
            let allows = rule.then == RuleVerdict::Allow;
            let has_command = |command: &String| match words::of_rule(command) {
                Ok(leading) if allows => is_command && line.is_only(&leading),
                Ok(leading) => may_be_command && line.may_run(&leading),
                Err(_) => !allows,
            };
            let has_paths = || match *whereabouts {
                Whereabouts::Inside => true,
                Whereabouts::Unsure => !allows,
                Whereabouts::Outside => false,
            };
            rule.kind.is_none_or(|wanted| wanted == kind)
                && rule.command.as_ref().is_none_or(has_command)
                && (rule.paths.is_none() || has_paths())
        })
    }

    fn kind(&self) -> RuleKind {
        match &self.tool.kind {
            Some(kind) => serde_json::from_value(kind.as_str().into()).unwrap_or(RuleKind::Other),
            None if self.tool.command.is_some() => RuleKind::Execute,
            None => RuleKind::Other,
        }
    }

    fn whereabouts(&self, kind: RuleKind) -> Whereabouts {
        let paths = self.tool.paths.as_deref().unwrap_or_default();
        // Claude names some of the files of a command, but nobody can name them all.
        let may_touch_others =
            kind == RuleKind::Execute || self.tool.command.is_some() || (kind == RuleKind::Move && paths.len() < 2);
        match kind {
            _ if may_touch_others => Whereabouts::Unsure,
            RuleKind::Think | RuleKind::Fetch | RuleKind::SwitchMode if paths.is_empty() => Whereabouts::Outside,
            _ => paths::locate(paths, &self.cwd),
        }
    }
}
