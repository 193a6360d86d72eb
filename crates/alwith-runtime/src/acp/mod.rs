//! The ACP bridge: an ACP v1 agent whose sessions live in the runtime, and so outlive the editor. It is a client of the
//! runtime like any other. "The editor" is whichever ACP client it serves, on stdio or on a WebSocket.

mod bridge;
mod editor;
mod host;
mod requests;
mod v1;
mod view;

use alwith_api::RuntimeClient;
use anyhow::Result;

pub use self::editor::Editor;
use crate::calls;

/// Starts an agent of `engine` and serves `editor`, until that leaves or `stop` resolves. Then it clears up.
///
/// Without a `cwd`, the agent's process starts in the runtime's working directory.
pub async fn serve(
    client: RuntimeClient,
    engine: String,
    cwd: Option<String>,
    editor: &mut Editor,
    stop: impl Future<Output = std::io::Result<()>>,
) -> Result<()> {
    let host = host::Host::new(client, engine);
    let serving = async {
        host.client.subscribe(Some(&["acpNotification", "requestSettled", "runStates"])).await?;
        // An editor that was killed could not clear up after itself.
        host.stop_idle_agents().await?;
        let bridge = bridge::Bridge::new(host.clone(), editor);
        host.start(cwd).await?;
        bridge.serve().await
    };
    let outcome = tokio::select! {
        outcome = serving => outcome,
        stopped = stop => Ok(stopped?),
    };
    let _ = tokio::time::timeout(calls::GRACE, host.stop_idle_agents()).await;
    outcome
}
