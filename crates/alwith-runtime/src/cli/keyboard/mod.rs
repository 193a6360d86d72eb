//! What the user types, as something that can be waited for beside events. A prompt is typed in a line editor, and all
//! else in the terminal's own line mode, so an answer never reaches the history.

#[cfg(unix)]
mod editor;
#[cfg(unix)]
mod terminal;

use std::io::{self, IsTerminal, Write};

use tokio::sync::mpsc;

use super::input::{self, Interrupts};
use super::style::BOLD;

pub enum Typed {
    Line(String),
    /// Ctrl-D, or the end of a pipe.
    End,
    /// Ctrl-C.
    Interrupt,
}

/// Whether somebody can see a question and answer it.
pub fn at_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub struct Keyboard {
    interrupts: Interrupts,
    /// Opened at the first need, so that a command with no question to ask leaves stdin alone.
    source: Option<Source>,
    /// Windows needs none: its console edits lines and keeps a history by itself.
    #[cfg(unix)]
    editor: editor::LineEditor,
}

enum Source {
    Thread(mpsc::Receiver<String>),
    #[cfg(unix)]
    Terminal(terminal::Lines),
}

impl Source {
    fn open() -> Self {
        #[cfg(unix)]
        if let Some(lines) = terminal::Lines::open() {
            return Self::Terminal(lines);
        }
        Self::Thread(input::lines())
    }

    async fn next(&mut self) -> Typed {
        let line = match self {
            Self::Thread(lines) => lines.recv().await,
            #[cfg(unix)]
            Self::Terminal(lines) => lines.next().await,
        };
        line.map_or(Typed::End, Typed::Line)
    }
}

impl Keyboard {
    /// From now on Ctrl-C no longer ends the process.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            interrupts: input::interrupts()?,
            source: None,
            #[cfg(unix)]
            editor: editor::LineEditor::default(),
        })
    }

    /// The next Ctrl-C, or with `wants_lines` whatever is typed next. It is cancel safe.
    pub async fn next(&mut self, wants_lines: bool) -> Typed {
        #[cfg(unix)]
        {
            if wants_lines && self.editor.is_open() {
                return self.editor.result().await;
            }
            self.editor.swallow_own_signal(&mut self.interrupts).await;
        }
        tokio::select! {
            biased;
            _ = self.interrupts.recv() => Typed::Interrupt,
            typed = async { self.source.get_or_insert_with(Source::open).next().await }, if wants_lines => typed,
        }
    }

    /// Asks for a prompt at the terminal. `earlier` are prompts that the history has not been given yet.
    pub fn invite(&mut self, earlier: Vec<String>) -> io::Result<()> {
        #[cfg(unix)]
        if matches!(self.source.get_or_insert_with(Source::open), Source::Terminal(_)) && self.editor.open(earlier) {
            return Ok(());
        }
        #[cfg(not(unix))]
        drop(earlier);
        write!(anstream::stderr(), "{BOLD}> {BOLD:#}")
    }

    /// Takes the editor off the screen, and keeps what was typed for the next one. Tells whether there was one.
    pub fn put_editor_away(&mut self) -> bool {
        #[cfg(unix)]
        return self.editor.close();
        #[cfg(not(unix))]
        false
    }

    /// What was typed before a question appeared must not answer it.
    pub fn discard_typeahead(&mut self) {
        #[cfg(unix)]
        let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
        #[cfg(windows)]
        crate::system::windows::discard_typed_keys();
        match &mut self.source {
            Some(Source::Thread(lines)) => while lines.try_recv().is_ok() {},
            #[cfg(unix)]
            Some(Source::Terminal(lines)) => lines.discard(),
            None => {}
        }
    }
}
