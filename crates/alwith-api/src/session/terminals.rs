//! Folds the bytes of terminals into text.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use serde_json::Value;

use super::closing::ids;
use super::fields::{object, patch, str_at, text};
use super::fold::{Fold, Update};
use super::{Meta, Output, Session, Terminal, Tool};

/// Decodes what JavaScript's `atob` does, which forgives white space and missing padding.
fn decode(data: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
    let data: String = data.split_ascii_whitespace().collect();
    let unpadded = data.strip_suffix("==").or(data.strip_suffix('=')).filter(|_| data.len().is_multiple_of(4));
    LENIENT.decode(unpadded.unwrap_or(&data)).ok()
}

/// How many bytes at the end begin a character without finishing it.
fn unfinished(bytes: &[u8]) -> usize {
    let start = bytes.iter().rev().take(3).zip(1..).find(|(byte, _)| byte.leading_ones() != 1);
    start.filter(|(byte, length)| *length < byte.leading_ones() as usize).map_or(0, |(_, length)| length)
}

impl Terminal {
    fn write(&mut self, bytes: &[u8]) {
        self.partial.extend(bytes);
        let rest = self.partial.split_off(self.partial.len() - unfinished(&self.partial));
        self.output.push_str(&String::from_utf8_lossy(&std::mem::replace(&mut self.partial, rest)));
    }
}

impl Session {
    /// The terminal that the tool's content refers to, if the session has it.
    pub fn terminal_of(&self, tool: &Tool) -> Option<&Terminal> {
        ids(&tool.content, "terminal", "terminalId").find_map(|id| self.terminals.get(id))
    }
}

impl Fold<'_> {
    fn terminal(&mut self, id: &str) -> &mut Terminal {
        self.session.address_terminal(id);
        let turn = self.session.current_turn().or(Some(0));
        let blank = || Terminal { id: id.to_owned(), turn, ..Terminal::default() };
        self.session.terminals.entry(id.to_owned()).or_insert_with(blank)
    }

    pub fn terminal_update(&mut self, Update { fields, .. }: Update) -> Option<()> {
        let id = str_at(fields, "terminalId")?;
        let command = patch(fields, "command", text)?;
        let cwd = patch(fields, "cwd", text)?;
        let output = patch(fields, "output", |output| decode(output["data"].as_str()?))?;
        let exit_status = patch(fields, "exitStatus", object)?;
        let size = patch(fields, "size", object)?;
        let capabilities = patch(fields, "capabilities", object)?;

        let terminal = self.terminal(id);
        command.apply(&mut terminal.command);
        cwd.apply(&mut terminal.cwd);
        exit_status.apply(&mut terminal.exit_status);
        size.apply(&mut terminal.size);
        capabilities.apply(&mut terminal.capabilities);
        if let Some(snapshot) = output.or_reset(Vec::new()) {
            terminal.output = String::new();
            terminal.partial.clear();
            terminal.write(&snapshot);
        }
        Some(())
    }

    pub fn terminal_chunk(&mut self, Update { fields, .. }: Update) -> Option<()> {
        let (id, bytes) = (str_at(fields, "terminalId")?, decode(str_at(fields, "data")?)?);
        self.terminal(id).write(&bytes);
        Some(())
    }

    /// ACP v1 has no terminals of the agent's own, so some engines describe them in a tool's `_meta`.
    pub fn terminal_meta(&mut self, meta: &Meta, output: Output, raw_input: Option<&Value>) {
        let report = |key| meta.get(key).and_then(|report| Some((report["terminal_id"].as_str()?, report)));
        if let Some((id, info)) = report("terminal_info") {
            let terminal = self.terminal(id);
            terminal.command = raw_input.and_then(|input| text(&input["command"])).or(terminal.command.take());
            terminal.cwd = text(&info["cwd"]).or(terminal.cwd.take());
        }
        for (key, output) in [("terminal_output", output), ("terminal_output_delta", Output::Append)] {
            let Some((id, data)) = report(key).and_then(|(id, it)| Some((id, it["data"].as_str()?))) else { continue };
            let terminal = self.terminal(id);
            if output == Output::Replace {
                terminal.output.clear();
            }
            terminal.output.push_str(data);
        }
        if let Some((id, exit)) = report("terminal_exit") {
            let code = exit["exit_code"].as_number().cloned().map(Value::Number);
            let status = [("exitCode".into(), code.into()), ("signal".into(), text(&exit["signal"]).into())];
            self.terminal(id).exit_status = Some(Meta::from_iter(status));
        }
    }
}
