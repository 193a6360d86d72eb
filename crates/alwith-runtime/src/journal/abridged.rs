//! JSON with its long strings cut short, so that its shape can be read without going through megabytes of base64.

use std::ops::Range;

/// In bytes: a string keeps at least this much of its start.
pub const KEPT: usize = 16 * 1024;

pub struct Abridged {
    pub text: String,
    /// For each cut: where it is in `text`, and how many bytes it and those before it have removed.
    cuts: Vec<(usize, usize)>,
}

impl Abridged {
    /// Only stretches without an escape are cut, so valid JSON stays valid.
    pub fn of(json: &str) -> Self {
        let (mut text, mut cuts) = (String::new(), Vec::new());
        let (mut at, mut copied, mut in_string) = (0, 0, false);
        while let Some(length) = json.as_bytes().get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
            let end = at + length;
            if in_string && let Some(cut) = (at + KEPT..end).find(|cut| json.is_char_boundary(*cut)) {
                text += &json[copied..cut];
                cuts.push((text.len(), end - text.len()));
                copied = end;
            }
            let is_quote = json.as_bytes()[end] == b'"';
            in_string ^= is_quote;
            at = end + if is_quote { 1 } else { 2 };
        }
        Self { text: text + &json[copied..], cuts }
    }

    /// Where `value`, which must be a slice of `text`, lies in the whole JSON.
    pub fn range_of(&self, value: &str) -> Range<usize> {
        let start = value.as_ptr().addr() - self.text.as_ptr().addr();
        let in_whole = |offset: usize| {
            let before = &self.cuts[..self.cuts.partition_point(|(at, _)| *at < offset)];
            offset + before.last().map_or(0, |(_, removed)| *removed)
        };
        in_whole(start)..in_whole(start + value.len())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use serde_json::value::RawValue;

    use super::*;

    #[test]
    fn every_value_is_found_again_in_the_whole() {
        let long = |piece: &str| piece.repeat(3 * KEPT);
        let escaped = format!("{}\"\u{1}{}\\", long("a"), long("b"));
        let values = [json!({"data": long("A")}), json!(long("汉")), json!(vec![1; KEPT]), json!(escaped), json!("")];
        let whole = json!(values).to_string();
        let abridged = Abridged::of(&whole);
        assert!(abridged.text.len() < 7 * KEPT);
        let found: Vec<&RawValue> = serde_json::from_str(&abridged.text).unwrap();
        let found = Vec::from_iter(found.iter().map(|value| &whole[abridged.range_of(value.get())]));
        assert!(found == values.map(|value| value.to_string()));
    }
}
