//! The text with which a conversation goes on in a new session. It stands as the first block of that session's first
//! prompt, and a UI leaves it out there.

use super::{Body, Session};

const OPENING: &str =
    "This conversation began with another agent. Its transcript follows; carry on from where it ends.\n\n";
const CLOSING: &str = "\n\n(End of the transcript. The user's next message follows.)";
const OMISSION: &str = "(Earlier parts are left out.)\n\n";

/// The text that goes to the agent.
pub fn wrap(transcript: &str) -> String {
    format!("{OPENING}{transcript}{CLOSING}")
}

/// Splits the text of a prompt into the transcript that it brought and the user's own words, if it brought one.
pub fn unwrap(text: &str) -> Option<(&str, &str)> {
    let (transcript, rest) = text.strip_prefix(OPENING)?.rsplit_once(CLOSING)?;
    Some((transcript, rest.trim_start()))
}

/// A paragraph for each message and tool of `session`.
#[doc(hidden)] // For the runtime.
pub fn paragraphs(session: &Session) -> Vec<String> {
    let paragraph = |item: &super::Item| match &item.body {
        Body::User(_) => {
            let text = item.text();
            Some(format!("User: {}", unwrap(&text).map_or(&*text, |(_, own_words)| own_words)))
        }
        Body::Assistant(_) => Some(format!("Agent: {}", item.text())),
        Body::Compaction(_) => Some(format!("Summary: {}", item.text())),
        Body::Tool(tool) => {
            let status = serde_json::to_value(&tool.status).ok()?;
            let name = tool.title.as_ref().or(tool.name.as_ref()).unwrap_or(&tool.tool_kind);
            Some(format!("Tool ({}): {name}", status.as_str()?))
        }
        _ => None,
    };
    session.items.iter().filter_map(paragraph).collect()
}

/// The last `budget` characters of `paragraphs` at most, or `None` for nothing. `is_whole` tells whether they begin
/// where the conversation does.
#[doc(hidden)] // For the runtime.
pub fn join(paragraphs: &[String], is_whole: bool, budget: usize) -> Option<String> {
    let text = paragraphs.join("\n\n");
    let length = text.chars().count();
    if is_whole && length <= budget {
        return Some(text).filter(|text| !text.is_empty());
    }
    let room = budget.checked_sub(OMISSION.len()).filter(|room| *room > 0)?;
    Some(OMISSION.chars().chain(text.chars().skip(length.saturating_sub(room))).collect())
}
