//! Answers the requests that only read: from the journal, or from the table of processes.

use std::time::Duration;

use alwith_api::{AgentInfo, ConversationsParams, ResponseError};
use sysinfo::ProcessRefreshKind;
use tokio::sync::oneshot;

use super::{Server, ending};
use crate::core::state::{AgentKey, ConversationKey};
use crate::core::{Outcome, Query, to_json};
use crate::hub::Event;
use crate::journal::Search;
use crate::mutex::locked;

/// How long a search waits for the index to catch up, before it goes by what is there.
const INDEXING: Duration = Duration::from_secs(3);

impl Server {
    /// The result of a query; `None` for a turn that the caller wants to wait for.
    pub(super) async fn answer(&self, query: Query) -> Result<Option<String>, ResponseError> {
        let max_replay = self.limits.max_replay;
        let result = match query {
            Query::Events(params) => self.read(move |reader| reader.page(&params, false)).await,
            Query::Lifecycle(params) => self.read(move |reader| reader.page(&params, true)).await,
            Query::Replay(session) => self.read(move |reader| reader.replay(&session, max_replay)).await,
            Query::Sessions(params) => self.read(move |reader| reader.sessions(&params)).await,
            Query::Conversation(key, id) => self.read(move |reader| reader.conversation(key, &id)).await,
            Query::Named { name, only, otherwise } => {
                self.read(move |reader| reader.named(&name, only)?.ok_or(otherwise)).await
            }
            Query::Conversations(params, only) => self.list(params, only).await,
            Query::Turn(key, params) => return self.read(move |reader| reader.turn(key, &params)).await,
            Query::Turns(key, params) => self.read(move |reader| reader.turns(key, &params)).await,
            Query::History(key, params) => self.read(move |reader| reader.history(key, &params)).await,
            Query::Content(key, params) => self.read(move |reader| reader.content(key, &params)).await,
            Query::Stderr(key, params) => self.read(move |reader| reader.stderr(key, &params)).await,
            Query::Agents(agents) => self.measure(agents).await,
        };
        result.map(Some)
    }

    async fn list(&self, params: ConversationsParams, only: Option<ConversationKey>) -> Outcome {
        let search = params.text.as_deref().map(Search::parse).transpose()?;
        if search.is_some() {
            let (reply, indexed) = oneshot::channel();
            self.tell(Event::Search(reply)).await;
            let _ = tokio::time::timeout(INDEXING, indexed).await;
        }
        self.read(move |reader| reader.conversations(&params, only, search.as_ref())).await
    }

    async fn measure(&self, agents: Vec<(AgentKey, AgentInfo)>) -> Outcome {
        let keepers = self.keepers().await.unwrap_or_default();
        let table = self.processes.clone();
        let measure = move || {
            let mut table = locked(&table);
            table.refresh(ProcessRefreshKind::nothing().with_cpu().with_memory());
            let measured = agents.into_iter().map(|(agent, info)| {
                let (cpu, bytes) = keepers
                    .iter()
                    .find(|(key, _)| *key == agent)
                    .map(|(_, pid)| table.usage_below(*pid))
                    .unwrap_or_default();
                let tenths = |value: f64| (value * 10.0).round() / 10.0;
                AgentInfo { cpu: tenths(cpu), mem_mb: tenths(bytes as f64 / (1024.0 * 1024.0)), ..info }
            });
            to_json(&Vec::from_iter(measured))
        };
        tokio::task::spawn_blocking(measure).await.map_err(|_| ending())
    }
}
