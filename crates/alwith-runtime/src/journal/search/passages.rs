//! Passages as rows, each with its terms in FTS5.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use rusqlite::{Connection, OptionalExtension, params};

use super::words::{Terms, condense};
use crate::core::state::ConversationKey;
use crate::journal::rows;

/// A passage is removed in one step, which must be short.
const LONGEST: usize = 2048;

/// Where text has no space to be cut at, two passages share this much.
const OVERLAP: usize = 256;

/// The lower bits of an id count a conversation's passages. So FTS5 alone tells which conversations have a term.
const NUMBER_BITS: u32 = 24;

pub fn ids(key: ConversationKey) -> RangeInclusive<u64> {
    let first = key.0 << NUMBER_BITS;
    first..=first + (1 << NUMBER_BITS) - 1
}

pub fn conversation_of(id: u64) -> ConversationKey {
    ConversationKey(id >> NUMBER_BITS)
}

/// Where a passage is from. The default is the title.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    pub session: Option<String>,
    pub epoch: u64,
    pub sequence: u64,
    pub turn: Option<String>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Passage {
    pub origin: Origin,
    pub text: String,
}

impl Passage {
    /// The passages of a title or a message.
    pub fn cut(text: &str, origin: &Origin) -> Vec<Self> {
        let text = condense(text);
        let mut rest = text.as_str();
        let mut passages = Vec::new();
        while !rest.is_empty() {
            let most = rest.floor_char_boundary(LONGEST);
            let (end, next) = match rest[..most].rfind(' ') {
                _ if most == rest.len() => (most, most),
                Some(space) if space > LONGEST / 2 => (space, space + 1),
                _ => (most, rest.floor_char_boundary(most - OVERLAP)),
            };
            passages.push(Self { origin: origin.clone(), text: rest[..end].to_owned() });
            rest = &rest[next..];
        }
        passages
    }

    pub fn is_title(&self) -> bool {
        self.origin == Origin::default()
    }
}

/// A passage that is ready to be stored, with little left to do for the writer.
#[derive(Debug)]
pub struct NewPassage {
    pub conversation: ConversationKey,
    pub terms: Terms,
    origin: Origin,
    packed: Vec<u8>,
}

impl NewPassage {
    pub fn new(conversation: ConversationKey, Passage { origin, text }: Passage) -> Result<Self> {
        let packed = zstd::bulk::compress(text.as_bytes(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
        Ok(Self { conversation, terms: Terms::of_passage(&text), origin, packed })
    }

    pub fn insert(&self, db: &Connection) -> Result<()> {
        let ids = ids(self.conversation);
        let last = "SELECT id FROM search_passages WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT 1";
        let id = rows::column::<u64>(db, last, [ids.start(), ids.end()])?.pop().map_or(*ids.start(), |last| last + 1);
        ensure!(ids.contains(&id), "conversation {} has too much text", self.conversation.0);
        let Origin { session, epoch, sequence, turn } = &self.origin;
        let values = params![id, self.conversation.0, session, epoch, sequence, turn, self.packed];
        db.prepare_cached("INSERT INTO search_passages VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(values)?;
        let index = "INSERT INTO search_terms (rowid, terms) VALUES (?, ?)";
        db.prepare_cached(index)?.execute(params![id, self.terms.text])?;
        Ok(())
    }
}

/// A passage that is damaged has no text.
pub fn read(db: &Connection, id: u64) -> Result<Option<Passage>> {
    let mut select =
        db.prepare_cached("SELECT session, epoch, sequence, turn, text FROM search_passages WHERE id = ?")?;
    let row = select.query_row([id], |row| <(_, _, _, _, Vec<u8>)>::try_from(row)).optional()?;
    Ok(row.map(|(session, epoch, sequence, turn, packed)| {
        let text = String::from_utf8(zstd::bulk::decompress(&packed, LONGEST).unwrap_or_default());
        Passage { origin: Origin { session, epoch, sequence, turn }, text: text.unwrap_or_default() }
    }))
}

/// Removes a passage, and tells how many terms it had.
pub fn remove(db: &Connection, id: u64) -> Result<usize> {
    let Some(passage) = read(db, id)? else { return Ok(0) };
    let terms = Terms::of_passage(&passage.text);
    let unindex = "INSERT INTO search_terms (search_terms, rowid, terms) VALUES ('delete', ?, ?)";
    db.prepare_cached(unindex)?.execute(params![id, terms.text])?;
    db.prepare_cached("DELETE FROM search_passages WHERE id = ?")?.execute([id])?;
    Ok(terms.count)
}

/// Merges a little of the index. Each commit adds a segment to it, and every lookup has to ask them all.
pub fn merge(db: &Connection) -> Result<()> {
    db.prepare_cached("INSERT INTO search_terms (search_terms, rank) VALUES ('merge', 32)")?.execute([])?;
    Ok(())
}
