//! `acp`: an ACP v1 agent on stdio whose sessions live in the running runtime, and so outlive the editor.

mod bridge;
mod host;
mod v1;
mod view;

use anyhow::Result;

use super::connect::{self, Listen, Running};
use super::{Exit, input};

#[derive(clap::Args)]
pub struct Args {
    /// An engine of the running runtime
    engine: String,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    let host = host::Host::new(args.runtime.connect(Listen::RunStates).await?, args.engine);
    let serving = async {
        // An editor that was killed could not clear up after itself.
        host.stop_idle_agents().await?;
        let bridge = bridge::Bridge::new(host.clone());
        host.start().await?;
        bridge.serve().await
    };
    let outcome = tokio::select! {
        outcome = serving => outcome,
        signalled = input::termination() => Ok(signalled?),
    };
    let _ = tokio::time::timeout(connect::GRACE, host.stop_idle_agents()).await;
    outcome.map(|()| Exit::Done)
}
