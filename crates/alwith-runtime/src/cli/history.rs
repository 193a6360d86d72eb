//! Prints stored frames, one session after another, with each permission request and who answered it.

use std::io::{self, Write};

use alwith_api::{ConversationInfo, RuntimeClient, parse_json};
use anyhow::Result;
use serde_json::{Value, json};

use super::dialog::{self, Dialog};
use super::sanitize;
use super::style::DIM;
use super::transcript::{Format, Transcript};
use super::turn_notes::{Place, TurnNotes};

pub struct Printer {
    client: RuntimeClient,
    as_json: bool,
    shows_times: bool,
    transcript: Transcript,
    /// The sessions that it has begun; the last is being printed.
    sessions: Vec<String>,
    /// The current one until an entry has told which that is.
    epoch: Option<u64>,
    next: u64,
    /// Requests that were printed without an answer, by their sequence. The answer is noted on the same entry.
    open: Vec<(u64, Dialog)>,
    told_obstacle: Option<String>,
    notes: Option<TurnNotes>,
    /// The prompt of the turn that is being printed.
    prompt: Option<Place>,
}

impl Printer {
    pub fn new(client: &RuntimeClient, as_json: bool, shows_times: bool) -> Self {
        Self {
            client: client.clone(),
            as_json,
            shows_times,
            transcript: Transcript::new(Format::Markdown, ""),
            sessions: Vec::new(),
            epoch: None,
            next: 0,
            open: Vec::new(),
            told_obstacle: None,
            notes: None,
            prompt: None,
        }
    }

    /// Ends each turn of this conversation with what it did to the files.
    pub fn tell_files_of(&mut self, conversation_id: &str) {
        self.notes = (!self.as_json).then(|| TurnNotes::new(conversation_id));
    }

    /// Prints what it has not printed yet of a conversation.
    pub async fn print_conversation(&mut self, info: &ConversationInfo) -> Result<()> {
        self.print_new().await?;
        for session in &info.sessions {
            if !self.sessions.contains(&session.session_id) {
                self.print(&session.session_id, &session.engine).await?;
            }
        }
        Ok(())
    }

    /// Goes on with another session.
    pub async fn print(&mut self, session_id: &str, engine: &str) -> Result<()> {
        self.transcript.begin_session(engine)?;
        self.sessions.push(session_id.to_owned());
        self.epoch = None;
        self.next = 0;
        self.open.clear();
        self.print_new().await
    }

    /// A session's history has been replaced.
    pub fn begin_epoch(&mut self, session_id: &str, epoch: u64) {
        if self.sessions.last().is_some_and(|current| current == session_id) && self.epoch != Some(epoch) {
            self.epoch = Some(epoch);
            self.next = 0;
            self.open.clear();
        }
    }

    /// Prints what the current session has gained.
    pub async fn print_new(&mut self) -> Result<()> {
        while !self.sessions.is_empty() {
            let page = self.read(self.next, None).await?;
            // After the page, so that no answer is told later than what followed from it.
            self.print_answers().await?;
            let has_news = match &mut self.notes {
                Some(notes) => notes.refresh(&self.client).await?,
                None => false,
            };
            // A turn that has ended since the page was read may have said more.
            if page.is_empty() && !has_news {
                break;
            }
            page.iter().try_for_each(|entry| self.print_entry(entry))?;
        }
        Ok(self.print_note()?)
    }

    fn print_note(&mut self) -> io::Result<()> {
        let Some(note) = self.prompt.as_ref().and_then(|prompt| self.notes.as_mut()?.take(prompt)) else {
            return Ok(());
        };
        self.transcript.time = None;
        self.transcript.event(&note)
    }

    /// Entries as the runtime gives them, so that JSON loses no field.
    async fn read(&self, from: u64, limit: Option<u64>) -> Result<Vec<Value>> {
        let params = json!({
            "sessionId": self.sessions.last(),
            "epoch": self.epoch,
            "afterSequence": from.checked_sub(1),
            "includeAnswered": true,
            "limit": limit,
        });
        Ok(serde_json::from_value(self.client.request("sessionEvents", Some(params)).await?)?)
    }

    fn print_entry(&mut self, entry: &Value) -> Result<()> {
        let sequence = entry["sequence"].as_u64().unwrap_or(self.next);
        let expected = std::mem::replace(&mut self.next, sequence + 1);
        self.epoch = self.epoch.or(entry["epoch"].as_u64());
        if self.as_json {
            return Ok(writeln!(io::stdout(), "{}", sanitize::json(entry))?);
        }
        if entry["direction"] == "out" {
            self.print_note()?;
            self.prompt = self.sessions.last().map(|id| (id.clone(), self.epoch, Some(sequence)));
        }
        if sequence > expected {
            self.transcript.note(DIM, &format!("[frames {expected} to {} are no longer stored]", sequence - 1))?;
        }
        self.transcript.time = entry["recordedAt"].as_u64().filter(|_| self.shows_times);
        let frame: Value = parse_json(entry["line"].as_str().unwrap_or_default())?;
        if frame["method"] != dialog::PERMISSION {
            return Ok(self.transcript.update(&frame["params"]["update"])?);
        }
        let request = dialog::request(dialog::PERMISSION, frame["params"].clone())?;
        let known = self.transcript.tools.get(dialog::tool_id(&request));
        let dialog = Dialog::new(request, known);
        if !self.print_answer(&dialog, entry)? {
            self.transcript.event(&format!("Asked: {}", dialog.summary()))?;
            self.open.push((sequence, dialog));
        }
        Ok(())
    }

    async fn print_answers(&mut self) -> Result<()> {
        for (sequence, dialog) in std::mem::take(&mut self.open) {
            let Some(entry) = self.read(sequence, Some(1)).await?.pop().filter(|it| it["sequence"] == sequence) else {
                continue;
            };
            // The history does not say when it was answered.
            self.transcript.time = None;
            if !self.print_answer(&dialog, &entry)? {
                self.open.push((sequence, dialog));
            }
        }
        Ok(())
    }

    /// Tells whether the request in `entry` has an answer.
    fn print_answer(&mut self, dialog: &Dialog, entry: &Value) -> io::Result<bool> {
        let Some(answer) = entry.get("answer") else { return Ok(false) };
        let by = entry["answeredBy"].as_str().map(|by| format!(" by {}", sanitize::line(by))).unwrap_or_default();
        self.transcript.event(&format!("{}{by}: {}", dialog.verdict(answer), dialog.summary())).map(|()| true)
    }

    /// Tells on stderr, once, what no frame tells: that no agent could be made ready, or that a command lives on.
    pub fn tell_obstacle(&mut self, info: &ConversationInfo) -> io::Result<()> {
        let error = info.error.as_ref().filter(|_| info.sessions.is_empty() || info.waits_for.is_some());
        let obstacle = info.login.as_ref().map(|login| login.message.clone()).or(error.map(ToString::to_string));
        let obstacle = obstacle.or_else(|| super::stop::advice_on_leftovers(info));
        if let Some(obstacle) = obstacle.as_ref().filter(|new| Some(*new) != self.told_obstacle.as_ref()) {
            self.transcript.end_message()?;
            writeln!(io::stderr(), "{}", sanitize::text(obstacle))?;
        }
        self.told_obstacle = obstacle;
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.transcript.finish()
    }
}
