//! Runs a turn on the runtime that the first argument names.

use alwith_api::{ClientEvent, Launch, RuntimeClient, RuntimeEvent};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cwd = std::env::current_dir()?.to_string_lossy().into_owned();
    let mut command = tokio::process::Command::new(std::env::args().nth(1).ok_or("name the runtime")?);
    command.args(["--listen", "stdio://"]);
    let client = RuntimeClient::spawn(command).await?;
    client.start("chat", Launch::new("demo").cwd(&cwd)).await?;
    let session = client.session_new("chat", &cwd).await?;

    let mut words = String::new();
    let mut events = client.events();
    let mut turn = client.prompt("chat", &session.session_id, "你好");
    while let Some(event) = events.recv_during(&mut turn).await {
        match event {
            ClientEvent::Runtime(RuntimeEvent::AcpNotification { params, .. }) => {
                words += params["update"]["content"]["text"].as_str().unwrap_or_default();
            }
            ClientEvent::Runtime(RuntimeEvent::AcpAgentRequest { id, .. }) => {
                client
                    .acp_respond("chat", id, json!({"outcome": {"outcome": "selected", "optionId": "allow"}}))
                    .await?;
            }
            _ => {}
        }
    }
    println!("{}: {words}", turn.await?.stop_reason.unwrap_or_default());
    client.close(std::time::Duration::from_secs(60)).await;
    Ok(())
}
