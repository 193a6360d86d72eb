//! Prints a session's updates as they come, in either version of ACP.

use std::collections::HashMap;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde_json::Value;

use super::inert;

pub const DIM: Style = Style::new().dimmed();
pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ASKING: Style = AnsiColor::Yellow.on_default().bold();
const OUTPUT_LINES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// The agent's words on stdout, and all else on stderr.
    Terminal,
    /// A document on stdout.
    Markdown,
    /// Each update as a line on stdout.
    Json,
}

#[derive(Clone, Copy, PartialEq)]
enum Voice {
    User,
    Agent,
    Thought,
}

pub struct Transcript {
    format: Format,
    /// Off once the user types the prompts here, and so has seen them.
    pub shows_prompts: bool,
    /// The message being printed: whose it is, its id, and its text so far.
    message: Option<(Voice, Value, String)>,
    /// The runtime has announced this turn's prompt, so a v1 agent's own echo would double it.
    prompt_announced: bool,
    agent_has_floor: bool,
    /// Whether anything is printed yet, and whether a message was last.
    last_was_message: Option<bool>,
    open_tools: HashMap<String, Tool>,
    plan: Vec<String>,
}

#[derive(Default)]
struct Tool {
    title: String,
    output: String,
}

impl Transcript {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            shows_prompts: true,
            message: None,
            prompt_announced: false,
            agent_has_floor: false,
            last_was_message: None,
            open_tools: HashMap::new(),
            plan: Vec::new(),
        }
    }

    pub fn update(&mut self, update: &Value) -> io::Result<()> {
        if self.format == Format::Json {
            return writeln!(io::stdout(), "{}", inert::json(update));
        }
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        match kind.trim_end_matches("_chunk") {
            "user_message" => {
                let announced = update["_meta"]["alwith"]["synthetic"] == true;
                let echo = self.prompt_announced && !announced;
                self.prompt_announced |= announced;
                if self.shows_prompts && !echo { self.speak(Voice::User, update) } else { Ok(()) }
            }
            "agent_message" => self.speak(Voice::Agent, update),
            "agent_thought" => self.speak(Voice::Thought, update),
            "tool_call" | "tool_call_update" => self.tool(update),
            "plan" => self.plan(&update["entries"]),
            "plan_update" => self.plan(&update["plan"]["entries"]),
            "notice" => self.note(ASKING, update["title"].as_str().unwrap_or_default()),
            "state_update" if update["state"] == "idle" => self.end_turn(update),
            _ => Ok(()),
        }
    }

    /// The title of a tool that has not finished.
    pub fn tool_title(&self, id: &Value) -> Option<&str> {
        self.open_tools.get(id.as_str()?).map(|tool| tool.title.as_str()).filter(|title| !title.is_empty())
    }

    /// Prints lines that are not part of a message.
    pub fn note(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.begin_block(false)?;
        match self.format {
            Format::Markdown => writeln!(io::stdout(), "{}", inert::text(text)),
            _ => writeln!(anstream::stderr(), "{style}{}{style:#}", inert::text(text)),
        }
    }

    /// Ends the line of the message being printed.
    pub fn end_message(&mut self) -> io::Result<()> {
        match self.message.take() {
            Some((voice, _, text)) if !text.ends_with('\n') => self.write(voice, "\n"),
            _ => Ok(()),
        }
    }

    fn begin_block(&mut self, message: bool) -> io::Result<()> {
        self.end_message()?;
        match self.last_was_message.replace(message) {
            Some(last) if last || message => match self.format {
                Format::Markdown => writeln!(io::stdout()),
                _ => writeln!(io::stderr()),
            },
            _ => Ok(()),
        }
    }

    /// In Markdown, puts a heading wherever the speaker changes.
    fn give_floor(&mut self, agent: bool) -> io::Result<()> {
        let changes = std::mem::replace(&mut self.agent_has_floor, agent) != agent || !agent;
        if self.format == Format::Markdown && changes {
            self.begin_block(true)?;
            writeln!(io::stdout(), "## {}", if agent { "Agent" } else { "User" })?;
        }
        Ok(())
    }

    fn speak(&mut self, voice: Voice, update: &Value) -> io::Result<()> {
        let (id, content) = (&update["messageId"], &update["content"]);
        let mut text = match content {
            Value::Array(blocks) => blocks.iter().map(block_text).collect(),
            block => block_text(block),
        };
        match &self.message {
            _ if text.is_empty() => return Ok(()),
            Some((speaking, open, so_far)) if *speaking == voice && open == id => {
                // A whole message replaces its chunks, which a terminal cannot take back.
                if content.is_array() {
                    text = text.strip_prefix(so_far).map_or_else(|| format!("\n{text}"), str::to_owned);
                }
            }
            _ => {
                self.give_floor(voice != Voice::User)?;
                self.begin_block(true)?;
                self.message = Some((voice, id.clone(), String::new()));
                match (voice, self.format) {
                    (Voice::User, Format::Terminal) | (Voice::Thought, Format::Markdown) => self.write(voice, "> ")?,
                    _ => {}
                }
            }
        }
        if let Some((_, _, so_far)) = &mut self.message {
            *so_far += &text;
        }
        let quoted = voice == Voice::Thought && self.format == Format::Markdown;
        self.write(voice, &inert::text(&text).replace('\n', if quoted { "\n> " } else { "\n" }))
    }

    fn write(&self, voice: Voice, text: &str) -> io::Result<()> {
        match (self.format, voice) {
            (Format::Terminal, Voice::User) => write!(anstream::stderr(), "{BOLD}{text}{BOLD:#}"),
            (Format::Terminal, Voice::Thought) => write!(anstream::stderr(), "{DIM}{text}{DIM:#}"),
            _ => io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()),
        }
    }

    fn tool(&mut self, update: &Value) -> io::Result<()> {
        let id = update["toolCallId"].as_str().unwrap_or_default();
        let known = self.open_tools.remove(id);
        let (new, mut tool) = (known.is_none(), known.unwrap_or_default());
        match update["title"].as_str() {
            Some(title) => tool.title = inert::line(title),
            // An afterthought about a tool that has finished.
            None if new => return Ok(()),
            None => {}
        }
        if let Some(content) = update["content"].as_array() {
            tool.output = excerpt(&content.iter().map(entry_text).collect::<Vec<_>>().join("\n"));
        }
        self.give_floor(true)?;
        let markdown = self.format == Format::Markdown;
        let (style, mark) = match update["status"].as_str() {
            Some("completed") => (GOOD, "✓"),
            Some("failed" | "cancelled") => (BAD, "✗"),
            _ => {
                if new && !markdown {
                    self.note(DIM, &format!("▸ {}", tool.title))?;
                }
                self.open_tools.insert(id.to_owned(), tool);
                return Ok(());
            }
        };
        self.note(style, &format!("{}{mark} {}", if markdown { "- " } else { "" }, tool.title))?;
        match (tool.output.as_str(), markdown) {
            ("", _) => Ok(()),
            (output, true) => self.note(DIM, &format!("\n{}\n", indent(output, 6))),
            (output, false) => self.note(DIM, &indent(output, 2)),
        }
    }

    /// Prints a plan when its steps change. A change of status alone is not worth printing it again.
    fn plan(&mut self, entries: &Value) -> io::Result<()> {
        let Some(entries) = entries.as_array() else { return Ok(()) };
        let steps: Vec<_> =
            entries.iter().map(|entry| inert::line(entry["content"].as_str().unwrap_or_default())).collect();
        if steps == self.plan {
            return Ok(());
        }
        self.give_floor(true)?;
        self.note(DIM, "Plan:")?;
        for (number, step) in steps.iter().enumerate() {
            self.note(DIM, &format!("{}. {step}", number + 1))?;
        }
        self.plan = steps;
        Ok(())
    }

    fn end_turn(&mut self, idle: &Value) -> io::Result<()> {
        self.prompt_announced = false;
        self.plan.clear();
        if self.format == Format::Markdown {
            for tool in std::mem::take(&mut self.open_tools).into_values() {
                self.note(DIM, &format!("- ▸ {}", tool.title))?;
            }
        }
        self.end_message()?;
        match idle["stopReason"].as_str() {
            None | Some("end_turn") => Ok(()),
            Some(reason) => self.note(BAD, &early_end(reason, &idle["error"])),
        }
    }
}

fn early_end(reason: &str, error: &Value) -> String {
    match (reason, error["message"].as_str()) {
        (_, Some(message)) => format!("The turn failed: {message}"),
        ("cancelled", _) => "The turn was cancelled.".into(),
        _ => format!("The turn ended early: {reason}"),
    }
}

fn block_text(block: &Value) -> String {
    match (block["text"].as_str(), block["type"].as_str()) {
        (Some(text), _) => text.to_owned(),
        (None, Some(kind)) => match block["uri"].as_str().or(block["resource"]["uri"].as_str()) {
            Some(uri) => format!("[{uri}]"),
            None => format!("[{kind}]"),
        },
        (None, None) => String::new(),
    }
}

/// What a piece of a tool's content amounts to: its text, or the files that it changes.
pub fn entry_text(entry: &Value) -> String {
    if entry["type"] != "diff" {
        return block_text(&entry["content"]);
    }
    let changes = entry["changes"].as_array().map_or(std::slice::from_ref(entry), Vec::as_slice);
    changes
        .iter()
        .filter_map(|change| Some(format!("edit {}", change["path"].as_str()?)))
        .collect::<Vec<_>>()
        .join("\n")
}

fn excerpt(output: &str) -> String {
    let mut lines = output.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("```"));
    let mut kept: Vec<String> =
        lines.by_ref().take(OUTPUT_LINES).map(|line| line.chars().take(200).collect()).collect();
    if let more @ 1.. = lines.count() {
        kept.push(format!("… {more} more"));
    }
    kept.join("\n")
}

pub fn indent(text: &str, by: usize) -> String {
    text.lines().map(|line| format!("{:by$}{line}", "")).collect::<Vec<_>>().join("\n")
}
