//! Reads the first line of the runtime that the first argument names, with the protocol types alone.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use alwith_api::RuntimeEvent;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let binary = std::env::args().nth(1).ok_or("name the runtime")?;
    let mut runtime = Command::new(binary).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(runtime.stdout.take().ok_or("no stdout")?).lines();
    if let RuntimeEvent::Ready { transport, .. } = serde_json::from_str(&lines.next().ok_or("no line")??)? {
        println!("ready on {transport}");
    }
    runtime.wait()?;
    Ok(())
}
