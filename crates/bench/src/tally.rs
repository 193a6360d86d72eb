//! Counts what one client gets, and checks its order.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use memchr::memmem::Finder;

use crate::agent::{FIELDS, Load, MARK};
use crate::process::clock;

/// One client's view of a relay.
pub trait Feed: Send {
    /// Waits for the next frame or event.
    fn next(&mut self) -> Result<&[u8]>;
}

/// What a client got.
#[derive(Default)]
pub struct Tally {
    pub frames: usize,
    /// From the agent's write to here, for each frame of a paced load.
    pub delays: Vec<Duration>,
    pub ended_at: Duration,
}

/// Reads until `turns` turns have ended.
pub fn read(feed: &mut dyn Feed, load: Load, mut turns: usize) -> Result<Tally> {
    let end = Finder::new("end_turn");
    read_until(feed, load, |message| {
        turns -= usize::from(end.find(message).is_some() && !is_our_response(message));
        turns == 0
    })
}

/// Reads until a message that is no chunk `is_last`. A frame that is cut, repeated or out of order is an error; a loss
/// only shows.
pub fn read_until(feed: &mut dyn Feed, load: Load, mut is_last: impl FnMut(&[u8]) -> bool) -> Result<Tally> {
    let mark = Finder::new(MARK);
    let (mut tally, mut next) = (Tally::default(), HashMap::new());
    let padding = load.padding();
    loop {
        let message = feed.next()?;
        let Some(at) = mark.find(message) else {
            if is_last(message) {
                break;
            }
            continue;
        };
        let mut rest = &message[at + MARK.len()..];
        let [agent, number, stamp] = FIELDS.map(|width| {
            let digits = rest.split_off(..width).unwrap_or_default();
            digits.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0'))
        });
        ensure!(rest.get(padding) == Some(&b'"'), "frame {number} is not whole");
        let expected = next.insert(agent, number + 1).unwrap_or(0);
        ensure!(number >= expected, "frame {number} came after frame {}", expected - 1);
        tally.frames += 1;
        tally.delays.extend((stamp > 0).then(|| clock() - Duration::from_nanos(stamp)));
    }
    Ok(Tally { ended_at: clock(), ..tally })
}

/// The runtime tells a prompt's sender of the turn's end twice: in an update, and in a response.
fn is_our_response(message: &[u8]) -> bool {
    memchr::memmem::find(message, br#""error":null"#).is_some()
}

/// Reads every feed on a thread of its own.
pub fn read_all(feeds: &mut [Box<dyn Feed>], load: Load, turns: usize) -> Result<Vec<Tally>> {
    std::thread::scope(|scope| {
        let readers: Vec<_> =
            feeds.iter_mut().map(|feed| scope.spawn(move || read(feed.as_mut(), load, turns))).collect();
        readers.into_iter().map(|reader| reader.join().ok().context("a reader panicked")?).collect()
    })
}
