//! Reads any valid JSON, including what `serde_json` alone refuses.

use serde::de::DeserializeOwned;

use crate::replace_lone_surrogates;

/// `serde_json` stops at 128 levels.
const DEEPEST: usize = 120;

/// Parses JSON that an agent wrote, such as the `line` of a history entry. Half a surrogate pair becomes U+FFFD;
/// a number beyond `f64`, and whatever is nested too deep for `serde_json`, become `null`.
pub fn parse_json<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|error| match error.is_syntax() {
        true => serde_json::from_slice(&prune(replace_lone_surrogates(json).as_bytes())),
        false => Err(error),
    })
}

fn prune(mut json: &[u8]) -> Vec<u8> {
    let mut pruned = Vec::with_capacity(json.len());
    let mut depth = 0usize;
    while !json.is_empty() {
        let (token, rest) = json.split_at(token_length(json));
        json = rest;
        let kept: &[u8] = match token[0] {
            b'[' | b'{' => {
                depth += 1;
                if depth == DEEPEST + 1 {
                    pruned.extend(b"null");
                }
                token
            }
            b'0'..=b'9' | b'-' if overflows(token) => b"null",
            _ => token,
        };
        if depth <= DEEPEST {
            pruned.extend(kept);
        }
        if matches!(token[0], b']' | b'}') {
            depth = depth.saturating_sub(1);
        }
    }
    pruned
}

/// A string or a number is one token; any other byte is one by itself.
fn token_length(json: &[u8]) -> usize {
    match json[0] {
        b'"' => {
            let mut at = 1;
            while at < json.len() && json[at] != b'"' {
                at += if json[at] == b'\\' { 2 } else { 1 };
            }
            json.len().min(at + 1)
        }
        b'0'..=b'9' | b'-' => json.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count(),
        _ => 1,
    }
}

fn overflows(number: &[u8]) -> bool {
    String::from_utf8_lossy(number).parse().is_ok_and(f64::is_infinite)
}
