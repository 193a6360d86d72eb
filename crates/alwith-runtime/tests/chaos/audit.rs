//! Compares the clients with the journal, and the journal with the agents' own records.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use testkit::{parse, said};

use crate::link::Link;
use crate::round::{Promise, Round};
use crate::user::Life;

/// Begins the report of a frame that an agent wrote and the journal does not have in its place.
pub const FROM_AGENT: &str = "the frames from";

/// What an agent wrote down itself.
#[derive(Default)]
pub struct Record {
    /// The agent and the children that it reported.
    pub pids: Vec<u32>,
    sent: Vec<String>,
    got: Vec<String>,
}

impl Record {
    pub fn read(path: &Path) -> Self {
        let (mut record, bytes) = (Self::default(), fs::read(path).unwrap_or_default());
        // An agent that was killed may have left half an entry.
        for entry in String::from_utf8_lossy(&bytes).split_inclusive('\n').filter(|entry| entry.ends_with('\n')) {
            let entry = parse(entry);
            let line = entry["line"].as_str().unwrap();
            if record.pids.is_empty() {
                record.pids.push(entry["pid"].as_u64().unwrap() as u32);
            }
            if let Some((first, second)) = said(&parse(line)).and_then(|text| text.split_once(' '))
                && let (Ok(first), Ok(second)) = (first.parse::<u32>(), second.parse::<u32>())
            {
                record.pids.extend([first, second]);
            }
            if entry["direction"] == "in" { &mut record.sent } else { &mut record.got }.push(line.into());
        }
        record
    }
}

/// Requires `actual` to be `expected`, less at most `spare` lines at its end.
fn compare(round: &Round, promise: Promise, what: &str, expected: &[&str], actual: &[&str], spare: usize) {
    let same = expected.iter().zip(actual).take_while(|(expected, actual)| expected == actual).count();
    round.require(promise, same == actual.len() && expected.len() - same <= spare, || {
        let [expected, actual] = [expected, actual].map(|lines| lines.get(same).unwrap_or(&"the end"));
        format!("{what} differ at number {same}:\n  expected {expected:.300}\n  but found {actual:.300}")
    });
}

fn texts(lines: &[String]) -> Vec<&str> {
    lines.iter().map(String::as_str).collect()
}

/// Each client was given just what the journal holds, byte for byte.
pub fn clients<'a>(round: &Round, auditor: &Link, links: impl Iterator<Item = &'a Link<'a>>) {
    for link in links {
        let what = format!("the stored events and those of {}", link.name);
        compare(round, Promise::Stored, &what, &texts(&auditor.events), &texts(&link.events), 0);
        round.count("events compared with the journal", link.events.len());
    }
}

/// The journal holds just what each agent says it sent and got.
pub fn agents<'a>(round: &Round, auditor: &mut Link, lives: impl Iterator<Item = &'a Life>) {
    let mut events: HashMap<String, Vec<(Value, String)>> = HashMap::new();
    for text in std::mem::take(&mut auditor.events) {
        let event = parse(&text);
        events.entry(event["agentId"].as_str().unwrap_or_default().into()).or_default().push((event, text));
    }
    for life in lives {
        let (record, events) = (Record::read(&life.record), events.remove(&life.agent).unwrap_or_default());
        if !life.start["error"].is_null() {
            let ran = life.record.exists() || !events.is_empty();
            round.require(Promise::Once, !ran, || {
                format!("{} ran, though its start ended as {}", life.agent, life.start)
            });
            continue;
        }
        let exit = events.iter().position(|(event, _)| event["type"] == "exit");
        let last = exit.is_some_and(|exit| exit + 1 == events.len());
        round.require(Promise::Once, last, || format!("the events of {} do not end with its one exit", life.agent));
        // The runtime gives a reason when it was not the agent or its user that ended it.
        if let Some((event, text)) = exit.map(|exit| &events[exit]) {
            round.require(Promise::Once, event["reason"].is_null(), || format!("an agent was lost: {text}"));
        }
        frames(round, life, &record, &events);
        requests(round, life, &record);
        life.session.iter().for_each(|session| history(auditor, session, &events));
        round.count("agents", 1);
        round.count("frames compared with the agents' records", record.sent.len() + record.got.len());
    }
}

fn frames(round: &Round, Life { agent, cut_short, .. }: &Life, record: &Record, events: &[(Value, String)]) {
    let wire = |outbound: bool| {
        let events = events.iter().filter(|(event, _)| event["type"] == "wire" && event["outbound"] == outbound);
        Vec::from_iter(events.flat_map(|(event, _)| event["lines"].as_array().unwrap()).filter_map(Value::as_str))
    };
    // An agent records a frame before it writes it.
    let (what, spare) = (format!("{FROM_AGENT} {agent}"), usize::from(*cut_short));
    compare(round, Promise::Once, &what, &texts(&record.sent), &wire(false), spare);

    // The journal has a questionnaire's answer without its secret, and twice if a kill lost the first.
    let [stored, got] = [wire(true), texts(&record.got)]
        .map(|lines| Vec::from_iter(lines.into_iter().filter(|line| !line.contains(r#""action":"accept""#))));
    compare(round, Promise::Once, &format!("the frames to {agent}"), &stored, &got, spare);

    // An event holds the params of its frame as text, up to the field that follows them.
    let params = |text| str::split_once(text, r#""params":"#).map(|(_, rest)| rest);
    let written = wire(false).into_iter().filter_map(|line| params(line)?.strip_suffix('}'));
    let shown = events
        .iter()
        .filter(|(event, _)| event["type"] == "acpNotification" && !is_synthetic(event))
        .filter_map(|(_, text)| Some(params(text)?.rsplit_once(r#","sessionId":"#)?.0));
    let written = Vec::from_iter(written.filter(|params| params.contains(r#""sessionUpdate":"#)));
    compare(round, Promise::Verbatim, &format!("the updates of {agent}"), &written, &Vec::from_iter(shown), 0);
}

fn is_synthetic(event: &Value) -> bool {
    event["params"]["update"]["_meta"]["alwith"]["synthetic"] == true
}

/// Each request of the user reached the agent once, and each of the agent's got one answer.
fn requests(round: &Round, Life { agent, marks, cut_short, .. }: &Life, record: &Record) {
    for (mark, acted_on) in marks {
        let times = record.got.iter().filter(|line| line.contains(mark)).count();
        let fair = times == 1 || (times == 0 && !acted_on);
        round.require(Promise::Once, fair, || format!("{agent} got the request {mark} {times} times"));
    }
    let ids = |lines: &[String], is_call: bool| {
        let frames = lines.iter().map(|line| parse(line)).filter(|frame| frame["method"].is_string() == is_call);
        Vec::from_iter(frames.filter_map(|frame| frame["id"].as_u64()))
    };
    let (asked, answered) = (ids(&record.sent, true), ids(&record.got, false));
    let fair = asked == answered || (*cut_short && asked.starts_with(&answered));
    round.require(Promise::Once, fair, || format!("{agent} asked {asked:?} and was answered {answered:?}"));
    round.count("questions", asked.len());
}

/// The session's history has no holes, and holds each numbered event under its number.
fn history(auditor: &mut Link, session: &str, events: &[(Value, String)]) {
    let (mut entries, round) = (Vec::<Value>::new(), auditor.round);
    loop {
        let after = entries.last().map(|entry| &entry["sequence"]);
        let params = json!({"sessionId": session, "afterSequence": after, "includeAnswered": true});
        match auditor.call("sessionEvents", params)["result"].take() {
            Value::Array(page) if !page.is_empty() => entries.extend(page),
            _ => break,
        }
    }
    let whole = entries.iter().enumerate().all(|(number, entry)| entry["sequence"] == number);
    round.require(Promise::Once, whole, || format!("the history of {session} has a hole or a repeat"));
    let line = |sequence: &Value, frame: &Value| format!("{sequence} {} {}", frame["method"], frame["params"]);
    let from_agent = entries.iter().filter(|entry| entry["direction"] == "in");
    let stored =
        Vec::from_iter(from_agent.map(|entry| line(&entry["sequence"], &parse(entry["line"].as_str().unwrap()))));
    let numbered = events.iter().filter(|(event, _)| event["sequence"].is_u64());
    let seen = Vec::from_iter(numbered.map(|(event, _)| line(&event["sequence"], event)));
    compare(round, Promise::Stored, &format!("the events and history of {session}"), &texts(&seen), &texts(&stored), 0);
}
