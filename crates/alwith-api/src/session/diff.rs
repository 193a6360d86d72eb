//! Reads the diffs of both ACP versions in one shape.

use serde::Serialize;
use serde_json::Value;

const CONTEXT_LINES: usize = 3;

/// What a diff says, whichever version of ACP it came in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Diff<'a> {
    /// The files that it touches.
    pub changes: Vec<FileChange<'a>>,
    /// A unified diff: the agent's in v2, if it sent one, and one made from the two texts in v1.
    pub patch: Option<String>,
    /// The text before, which only v1 sends, and not for a new file.
    pub old_text: Option<&'a str>,
    /// The text after, which only v1 sends.
    pub new_text: Option<&'a str>,
}

/// What happened to one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FileChange<'a> {
    /// `add`, `delete`, `modify`, `move`, `copy` or an agent's own.
    pub operation: &'a str,
    /// The file.
    pub path: &'a str,
    /// Where it was moved or copied from.
    pub old_path: Option<&'a str>,
}

impl<'a> Diff<'a> {
    /// Reads a piece of a tool's content, if it is a diff.
    pub fn read(entry: &'a Value) -> Option<Self> {
        (entry["type"] == "diff").then(|| match entry["changes"].as_array() {
            Some(changes) => Self::from_changes(changes, &entry["patch"]),
            None => Self::from_texts(entry),
        })
    }

    fn from_changes(changes: &'a [Value], patch: &Value) -> Self {
        let changes = changes.iter().filter(|change| change.is_object()).map(|change| FileChange {
            operation: change["operation"].as_str().unwrap_or("modify"),
            path: change["path"].as_str().unwrap_or_default(),
            old_path: change["oldPath"].as_str(),
        });
        let patch = patch["text"].as_str().map(Into::into);
        Self { changes: changes.collect(), patch, old_text: None, new_text: None }
    }

    fn from_texts(entry: &'a Value) -> Self {
        let path = entry["path"].as_str().unwrap_or_default();
        let (old_text, after) = (entry["oldText"].as_str(), entry["newText"].as_str().unwrap_or_default());
        // v1 cannot tell an empty file from none, so codex and gemini add the operation in `_meta.kind`.
        let operation = match entry["_meta"]["kind"].as_str() {
            Some(kind @ ("add" | "delete")) => kind,
            _ if old_text.is_none() => "add",
            _ => "modify",
        };
        let unless = |absent| if operation == absent { "/dev/null" } else { path };
        let before = old_text.unwrap_or_default();
        let patch = (before != after)
            .then(|| format!("--- {}\n+++ {}\n{}", unless("add"), unless("delete"), hunk(before, after)));
        Self { changes: vec![FileChange { operation, path, old_path: None }], patch, old_text, new_text: Some(after) }
    }
}

/// One hunk, from the first line that differs to the last.
fn hunk(before: &str, after: &str) -> String {
    let [before, after]: [Vec<_>; 2] = [before, after].map(|text| text.split_inclusive('\n').collect());
    let head = before.iter().zip(&after).take_while(|(old, new)| old == new).count();
    let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(old, new)| old == new).count();

    let start = head.saturating_sub(CONTEXT_LINES);
    let trailing = &before[before.len() - tail..][..tail.min(CONTEXT_LINES)];
    let range = |lines: &[&str]| {
        let length = lines.len() - tail + trailing.len() - start;
        format!("{},{length}", start + usize::from(length > 0))
    };
    let mut hunk = format!("@@ -{} +{} @@\n", range(&before), range(&after));
    let (removed, added) = (&before[head..before.len() - tail], &after[head..after.len() - tail]);
    for (mark, lines) in [(" ", &before[start..head]), ("-", removed), ("+", added), (" ", trailing)] {
        for line in lines {
            hunk.extend([mark, line, if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" }]);
        }
    }
    hunk
}
