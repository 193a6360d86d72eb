//! Cuts the part of a passage that shows best why it was found.

use std::collections::BTreeSet;
use std::ops::Range;

/// A snippet has about this many characters, and this many of them precede its first hit.
const LENGTH: usize = 160;
const LEAD: usize = 30;

/// Where a passage has one of the phrases of a search.
pub struct Hit {
    pub phrase: usize,
    pub at: Range<usize>,
}

/// `hits` are in the order of the text.
pub fn snippet(text: &str, hits: &[Hit]) -> String {
    if text.chars().count() <= LENGTH {
        return text.to_owned();
    }
    let windows = (0..hits.len()).rev().map(|first| {
        let at = &hits[first].at;
        let end = text[at.start..].char_indices().nth(LENGTH - LEAD).map_or(text.len(), |(end, _)| at.start + end);
        let end = end.max(at.end);
        let shown = Vec::from_iter(hits[first..].iter().take_while(|hit| hit.at.end <= end));
        let phrases = BTreeSet::from_iter(shown.iter().map(|hit| hit.phrase));
        (phrases.len(), at.start..shown.iter().map(|hit| hit.at.end).fold(at.end, usize::max), end)
    });
    let Some((_, shown, mut end)) = windows.max_by_key(|(phrases, ..)| *phrases) else { return String::new() };
    let mut start = text[..shown.start].char_indices().nth_back(LEAD).map_or(0, |(start, _)| start);
    // No word is cut in two if there is a space to cut at.
    if start > 0 {
        start += text[start..shown.start].find(' ').map_or(0, |space| space + 1);
    }
    if end < text.len() {
        end = text[shown.end..end].rfind(' ').map_or(end, |space| shown.end + space);
    }
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", mark(start > 0), &text[start..end], mark(end < text.len()))
}
