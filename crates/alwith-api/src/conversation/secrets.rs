//! Gives a conversation's launch again when a restarted runtime has forgotten its secrets.

use std::sync::Mutex;

use serde_json::Value;
use tokio::task::AbortHandle;

use crate::client::lock;
use crate::{ClientEvent, ConversationOpenParams, ConversationParams, Launch, RuntimeClient, RuntimeEvent, WaitsFor};

pub(super) struct Secrets {
    mcp_servers: Option<Vec<Value>>,
    task: Mutex<Option<AbortHandle>>,
}

impl Secrets {
    pub fn new(mcp_servers: Option<Vec<Value>>) -> Self {
        Self { mcp_servers: mcp_servers.filter(|servers| !servers.is_empty()), task: Mutex::default() }
    }

    /// From now on gives this launch, in place of any former one. Without secrets there is nothing to listen for.
    pub fn keep(&self, client: &RuntimeClient, conversation_id: &str, launch: Option<Launch>) {
        self.end();
        let launch_has_some = launch.as_ref().is_some_and(|launch| launch.env.is_some() || launch.args.is_some());
        if launch_has_some || self.mcp_servers.is_some() {
            let giving = give(client.clone(), conversation_id.to_owned(), launch, self.mcp_servers.clone());
            *lock(&self.task) = Some(tokio::spawn(giving).abort_handle());
        }
    }

    fn end(&self) {
        if let Some(task) = lock(&self.task).take() {
            task.abort();
        }
    }
}

impl Drop for Secrets {
    fn drop(&mut self) {
        self.end();
    }
}

/// Ends with the conversation or the connection.
async fn give(client: RuntimeClient, id: String, launch: Option<Launch>, servers: Option<Vec<Value>>) -> Option<()> {
    let (_route, mut events) = client.route(&id);
    let get = || client.conversation_get(ConversationParams { conversation_id: id.clone(), owner: None });
    let mut info = client.repeat(get).await.ok()?;
    // Once for each time that it begins to wait, since what we have may not be what it lacks.
    let mut given = false;
    loop {
        let waits = info.waits_for == Some(WaitsFor::Launch);
        if waits && !given {
            let launch = launch.clone().map(|launch| Launch { cwd: Some(info.cwd.clone()), ..launch });
            let conversation_id = Some(id.clone());
            let params =
                ConversationOpenParams { conversation_id, launch, mcp_servers: servers.clone(), ..Default::default() };
            if let Ok(opened) = client.repeat(|| client.conversation_open(params.clone())).await {
                info = opened;
            }
        }
        given = info.waits_for == Some(WaitsFor::Launch);
        match events.recv().await? {
            ClientEvent::Runtime(RuntimeEvent::ConversationChanged { conversation, .. })
                if conversation.version >= info.version =>
            {
                info = *conversation;
            }
            ClientEvent::Runtime(RuntimeEvent::Lagged { .. }) => {
                info = client.repeat(get).await.ok()?;
                given = false;
            }
            ClientEvent::Runtime(RuntimeEvent::ConversationDeleted { .. }) => return None,
            _ => {}
        }
    }
}
