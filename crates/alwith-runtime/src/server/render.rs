//! Renders entries as the events that one connection wants. A frame is stored once; `wire`, `inbound` and
//! `acpNotification` are three ways to show it.

use std::collections::HashSet;

use crate::core::to_json;
use crate::entry::{Entry, Kind, Run, Slot};

/// The event types that a connection wants; `None` for all.
#[derive(Debug, Default)]
pub struct Subscription(Option<HashSet<String>>);

impl Subscription {
    pub fn new(events: Option<Vec<String>>) -> Self {
        Self(events.map(HashSet::from_iter))
    }

    pub fn wants(&self, event: &str) -> bool {
        self.0.as_ref().is_none_or(|events| events.contains(event))
    }
}

/// What an event shows of its entry.
#[derive(Clone, Copy)]
enum Part {
    /// The frame, as a JSON string.
    Line,
    /// The frame's params, as they are.
    Params,
    /// The entry itself, less its closing brace.
    Fields,
}

/// One event of each entry in a run: what is the same for all of them is rendered once.
struct Form {
    slot: Slot,
    before: String,
    part: Part,
    after: String,
    numbered: bool,
}

fn forms(run: &Run, subscription: &Subscription) -> Vec<Form> {
    let label = &run.label;
    let start =
        |event: &str, fields: &str| format!(r#"{{"type":"{event}","agentId":{},{fields}"#, to_json(&label.agent));
    let lines = |slot, before| Form { slot, before, part: Part::Line, after: "]".into(), numbered: false };
    let in_session = |slot, before, part| {
        let after = match (&label.session, label.numbered) {
            (Some(session), true) => format!(r#","sessionId":{},"epoch":{}"#, to_json(session), label.epoch),
            (Some(session), false) => format!(r#","sessionId":{}"#, to_json(session)),
            (None, _) => String::new(),
        };
        Form { slot, before, part, after, numbered: label.numbered }
    };
    let events: &[&str] = match label.kind {
        Kind::Notification => &["wire", "inbound", "acpNotification"],
        Kind::Request => &["wire", "inbound", "acpAgentRequest"],
        Kind::Answer => &["wire", "inbound"],
        Kind::OwnAnswer => &["wire"],
        Kind::Outbound => &["wire", "outbound"],
        Kind::Synthetic => &["acpNotification"],
        Kind::Local => &["inbound"],
        Kind::Reopened => &["inbound", "acpAgentRequest"],
        Kind::Event if !subscription.wants(&label.name) => &[],
        Kind::Event | Kind::Response => {
            return vec![Form {
                slot: Slot::Main,
                before: String::new(),
                part: Part::Fields,
                after: String::new(),
                numbered: false,
            }];
        }
    };
    let form = |event: &&str| match *event {
        "wire" => lines(Slot::Wire, start(event, &format!(r#""outbound":{},"lines":["#, label.kind == Kind::Outbound))),
        "inbound" => lines(Slot::Line, start(event, r#""lines":["#)),
        "outbound" => in_session(Slot::Line, start(event, r#""line":"#), Part::Line),
        _ => {
            let id = label.request.as_ref().map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
            in_session(
                Slot::Main,
                start(event, &format!(r#"{id}"method":{},"params":"#, to_json(&label.name))),
                Part::Params,
            )
        }
    };
    events.iter().filter(|event| subscription.wants(event)).map(form).collect()
}

/// Appends the wanted events of `run` that come after `position`, each on a line.
pub fn render(run: &Run, position: u64, subscription: &Subscription, out: &mut Vec<u8>) {
    let forms = forms(run, subscription);
    if forms.is_empty() {
        return;
    }
    let fixed: usize = forms.iter().map(|form| form.before.len() + form.after.len() + 48).sum();
    out.reserve(run.body.len() * forms.len() + fixed * run.count as usize);
    crate::memory::will_fill(out);
    for entry in run.entries() {
        forms.iter().filter(|form| form.slot.of(entry.index) > position).for_each(|form| form.fill(entry, out));
    }
}

impl Form {
    fn fill(&self, entry: Entry, out: &mut Vec<u8>) {
        out.extend_from_slice(self.before.as_bytes());
        match self.part {
            Part::Line => _ = serde_json::to_writer(&mut *out, std::str::from_utf8(entry.text).unwrap_or_default()),
            Part::Params if entry.params.is_empty() => out.extend_from_slice(b"null"),
            Part::Params => out.extend_from_slice(entry.params),
            Part::Fields => out.extend_from_slice(entry.text.strip_suffix(b"}").unwrap_or(entry.text)),
        }
        out.extend_from_slice(self.after.as_bytes());
        let mut digits = itoa::Buffer::new();
        if let Some(sequence) = entry.sequence.filter(|_| self.numbered) {
            out.extend_from_slice(br#","sequence":"#);
            out.extend_from_slice(digits.format(sequence).as_bytes());
        }
        out.extend_from_slice(br#","position":"#);
        out.extend_from_slice(digits.format(self.slot.of(entry.index)).as_bytes());
        out.extend_from_slice(b"}\n");
    }
}
