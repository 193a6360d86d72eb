//! Tells a keeper that has stopped answering from one that has nothing to say.

use std::cell::Cell;
use std::time::Duration;

/// How long a keeper may be silent once it is told to stop, besides its agent's grace. Ending a tree that resists takes
/// it about 1.5 s.
pub const STOP_PATIENCE: Duration = Duration::from_secs(5);

const TICK: Duration = Duration::from_millis(250);

/// What shows that a link has begun well.
#[derive(Clone, Copy)]
pub enum Opening {
    /// An adopted keeper may have nothing else to say.
    Greeting,
    /// A new keeper tells whether its agent started.
    FirstRecord,
}

/// Measures a keeper's silence while it owes something: its greeting, a new keeper's first record, or its last
/// record after a stop.
#[derive(Default)]
pub struct Watchdog {
    /// What the link begins with and how long that may take, until it has come.
    opening: Cell<Option<(Opening, Duration)>>,
    stopping: Cell<bool>,
    grace: Cell<Duration>,
    ended: Cell<bool>,
    /// Whether the link is waiting for its owner, and so is not listening to the keeper.
    reporting: Cell<bool>,
    silence: Cell<Duration>,
    armed: tokio::sync::Notify,
}

impl Watchdog {
    /// The keeper has `patience` for its `opening`.
    pub fn expect_opening(&self, opening: Opening, patience: Duration) {
        self.opening.set(Some((opening, patience.max(STOP_PATIENCE))));
        self.armed.notify_one();
    }

    /// The greeting has come.
    pub fn heard_greeting(&self) {
        if let Some((Opening::Greeting, _)) = self.opening.get() {
            self.opening.set(None);
        }
    }

    /// The keeper is told to stop. Telling it again gives it no more time.
    pub fn expect_end(&self) {
        if !self.stopping.replace(true) {
            self.silence.set(Duration::ZERO);
            self.armed.notify_one();
        }
    }

    /// The keeper may wait this long for its agent to leave.
    pub fn allow_grace(&self, grace: Duration) {
        self.grace.set(self.grace.get().max(grace));
    }

    /// A record has come. After the last one, it is the keeper that waits.
    pub fn heard_record(&self, last: bool) {
        self.opening.set(None);
        if last {
            self.ended.set(true);
        }
    }

    /// Passes on what the keeper said. However long `report` waits for room, that is no silence of the keeper's.
    pub async fn while_reporting<T>(&self, report: impl Future<Output = T>) -> T {
        self.reporting.set(true);
        let outcome = report.await;
        self.reporting.set(false);
        self.silence.set(Duration::ZERO);
        outcome
    }

    /// Returns when the keeper has been silent for too long.
    ///
    /// It counts ticks and not time, so a machine's sleep or a stall of the runtime is one tick at most.
    pub async fn expired(&self) {
        loop {
            match self.patience() {
                None => self.armed.notified().await,
                Some(patience) if self.silence.get() >= patience => return,
                Some(_) => {
                    tokio::time::sleep(TICK).await;
                    if !self.reporting.get() {
                        self.silence.set(self.silence.get() + TICK);
                    }
                }
            }
        }
    }

    fn patience(&self) -> Option<Duration> {
        if self.ended.get() {
            None
        } else if self.stopping.get() {
            Some(STOP_PATIENCE + self.grace.get())
        } else {
            self.opening.get().map(|(_, patience)| patience)
        }
    }
}
