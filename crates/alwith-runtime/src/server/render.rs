//! Renders entries as the events that one connection wants. A frame is stored once; `wire`, `inbound` and
//! `acpNotification` are three ways to show it.

use std::borrow::Cow;
use std::iter::once;

use super::subscription::Subscription;
use crate::core::entry::{Entry, Kind, Run, Slot};
use crate::core::to_json;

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
        _ if !subscription.follows(label) => &[],
        Kind::Notification => &["wire", "inbound", "acpNotification"],
        Kind::Request => &["wire", "inbound", "acpAgentRequest"],
        Kind::Answer | Kind::Replayed => &["wire", "inbound"],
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
    for entry in run.entries() {
        for form in forms.iter().filter(|form| form.slot.of(entry.index) > position) {
            out.extend_from_slice(form.before.as_bytes());
            match form.part {
                Part::Line => _ = serde_json::to_writer(&mut *out, form.text(entry)),
                _ => out.extend_from_slice(form.content(entry)),
            }
            form.end(entry, out);
        }
    }
}

/// The same bytes in pieces of about `size`, so that no connection needs a whole copy of a large frame.
pub fn render_in_pieces<'a>(
    run: &'a Run,
    position: u64,
    subscription: &Subscription,
    size: usize,
) -> impl Iterator<Item = Cow<'a, [u8]>> + use<'a> {
    let (forms, mut events) = (forms(run, subscription), Vec::new());
    for entry in run.entries() {
        for form in forms.iter().filter(|form| form.slot.of(entry.index) > position) {
            let quote = if matches!(form.part, Part::Line) { "\"" } else { "" };
            let (start, mut end) = (format!("{}{quote}", form.before).into_bytes(), Vec::from(quote));
            form.end(entry, &mut end);
            let middle: Box<dyn Iterator<Item = _> + Send> = match form.part {
                Part::Line => Box::new(escaped(form.text(entry), size)),
                _ => Box::new(form.content(entry).chunks(size).map(Cow::Borrowed)),
            };
            events.push(once(start.into()).chain(middle).chain(once(end.into())));
        }
    }
    events.into_iter().flatten()
}

/// The inside of `text` as a JSON string.
fn escaped(mut text: &str, size: usize) -> impl Iterator<Item = Cow<'_, [u8]>> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = text.split_at(text.ceil_char_boundary(size));
        let json = to_json(piece);
        (!piece.is_empty()).then(|| json.as_bytes()[1..json.len() - 1].to_vec().into())
    })
}

impl Form {
    fn content<'a>(&self, entry: Entry<'a>) -> &'a [u8] {
        match self.part {
            Part::Line => entry.text,
            Part::Params if entry.params.is_empty() => b"null",
            Part::Params => entry.params,
            Part::Fields => entry.text.strip_suffix(b"}").unwrap_or(entry.text),
        }
    }

    fn text<'a>(&self, entry: Entry<'a>) -> &'a str {
        std::str::from_utf8(self.content(entry)).unwrap_or_default()
    }

    fn end(&self, entry: Entry, out: &mut Vec<u8>) {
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
