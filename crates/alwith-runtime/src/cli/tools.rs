//! Follows a session's tool calls, and says when one begins or ends.

use alwith_api::session::{Engine, Kind, Refusal, Session, Tool, ToolStatus};
use serde_json::Value;

use crate::text::{content_text, sanitize};

const OUTPUT_LINES: usize = 6;
const OUTPUT_WIDTH: usize = 200;

pub struct Tools {
    engine: Engine,
    /// Is told of tools and terminals alone, and begins again between turns.
    fold: Session,
    /// The ids of those that have begun and not ended.
    open: Vec<String>,
}

/// What is worth telling about a tool.
pub enum Progress {
    Begun { title: String },
    Ended { title: String, succeeded: bool, output: String },
}

impl Tools {
    pub fn new(engine: &str) -> Self {
        Self { engine: Engine::named(engine), fold: Session::new("", ""), open: Vec::new() }
    }

    pub fn get(&self, id: &Value) -> Option<&Tool> {
        self.fold.items.find(Kind::Tool, id.as_str()?)?.tool()
    }

    pub fn apply(&mut self, update: &Value) -> Option<Progress> {
        let id = &update["toolCallId"];
        let had_ended = self.get(id).is_some_and(|tool| tool.status.is_final());
        self.fold.apply(update, &self.engine);
        let tool = self.get(id).filter(|_| !had_ended)?;
        let id = id.as_str()?;
        let title = title_of(tool)?;
        if !tool.status.is_final() {
            let new = !self.open.iter().any(|open| open == id);
            self.open.extend(new.then(|| id.to_owned()));
            return new.then_some(Progress::Begun { title });
        }
        let terminal = self.fold.terminal_of(tool).map(|terminal| terminal.output.clone());
        let output = terminal.filter(|output| !output.is_empty()).unwrap_or_else(|| content_text(&tool.content));
        let succeeded = tool.status == ToolStatus::Completed;
        let title = match (tool.refusal, &tool.status) {
            (Some(Refusal::Denied), _) => format!("{title} (denied)"),
            (Some(_), _) | (_, ToolStatus::Cancelled) => format!("{title} (cancelled)"),
            _ => title,
        };
        self.open.retain(|open| open != id);
        Some(Progress::Ended { title, succeeded, output: excerpt(&output) })
    }

    /// Gives the titles of the tools that have not ended, and forgets all. One that goes on is told of anew.
    pub fn end_turn(&mut self) -> Vec<String> {
        let open = std::mem::take(&mut self.open).into_iter();
        let titles = open.filter_map(|id| title_of(self.get(&id.into())?)).collect();
        self.fold = Session::new("", "");
        titles
    }
}

fn title_of(tool: &Tool) -> Option<String> {
    tool.title.as_deref().or(tool.name.as_deref()).map(sanitize::line)
}

/// The first lines, and how many more there are.
pub fn excerpt(output: &str) -> String {
    let mut lines = output.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("```"));
    let cut = |line: &str| match line.char_indices().nth(OUTPUT_WIDTH) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    };
    let mut kept: Vec<String> = lines.by_ref().take(OUTPUT_LINES).map(cut).collect();
    if let more @ 1.. = lines.count() {
        kept.push(format!("… {more} more"));
    }
    kept.join("\n")
}
