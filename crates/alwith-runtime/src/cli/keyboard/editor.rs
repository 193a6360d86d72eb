//! Line editing and history, from `rustyline`. That blocks, so each line is read on a thread of its own.
//!
//! The history is never written to a file. It begins with the conversation's own prompts, so it goes when they go.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::os::unix::thread::JoinHandleExt;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{Behavior, Config, Context, Editor};
use tokio::sync::oneshot;

use super::Typed;
use crate::cli::input::Interrupts;
use crate::mutex::locked;

const HISTORY_LENGTH: usize = 500;

/// How long the thread may take to heed a signal before it gets another.
const SIGNAL_WAIT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct LineEditor {
    history: VecDeque<String>,
    /// The line as it stands, for the next editor if this one is closed.
    draft: Draft,
    reading: Option<Reading>,
    /// Whether the terminal can do it, once that is known.
    is_supported: Option<bool>,
    /// A signal that was meant for the editor may have gone to the command's own handler.
    has_stray_signal: bool,
}

struct Reading {
    thread: JoinHandle<()>,
    line: oneshot::Receiver<rustyline::Result<String>>,
}

impl LineEditor {
    pub fn is_open(&self) -> bool {
        self.reading.is_some()
    }

    /// Begins to read a line, and tells whether this terminal allows that.
    pub fn open(&mut self, earlier: Vec<String>) -> bool {
        // Only an editor that has the terminal to itself makes a printer.
        let probe = || new_editor().is_ok_and(|mut editor| editor.create_external_printer().is_ok());
        if !*self.is_supported.get_or_insert_with(probe) {
            return false;
        }
        for prompt in earlier {
            self.remember(prompt);
        }
        let history = self.history.clone();
        let draft = self.draft.clone();
        let (sender, line) = oneshot::channel();
        let thread = std::thread::spawn(move || drop(sender.send(read_line(&history, draft))));
        self.reading = Some(Reading { thread, line });
        true
    }

    /// How the open editor ends. It is cancel safe.
    pub async fn result(&mut self) -> Typed {
        let Some(reading) = &mut self.reading else { return Typed::End };
        let line = (&mut reading.line).await;
        self.reading = None;
        let draft = self.draft.replace(String::new());
        match line {
            Ok(Ok(line)) => {
                self.remember(line.clone());
                Typed::Line(line)
            }
            // As in a shell, Ctrl-C gives up a line that was begun.
            Ok(Err(ReadlineError::Interrupted)) if !draft.is_empty() => Typed::Line(String::new()),
            Ok(Err(ReadlineError::Interrupted)) => Typed::Interrupt,
            _ => Typed::End,
        }
    }

    /// Ends the open editor, which gives the terminal its modes back. Tells whether there was one.
    pub fn close(&mut self) -> bool {
        let Some(Reading { thread, mut line }) = self.reading.take() else { return false };
        let mut signals = 0;
        while !thread.is_finished() {
            // SAFETY: the thread has not been joined, so its id is valid. SIGINT is the one thing that ends a `readline`.
            unsafe { libc::pthread_kill(thread.as_pthread_t() as _, libc::SIGINT) };
            signals += 1;
            let deadline = Instant::now() + SIGNAL_WAIT;
            while !thread.is_finished() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        let line = line.try_recv();
        self.has_stray_signal |= signals > i32::from(matches!(line, Ok(Err(ReadlineError::Interrupted))));
        if let Ok(Ok(line)) = line {
            self.draft.replace(line);
        }
        // Back up to the line that it leaves behind, and clear that.
        let _ = write!(io::stderr(), "\x1b[A\r\x1b[K");
        true
    }

    /// Keeps a signal of [`close`](Self::close) from passing for the user's Ctrl-C. It is cancel safe.
    pub async fn swallow_own_signal(&mut self, interrupts: &mut Interrupts) {
        if self.has_stray_signal {
            let _ = tokio::time::timeout(Duration::from_millis(20), interrupts.recv()).await;
            self.has_stray_signal = false;
        }
    }

    fn remember(&mut self, prompt: String) {
        if !prompt.trim().is_empty() {
            self.history.push_back(prompt);
        }
        if self.history.len() > HISTORY_LENGTH {
            self.history.pop_front();
        }
    }
}

impl Drop for LineEditor {
    fn drop(&mut self) {
        self.close();
    }
}

fn new_editor() -> rustyline::Result<Editor<Draft, MemHistory>> {
    // Stdout may be a file that takes the agent's words.
    let config = Config::builder().behavior(Behavior::PreferTerm).max_history_size(HISTORY_LENGTH)?.build();
    let history = MemHistory::with_config(&config);
    Editor::with_history(config, history)
}

fn read_line(history: &VecDeque<String>, draft: Draft) -> rustyline::Result<String> {
    let mut editor = new_editor()?;
    // With a printer, it waits for keys and signals together, and so misses no signal.
    let _printer = editor.create_external_printer()?;
    for prompt in history {
        editor.add_history_entry(prompt.as_str())?;
    }
    let begun = draft.line();
    editor.set_helper(Some(draft));
    editor.readline_with_initial("> ", (&begun, ""))
}

/// Is asked for a hint at each change of the line, and so always knows it.
#[derive(Clone, Default)]
struct Draft(Arc<Mutex<String>>);

impl Draft {
    fn line(&self) -> String {
        locked(&self.0).clone()
    }

    fn replace(&self, line: String) -> String {
        std::mem::replace(&mut locked(&self.0), line)
    }
}

impl rustyline::hint::Hinter for Draft {
    type Hint = String;

    fn hint(&self, line: &str, _: usize, _: &Context<'_>) -> Option<String> {
        self.replace(line.to_owned());
        None
    }
}

impl rustyline::completion::Completer for Draft {
    type Candidate = String;
}

impl rustyline::highlight::Highlighter for Draft {}

impl rustyline::validate::Validator for Draft {}

impl rustyline::Helper for Draft {}
