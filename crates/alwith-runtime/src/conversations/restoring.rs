//! The first start on a copy of a state directory. The original may have gone on since the copy was made, so nothing
//! that was under way in it is done a second time.

use alwith_api::{Reason, ResponseError};

use super::Machines;
use super::driver::Driver;
use crate::core::Input;

const WHY: &str = "the state directory was restored from a copy";

impl Machines {
    /// The note that this is done goes into the same commit as what it does, so a kill leaves both or neither.
    pub(super) fn interrupt_all(&mut self) {
        self.core.state.counters.copy = self.core.config().copy;
        for agent in Vec::from_iter(self.core.state.agents.keys().copied()) {
            self.core.handle(self.core.now(), Input::KeeperLost(agent, WHY.into()));
        }
        // The running turns end first, so that all end in their order.
        for (key, notice) in self.core.take_notices() {
            self.hear(key, notice);
        }
        for key in Vec::from_iter(self.tables.conversations.keys().copied()) {
            self.drive(key, Driver::interrupt);
        }
    }
}

impl Driver<'_> {
    fn interrupt(&mut self) {
        let error = ResponseError::refused(Reason::OutcomeUnknown, format!("this was interrupted: {WHY}"));
        self.fail_waiting(&error);
        self.let_agents_go(&error);
    }
}
