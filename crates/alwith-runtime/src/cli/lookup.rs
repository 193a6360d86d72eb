//! Finds the conversation or the session that a user has named.

use alwith_api::{
    Conversation, ConversationInfo, ConversationOpenParams, ConversationParams, ConversationsParams, ResponseError,
    RuntimeClient, StoredSession,
};
use anyhow::{Result, bail};

use super::Exit;
use crate::calls::sessions;

/// A mistyped key must not pass for the start of some session's id, least of all in `rm`.
const SHORTEST_SESSION_PREFIX: usize = 8;

/// The most conversations that the runtime lists at once.
pub const LARGEST_PAGE: usize = 1_000;

/// What a name stands for, in the commands that can also be about one session.
pub enum Named {
    Session(Box<StoredSession>),
    Conversation(Box<ConversationInfo>),
}

/// Every conversation that `params` pick, newest first.
pub async fn conversations(client: &RuntimeClient, mut params: ConversationsParams) -> Result<Vec<ConversationInfo>> {
    let mut found = Vec::new();
    params.limit = Some(LARGEST_PAGE as u64);
    loop {
        let page = match client.conversations(params.clone()).await {
            // A runtime of the first release, which may still be running after an upgrade, has none.
            Err(error) if error.code == ResponseError::UNKNOWN_METHOD => return Ok(found),
            page => page?,
        };
        found.extend(page.items);
        params.cursor = page.cursor;
        if params.cursor.is_none() {
            return Ok(found);
        }
    }
}

/// The conversation that has `name` as its id, its key or one of its sessions, or as the start of an id.
pub async fn conversation(client: &RuntimeClient, name: &str) -> Result<ConversationInfo> {
    if let Some(info) = by_id_or_key(client, name).await {
        return Ok(info);
    }
    if let Some(info) = by_session(client, name).await {
        return Ok(info);
    }
    let missing =
        || Exit::NotFound.because(format!("there is no conversation {name:?}; `alwith-runtime ps --all` lists them"));
    in_list(client, name).await?.ok_or_else(missing)
}

pub async fn by_session(client: &RuntimeClient, session_id: &str) -> Option<ConversationInfo> {
    // Without a launch, opening makes nothing.
    let params = ConversationOpenParams { session_id: Some(session_id.into()), ..Default::default() };
    client.conversation_open(params).await.ok()
}

/// [`conversation`], as a handle.
pub async fn open(client: &RuntimeClient, name: &str) -> Result<Conversation> {
    Ok(handle(client, &conversation(client, name).await?.conversation_id).await?)
}

pub async fn handle(client: &RuntimeClient, id: &str) -> Result<Conversation, ResponseError> {
    Conversation::open(client, ConversationOpenParams { conversation_id: Some(id.into()), ..Default::default() }).await
}

pub async fn info(client: &RuntimeClient, id: &str) -> Result<ConversationInfo, ResponseError> {
    client.conversation_get(ConversationParams { conversation_id: id.into(), ..Default::default() }).await
}

/// A session by its id or any start of that, or else a conversation.
pub async fn session_or_conversation(client: &RuntimeClient, name: &str) -> Result<Named> {
    if let Some(info) = by_id_or_key(client, name).await {
        return Ok(Named::Conversation(info.into()));
    }
    match find_session(client, name).await {
        Ok(session) => Ok(Named::Session(session.into())),
        Err(error) => Ok(Named::Conversation(in_list(client, name).await?.ok_or(error)?.into())),
    }
}

async fn by_id_or_key(client: &RuntimeClient, name: &str) -> Option<ConversationInfo> {
    if let Ok(info) = info(client, name).await {
        return Some(info);
    }
    client.conversation_open(ConversationOpenParams { key: Some(name.into()), ..Default::default() }).await.ok()
}

/// Looks through all conversations. That also finds a key or a session on a full disk, where nothing can be opened.
async fn in_list(client: &RuntimeClient, name: &str) -> Result<Option<ConversationInfo>> {
    let mut found = conversations(client, ConversationsParams::default()).await?;
    let is_named = |it: &ConversationInfo| {
        it.key.as_deref() == Some(name) || it.sessions.iter().any(|session| session.session_id == name)
    };
    if let Some(at) = found.iter().position(is_named) {
        return Ok(Some(found.swap_remove(at)));
    }
    // `c7` is the start of `c7-3fa2c1`, and never that of `c71-3fa2c1`.
    let id_start = if name.contains('-') { name.to_owned() } else { format!("{name}-") };
    found.retain(|it| {
        let has_session = it.sessions.iter().any(|session| session.session_id.starts_with(name));
        it.conversation_id.starts_with(&id_start) || has_session && name.len() >= SHORTEST_SESSION_PREFIX
    });
    match found.len() {
        0 | 1 => Ok(found.pop()),
        count => Err(Exit::NotFound.because(format!("{count} conversations begin with {name:?}; give more of the id"))),
    }
}

/// The session with this id, or the only one whose id begins so.
async fn find_session(client: &RuntimeClient, start: &str) -> Result<StoredSession> {
    let mut sessions = sessions(client).await?;
    let exact = sessions.iter().any(|session| session.session_id == start);
    sessions.retain(|session| match exact || start.is_empty() {
        true => session.session_id == start,
        false => session.session_id.starts_with(start),
    });
    match sessions.len() {
        1 => Ok(sessions.remove(0)),
        0 => bail!("there is no session or conversation {start:?}; `alwith-runtime ps --all` lists them"),
        count => bail!("{count} sessions begin with {start:?}; give more of the id"),
    }
}
