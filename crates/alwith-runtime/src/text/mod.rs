//! Plain text for people, which the command line and the ACP bridge both make.

mod content;
pub mod sanitize;

pub use self::content::{block_text, content_text};

/// Puts `by` spaces before each line.
pub fn indent(text: &str, by: usize) -> String {
    text.lines().map(|line| " ".repeat(by) + line).collect::<Vec<_>>().join("\n")
}
