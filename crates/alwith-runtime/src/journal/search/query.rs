//! Finds the conversations that have all of some typed words. FTS5 is given checksums only, so nothing that is typed
//! can be query syntax.

use alwith_api::{ResponseError, SearchMatch};
use anyhow::Result;
use rusqlite::{Connection, params};

use super::passages::{self, Passage};
use super::snippet::{Hit, snippet};
use super::words::{Terms, Word, words};
use crate::core::invalid;
use crate::core::state::ConversationKey;
use crate::journal::rows;

const LONGEST_TEXT: usize = 1024;
const MOST_PHRASES: usize = 32;

/// How many of a phrase's passages are listed beforehand. One that has more is so common that asking for each
/// conversation soon fills a page.
const MOST_LISTED: usize = 20_000;

/// What was typed between two spaces, such as `main.rs` or 数据库. Its words must follow each other.
struct Phrase {
    words: Vec<Word>,
    terms: String,
}

/// The `text` of `conversations`.
pub struct Search {
    phrases: Vec<Phrase>,
}

impl Search {
    pub fn parse(text: &str) -> Result<Self, ResponseError> {
        let refuse = |cause: String| Err(invalid(format!("bad params for conversations: text: {cause}")));
        if text.len() > LONGEST_TEXT {
            return refuse(format!("too long: it has {} bytes, and may have {LONGEST_TEXT}", text.len()));
        }
        // Chinese and Japanese put no space after their punctuation.
        let typed = text.split(|char: char| char.is_whitespace() || matches!(char, '，' | '、' | '。' | '；'));
        let phrase = |words: Vec<Word>| Phrase { terms: Terms::of_phrase(&words).text, words };
        let phrases = Vec::from_iter(typed.map(words).filter(|words| !words.is_empty()).map(phrase));
        match phrases.len() {
            0 => refuse("it has no word to search for; a word is made of letters or digits".into()),
            1..=MOST_PHRASES => Ok(Self { phrases }),
            count => refuse(format!("too long: it has {count} words, and may have {MOST_PHRASES}")),
        }
    }

    pub(in crate::journal) fn finder<'a>(&'a self, db: &'a Connection) -> Result<Finder<'a>> {
        let newest = "SELECT rowid FROM search_terms WHERE search_terms MATCH ? ORDER BY rowid DESC LIMIT ?";
        let list = |phrase: &Phrase| Ok(Listed(rows::column(db, newest, params![phrase.terms, MOST_LISTED])?));
        let listed = self.phrases.iter().map(list).collect::<Result<_>>()?;
        Ok(Finder { db, phrases: &self.phrases, listed })
    }
}

/// The ids of the newest passages that may have a phrase, newest first.
struct Listed(Vec<u64>);

impl Listed {
    /// Those of one conversation, unless the list was cut off before it had them all.
    fn of(&self, key: ConversationKey) -> Option<&[u64]> {
        let start = self.0.partition_point(|id| passages::conversation_of(*id) > key);
        let end = self.0.partition_point(|id| passages::conversation_of(*id) >= key);
        (end < MOST_LISTED).then(|| &self.0[start..end])
    }
}

/// A search in one state of the store.
pub struct Finder<'a> {
    db: &'a Connection,
    phrases: &'a [Phrase],
    listed: Vec<Listed>,
}

/// A passage, and where it has which phrases.
struct Place {
    passage: Passage,
    hits: Vec<Hit>,
}

impl Place {
    fn has(&self, phrase: usize) -> bool {
        self.hits.iter().any(|hit| hit.phrase == phrase)
    }
}

impl Finder<'_> {
    /// The best place in a conversation, if it has every phrase somewhere.
    pub fn find(&self, key: ConversationKey) -> Result<Option<SearchMatch>> {
        if self.listed.iter().any(|listed| listed.of(key).is_some_and(<[u64]>::is_empty)) {
            return Ok(None);
        }
        let candidates = (0..self.phrases.len()).map(|phrase| self.candidates(phrase, key));
        let candidates = candidates.collect::<Result<Vec<_>>>()?;
        let count = |place: &Place| (0..self.phrases.len()).filter(|phrase| place.has(*phrase)).count();
        let mut places = Vec::new();
        if self.phrases.len() > 1 {
            // FTS5 would look for a passage with all the terms far beyond this conversation's.
            let may_have_all = |id: &u64| candidates.iter().all(|ids| ids.binary_search_by(|it| id.cmp(it)).is_ok());
            let shared = Vec::from_iter(candidates[0].iter().copied().filter(may_have_all));
            places.extend(self.newest(&shared, |place| count(place) == self.phrases.len())?);
        }
        for (phrase, ids) in candidates.iter().enumerate() {
            if !places.iter().any(|place| place.has(phrase)) {
                let Some(place) = self.newest(ids, |place| place.has(phrase))? else { return Ok(None) };
                places.push(place);
            }
        }
        let best = places.into_iter().max_by_key(|place| (count(place), !place.passage.is_title()));
        Ok(best.map(|Place { passage, hits }| SearchMatch {
            snippet: snippet(&passage.text, &hits),
            turn_id: passage.origin.turn,
        }))
    }

    /// The passages of a conversation that may have a phrase, newest first.
    fn candidates(&self, phrase: usize, key: ConversationKey) -> Result<Vec<u64>> {
        if let Some(ids) = self.listed[phrase].of(key) {
            return Ok(ids.to_vec());
        }
        let select = "SELECT rowid FROM search_terms WHERE search_terms MATCH ? AND rowid BETWEEN ? AND ?";
        let range = passages::ids(key);
        let mut ids = rows::column(self.db, select, params![self.phrases[phrase].terms, range.start(), range.end()])?;
        ids.reverse();
        Ok(ids)
    }

    /// The first of these passages that is wanted. The title comes last, since a list shows it anyway.
    fn newest(&self, ids: &[u64], is_wanted: impl Fn(&Place) -> bool) -> Result<Option<Place>> {
        let mut title = None;
        for &id in ids {
            match passages::read(self.db, id)?.map(|passage| self.place(passage)).filter(&is_wanted) {
                Some(place) if place.passage.is_title() => title = Some(place),
                Some(place) => return Ok(Some(place)),
                None => {}
            }
        }
        Ok(title)
    }

    fn place(&self, passage: Passage) -> Place {
        let words = words(&passage.text);
        let mut hits = Vec::new();
        for (phrase, Phrase { words: wanted, .. }) in self.phrases.iter().enumerate() {
            for row in words.windows(wanted.len()) {
                if row.iter().zip(wanted).all(|(word, wanted)| word.folded == wanted.folded) {
                    hits.push(Hit { phrase, at: row[0].at.start..row[row.len() - 1].at.end });
                }
            }
        }
        hits.sort_by_key(|hit| hit.at.start);
        Place { passage, hits }
    }
}
