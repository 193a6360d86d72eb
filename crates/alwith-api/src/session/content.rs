//! Lists of ACP content blocks: adding to them and reading their text.

use serde_json::{Value, json};

fn text(block: &Value) -> Option<&str> {
    block["text"].as_str().filter(|_| block["type"] == "text")
}

/// Text with nothing attached that would be lost in a join.
pub(super) fn plain(block: &Value) -> Option<&str> {
    text(block).filter(|_| block["annotations"].is_null() && block["_meta"].is_null())
}

pub(super) fn is_empty(block: &Value) -> bool {
    plain(block) == Some("")
}

pub(super) fn append(content: &mut Vec<Value>, block: &Value) {
    match (plain(block), content.last_mut().filter(|last| plain(last).is_some())) {
        (Some(""), _) => {}
        (Some(more), Some(Value::Object(last))) => {
            last.retain(|key, _| key == "type" || key == "text");
            if let Some(Value::String(text)) = last.get_mut("text") {
                text.push_str(more);
            }
        }
        (Some(more), _) => content.push(json!({"type": "text", "text": more})),
        (None, _) => content.push(block.clone()),
    }
}

/// The text blocks of `content`, joined with nothing between them.
pub fn text_of(content: &[Value]) -> String {
    content.iter().filter_map(text).collect()
}
