//! Journal entries, kept in runs: neighbours that share a label share one row and one buffer.

use std::ops::Range;

use super::state::{AgentKey, ClientKey, ConversationKey};

/// An entry yields at most this many events, each with a position of its own.
pub const POSITIONS_PER_ENTRY: u64 = 4;

/// A run stops growing here, so that reading a page never costs much more than the page.
const RUN_BYTES: usize = 128 * 1024;

const ENTRY_HEADER: usize = 12;

/// Which of an entry's positions an event takes, in the order of delivery.
#[derive(Debug, Clone, Copy)]
pub enum Slot {
    /// The `wire` event.
    Wire,
    /// The `inbound` or `outbound` event.
    Line,
    /// Any other event, or a response.
    Main,
}

impl Slot {
    /// The position of this event of the entry at `index`.
    pub fn of(self, index: u64) -> u64 {
        index * POSITIONS_PER_ENTRY + self as u64
    }
}

/// What an entry is, which settles the events that it yields. The numbers are stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    /// An event other than a frame; the text is its JSON, and the name its type.
    #[default]
    Event = 0,
    /// A response to one client; the text is its JSON.
    Response = 1,
    /// A notification of the agent.
    Notification = 2,
    /// A request of the agent.
    Request = 3,
    /// The agent's answer to a request that the application wrote.
    Answer = 4,
    /// The agent's answer to a request that the runtime made.
    OwnAnswer = 5,
    /// A frame to the agent.
    Outbound = 6,
    /// A notification that the runtime adds on the agent's behalf.
    Synthetic = 7,
    /// A frame that the runtime makes up for readers of `inbound`.
    Local = 8,
    /// A request of the agent that is open again, because its answer was lost.
    Reopened = 9,
    /// A notification with which a woken agent repeats what the history already has.
    Replayed = 10,
}

impl Kind {
    /// The kind stored as `number`.
    pub fn from_number(number: u8) -> Option<Self> {
        use Kind::*;
        let all =
            [Event, Response, Notification, Request, Answer, OwnAnswer, Outbound, Synthetic, Local, Reopened, Replayed];
        all.into_iter().find(|kind| *kind as u8 == number)
    }
}

/// Why a run can be found without reading its session's history. The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// It begins a turn: it is a prompt, or in a replay the start of a user's message.
    Turn = 0,
    Options = 1,
    Mode = 2,
    Commands = 3,
}

impl Mark {
    /// The updates that describe a whole session, so that the last of each kind counts however old it is.
    pub const SETTINGS: [(Self, &str); 3] = [
        (Self::Options, "config_option_update"),
        (Self::Mode, "current_mode_update"),
        (Self::Commands, "available_commands_update"),
    ];

    /// The mark of an update of this kind, if it is a setting.
    pub fn of_setting(kind: &str) -> Option<Self> {
        Self::SETTINGS.into_iter().find_map(|(mark, setting)| (setting == kind).then_some(mark))
    }
}

/// What the entries of a run have in common.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Label<S> {
    /// What they are.
    pub kind: Kind,
    /// The agent's id.
    pub agent: S,
    /// The ACP method, or the event's type.
    pub name: S,
    /// The id of a request, or of the request that a response answers, as JSON text.
    pub request: Option<S>,
    /// The client that a response is for.
    pub client: ClientKey,
    /// The session that they belong to.
    pub session: Option<S>,
    /// That session's epoch.
    pub epoch: u64,
    /// Whether they are part of that session's numbered history.
    pub numbered: bool,
    /// Whether `sessionLifecycle` lists them.
    pub lifecycle: bool,
    /// Kept in an index of its own, and not read back with the run.
    pub mark: Option<Mark>,
    /// The agent that they come from or are about, or 0.
    pub agent_key: AgentKey,
    /// The conversation that they belong to, or 0.
    pub conversation: ConversationKey,
}

impl<S> Label<S> {
    fn map<'a, T>(&'a self, text: impl Fn(&'a S) -> T) -> Label<T> {
        Label {
            kind: self.kind,
            agent: text(&self.agent),
            name: text(&self.name),
            request: self.request.as_ref().map(&text),
            client: self.client,
            session: self.session.as_ref().map(&text),
            epoch: self.epoch,
            numbered: self.numbered,
            lifecycle: self.lifecycle,
            mark: self.mark,
            agent_key: self.agent_key,
            conversation: self.conversation,
        }
    }
}

/// Consecutive entries with one label.
#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    /// The index of its first entry; the journal's first is 1.
    pub first: u64,
    /// How many entries it has.
    pub count: u64,
    /// When it was recorded, in epoch milliseconds.
    pub at: u64,
    /// What they have in common.
    pub label: Label<String>,
    /// The session's next sequence when the run began.
    pub sequence: u64,
    /// The last record of the keeper of `label.agent_key` that it draws on.
    pub record: u64,
    /// For each entry: three little-endian u32 (length, start and end of its params), then its text.
    pub body: Vec<u8>,
}

/// One entry of a run.
#[derive(Debug, Clone, Copy)]
pub struct Entry<'a> {
    /// Its place in the journal.
    pub index: u64,
    /// Its number in the session's history.
    pub sequence: Option<u64>,
    /// The frame, event or response, in UTF-8.
    pub text: &'a [u8],
    /// The frame's params; empty if it has none.
    pub params: &'a [u8],
}

impl Run {
    /// The index after its last entry.
    pub fn end(&self) -> u64 {
        self.first + self.count
    }

    /// For a response: the id of its request.
    pub fn response_id(&self) -> Option<u64> {
        self.label.request.as_ref()?.parse().ok()
    }

    /// Adds an entry. `params` must be a slice of `text`.
    pub fn append(&mut self, text: &str, params: Option<&str>) {
        let span = params.map_or(0..0, |params| span(text, params));
        for word in [text.len(), span.start, span.end] {
            self.body.extend_from_slice(&(word as u32).to_le_bytes());
        }
        self.body.extend_from_slice(text.as_bytes());
        self.count += 1;
    }

    /// Its entries, in order.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut rest = &self.body[..];
        (0..self.count).map_while(move |offset| {
            let (header, after) = rest.split_first_chunk::<ENTRY_HEADER>()?;
            let (words, _) = header.as_chunks::<4>();
            let word = |at: usize| u32::from_le_bytes(words[at]) as usize;
            let text;
            (text, rest) = after.split_at_checked(word(0))?;
            let sequence = self.label.numbered.then_some(self.sequence + offset);
            Some(Entry { index: self.first + offset, sequence, text, params: text.get(word(1)..word(2))? })
        })
    }
}

/// The entries that wait for the next commit.
#[derive(Debug)]
pub struct Batch {
    /// The entries.
    pub runs: Vec<Run>,
    /// The index that the next entry gets.
    pub head: u64,
    /// The size of their text.
    pub bytes: usize,
}

/// An entry on its way into a batch.
#[derive(Debug, Default)]
pub struct NewEntry<'a> {
    /// What it is.
    pub label: Label<&'a str>,
    /// The session's next sequence.
    pub sequence: u64,
    /// The keeper's record that it comes from.
    pub record: u64,
    /// The frame, event or response.
    pub text: &'a str,
    /// The frame's params, which must be a slice of `text`.
    pub params: Option<&'a str>,
}

impl Batch {
    /// An empty batch that carries on at `head`.
    pub fn new(head: u64) -> Self {
        Self { runs: Vec::new(), head, bytes: 0 }
    }

    /// Adds an entry and gives its index.
    pub fn push(&mut self, now: u64, entry: NewEntry) -> u64 {
        let NewEntry { label, sequence, record, text, params } = entry;
        // A request keeps a row to itself, since its answer is noted there, and so does whatever has a mark.
        let stands_alone = label.request.is_some() || label.mark.is_some();
        let joins = |run: &Run| {
            run.body.len() + text.len() < RUN_BYTES && !stands_alone && run.label.map(String::as_str) == label
        };
        if !self.runs.last().is_some_and(joins) {
            let label = label.map(|text| (*text).to_owned());
            let body = Vec::with_capacity(ENTRY_HEADER + text.len());
            self.runs.push(Run { first: self.head, count: 0, at: now, label, sequence, record, body });
        }
        let run = self.runs.last_mut().expect("a run was just added");
        run.append(text, params);
        run.record = record;
        self.bytes += text.len();
        self.head += 1;
        self.head - 1
    }
}

fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
