//! Cuts text into words, and words into the terms of the index. Stored passages are taken out of the index by these
//! rules, so a change to them needs a migration that empties it.

use std::collections::BTreeSet;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Only this many characters of a word count.
const LONGEST_WORD: usize = 128;

/// A run of letters and digits, or one character of a script that is written without spaces.
pub struct Word {
    /// Where it is in the text.
    pub at: Range<usize>,
    /// The same for all ways to write it: in any case, in full width, with accents or without.
    pub folded: String,
    /// Whether it and the word before it are neighbouring characters of such a script.
    ends_pair: bool,
}

/// Korean has spaces, but joins particles and compounds to its words.
fn is_unspaced(char: char) -> bool {
    matches!(char,
        '\u{0e00}'..='\u{0eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' // Thai, Lao, Burmese, Khmer
        | '\u{1100}'..='\u{11ff}' | '\u{ac00}'..='\u{d7ff}' // Hangul
        | '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' // Han and kana
        | '\u{ff66}'..='\u{ffdc}' // Kana and Hangul in half width
    )
}

/// Whether it belongs to the character before it. So do the later parts of a Hangul syllable that is spelled out, and
/// the voicing marks of half-width kana.
fn is_mark(char: char) -> bool {
    !char.is_ascii() && (is_combining_mark(char) || matches!(char, '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}'))
}

/// Where the words are, and whether each is of a script without spaces.
fn spans(text: &str) -> impl Iterator<Item = (Range<usize>, bool)> {
    let mut chars = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (start, first) = chars.find(|(_, char)| char.is_alphanumeric())?;
        let is_single = is_unspaced(first);
        let goes_on = |char: char| is_mark(char) || (!is_single && char.is_alphanumeric() && !is_unspaced(char));
        while chars.next_if(|(_, char)| goes_on(*char)).is_some() {}
        Some((start..chars.peek().map_or(text.len(), |(end, _)| *end), is_single))
    })
}

fn counted_part(word: &str) -> &str {
    word.char_indices().nth(LONGEST_WORD).map_or(word, |(end, _)| &word[..end])
}

fn fold(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_uppercase();
    }
    // Accents, and the selectors of a glyph's variant.
    let counts = |char: &char| !matches!(char, '\u{0300}'..='\u{036f}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..);
    // Only both conversions together bring ẞ, ß and ss to one form.
    word.nfkd().filter(counts).flat_map(char::to_lowercase).flat_map(char::to_uppercase).collect()
}

pub fn words(text: &str) -> Vec<Word> {
    let mut end_of_single = None;
    let word = |(at, is_single): (Range<usize>, bool)| {
        let ends_pair = is_single && end_of_single == Some(at.start);
        end_of_single = is_single.then_some(at.end);
        Word { folded: fold(counted_part(&text[at.clone()])), at, ends_pair }
    };
    spans(text).map(word).collect()
}

/// `text` on one line, without the parts of its words that do not count.
pub fn condense(text: &str) -> String {
    let mut short = String::new();
    let mut from = 0;
    for (at, _) in spans(text) {
        let end = at.start + counted_part(&text[at.clone()]).len();
        if end < at.end {
            short += &text[from..end];
            short.push('…');
            from = at.end;
        }
    }
    short += &text[from..];
    Vec::from_iter(short.split_whitespace()).join(" ")
}

/// A term is a checksum, since FTS5 keeps the starts of some terms as page keys even after a secure delete. Two words
/// may share a term, so a search checks the passages that it finds.
fn term(words: &[Word]) -> u32 {
    let mut checksum = crc32fast::Hasher::new();
    for word in words {
        checksum.update(word.folded.as_bytes());
    }
    checksum.finalize()
}

fn pairs(words: &[Word]) -> impl Iterator<Item = u32> {
    words.windows(2).filter(|pair| pair[1].ends_pair).map(term)
}

/// Terms as FTS5 takes them, both for a row and for a query that wants them all.
#[derive(Debug)]
pub struct Terms {
    pub text: String,
    pub count: usize,
}

impl Terms {
    fn new(terms: impl Iterator<Item = u32>) -> Self {
        let terms = Vec::from_iter(BTreeSet::from_iter(terms).iter().map(|term| format!("{term:08x}")));
        Self { text: terms.join(" "), count: terms.len() }
    }

    /// Those under which a passage is indexed.
    pub fn of_passage(text: &str) -> Self {
        let words = words(text);
        Self::new(words.chunks(1).map(term).chain(pairs(&words)))
    }

    /// Those that a passage must have to hold these words in a row. A pair is rarer than its characters.
    pub fn of_phrase(words: &[Word]) -> Self {
        let alone = words.chunk_by(|_, next| next.ends_pair).filter(|run| run.len() == 1);
        Self::new(alone.map(term).chain(pairs(words)))
    }
}
