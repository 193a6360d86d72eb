//! The time as the core was last told it, and when it next has something to do.

use std::time::Duration;

use super::state::Millis;

pub struct Clock {
    pub now: Millis,
    pub alarm: Option<Millis>,
}

impl Clock {
    /// A deadline this far ahead, with the alarm set for it.
    pub fn deadline(&mut self, after: Duration) -> Millis {
        let deadline = self.now + after.as_millis() as u64;
        self.wake_at(deadline);
        deadline
    }

    /// Whether `deadline` has come; if not, sets the alarm for it.
    pub fn is_due(&mut self, deadline: Millis) -> bool {
        if deadline > self.now {
            self.wake_at(deadline);
        }
        deadline <= self.now
    }

    pub fn wake_at(&mut self, time: Millis) {
        self.alarm = Some(self.alarm.map_or(time, |alarm| alarm.min(time)));
    }
}
