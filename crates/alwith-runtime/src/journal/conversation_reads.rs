//! Reads of conversations and their turns.

use alwith_api::{
    ConversationInfo, ConversationPage, ConversationTurnParams, ConversationTurnsParams, ConversationsParams,
    ResponseError, TurnPage,
};
use anyhow::Result;
use rusqlite::{Connection, params};

use super::conversation_rows::{self, decode_turn};
use super::history::{END, PAGE_BYTES};
use super::{Reader, Search, rows, spoken};
use crate::conversations::no_turn;
use crate::conversations::rows::Conversation;
use crate::core::state::ConversationKey;
use crate::core::{Outcome, invalid, no_conversation, to_json, word};

const DEFAULT_PAGE: u64 = 50;
const LONGEST_PAGE: u64 = 1000;

/// The conversation that a client has named `id`, unless it is gone or going.
pub(super) fn existing(db: &Connection, key: ConversationKey, id: &str) -> Result<Conversation> {
    let conversation = conversation_rows::conversation(db, key)?.filter(|it| it.deleter.is_none());
    Ok(conversation.ok_or_else(|| no_conversation(id))?)
}

pub(super) fn bad_cursor(method: &str) -> ResponseError {
    invalid(format!("bad params for {method}: cursor: expected the cursor of an earlier page"))
}

/// Which part of a list to read: at most `limit` items whose number is below `before`.
struct Paging {
    /// Begins each cursor, so that one of another list is known.
    prefix: &'static str,
    before: u64,
    limit: usize,
}

impl Paging {
    fn new(
        method: &str,
        prefix: &'static str,
        cursor: &Option<String>,
        limit: Option<u64>,
    ) -> Result<Self, ResponseError> {
        let number = |cursor: &String| cursor.strip_prefix(prefix)?.parse().ok().filter(|number| *number <= END);
        let before = cursor.as_ref().map_or(Some(END), number).ok_or_else(|| bad_cursor(method))?;
        if limit == Some(0) {
            return Err(invalid(format!("bad params for {method}: limit: expected 1 or more")));
        }
        Ok(Self { prefix, before, limit: limit.unwrap_or(DEFAULT_PAGE).min(LONGEST_PAGE) as usize })
    }

    /// Takes a page from items that each come with their number and size, and gives the cursor of the next.
    fn take<T>(&self, found: impl Iterator<Item = Result<(T, u64, usize)>>) -> Result<(Vec<T>, Option<String>)> {
        let mut items = Vec::new();
        let mut bytes = 0;
        let mut last = 0;
        for next in found {
            if items.len() == self.limit || bytes >= PAGE_BYTES {
                return Ok((items, Some(format!("{}{last}", self.prefix))));
            }
            let (item, number, size) = next?;
            items.push(item);
            bytes += size;
            last = number;
        }
        Ok((items, None))
    }
}

impl Reader {
    /// The result of `conversationGet`.
    pub fn conversation(&self, key: ConversationKey, id: &str) -> Outcome {
        self.read(|db| Ok(to_json(&existing(db, key, id)?.info())))
    }

    /// The same for the conversation with this key of the application's, if there is one and it is `only`.
    pub fn named(&self, name: &str, only: Option<ConversationKey>) -> Result<Option<String>, ResponseError> {
        self.read(|db| {
            let key = conversation_rows::named(db, name)?.filter(|key| only.is_none_or(|only| only == *key));
            key.map(|key| Ok(to_json(&existing(db, key, name)?.info()))).transpose()
        })
    }

    /// The result of `conversations`, with none but `only`. `search` is what its `text` asks for.
    pub fn conversations(
        &self,
        params: &ConversationsParams,
        only: Option<ConversationKey>,
        search: Option<&Search>,
    ) -> Outcome {
        let paging = Paging::new("conversations", "before-", &params.cursor, params.limit)?;
        let labels = params.labels.clone().unwrap_or_default();
        let state = params.state.as_ref().map(word);
        // Each source is an index that is in the order of the list already.
        let (source, filter) = match (labels.is_empty(), &state) {
            (false, _) => (
                "conversation_labels first CROSS JOIN conversations ON key = first.conversation",
                "first.name = ?4 AND first.value = ?5 AND first.updated_at < ?1 AND (?2 IS NULL OR state = ?2) AND NOT EXISTS (
                   SELECT 1 FROM json_each(?3) wanted WHERE NOT EXISTS (
                     SELECT 1 FROM conversation_labels other
                     WHERE (other.name, other.value, other.updated_at) = (wanted.key, wanted.value, first.updated_at)))
                 ORDER BY first.updated_at DESC",
            ),
            (true, Some(_)) => ("conversations", "state = ?2 AND updated_at < ?1 ORDER BY updated_at DESC"),
            (true, None) => ("conversations", "updated_at < ?1 ORDER BY updated_at DESC"),
        };
        self.read(|db| {
            let (name, value) = rarest(db, &labels)?.unzip();
            let finder = search.map(|search| search.finder(db)).transpose()?;
            let mut select = db.prepare_cached(&format!("SELECT conversations.key FROM {source} WHERE {filter}"))?;
            let values = params![paging.before, state, to_json(&labels), name, value];
            let count = select.parameter_count();
            let item = |key| {
                if only.is_some_and(|only| only != key) {
                    return Ok(None);
                }
                let matched = finder.as_ref().map(|finder| finder.find(key)).transpose()?;
                if matched == Some(None) {
                    return Ok(None);
                }
                let conversation = existing(db, key, "")?;
                let size = rows::column(db, "SELECT length(row) FROM conversations WHERE key = ?", [key.0])?.pop();
                let info = ConversationInfo { matched: matched.flatten(), ..conversation.info() };
                Ok(Some((info, conversation.updated_at, size.unwrap_or_default())))
            };
            let found = select.query_and_then(&values[..count], |row| item(ConversationKey(row.get(0)?)))?;
            let found = found.filter_map(Result::transpose);
            let (items, cursor) = paging.take(found)?;
            Ok(to_json(&ConversationPage { items, cursor }))
        })
    }

    /// The result of `conversationTurn`; `None` if the caller is to wait for the turn's end.
    pub fn turn(&self, key: ConversationKey, params: &ConversationTurnParams) -> Result<Option<String>, ResponseError> {
        self.read(|db| {
            let conversation = existing(db, key, &params.conversation_id)?;
            let turn = conversation_rows::turn(db, key, &params.turn_id)?;
            let turn = turn.ok_or_else(|| no_turn(&params.conversation_id, &params.turn_id))?;
            if params.wait == Some(true) && !turn.state.has_ended() {
                return Ok(None);
            }
            let mut info = turn.info(&params.turn_id, true);
            let spoken = match &turn.span {
                Some(span) => spoken::in_turn(db, span, &conversation.sessions)?,
                None => Some(Default::default()),
            };
            if let Some((text, notices)) = spoken {
                info.text = Some(text);
                info.notices = notices;
            }
            Ok(Some(to_json(&info)))
        })
    }

    /// The result of `conversationTurns`.
    pub fn turns(&self, key: ConversationKey, params: &ConversationTurnsParams) -> Outcome {
        let paging = Paging::new("conversationTurns", "place-", &params.cursor, params.limit)?;
        // Said twice, so that SQLite sees that the small index of live turns has them all.
        let filter = match params.state {
            Some(state) if !state.has_ended() => "state IN ('waiting', 'running') AND state = ?3",
            _ => "(?3 IS NULL OR state = ?3)",
        };
        self.read(|db| {
            existing(db, key, &params.conversation_id)?;
            let mut select = db.prepare_cached(&format!(
                "SELECT id, place, row FROM turns WHERE conversation = ?1 AND place < ?2 AND {filter} ORDER BY place DESC"
            ))?;
            let found = select.query_and_then(params![key.0, paging.before, params.state.as_ref().map(word)], |row| {
                let text = rows::text(row, 2)?;
                Ok((decode_turn(&text).info(&rows::text(row, 0)?, true), row.get(1)?, text.len()))
            })?;
            let (items, cursor) = paging.take(found)?;
            Ok(to_json(&TurnPage { items, cursor }))
        })
    }
}

/// The label that the fewest conversations have, as far as a short look tells.
fn rarest<'a>(
    db: &Connection,
    labels: &'a std::collections::BTreeMap<String, String>,
) -> Result<Option<(&'a String, &'a String)>> {
    let count = "SELECT count(*) FROM (SELECT 1 FROM conversation_labels WHERE name = ? AND value = ? LIMIT 1000)";
    let mut counted = Vec::new();
    for (name, value) in labels {
        counted.push((rows::column::<u64>(db, count, [name, value])?, (name, value)));
    }
    Ok(counted.into_iter().min().map(|(_, label)| label))
}
