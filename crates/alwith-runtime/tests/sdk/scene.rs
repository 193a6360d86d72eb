//! What the SDK's tests begin with.

use alwith_api::{ClientEvent, Events, Launch, PendingAgentRequest, RuntimeClient, RuntimeEvent};
use serde_json::{Value, json};
use testkit::{DEADLINE, Runtime, Sandbox, TOKEN};

/// Runs a test, which fails if it hangs.
pub fn run(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(2 * DEADLINE, test).await }).expect("the test ends in time");
}

pub async fn spawn(sandbox: &Sandbox) -> RuntimeClient {
    RuntimeClient::spawn(sandbox.runtime().command.into()).await.unwrap()
}

pub async fn connect(runtime: &Runtime) -> RuntimeClient {
    RuntimeClient::connect(runtime.url(), TOKEN).await.unwrap()
}

/// Starts the agent `a`, and gives a session of it.
pub async fn session(client: &RuntimeClient, launch: Launch) -> String {
    client.start("a", launch).await.unwrap();
    client.session_new("a", "/").await.unwrap().session_id
}

pub fn info() -> Value {
    json!({"name": "tests", "version": "1"})
}

pub fn allow() -> Value {
    json!({"outcome": {"outcome": "selected", "optionId": "allow"}})
}

/// The text of an update that is a chunk of the agent's message, or nothing.
pub fn chunk(params: &Value) -> &str {
    let update = &params["update"];
    update["content"]["text"].as_str().filter(|_| update["sessionUpdate"] == "agent_message_chunk").unwrap_or_default()
}

pub fn said(event: &ClientEvent) -> &str {
    match event {
        ClientEvent::Runtime(RuntimeEvent::AcpNotification { params, .. }) => chunk(params),
        _ => "",
    }
}

/// All that agents have said so far.
pub async fn heard(events: &mut Events) -> String {
    let mut text = String::new();
    while let Some(event) = events.recv_arrived().await {
        assert!(!matches!(event, ClientEvent::Gap { .. }), "{event:?}");
        text += said(&event);
    }
    text
}

/// Reads up to an agent's next request.
pub async fn question(events: &mut Events) -> PendingAgentRequest {
    loop {
        if let ClientEvent::Runtime(RuntimeEvent::AcpAgentRequest { id, method, params, position, .. }) =
            events.recv().await.unwrap()
        {
            return PendingAgentRequest { id, method, params, position };
        }
    }
}

/// What `flood N` and `drip N MS` say.
pub fn counted(count: usize) -> String {
    (0..count).map(|number| format!("{number} ")).collect()
}
