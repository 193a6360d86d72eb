//! Prints a session's updates as they come, in either version of ACP.

use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use alwith_api::ResponseError;
use anstyle::Style;
use serde_json::Value;

use super::style::{ASKING, BAD, BOLD, DIM, GOOD};
use super::tools::{Progress, Tools, excerpt};
use crate::text::{block_text, indent, sanitize};

/// A longer prompt is no line to edit.
const LONGEST_RECALLED_PROMPT: usize = 16 * 1024;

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
    /// Off while a prompt's own answer is awaited, which tells of a failure in full.
    pub shows_failures: bool,
    /// The message being printed: whose it is, its id, and its text so far.
    message: Option<(Voice, Value, String)>,
    /// The runtime has announced this turn's prompt, so a v1 agent's own echo would double it.
    prompt_announced: bool,
    agent_spoke_last: bool,
    /// Whether anything is printed yet, and whether a message was last.
    last_was_message: Option<bool>,
    pub tools: Tools,
    plan: Vec<String>,
    /// When the update that is being printed was stored, if a document is to say so.
    pub time: Option<u64>,
    /// The prompts that were printed at a terminal, for the line editor's history.
    prompts: Vec<String>,
}

impl Transcript {
    pub fn new(format: Format, engine: &str) -> Self {
        Self {
            format,
            shows_prompts: true,
            shows_failures: true,
            message: None,
            prompt_announced: false,
            agent_spoke_last: false,
            last_was_message: None,
            tools: Tools::new(engine),
            plan: Vec::new(),
            time: None,
            prompts: Vec::new(),
        }
    }

    /// Goes on with the updates of another session.
    pub fn begin_session(&mut self, engine: &str) -> io::Result<()> {
        self.finish()?;
        self.prompt_announced = false;
        self.tools = Tools::new(engine);
        Ok(())
    }

    /// Whether [`update`](Self::update) may print something for this.
    pub fn prints(&self, update: &Value) -> bool {
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        let printed = ["user_", "agent_", "tool_call", "plan", "notice", "state_update"];
        self.format == Format::Json || printed.iter().any(|start| kind.starts_with(start))
    }

    /// The prompts that were printed since the last call.
    pub fn take_prompts(&mut self) -> Vec<String> {
        std::mem::take(&mut self.prompts)
    }

    pub fn update(&mut self, update: &Value) -> io::Result<()> {
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        let of_tool = kind.starts_with("tool_call") || kind.starts_with("terminal_");
        let progress = of_tool.then(|| self.tools.apply(update)).flatten();
        if self.format == Format::Json {
            return writeln!(io::stdout(), "{}", sanitize::json(update));
        }
        if let Some(progress) = progress {
            return self.tool(progress);
        }
        match kind.trim_end_matches("_chunk") {
            "user_message" => {
                let announced = update["_meta"]["alwith"]["synthetic"] == true;
                let echo = self.prompt_announced && !announced;
                self.prompt_announced |= announced;
                if self.shows_prompts && !echo { self.speak(Voice::User, update) } else { Ok(()) }
            }
            "agent_message" => self.speak(Voice::Agent, update),
            "agent_thought" => self.speak(Voice::Thought, update),
            "plan" => self.plan(&update["entries"]),
            "plan_update" => self.plan(&update["plan"]["entries"]),
            "notice" => {
                let title = update["title"].as_str().unwrap_or_default();
                self.note(ASKING, &notice(title, update["description"].as_str()))
            }
            "state_update" if update["state"] == "unknown" => {
                self.note(ASKING, "The agent cannot tell whether it is still working.")
            }
            "state_update" if update["state"] == "idle" => self.end_turn(update),
            _ => Ok(()),
        }
    }

    /// Prints lines that are not part of a message.
    pub fn note(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.begin_block(false)?;
        match self.format {
            Format::Markdown => writeln!(io::stdout(), "{}", sanitize::text(text)),
            _ => writeln!(anstream::stderr(), "{style}{}{style:#}", sanitize::text(text)),
        }
    }

    /// Prints an item of a document's list of what the agent did.
    pub fn event(&mut self, text: &str) -> io::Result<()> {
        self.note_speaker(Voice::Agent)?;
        self.note(DIM, &format!("- {text}{}", self.when()))
    }

    fn when(&self) -> String {
        self.time.map(|time| format!(" · {}", timestamp(time))).unwrap_or_default()
    }

    pub fn is_mid_line(&self) -> bool {
        self.message.as_ref().is_some_and(|(_, _, text)| !text.ends_with('\n'))
    }

    /// Ends the line of the message being printed.
    pub fn end_message(&mut self) -> io::Result<()> {
        let Some((voice, _, text)) = self.message.take() else { return Ok(()) };
        if voice == Voice::User && self.format == Format::Terminal && text.len() <= LONGEST_RECALLED_PROMPT {
            self.prompts.push(sanitize::text(text.trim_end()));
        }
        if text.ends_with('\n') { Ok(()) } else { self.write(voice, "\n") }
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

    /// In Markdown, puts a heading over each prompt, and over all that the agent then says.
    fn note_speaker(&mut self, voice: Voice) -> io::Result<()> {
        let is_agent = voice != Voice::User;
        let agent_goes_on = is_agent && self.agent_spoke_last;
        self.agent_spoke_last = is_agent;
        if self.format == Format::Markdown && !agent_goes_on {
            self.begin_block(true)?;
            writeln!(io::stdout(), "## {}{}", if is_agent { "Agent" } else { "User" }, self.when())?;
        }
        Ok(())
    }

    fn speak(&mut self, voice: Voice, update: &Value) -> io::Result<()> {
        let id = &update["messageId"];
        let content = &update["content"];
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
                self.note_speaker(voice)?;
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
        self.write(voice, &sanitize::text(&text).replace('\n', if quoted { "\n> " } else { "\n" }))
    }

    fn write(&self, voice: Voice, text: &str) -> io::Result<()> {
        match (self.format, voice) {
            (Format::Terminal, Voice::User) => write!(anstream::stderr(), "{BOLD}{text}{BOLD:#}"),
            (Format::Terminal, Voice::Thought) => write!(anstream::stderr(), "{DIM}{text}{DIM:#}"),
            _ => io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()),
        }
    }

    fn tool(&mut self, progress: Progress) -> io::Result<()> {
        self.note_speaker(Voice::Agent)?;
        let markdown = self.format == Format::Markdown;
        let (title, succeeded, output) = match progress {
            Progress::Begun { .. } if markdown => return Ok(()),
            Progress::Begun { title } => return self.note(DIM, &format!("▸ {title}")),
            Progress::Ended { title, succeeded, output } => (title, succeeded, output),
        };
        let (style, mark) = if succeeded { (GOOD, "✓") } else { (BAD, "✗") };
        self.note(style, &format!("{}{mark} {title}{}", if markdown { "- " } else { "" }, self.when()))?;
        match (output.as_str(), markdown) {
            ("", _) => Ok(()),
            (output, true) => self.note(DIM, &format!("\n{}", indent(output, 6))),
            (output, false) => self.note(DIM, &indent(output, 2)),
        }
    }

    /// Ends the last message. A document also names the tools that are still going, which it has not shown yet.
    pub fn finish(&mut self) -> io::Result<()> {
        for title in self.tools.end_turn() {
            if self.format == Format::Markdown {
                self.note(DIM, &format!("- ▸ {title}"))?;
            }
        }
        self.end_message()
    }

    /// Prints a plan when its steps change. A change of status alone is not worth printing it again.
    fn plan(&mut self, entries: &Value) -> io::Result<()> {
        let Some(entries) = entries.as_array() else { return Ok(()) };
        let steps: Vec<_> =
            entries.iter().map(|entry| sanitize::line(entry["content"].as_str().unwrap_or_default())).collect();
        if steps == self.plan {
            return Ok(());
        }
        self.note_speaker(Voice::Agent)?;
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
        self.finish()?;
        let ending = match idle["stopReason"].as_str() {
            None | Some("end_turn") => return Ok(()),
            Some("error" | "_error") if !self.shows_failures => return Ok(()),
            Some("error" | "_error") => excerpt(&failure(&idle["error"])),
            Some("cancelled") if idle["_meta"]["alwith"]["stopped"] == true => "The turn was stopped.".into(),
            Some("cancelled") => "The turn was cancelled.".into(),
            Some(reason) => format!("The turn ended early: {reason}"),
        };
        self.note(BAD, &(ending + &self.when()))
    }
}

pub fn failure(error: &Value) -> String {
    let message = error["message"].as_str().unwrap_or("the agent gave no reason");
    let error = ResponseError { data: Some(error["data"].clone()), ..ResponseError::new(0, message) };
    format!("The turn failed: {error}")
}

pub fn notice(title: &str, description: Option<&str>) -> String {
    description.map_or_else(|| title.to_owned(), |description| format!("{title}\n{}", indent(description, 2)))
}

/// Epoch milliseconds as a date and time in UTC.
pub fn timestamp(time: u64) -> String {
    // The formatter fails beyond the year 9999.
    let seconds = (time / 1000).min(253_402_300_799);
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
}
