//! Sending a turn, and waiting for its end.

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::Conversation;
use crate::{ConversationSendParams, ConversationTurnParams, ResponseError, TurnInfo};

/// A turn that is about to be sent. Awaiting it gives the turn once the runtime has stored it.
#[derive(Debug)]
#[must_use = "a turn is not sent until this is awaited"]
pub struct SendTurn {
    conversation: Conversation,
    params: ConversationSendParams,
}

impl SendTurn {
    pub(super) fn new(conversation: Conversation, params: ConversationSendParams) -> Self {
        Self { conversation, params }
    }

    /// Names the turn. Sending the same prompt under this id again gives the same turn, and runs nothing.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.params.id = Some(id.into());
        self
    }

    /// How long the turn may take, from when it is first in the queue.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.params.timeout_ms = Some(timeout.as_millis().try_into().unwrap_or(u64::MAX));
        self
    }

    /// ACP's `_meta` for the prompt.
    pub fn meta(mut self, meta: impl Into<Option<Value>>) -> Self {
        self.params.meta = meta.into();
        self
    }
}

impl IntoFuture for SendTurn {
    type Output = Result<TurnHandle, ResponseError>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { conversation, mut params } = self;
        // With an id, it is safe to send again.
        params.id.get_or_insert_with(|| uuid::Uuid::new_v4().to_string());
        Box::pin(async move {
            let client = &conversation.client;
            let sent = client.repeat(|| client.conversation_send(params.clone())).await?;
            Ok(conversation.turn(sent.turn_id))
        })
    }
}

/// One turn of a conversation. The turn runs whether or not anybody holds this.
#[derive(Debug, Clone)]
pub struct TurnHandle {
    conversation: Conversation,
    id: String,
}

impl TurnHandle {
    pub(super) fn new(conversation: Conversation, id: String) -> Self {
        Self { conversation, id }
    }

    /// What [`Conversation::turn`] takes.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Waits until the turn has ended. A turn that failed is a result too: see its `state` and `error`.
    pub async fn result(&self) -> Result<TurnInfo, ResponseError> {
        self.read(true).await
    }

    /// The turn as it is now.
    pub async fn info(&self) -> Result<TurnInfo, ResponseError> {
        self.read(false).await
    }

    async fn read(&self, wait: bool) -> Result<TurnInfo, ResponseError> {
        let conversation_id = self.conversation.id().to_owned();
        let params = ConversationTurnParams { conversation_id, turn_id: self.id.clone(), wait: Some(wait) };
        let client = &self.conversation.client;
        client.repeat(|| client.conversation_turn(params.clone())).await
    }
}
