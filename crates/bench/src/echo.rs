//! An ACP agent that streams the `answer` in a prompt's `_meta`, so that a part can choose its words. It adds a line
//! to each file that `edit` names there.

use std::fs::File;
use std::io::{BufRead, BufWriter, Write};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

const CHUNK_CHARS: usize = 40;

pub fn run(time_to_start: Duration) -> Result<()> {
    std::thread::sleep(time_to_start);
    let mut out = BufWriter::new(std::io::stdout().lock());
    for line in std::io::stdin().lock().lines() {
        let Value::Object(request) = serde_json::from_str(&line?)? else { continue };
        let (Some(id), Some(method), Some(params)) = (request.get("id"), request.get("method"), request.get("params"))
        else {
            continue;
        };
        let result = match method.as_str() {
            Some("initialize") => json!({"protocolVersion": 1, "agentCapabilities": {}}),
            Some("session/new") => json!({"sessionId": format!("s{:016x}", fastrand::u64(..))}),
            Some("session/prompt") => {
                for file in params["_meta"]["edit"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                    writeln!(File::options().append(true).open(file)?, "// edited")?;
                }
                let answer = Vec::from_iter(params["_meta"]["answer"].as_str().unwrap_or_default().chars());
                for chunk in answer.chunks(CHUNK_CHARS) {
                    let content = json!({"type": "text", "text": String::from_iter(chunk)});
                    let update = json!({"sessionUpdate": "agent_message_chunk", "content": content});
                    let params = json!({"sessionId": params["sessionId"], "update": update});
                    writeln!(out, "{}", json!({"jsonrpc": "2.0", "method": "session/update", "params": params}))?;
                }
                json!({"stopReason": "end_turn"})
            }
            _ => continue,
        };
        writeln!(out, "{}", json!({"jsonrpc": "2.0", "id": id, "result": result}))?;
        out.flush()?;
    }
    Ok(())
}
