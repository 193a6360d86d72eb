//! What is known of a session's recent tool calls. A question or a list of background work may name one by its id alone.

use std::collections::VecDeque;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::session::{MAX_ID_BYTES, cut_title};
use crate::framing::frame;

const MAX_TOOLS: usize = 64;

/// A longer command, or a longer list of paths, is not remembered.
const MAX_DETAIL_BYTES: usize = 16 * 1024;

/// Where the tools of various agents take a file.
const PATH_FIELDS: [&str; 5] = ["file_path", "filePath", "filepath", "notebook_path", "path"];

/// What is needed of a tool call's or a terminal's update.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolUpdate {
    #[serde(rename = "toolCallId", alias = "terminalId")]
    pub id: String,
    #[serde(alias = "command")]
    title: Option<String>,
    status: Option<String>,
    kind: Option<Box<RawValue>>,
    raw_input: Option<Box<RawValue>>,
    locations: Option<Box<RawValue>>,
    content: Option<Box<RawValue>>,
    #[serde(rename = "_meta")]
    meta: Option<ToolMeta>,
}

#[derive(Deserialize)]
struct ToolMeta {
    #[serde(default)]
    alwith: Value,
}

/// The files that one entry of a tool's content names, in either version. Its text is skipped, not built.
#[derive(Deserialize)]
struct Diff {
    #[serde(default, rename = "type")]
    kind: Value,
    #[serde(default)]
    path: Value,
    #[serde(default)]
    changes: Value,
}

impl ToolUpdate {
    pub fn is_finished(&self) -> bool {
        matches!(self.status.as_deref(), Some("completed" | "failed" | "cancelled"))
    }

    /// Whether it gives the tool some input, if it says anything of that.
    fn gives_input(&self) -> Option<bool> {
        let is_empty = |json: &str| json.bytes().all(|byte| byte.is_ascii_whitespace() || b"{}".contains(&byte));
        self.raw_input.as_ref().map(|raw| !is_empty(raw.get()))
    }

    pub fn declares_background(&self) -> bool {
        self.meta.as_ref().is_some_and(|meta| meta.alwith["runInBackground"] == true)
    }

    pub fn details(&self) -> ToolDetails {
        let read =
            |raw: &Option<Box<RawValue>>| raw.as_ref().and_then(|raw| frame::read(raw.get())).unwrap_or_default();
        let (kind, input, locations): (Value, Value, Value) =
            (read(&self.kind), read(&self.raw_input), read(&self.locations));
        let mut details = ToolDetails::new(self.title.as_deref(), &kind, &input, &locations);
        // Most content is a command's output, which is not worth a second reading.
        let content = self.content.as_ref().map(|raw| raw.get()).filter(|json| json.contains(r#""diff""#));
        for diff in content.and_then(frame::read::<Vec<Diff>>).into_iter().flatten().filter(|it| it.kind == "diff") {
            details.add_diff(&diff.path, &diff.changes);
        }
        details
    }
}

/// What a tool does, in one shape for all agents.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolDetails {
    pub title: Option<String>,
    pub kind: Option<String>,
    pub command: Option<String>,
    pub paths: Option<Vec<String>>,
}

impl ToolDetails {
    fn new(title: Option<&str>, kind: &Value, input: &Value, locations: &Value) -> Self {
        let mut details = Self {
            title: title.map(cut_title),
            kind: kind.as_str().map(cut_title),
            command: command_line(&input["command"]),
            paths: None,
        };
        details.add_paths(list(locations).map(|location| &location["path"]));
        details.add_paths(PATH_FIELDS.map(|field| &input[field]));
        // A patch of opencode's.
        details.add_paths(list(&input["files"]).flat_map(|file| [&file["filePath"], &file["movePath"]]));
        if kind == "move" {
            details.add_paths([&input["source"], &input["destination"]]);
        }
        details
    }

    /// What the params of a permission request say, in either version.
    pub fn of_permission(params: &Value) -> Self {
        let subject = &params["subject"];
        let tool = if subject.is_object() { &subject["toolCall"] } else { &params["toolCall"] };
        let mut details = Self::new(tool["title"].as_str(), &tool["kind"], &tool["rawInput"], &tool["locations"]);
        for diff in list(&tool["content"]).filter(|content| content["type"] == "diff") {
            details.add_diff(&diff["path"], &diff["changes"]);
        }
        if details.command.is_none() {
            details.command = command_of_gemini(tool).map(str::to_owned);
        }
        if subject["type"] == "command" {
            details.kind = Some("execute".into());
            details.command = command_line(&subject["command"]);
        }
        details
    }

    fn add_diff(&mut self, path: &Value, changes: &Value) {
        self.add_paths([path]);
        self.add_paths(list(changes).flat_map(|change| [&change["path"], &change["oldPath"]]));
    }

    /// Adds the paths that `earlier` names. Codex says where a file moves to in the tool call, but not in the request.
    pub fn add_paths_of(&mut self, earlier: &Self) {
        if let Some(paths) = &earlier.paths {
            self.paths.get_or_insert_default().extend_from_slice(paths);
        }
    }

    fn add_paths<'a>(&mut self, paths: impl IntoIterator<Item = &'a Value>) {
        for path in paths.into_iter().filter_map(Value::as_str).filter(|path| !path.is_empty()) {
            self.paths.get_or_insert_default().push(path.to_owned());
        }
    }

    /// Takes from `earlier` whatever this does not say.
    pub fn lay_over(&mut self, earlier: &Self) {
        self.title = self.title.take().or_else(|| earlier.title.clone());
        self.kind = self.kind.take().or_else(|| earlier.kind.clone());
        self.command = self.command.take().or_else(|| earlier.command.clone());
        self.paths = self.paths.take().or_else(|| earlier.paths.clone());
    }

    /// Makes its paths absolute, and names each once.
    pub fn resolve_paths(&mut self, cwd: &str) {
        if let Some(paths) = &mut self.paths {
            let mut seen = std::collections::BTreeSet::new();
            let absolute = paths.iter().map(|path| Path::new(cwd).join(path).to_string_lossy().into_owned());
            *paths = absolute.filter(|path| seen.insert(path.clone())).collect();
        }
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Gemini sends no input, but the title of its shell tool is the command and nothing else. The releases in which it
/// was more did not give the directory as content.
fn command_of_gemini(tool: &Value) -> Option<&str> {
    let is_shell = tool["kind"] == "execute" && tool["toolCallId"].as_str()?.starts_with("run_shell_command__");
    let place = tool["content"][0]["content"]["text"].as_str()?;
    let is_apart = place.starts_with("[current working directory ") || place.starts_with("[in ");
    tool["title"].as_str().filter(|_| is_shell && is_apart)
}

/// A command as a shell would read it, from text or from a list of words.
fn command_line(command: &Value) -> Option<String> {
    match command {
        Value::String(line) => Some(line.clone()),
        Value::Array(words) => shlex::try_join(words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?).ok(),
        _ => None,
    }
}

/// The ids of the latest tools that are open and have shown no input.
#[derive(Debug, Default)]
pub struct ToolsWithoutInput(VecDeque<String>);

impl ToolsWithoutInput {
    pub fn tool_updated(&mut self, tool: &ToolUpdate, is_new: bool) {
        let was_without = self.take(&tool.id);
        let is_without = tool.gives_input().map_or(was_without || is_new, |gives| !gives);
        if is_without && !tool.is_finished() && tool.id.len() <= MAX_ID_BYTES {
            self.0.truncate(MAX_TOOLS - 1);
            self.0.push_front(tool.id.clone());
        }
    }

    /// Removes a tool, and says whether it was here.
    pub fn take(&mut self, id: &str) -> bool {
        self.0.iter().position(|known| known == id).and_then(|at| self.0.remove(at)).is_some()
    }
}

/// The latest tools by id, newest first.
#[derive(Debug, Default)]
pub struct RecentTools(VecDeque<(String, ToolDetails)>);

impl RecentTools {
    pub fn get(&self, id: &str) -> Option<&ToolDetails> {
        self.0.iter().find(|(known, _)| known == id).map(|(_, details)| details)
    }

    pub fn remember(&mut self, id: &str, mut details: ToolDetails) {
        if id.len() > MAX_ID_BYTES || details == ToolDetails::default() {
            return;
        }
        if let Some((_, earlier)) = self.0.iter().position(|(known, _)| known == id).and_then(|at| self.0.remove(at)) {
            details.lay_over(&earlier);
        }
        // Codex gives a diff for each hunk.
        details.paths.iter_mut().for_each(Vec::dedup);
        details.command.take_if(|command| command.len() > MAX_DETAIL_BYTES);
        details.paths.take_if(|paths| paths.iter().map(String::len).sum::<usize>() > MAX_DETAIL_BYTES);
        self.0.truncate(MAX_TOOLS - 1);
        self.0.push_front((id.to_owned(), details));
    }

    pub fn remember_title(&mut self, id: &str, title: &str) {
        self.remember(id, ToolDetails { title: Some(cut_title(title)), ..ToolDetails::default() });
    }
}
