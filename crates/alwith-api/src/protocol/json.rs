//! JSON that JavaScript writes and Rust strings cannot hold.

use std::borrow::Cow;

/// Replaces each escaped half of a surrogate pair that stands alone with `\ufffd`, so that `json` can be parsed
/// into Rust strings. Agents write such halves when they cut text in the middle of an emoji.
#[doc(hidden)] // For the runtime; applications have `parse_json`.
pub fn replace_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| {
        let hex = json.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(hex, 16).ok()
    };
    let mut mended = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(found) = json.get(at..).and_then(|rest| rest.find('\\')) {
        at += found;
        at += match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => 12,
            Some(0xD800..=0xDFFF) => {
                mended.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    mended
}
