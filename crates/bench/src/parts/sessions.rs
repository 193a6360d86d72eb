//! What stored sessions cost the live ones: many that are unread, and a large one that is being deleted.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{COMPRESSION, ROUNDS, SETTLE, micros, millis};
use crate::agent::Load;
use crate::ours::{Runtime, SDK_EVENTS};
use crate::peers::Relay::Ours;
use crate::process::{clock, cpu};
use crate::report::Report;
use crate::socket::Socket;
use crate::tally;

const UNREAD_SESSIONS: usize = 10_000;
const DELETED_BYTES: usize = 200 << 20;

/// Leaves sessions that each had a turn which nobody has read, and whose agents have ended.
fn leave_unread(runtime: &Runtime) -> Result<()> {
    const PER_AGENT: usize = 100;
    let mut client = runtime.connect(&[])?;
    for _ in 0..UNREAD_SESSIONS / PER_AGENT {
        let prompt = client.start("old", Load::flood(0))?;
        let mut prompts = vec![prompt.clone()];
        for session in client.call_all("sessionNew", vec![json!({"agentId": "old", "cwd": "/"}); PER_AGENT - 1])? {
            prompts.push(json!({"agentId": "old", "sessionId": session["sessionId"], "prompt": prompt["prompt"]}));
        }
        client.call_all("prompt", prompts)?;
        client.call("stop", json!({"agentId": "old"}))?;
    }
    let states = client.call("runStates", Value::Null)?;
    let unread = states.as_array().into_iter().flatten().filter(|state| state["state"] == "done").count();
    ensure!(unread == UNREAD_SESSIONS, "{unread} sessions are unread");
    Ok(())
}

/// A client that does not listen to `runStates`, with an agent that answers in ten chunks.
struct Talker {
    client: Socket,
    prompt: Value,
    pids: Vec<u32>,
}

impl Talker {
    fn new(runtime: &Runtime) -> Result<Self> {
        let events: Vec<_> = SDK_EVENTS.iter().copied().filter(|event| *event != "runStates").collect();
        let mut client = runtime.connect(&events)?;
        let prompt = client.start("agent", Load::flood(10))?;
        Ok(Self { client, prompt, pids: runtime.pids()? })
    }

    /// The CPU time and the wall time of an average turn, in µs.
    fn cost_of_a_turn(&mut self) -> Result<(f64, f64)> {
        const TURNS: u32 = 500;
        let (cpu_before, began) = (cpu(&self.pids), clock());
        for _ in 0..TURNS {
            let result = self.client.call("prompt", self.prompt.clone())?;
            ensure!(result["stopReason"] == "end_turn", "a turn ended with {result}");
        }
        Ok((micros((cpu(&self.pids) - cpu_before) / TURNS), micros((clock() - began) / TURNS)))
    }
}

pub fn unread(report: &mut Report) -> Result<()> {
    let (empty, full) = (Runtime::start(&[])?, Runtime::start(&[])?);
    leave_unread(&full)?;
    sleep(SETTLE);
    let (mut alone, mut among) = (Talker::new(&empty)?, Talker::new(&full)?);
    for _ in 0..ROUNDS {
        let (cpu_alone, time_alone) = alone.cost_of_a_turn()?;
        let (cpu_among, time_among) = among.cost_of_a_turn()?;
        report.add("A turn with no other session, CPU µs", Ours, cpu_alone);
        report.add("A turn with no other session, µs", Ours, time_alone);
        report.add("With 10,000 unread sessions, times that CPU", Ours, cpu_among / cpu_alone);
        report.add("With 10,000 unread sessions, times that time", Ours, time_among / time_alone);
    }
    Ok(())
}

pub fn deletion(report: &mut Report) -> Result<()> {
    // The stream is stopped once the deletion is over, long before it would end.
    let stream = Load::paced(200, 120);
    let large = Load { bytes: 16 * 1024, is_noise: true, ..Load::flood(DELETED_BYTES / (16 * 1024)) };
    let margin = Duration::from_secs(1);
    for _ in 0..3 {
        let runtime = Runtime::start(&[])?;
        let mut owner = runtime.connect(&[])?;
        let prompt = owner.start("large", large)?;
        let oldest = json!({"sessionId": prompt["sessionId"], "limit": 1});
        owner.call("prompt", prompt.clone())?;
        owner.call("stop", json!({"agentId": "large"}))?;
        sleep(COMPRESSION);
        ensure!(owner.call("sessionEvents", oldest.clone())?[0]["sequence"] == 0, "retention has removed a part");

        let mut watcher = runtime.connect(SDK_EVENTS)?;
        let reader = std::thread::spawn(move || {
            tally::read_until(&mut watcher, stream, |event| event.starts_with(br#"{"type":"exit""#))
        });
        let streaming = owner.start("steady", stream)?;
        owner.ask("prompt", streaming)?;
        sleep(margin);
        let began = clock();
        owner.call("sessionDelete", json!({"sessionId": prompt["sessionId"]}))?;
        let time = clock() - began;
        ensure!(owner.call("sessionEvents", oldest)? == json!([]), "the session is still there");
        sleep(margin);
        owner.ask("stop", json!({"agentId": "steady"}))?;

        let got = reader.join().expect("the reader does not panic")?;
        let due = (margin + time).as_secs_f64() * stream.rate as f64;
        ensure!(got.frames as f64 > due, "only {} frames came, which do not span the deletion", got.frames);
        let longest = got.delays.into_iter().max().unwrap_or_default();
        report.add("Deleting a session of 200 MiB, ms", Ours, millis(time));
        report.add("Longest delay of another agent's stream meanwhile, ms", Ours, millis(longest));
    }
    Ok(())
}
