//! Slow work. The core stores its wish, asks for it as an effect, and hears the outcome as an input. What is not done
//! when the runtime ends is asked for again by the next.

use super::state::{Caller, PendingWork, Work, WorkKey};
use super::{Core, Effect, Outcome};

impl Core {
    /// Has `work` done, and answers `caller` with its outcome.
    pub(super) fn ask_for_work(&mut self, caller: Caller, work: Work) {
        let key = self.state.counters.next_key();
        self.out.effects.push(Effect::Work(key, work.clone()));
        self.state.work.insert(key, PendingWork { work, caller });
    }

    pub(super) fn ask_for_work_again(&mut self) {
        let effects = self.state.work.iter().map(|(key, pending)| Effect::Work(*key, pending.work.clone()));
        self.out.effects.extend(effects);
    }

    pub(super) fn work_done(&mut self, key: WorkKey, outcome: Outcome) {
        if let Some(pending) = self.state.work.remove(&key) {
            self.respond(pending.caller, outcome);
        }
    }
}
