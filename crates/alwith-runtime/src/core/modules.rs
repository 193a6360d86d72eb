//! Requests to modules, their answers and their events.

use alwith_api::{ModuleInfo, Reason, ResponseError};

use super::requests::{Handled, LATER};
use super::state::{Caller, ConnectionKey, Relay, RelayKey, Scope};
use super::{Core, Job, Outcome, refuse, to_json};

impl Core {
    /// Notes that `connection` is a module's.
    pub fn add_module(&mut self, connection: ConnectionKey, module: ModuleInfo) {
        self.modules.insert(connection, module);
    }

    pub(super) fn module_gone(&mut self, connection: ConnectionKey) {
        let Some(module) = self.modules.get_mut(&connection) else { return };
        module.alive = false;
        let name = module.name.clone();
        self.fail_relays(|relay| relay.module == name, Reason::OutcomeUnknown, "it exited");
    }

    /// Passes on a request for `modules/<path>`. A module's name may hold a slash, and so may a method's.
    pub(super) fn relay(&mut self, caller: Caller, path: &str, params: &str) -> Handled {
        let named = self.modules.iter().filter_map(|(connection, module)| {
            Some((*connection, module, path.strip_prefix(&module.name)?.strip_prefix('/')?))
        });
        let Some((connection, module, method)) = named.max_by_key(|(_, module, _)| module.name.len()) else {
            let message = format!("unknown runtime method modules/{path}");
            return Err(ResponseError::new(ResponseError::UNKNOWN_METHOD, message));
        };
        if !module.alive {
            return refuse(Reason::Unsupported, format!("module {} has exited", module.name));
        }
        let key: RelayKey = self.state.counters.next_key();
        let deadline = self.clock.deadline(self.config.limits.module_timeout);
        self.state.relays.insert(key, Relay { caller, module: module.name.clone(), deadline });
        let line = format!(r#"{{"id":{},"method":{},"params":{params}}}"#, key.0, to_json(method));
        self.assign(connection, Job::Relay(key, line));
        LATER
    }

    pub(super) fn module_answer(&mut self, connection: ConnectionKey, key: RelayKey, outcome: Outcome) {
        let (Some(module), Some(relay)) = (self.modules.get(&connection), self.state.relays.get(&key)) else { return };
        if module.name == relay.module {
            let caller = relay.caller;
            self.state.relays.remove(&key);
            self.respond(caller, outcome);
        }
    }

    pub(super) fn module_event(&mut self, connection: ConnectionKey, event: &str) {
        if let Some(module) = self.modules.get(&connection) {
            let text = format!(r#"{{"type":"module","module":{},"event":{event}}}"#, to_json(&module.name));
            self.emit_json(&Scope::default(), &text);
        }
    }

    pub(super) fn expire_relays(&mut self) {
        let now = self.clock.now;
        let limit = humantime::format_duration(self.config.limits.module_timeout);
        let why = format!("{limit} have passed (--module-timeout)");
        self.fail_relays(|relay| relay.deadline <= now, Reason::Limit, &why);
        if let Some(next) = self.state.relays.values().map(|relay| relay.deadline).min() {
            self.clock.wake_at(next);
        }
    }

    pub(super) fn fail_relays(&mut self, wanted: impl Fn(&Relay) -> bool, reason: Reason, why: &str) {
        for key in Vec::from_iter(self.state.relays.iter().filter(|(_, relay)| wanted(relay)).map(|(key, _)| *key)) {
            if let Some(Relay { caller, module, .. }) = self.state.relays.remove(&key) {
                self.respond(caller, refuse(reason, format!("module {module} did not answer: {why}")));
            }
        }
    }
}
