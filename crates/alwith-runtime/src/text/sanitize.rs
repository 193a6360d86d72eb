//! Makes an agent's text harmless to a terminal.

/// Drops colour and cursor sequences. Any other control character becomes U+FFFD, so that what it would have
/// hidden stays readable, and a sequence that is split over two chunks is no sequence.
pub fn text(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.find(is_unsafe) {
        safe += &rest[..at];
        rest = after_sequence(&rest[at..]).unwrap_or_else(|| {
            let mut chars = rest[at..].chars();
            if chars.next() != Some('\r') {
                safe.push(char::REPLACEMENT_CHARACTER);
            }
            chars.as_str()
        });
    }
    safe + rest
}

/// [`text`] that cannot pose as another line.
pub fn line(line: &str) -> String {
    text(line).replace(['\n', '\t'], " ")
}

/// One line of JSON, with the control characters that JSON may leave raw escaped too.
pub fn json(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    let mut safe = String::with_capacity(json.len());
    for char in json.chars() {
        match is_unsafe(char) {
            true => safe += &format!("\\u{:04x}", char as u32),
            false => safe.push(char),
        }
    }
    safe
}

/// Control characters, and those that reverse the direction of text.
fn is_unsafe(char: char) -> bool {
    char.is_control() && !matches!(char, '\n' | '\t')
        || matches!(char, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn after_sequence(text: &str) -> Option<&str> {
    let parameters = text.strip_prefix("\x1b[")?;
    parameters.trim_start_matches(|char| matches!(char, '0'..='?')).strip_prefix(|char| matches!(char, '@'..='~'))
}
