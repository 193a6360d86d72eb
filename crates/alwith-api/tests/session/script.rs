//! Runs a script in the format of conformance/README.md.

use alwith_api::HistoryEntry;
use alwith_api::session::{Diff, Engine, MetaMerge, Output, Policy, Session, SessionStore, ToolRef};
use serde_json::{Map, Value, json};

const SESSION: &str = "s";

/// The policy that a script describes, with the script's clock.
struct Described {
    options: Value,
    engine: Option<Engine>,
    now: u64,
}

impl Described {
    fn output(&self, key: &str) -> Option<Output> {
        self.options[key].as_str().map(|mode| if mode == "append" { Output::Append } else { Output::Replace })
    }

    fn field<'a>(&self, option: &str, tool: ToolRef<'a>) -> Option<&'a Value> {
        tool.meta?.get(self.options[option].as_str()?)
    }
}

impl Policy for Described {
    fn tool_content(&self) -> Output {
        self.output("toolContent").unwrap_or(Output::Replace)
    }

    fn meta(&self) -> MetaMerge {
        if self.options["meta"] == "top-level" { MetaMerge::TopLevel } else { MetaMerge::Deep }
    }

    fn terminal_meta(&self) -> Option<Output> {
        self.engine?.terminal_meta()
    }

    fn parent_of<'a>(&self, tool: ToolRef<'a>) -> Option<&'a str> {
        self.engine.map_or_else(|| self.field("parentKey", tool)?.as_str(), |engine| engine.parent_of(tool))
    }

    fn outlives_turn(&self, tool: ToolRef<'_>) -> bool {
        self.engine.is_some_and(|engine| engine.outlives_turn(tool))
            || self.field("outlivesKey", tool) == Some(&Value::Bool(true))
            || tool.tool.name.as_ref().is_some_and(|name| self.options["outlivesName"] == *name)
    }

    fn ignores(&self, update: &Value) -> bool {
        self.engine.is_some_and(|engine| engine.ignores(update))
    }

    fn now(&self) -> u64 {
        self.now
    }
}

fn history(step: &Value) -> Vec<HistoryEntry> {
    let entries = step["history"].as_array().unwrap().iter().zip(step["from"].as_u64().unwrap_or(0)..);
    let entry = |(entry, sequence): (&Value, u64)| {
        let frame = json!({"jsonrpc": "2.0", "method": "session/update", "params": {"update": entry["update"]}});
        json!({
            "sequence": sequence,
            "recordedAt": entry["at"],
            "direction": entry["direction"].as_str().unwrap_or("in"),
            "line": entry["line"].as_str().map_or_else(|| frame.to_string(), Into::into),
        })
    };
    serde_json::from_value(entries.map(entry).collect()).unwrap()
}

fn take_step(store: &mut SessionStore<Described>, step: &Value) {
    let id = step["session"].as_str().unwrap_or(SESSION);
    let has = |key| step.get(key).is_some();
    if has("update") {
        store.accept(id, &step["update"]);
    } else if has("history") {
        store.accept_history(id, &history(step));
    } else if let Some(content) = step["addPrompt"].as_array() {
        store.add_prompt(id, content.clone());
    } else {
        let session = store.sessions.get_mut(id).unwrap();
        match (step["acknowledgePrompt"].as_str(), step["withdrawPrompt"].as_str(), step["do"].as_str()) {
            (Some(local), ..) => session.acknowledge_prompt(local, step["messageId"].as_str().unwrap(), &store.policy),
            (_, Some(local), _) => session.withdraw_prompt(local),
            (.., Some("beginReplay")) => session.begin_replay(),
            (.., Some("clearRestoring")) => session.restoring = false,
            (.., Some("markInterrupted")) => session.mark_interrupted(&store.policy),
            (.., Some("roundTrip")) => *session = serde_json::from_str(&json!(session).to_string()).unwrap(),
            _ => assert!(has("expect"), "unknown step {step}"),
        }
    }
}

fn outcome(store: &SessionStore<Described>) -> Value {
    let session = &store.sessions[SESSION];
    let tools = || session.items.iter().filter_map(|item| Some((item.id.clone(), item.tool()?)));
    let terminals: Map<_, _> = tools().map(|(id, it)| (id, json!(session.terminal_of(it).map(|it| &it.id)))).collect();
    let diffs: Vec<_> = tools().flat_map(|(_, tool)| tool.content.iter().filter_map(Diff::read)).collect();
    let others: Map<_, _> =
        store.sessions.iter().filter(|(id, _)| *id != SESSION).map(|(id, other)| (id.clone(), json!(other))).collect();
    json!({"session": session, "turns": store.turns(SESSION), "terminalOf": terminals, "diffs": diffs, "others": others})
}

/// The outcome of the script. `check` gets each step that has an `expect`, with the outcome at that point.
pub fn run(script: &Value, mut check: impl FnMut(&Value, Value)) -> Value {
    let engine = script["policy"]["engine"].as_str().map(Engine::named);
    let mut store = SessionStore::new(Described { options: script["policy"].clone(), engine, now: 0 });
    store.sessions.insert(SESSION.into(), Session::new(SESSION, "/project"));
    for step in script["steps"].as_array().unwrap() {
        store.policy.now = step["at"].as_u64().unwrap_or(store.policy.now + 10);
        let before = (step["unchanged"] == true).then(|| store.sessions.clone());
        take_step(&mut store, step);
        assert!(before.is_none_or(|before| before == store.sessions), "{step} changed something");
        if let Some(expected) = step.get("expect") {
            check(expected, outcome(&store));
        }
    }
    outcome(&store)
}
