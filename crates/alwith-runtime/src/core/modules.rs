//! Requests to modules, their answers and their events.

use alwith_api::{ModuleInfo, Reason, ResponseError};

use super::requests::{Handled, LATER};
use super::state::{Caller, ConnectionKey, Relay};
use super::{Core, Effect, Job, Outcome, refuse, to_json};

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
            return Err(ResponseError::new(
                ResponseError::UNKNOWN_METHOD,
                format!("unknown runtime method modules/{path}"),
            ));
        };
        if !module.alive {
            return refuse(Reason::Unsupported, format!("module {} has exited", module.name));
        }
        let (module, id, deadline) =
            (module.name.clone(), self.next_key(), self.deadline(self.config.limits.module_timeout));
        self.state.relays.insert(id, Relay { caller, module, deadline });
        let line = format!(r#"{{"id":{id},"method":{},"params":{params}}}"#, to_json(method));
        self.out.effects.push(Effect::Job(connection, Job::Relay(id, line)));
        LATER
    }

    pub(super) fn module_answer(&mut self, connection: ConnectionKey, id: u64, outcome: Outcome) {
        let asked = self
            .modules
            .get(&connection)
            .zip(self.state.relays.get(&id))
            .is_some_and(|(module, relay)| module.name == relay.module);
        if asked && let Some(relay) = self.state.relays.remove(&id) {
            self.respond(relay.caller, outcome);
        }
    }

    pub(super) fn module_event(&mut self, connection: ConnectionKey, event: &str) {
        if let Some(module) = self.modules.get(&connection) {
            self.emit_json(
                None,
                "module",
                &format!(r#"{{"type":"module","module":{},"event":{event}}}"#, to_json(&module.name)),
            );
        }
    }

    pub(super) fn expire_relays(&mut self) {
        Vec::from_iter(self.state.relays.values().map(|relay| relay.deadline))
            .into_iter()
            .for_each(|deadline| _ = self.due(deadline));
        let (now, limit) = (self.now, humantime::format_duration(self.config.limits.module_timeout));
        self.fail_relays(
            |relay| relay.deadline <= now,
            Reason::Limit,
            &format!("{limit} have passed (--module-timeout)"),
        );
    }

    pub(super) fn fail_relays(&mut self, wanted: impl Fn(&Relay) -> bool, reason: Reason, why: &str) {
        for id in Vec::from_iter(self.state.relays.iter().filter(|(_, relay)| wanted(relay)).map(|(id, _)| *id)) {
            if let Some(Relay { caller, module, .. }) = self.state.relays.remove(&id) {
                self.respond(caller, refuse(reason, format!("module {module} did not answer: {why}")));
            }
        }
    }
}
