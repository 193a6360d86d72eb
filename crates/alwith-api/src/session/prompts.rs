//! Shows the user's message at once, and matches it with the agent's copy.

use serde_json::Value;

use super::content::is_empty;
use super::fold::Fold;
use super::{Body, Echo, Item, Kind, LocalPrompt, Message, Session, State, text_of};

impl Session {
    pub(super) fn find_added(&self, local_id: &str) -> Option<usize> {
        self.items.iter().rposition(|item| item.local().is_some_and(|local| local.id == local_id))
    }

    pub(super) fn withdraw(&mut self, local_id: &str) {
        let Some(prompt) = self.find_added(local_id).filter(|&prompt| self.items[prompt].is_pending()) else { return };
        if self.unanswered_prompt() == Some(prompt) && self.open_turn().is_some() && self.state == State::Idle {
            self.turn_records.pop();
        }
        self.discard(prompt);
    }

    fn discard(&mut self, prompt: usize) {
        self.turn_usage.remove(&self.items[prompt].id);
        self.items.remove(prompt);
    }

    /// Replaces prompts whose ids may change, and files their usage under the new ones.
    fn rewrite(&mut self, changes: Vec<(usize, Item)>) {
        for (position, _) in &changes {
            self.turn_usage.remove(&self.items[*position].id);
        }
        for (_, next) in &changes {
            if let Some(usage) = next.turn.and_then(|turn| self.turn_records.get(turn)?.usage.clone()) {
                self.turn_usage.insert(next.id.clone(), usage);
            }
        }
        self.items.replace(changes);
    }

    fn begins(&self, prompt: usize, content: &[Value]) -> bool {
        self.items[prompt].text().starts_with(&text_of(content))
    }

    /// Whether this is a v1 agent's own echo of a prompt that the runtime has echoed for it.
    pub(super) fn repeats_synthetic(&mut self, id: Option<&str>, content: &[Value]) -> bool {
        let Some(prompt) = self.synthetic_prompt() else { return false };
        let open = self.open_turn().is_some();
        let repeats = (open && !self.has_output()) || self.begins(prompt, content);
        let Some(record) = self.turn_records.last_mut() else { return false };
        if let Some(echo_id) = &record.echo_id {
            return echo_id == id.unwrap_or_default() && (id.is_some() || open);
        }
        // An empty frame could begin any message, so the next one decides.
        if content.iter().all(is_empty) {
            return true;
        }
        record.echo_id = repeats.then(|| id.unwrap_or_default().to_owned());
        repeats
    }

    fn receipt(&self, prompt: usize) -> Option<&str> {
        self.items[prompt].local()?.message_id.as_deref()
    }

    /// The pending prompts that a message could be the copy of, for all that their receipts say.
    fn candidates(&self, named: bool) -> impl Iterator<Item = usize> {
        self.items.pending().filter(move |&prompt| !self.restoring && (!named || self.receipt(prompt).is_none()))
    }

    fn is_awaited(&self, prompt: usize) -> bool {
        self.items[prompt].turn.is_none_or(|turn| self.turn_records.get(turn).is_some_and(|it| it.ended_at.is_none()))
    }

    /// The pending prompt that a new message from the agent is the copy of.
    pub(super) fn match_for(&self, id: Option<&str>, content: &[Value]) -> Option<usize> {
        let candidates = || self.candidates(id.is_some());
        (self.items.pending().find(|&prompt| id.is_some() && self.receipt(prompt) == id))
            .or_else(|| candidates().find(|&prompt| self.is_awaited(prompt)))
            // A prompt whose turn went by without an echo is not the match for whatever comes next.
            .or_else(|| candidates().find(|&it| Some(it) == self.current_prompt() && self.begins(it, content)))
    }
}

impl Fold<'_> {
    pub fn add(&mut self, content: Vec<Value>, id: &str, message_id: Option<String>) {
        if self.session.items.position(Kind::User, id).is_some() {
            return;
        }
        let local = LocalPrompt { id: id.to_owned(), content: content.clone(), message_id, shown: true };
        let body = Body::User(Message { content, echo: Some(Echo::Pending), local: Some(local) });
        let at = self.next_time();
        self.session.items.push(Item {
            id: id.to_owned(),
            at,
            replayed: false,
            meta: None,
            turn: None,
            former_id: None,
            updated_in: None,
            body,
        });
        self.advance_queue();
    }

    /// Lets the agent's message take the place of a pending prompt.
    pub fn adopt(&mut self, prompt: usize, id: Option<&str>) {
        let mut adopted = self.session.items[prompt].clone();
        adopted.turn = adopted.turn.or_else(|| Some(self.turn_for_prompt()));
        adopted.id = id.unwrap_or(&adopted.id).to_owned();
        if let Some(message) = adopted.message_mut() {
            message.echo = Some(Echo::Adopted);
        }
        self.session.rewrite(vec![(prompt, adopted)]);
    }

    /// Records a receipt, and undoes any match by age that it proves wrong.
    pub fn acknowledge(&mut self, local_id: &str, message_id: &str) -> Option<()> {
        let session = &mut *self.session;
        let found = session.find_added(local_id).filter(|&found| session.receipt(found).is_none())?;
        let mut prompt = session.items[found].clone();
        let local = prompt.message_mut()?.local.as_mut()?;
        local.message_id = Some(message_id.to_owned());
        let local = local.clone();
        let mistaken = prompt.id != local_id && prompt.id != message_id;
        let other = (session.items.position(Kind::User, message_id))
            .or_else(|| session.candidates(true).find(|&each| mistaken && session.is_awaited(each)));

        match other.filter(|&other| other != found).map(|other| (other, session.items[other].clone())) {
            None if mistaken => {
                session.rewrite(vec![(found, disowned(prompt))]);
                self.add(local.content, local_id, local.message_id);
            }
            None => {
                if !prompt.is_pending() {
                    message_id.clone_into(&mut prompt.id);
                }
                session.rewrite(vec![(found, prompt)]);
            }
            Some((position, other)) => match other.local() {
                Some(others) => {
                    let (here, there) = (moved(&other, prompt.at, &local), moved(&prompt, other.at, others));
                    // A local id that the agent has since used for a message cannot be taken back.
                    let is_taken =
                        |id| session.items.position(Kind::User, id).is_some_and(|at| at != found && at != position);
                    if here.id == there.id || is_taken(&here.id) || is_taken(&there.id) {
                        session.rewrite(vec![(found, prompt)]);
                    } else {
                        session.rewrite(vec![(found, here), (position, there)]);
                    }
                }
                None => {
                    session.rewrite(vec![(position, moved(&other, other.at, &local))]);
                    if mistaken { session.rewrite(vec![(found, disowned(prompt))]) } else { session.discard(found) }
                }
            },
        }
        Some(())
    }
}

/// What `from` holds of the agent's (its copy, or the want of one), in the place of the prompt added as `local`.
fn moved(from: &Item, at: u64, local: &LocalPrompt) -> Item {
    let content = from.message().map_or(&[][..], |message| &message.content);
    let shown = from.local().map_or(content.is_empty(), |local| local.shown);
    let nameless = from.is_pending() || from.local().is_some_and(|local| local.id == from.id);
    let body = Body::User(Message {
        content: if shown { local.content.clone() } else { content.to_vec() },
        echo: Some(if from.is_pending() { Echo::Pending } else { Echo::Adopted }),
        local: Some(LocalPrompt { shown, ..local.clone() }),
    });
    Item { id: if nameless { &local.id } else { &from.id }.clone(), at, body, ..from.clone() }
}

/// The agent's copy alone, without the prompt that it was mistaken for.
fn disowned(mut copy: Item) -> Item {
    if let Some(message) = copy.message_mut() {
        message.echo = None;
        if message.local.take().is_some_and(|local| local.shown) {
            message.content.clear();
        }
    }
    copy
}
