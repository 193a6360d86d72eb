//! Puts the content of messages and tool calls into words.

use alwith_api::session::Diff;
use serde_json::Value;

use super::sanitize;

/// A content block's text, or else a mention of it.
pub fn block_text(block: &Value) -> String {
    match (block["text"].as_str(), block["type"].as_str()) {
        (Some(text), _) => text.to_owned(),
        (None, Some(kind)) => {
            format!("[{}]", block["uri"].as_str().or(block["resource"]["uri"].as_str()).unwrap_or(kind))
        }
        (None, None) => String::new(),
    }
}

/// A tool's content, uncut. A diff is the names of its files, and its changed lines.
pub fn content_text(content: &[Value]) -> String {
    let text = |entry| match Diff::read(entry) {
        Some(diff) => diff_text(&diff),
        None => block_text(&entry["content"]),
    };
    content.iter().map(text).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn diff_text(diff: &Diff) -> String {
    let names = diff.changes.iter().map(|change| format!("{} {}", change.operation, sanitize::line(change.path)));
    // The first file's header would only repeat its name.
    let lines = diff.patch.as_deref().unwrap_or_default().lines();
    let lines = lines.skip_while(|line| diff.changes.len() == 1 && !line.starts_with("@@"));
    names.chain(lines.map(str::to_owned)).collect::<Vec<_>>().join("\n")
}
