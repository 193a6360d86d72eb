//! What an application can do to a conversation.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::secrets::Secrets;
use super::{FollowOptions, Follower, SendTurn, TurnHandle};
use crate::protocol::*;
use crate::{Call, Content, RuntimeClient};

/// A conversation that the runtime keeps. It claims nothing, and dropping it changes nothing in the runtime.
///
/// A method that gives a [`Call`] takes its optional params through [`Call::with`].
///
/// ```no_run
/// # use alwith_api::{Conversation, ConversationOpenParams, Launch, RuntimeClient};
/// # async fn first(client: RuntimeClient) -> Result<(), Box<dyn std::error::Error>> {
/// let launch = Some(Launch::new("claude").cwd("/project"));
/// let chat = Conversation::open(&client, ConversationOpenParams { launch, ..Default::default() }).await?;
/// let turn = chat.send("Fix the failing test").await?;
/// println!("{:?}", turn.result().await?.text);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Conversation {
    pub(super) client: RuntimeClient,
    id: Arc<str>,
    secrets: Arc<Secrets>,
}

/// The params `$kind` for this conversation, with the given fields.
macro_rules! params {
    ($self:ident, $kind:ident { $($field:ident $(: $value:expr)?),* }) => {{
        #[allow(clippy::needless_update)]
        let params = $kind { conversation_id: $self.id().to_owned(), $($field $(: $value)?,)* ..Default::default() };
        params
    }};
}
pub(super) use params;

impl Conversation {
    /// Finds a conversation by its id, its key or one of its sessions, or makes one. It starts no agent.
    ///
    /// The runtime stores no `launch.env`, `launch.args` or `mcp_servers`. While this value or a clone lives, it gives
    /// them again whenever a restarted runtime needs them.
    pub async fn open(client: &RuntimeClient, params: ConversationOpenParams) -> Result<Self, ResponseError> {
        Self::obtain(client, params, RuntimeClient::conversation_open).await
    }

    /// Makes a conversation of a session that only its agent holds, and waits for its history. `params` need the
    /// `session_id`, and a `launch` with that session's `cwd`; [`RuntimeClient::engine_sessions`] lists both.
    ///
    /// A session that the runtime has already gives its conversation. A failure leaves none behind.
    pub async fn import(client: &RuntimeClient, params: ConversationOpenParams) -> Result<Self, ResponseError> {
        Self::obtain(client, params, RuntimeClient::conversation_import).await
    }

    async fn obtain(
        client: &RuntimeClient,
        params: ConversationOpenParams,
        method: fn(&RuntimeClient, ConversationOpenParams) -> Call<ConversationOpenParams, ConversationInfo>,
    ) -> Result<Self, ResponseError> {
        client.hub().expect_conversations();
        let launch = params.launch.clone();
        let mcp_servers = params.mcp_servers.clone();
        let info = method(client, params).await?;
        let secrets = Secrets::new(mcp_servers);
        secrets.keep(client, &info.conversation_id, launch.filter(|launch| launch.engine == info.engine));
        Ok(Self { client: client.clone(), id: info.conversation_id.into(), secrets: Arc::new(secrets) })
    }

    /// Names it until it is deleted.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Asks the runtime how it stands.
    pub async fn info(&self) -> Result<ConversationInfo, ResponseError> {
        self.client.repeat(|| self.client.conversation_get(params!(self, ConversationParams {}))).await
    }

    /// Reads its last 50 turns, and follows it from there.
    pub async fn follow(&self) -> Result<Follower, ResponseError> {
        self.follow_with(FollowOptions::default()).await
    }

    /// [`follow`](Self::follow) with other options.
    pub async fn follow_with(&self, options: FollowOptions) -> Result<Follower, ResponseError> {
        Follower::begin(self.clone(), options).await
    }

    /// Reads the content block or raw output that the `uri` of a [deferred link](crate::is_deferred) stands for.
    pub fn fetch_content(&self, uri: impl Into<String>) -> Call<ConversationContentParams, Value> {
        self.client.conversation_content(params!(self, ConversationContentParams { uri: uri.into() }))
    }

    /// Puts a turn in the queue. Awaiting this gives the turn once the runtime has stored it.
    pub fn send(&self, prompt: impl Into<Content>) -> SendTurn {
        SendTurn::new(self.clone(), params!(self, ConversationSendParams { prompt: prompt.into().0 }))
    }

    /// A turn that was sent earlier, by any client.
    pub fn turn(&self, turn_id: impl Into<String>) -> TurnHandle {
        TurnHandle::new(self.clone(), turn_id.into())
    }

    /// The turns that have not gone to the agent, first in the queue first.
    pub async fn waiting(&self) -> Result<Vec<TurnInfo>, ResponseError> {
        let mut params = params!(self, ConversationTurnsParams { state: Some(TurnState::Waiting), limit: Some(1_000) });
        let mut turns = Vec::new();
        loop {
            let page = self.client.repeat(|| self.client.conversation_turns(params.clone())).await?;
            turns.extend(page.items);
            params.cursor = page.cursor;
            if params.cursor.is_none() {
                turns.reverse();
                return Ok(turns);
            }
        }
    }

    /// Takes back a waiting turn, and tells whether that was in time.
    pub fn withdraw(&self, turn_id: impl Into<String>) -> Call<ConversationWithdrawParams, bool> {
        self.client.conversation_withdraw(params!(self, ConversationWithdrawParams { turn_id: turn_id.into() }))
    }

    /// Replaces the prompt of a waiting turn.
    pub fn edit(&self, turn_id: impl Into<String>, prompt: impl Into<Content>) -> Call<ConversationEditParams, ()> {
        let prompt = prompt.into().0;
        self.client.conversation_edit(params!(self, ConversationEditParams { turn_id: turn_id.into(), prompt }))
    }

    /// Puts these waiting turns first, in this order.
    pub fn reorder(&self, turn_ids: impl IntoIterator<Item: Into<String>>) -> Call<ConversationReorderParams, ()> {
        let turn_ids = turn_ids.into_iter().map(Into::into).collect();
        self.client.conversation_reorder(params!(self, ConversationReorderParams { turn_ids }))
    }

    /// Cancels the running turn. Gives back the waiting ones in their order, each with its `prompt`.
    pub async fn cancel(&self) -> Result<Vec<TurnInfo>, ResponseError> {
        self.withdrawn_by(self.client.conversation_cancel(params!(self, ConversationParams {}))).await
    }

    /// Ends the agent, and gives back the waiting turns as [`cancel`](Self::cancel) does. The next turn starts another.
    pub async fn stop(&self) -> Result<Vec<TurnInfo>, ResponseError> {
        self.withdrawn_by(self.client.conversation_stop(params!(self, ConversationParams {}))).await
    }

    async fn withdrawn_by(&self, call: Call<ConversationParams, ()>) -> Result<Vec<TurnInfo>, ResponseError> {
        let waiting = self.waiting().await?;
        call.await?;
        let mut withdrawn = Vec::new();
        for turn in waiting {
            let turn = self.turn(turn.turn_id).info().await?;
            // It may have begun just before.
            if turn.state == TurnState::Withdrawn {
                withdrawn.push(turn);
            }
        }
        Ok(withdrawn)
    }

    /// Stops it, and erases it with all its history and its worktree. If that holds uncommitted work, it fails with
    /// [`Reason::UncommittedWork`] unless `force` is set.
    pub fn delete(&self) -> Call<ConversationDeleteParams, ()> {
        self.client.conversation_delete(params!(self, ConversationDeleteParams {}))
    }

    /// Starts its agent ahead of the next prompt, and waits until that is ready.
    pub fn wake(&self) -> Call<ConversationWakeParams, ()> {
        self.client.conversation_wake(params!(self, ConversationWakeParams { wait: Some(true) }))
    }

    /// Wakes it, and makes its agent this connection's, so that nobody else can act. Set `force` to take it from
    /// another owner. An owner also answers the agent's requests that are no questions.
    pub fn claim(&self) -> Call<ConversationClaimParams, AttachInfo> {
        self.client.conversation_claim(params!(self, ConversationClaimParams {}))
    }

    /// Answers a question with ACP's result. For a permission, the chosen `optionId` is enough.
    pub fn answer(&self, question_id: &str, response: impl Into<Value>) -> Call<ConversationAnswerParams, ()> {
        let question_id = question_id.to_owned();
        let response = response.into();
        self.client.conversation_answer(params!(self, ConversationAnswerParams { question_id, response }))
    }

    /// An open question with its `params`, which the conversation's own list leaves out if they are very large.
    pub fn question(&self, question_id: &str) -> Call<ConversationQuestionParams, QuestionInfo> {
        let question_id = question_id.to_owned();
        self.client.conversation_question(params!(self, ConversationQuestionParams { question_id }))
    }

    /// Logs its agent in, by one of `login.methods`.
    pub fn login(&self, method_id: impl Into<String>) -> Call<ConversationLoginParams, ()> {
        self.client.conversation_login(params!(self, ConversationLoginParams { method_id: method_id.into() }))
    }

    /// Sets an option, such as `model` or `mode`, now and for every later agent.
    pub fn set_option(&self, config_id: &str, value: impl Into<Value>) -> Call<ConversationOptionParams, ()> {
        let config_id = config_id.to_owned();
        self.client.conversation_set_option(params!(self, ConversationOptionParams { config_id, value: value.into() }))
    }

    /// Gives it a title that the agent's do not replace. `""` lets the agent choose again.
    pub fn set_title(&self, title: impl Into<String>) -> Call<ConversationUpdateParams, ()> {
        self.client.conversation_update(params!(self, ConversationUpdateParams { title: Some(title.into()) }))
    }

    /// Sets a label, or removes it.
    pub fn set_label(&self, name: &str, value: Option<&str>) -> Call<ConversationUpdateParams, ()> {
        let labels = Some([(name.to_owned(), value.map(str::to_owned))].into());
        self.client.conversation_update(params!(self, ConversationUpdateParams { labels }))
    }

    /// Replaces the rules that answer its permission requests. They also apply to the requests that are open.
    pub fn set_rules(&self, rules: impl IntoIterator<Item = Rule>) -> Call<ConversationUpdateParams, ()> {
        let rules = Some(rules.into_iter().collect());
        self.client.conversation_update(params!(self, ConversationUpdateParams { rules }))
    }

    /// Sets how long its agent may be without work before it is stopped: a `Duration`, or [`SleepAfter::Never`].
    pub fn set_sleep_after(&self, time: impl Into<SleepAfter>) -> Call<ConversationUpdateParams, ()> {
        self.client.conversation_update(params!(self, ConversationUpdateParams { sleep_after_ms: Some(time.into()) }))
    }

    /// Says that the user has seen its last answer.
    pub async fn mark_read(&self) -> Result<(), ResponseError> {
        match self.info().await?.session_id {
            Some(session_id) => self.client.mark_read(session_id).await,
            None => Ok(()),
        }
    }

    /// Goes on with another engine. The id and the history stay, and the next prompt brings a transcript.
    pub async fn switch(&self, launch: Launch) -> Result<(), ResponseError> {
        self.switch_with(|params| params.launch = Some(launch)).await
    }

    /// [`switch`](Self::switch) with any params. Without a `launch`, it goes on in a new session of the same engine.
    pub async fn switch_with(&self, edit: impl FnOnce(&mut ConversationSwitchParams)) -> Result<(), ResponseError> {
        let mut params = params!(self, ConversationSwitchParams {});
        edit(&mut params);
        let launch = params.launch.clone();
        self.client.conversation_switch(params).await?;
        if launch.is_some() {
            self.secrets.keep(&self.client, self.id(), launch);
        }
        Ok(())
    }
}

impl fmt::Debug for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Conversation").field(&self.id).finish()
    }
}
