//! Asks the running runtime for one turn, and prints its result as JSON.
//!
//! Usage: `conversation ENGINE DIRECTORY`. Run it again, and it finds the same turn instead of running another.

use std::error::Error;
use std::time::Duration;

use alwith_api::{Conversation, ConversationOpenParams, Launch, Rule, RuleKind, RuntimeClient};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [engine, cwd] = &arguments[..] else { return Err("usage: conversation ENGINE DIRECTORY".into()) };

    let client = RuntimeClient::connect_local().await?;
    let params = ConversationOpenParams {
        key: Some("ticket-42".into()), // The same key opens the same conversation again.
        launch: Some(Launch::new(engine).cwd(cwd)),
        labels: Some([("user".into(), Some("u7".into()))].into()),
        rules: Some(vec![
            Rule::allow().kind(RuleKind::Edit).in_cwd(),
            Rule::allow().kind(RuleKind::Execute).command("npm test"),
        ]),
        ..Default::default()
    };
    let chat = Conversation::open(&client, params).await?;
    let turn = chat.send("Fix the failing test").id("message-1").timeout(Duration::from_secs(600)).await?;
    let result = turn.result().await?;
    println!("{}", serde_json::to_string(&result)?);

    // Any process gets the same result, at any later time.
    assert_eq!(chat.turn("message-1").result().await?, result);
    Ok(())
}
