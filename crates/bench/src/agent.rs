//! The one ACP agent that every relay is measured with. It answers a prompt with chunks from a ready-made buffer.

use std::fs::File;
use std::io::{BufRead, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::process::clock;

/// What comes before a chunk's fields: the agent's process id, the chunk's number and when it was written.
pub const MARK: &[u8] = b"\"text\":\"#";
pub const FIELDS: [usize; 3] = [8, 8, 18];

/// What an agent sends in a turn.
#[derive(Clone, Copy)]
pub struct Load {
    pub frames: usize,
    /// Frames a second, each in a write of its own; 0 for all at once.
    pub rate: usize,
    /// The size of a frame.
    pub bytes: usize,
    /// Whether the text is random, so that compression leaves three quarters of it.
    pub is_noise: bool,
}

impl Load {
    pub const fn flood(frames: usize) -> Self {
        Self { frames, rate: 0, bytes: 200, is_noise: false }
    }

    pub const fn paced(rate: usize, seconds: usize) -> Self {
        Self { frames: rate * seconds, rate, bytes: 200, is_noise: false }
    }

    pub fn parse(arguments: &[String]) -> Result<Self> {
        let (frames, rate, bytes, is_noise) = match arguments {
            [frames, rate, bytes] => (frames, rate, bytes, false),
            [frames, rate, bytes, text] if text == "noise" => (frames, rate, bytes, true),
            _ => bail!("usage: bench agent FRAMES RATE BYTES [noise]"),
        };
        Ok(Self { frames: frames.parse()?, rate: rate.parse()?, bytes: bytes.parse()?, is_noise })
    }

    /// How many bytes of a chunk's text follow its fields.
    pub fn padding(self) -> usize {
        self.bytes + 1 - start_of_frame(0).len() - FIELDS[1] - FIELDS[2] - END.len()
    }

    pub fn arguments(self) -> Vec<String> {
        let mut arguments =
            vec!["agent".into(), self.frames.to_string(), self.rate.to_string(), self.bytes.to_string()];
        if self.is_noise {
            arguments.push("noise".into());
        }
        arguments
    }
}

const END: &str = "\"}}}}\n";

fn start_of_frame(pid: u32) -> String {
    format!(
        r##"{{"jsonrpc":"2.0","method":"session/update","params":{{"sessionId":"s{pid:08}","update":{{"sessionUpdate":"agent_message_chunk","content":{{"type":"text","text":"#{pid:08}"##
    )
}

pub fn run(load: Load) -> Result<()> {
    let pid = std::process::id();
    // Chunks go to the first session.
    let mut sessions =
        std::iter::once(format!("s{pid:08}")).chain((1_u64..).map(|number| format!("s{pid:08}-{number}")));
    let (start, mut padding) = (start_of_frame(pid), "x".repeat(load.padding()));
    let stamp_at = start.len() + FIELDS[1];
    let mut buffer = Vec::with_capacity(load.frames * (load.bytes + 1));
    for number in 0..load.frames {
        if load.is_noise {
            padding = std::iter::repeat_with(fastrand::alphanumeric).take(padding.len()).collect();
        }
        write!(buffer, "{start}{number:08}{:018}{padding}{END}", 0)?;
    }

    let mut out = File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    for line in std::io::stdin().lock().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let result = match request["method"].as_str() {
            Some("initialize") => json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": true}}),
            Some("session/load") => json!({}),
            Some("session/new") => json!({"sessionId": sessions.next()}),
            Some("session/prompt") if load.rate == 0 => {
                out.write_all(&buffer)?;
                json!({"stopReason": "end_turn"})
            }
            Some("session/prompt") => {
                // Agents that are prompted together would otherwise write together, and share commits unfairly.
                let period = Duration::from_secs(1) / load.rate as u32;
                let began = clock() + period.mul_f64((f64::from(pid) * 0.618).fract());
                for (number, frame) in buffer.chunks_mut(load.bytes + 1).enumerate() {
                    std::thread::sleep((began + period * number as u32).saturating_sub(clock()));
                    write!(&mut frame[stamp_at..], "{:018}", clock().as_nanos())?;
                    out.write_all(frame)?;
                }
                json!({"stopReason": "end_turn"})
            }
            _ => continue,
        };
        out.write_all(format!("{}\n", json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).as_bytes())?;
    }
    Ok(())
}
