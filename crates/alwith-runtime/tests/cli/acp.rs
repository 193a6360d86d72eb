//! `acp`, with the test as the editor.

use std::net::TcpListener;

use serde_json::{Value, json};
use testkit::{Puppet, Runtime, Sandbox, eventually, parse, process};

use crate::shell::{Running, cli, command, detach, finish};

struct Editor {
    bridge: Running,
    /// The updates that it has been sent.
    updates: Vec<Value>,
}

impl Editor {
    fn open(sandbox: &Sandbox, engine: &str) -> Self {
        let mut editor = Self { bridge: Running::piped(command(sandbox, &["acp", engine])), updates: Vec::new() };
        let handshake =
            editor.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {"terminal": true}}));
        assert_eq!(
            (&handshake["protocolVersion"], &handshake["agentCapabilities"]["loadSession"]),
            (&json!(1), &json!(true))
        );
        editor
    }

    fn send(&mut self, frame: Value) {
        self.bridge.write(&format!("{frame}\n"));
    }

    /// The next frame that is no update.
    fn next(&mut self) -> Value {
        loop {
            let mut frame = parse(&self.bridge.read_to("\n"));
            if frame["method"] != "session/update" {
                return frame;
            }
            self.updates.push(frame["params"]["update"].take());
        }
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 0, "method": method, "params": params}));
        let mut response = self.next();
        assert!(response.get("result").is_some(), "{response}");
        response["result"].take()
    }

    fn new_session(&mut self) -> String {
        self.call("session/new", json!({"cwd": "/", "mcpServers": []}))["sessionId"].as_str().unwrap().into()
    }

    fn load(&mut self, session: &str) -> Value {
        self.call("session/load", json!({"sessionId": session, "cwd": "/", "mcpServers": []}))
    }

    /// Gives what comes first: the response, or a question.
    fn prompt(&mut self, session: &str, text: &str) -> Value {
        let params = json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]});
        self.send(json!({"id": "p", "method": "session/prompt", "params": params}));
        self.next()
    }

    fn allow(&mut self, request: &Value) {
        assert!(request["params"]["toolCall"]["toolCallId"].is_string(), "{request}");
        self.send(json!({"id": request["id"], "result": {"outcome": {"outcome": "selected", "optionId": "allow"}}}));
    }

    /// The messages since the last call, with the user's in brackets.
    fn conversation(&mut self) -> String {
        let text = |update: Value| match (update["sessionUpdate"].as_str().unwrap(), update["content"]["text"].as_str())
        {
            ("user_message_chunk", Some(text)) => format!("[{text}]"),
            ("agent_message_chunk", Some(text)) => text.into(),
            ("tool_call" | "tool_call_update", _) => String::new(),
            _ => panic!("{update} is not for a v1 editor"),
        };
        self.updates.drain(..).map(text).collect()
    }
}

#[test]
fn a_turn_outlives_the_editor_and_is_taken_over_by_loading() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut app, mut editor) = (runtime.connect(), Editor::open(&sandbox, "v2"));
    let session = editor.new_session();
    assert_eq!(editor.prompt(&session, "say one; ask")["method"], "session/request_permission");
    assert_eq!(editor.conversation(), "one");
    let pid = app.call("agents", json!({}))[0]["pid"].as_u64().unwrap() as u32;
    editor.bridge.close_stdin();
    assert_eq!(editor.bridge.code(), 0);
    assert_eq!(app.await_state(&session, "owner", "")["state"], "requires_action");

    let mut editor = Editor::open(&sandbox, "v2");
    assert_eq!(editor.call("session/list", json!({"cwd": "/"}))["sessions"][0]["sessionId"], session);
    assert_eq!(editor.load(&session)["configOptions"][0]["id"], "model");
    assert_eq!(editor.conversation(), "[say one; ask]one");
    let request = editor.next();
    editor.allow(&request);
    assert_eq!(editor.prompt(&session, "say two")["result"]["stopReason"], "end_turn");
    assert_eq!(editor.conversation(), "allowtwo");
    assert!(process::is_alive(pid));

    editor.bridge.close_stdin();
    assert_eq!(editor.bridge.code(), 0);
    assert_eq!(app.call("agents", json!({})), json!([]), "idle agents end with the editor");
}

#[test]
fn a_killed_editors_idle_agent_is_cleared_up_and_its_session_loads_again() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut app, mut editor) = (runtime.connect(), Editor::open(&sandbox, "v1"));
    let session = editor.new_session();
    editor.prompt(&session, "say one");
    let pid = app.call("agents", json!({}))[0]["pid"].as_u64().unwrap() as u32;
    drop(editor);
    app.await_state(&session, "owner", "");

    let mut editor = Editor::open(&sandbox, "v1");
    eventually("the old agent is gone", || !process::is_alive(pid));
    editor.load(&session);
    editor.prompt(&session, "say two");
    assert_eq!(editor.conversation(), "[say one]onetwo");
}

#[test]
fn an_applications_v2_session_is_shown_in_v1_and_can_be_taken_back() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut app, mut editor) = (runtime.connect(), Editor::open(&sandbox, "v2"));
    let session = app.start_session("a", "v2");
    app.turn("a", &session, "say one");
    editor.load(&session);
    let request = editor.prompt(&session, "ask");
    editor.allow(&request);
    assert_eq!(editor.next()["result"]["stopReason"], "end_turn");
    assert_eq!(editor.conversation(), "[say one]oneallow");
    let set = json!({"sessionId": session, "configId": "model", "value": "large"});
    assert_eq!(editor.call("session/set_config_option", set)["configOptions"][0]["currentValue"], "large");

    app.call("attachSession", json!({"sessionId": session}));
    let refusal = editor.prompt(&session, "say no");
    assert!(
        refusal["error"]["code"] == -32603 && refusal["error"]["message"].as_str().unwrap().contains("take it back")
    );
    editor.bridge.close_stdin();
    assert_eq!(editor.bridge.code(), 0);
    assert!(process::is_alive(app.pid("a")));
}

#[test]
fn loading_a_session_takes_no_checkpoints_unless_its_conversation_has_them() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let mut app = runtime.connect();
    let session = app.start_session("a", "v1");
    app.turn("a", &session, "hello");
    app.call("stop", json!({"agentId": "a"}));
    // Now only the agent knows it.
    app.call("sessionDelete", json!({"sessionId": session}));
    let mut editor = Editor::open(&sandbox, "v1");
    editor.load(&session);
    assert_eq!(app.call("conversationOpen", json!({"sessionId": session}))["checkpoints"], false);

    let id = detach(&sandbox, "job", "hello", &[]);
    let session = cli(&sandbox, &["wait", "job", "--json"]).json()["sessionId"].take();
    Editor::open(&sandbox, "v2").load(session.as_str().unwrap());
    assert_eq!(app.call("conversationGet", json!({"conversationId": id}))["checkpoints"], true);
}

#[test]
fn cancels_failures_and_other_methods_pass_through() {
    let sandbox = Sandbox::new();
    let _runtime = sandbox.runtime().ws();
    let mut editor = Editor::open(&sandbox, "v1");
    let session = editor.new_session();
    assert_eq!(editor.call("_echo", json!({"x": 1})), json!({"x": 1}));
    assert_eq!(editor.prompt(&session, "fail")["error"]["message"], "the model failed");

    let request = editor.prompt(&session, "ask; hang");
    editor.send(json!({"method": "session/cancel", "params": {"sessionId": session}}));
    assert_eq!(editor.next()["params"], json!({"requestId": request["id"]}));
    assert_eq!(editor.next()["result"]["stopReason"], "cancelled");

    editor.send(json!({"id": 7, "method": "_hang"}));
    editor.send(json!({"method": "$/cancel_request", "params": {"requestId": 7}}));
    assert_eq!(editor.next()["error"]["code"], -32800);
    editor.bridge.write("not json\n");
    assert_eq!(editor.next()["error"]["code"], -32700);
    editor.send(json!({"id": 8, "method": "session/load", "params": {"sessionId": "none", "cwd": "/"}}));
    assert_eq!(editor.next()["error"]["code"], -32002);
}

#[test]
fn an_open_editor_gets_its_agent_back_when_a_visitor_has_left() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut app, mut editor) = (runtime.connect(), Editor::open(&sandbox, "v1"));
    let session = editor.new_session();
    let owner = app.run_state(&session)["owner"].take();
    runtime.connect().call("attachSession", json!({"sessionId": session}));
    eventually("the editor owns it again", || app.run_state(&session)["owner"] == owner);
    let _other = Editor::open(&sandbox, "v2");
    assert_eq!(editor.prompt(&session, "say one")["result"]["stopReason"], "end_turn");
    assert!(!sandbox.log().contains("not_owner"), "the other bridge tried to stop this editor's agent");
}

/// An editor that has shaken hands with a puppet, and where further puppets of that engine call.
fn with_puppet(sandbox: &Sandbox) -> (Runtime, Editor, Puppet, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut engines = sandbox.engines();
    engines["puppet"] =
        json!({"command": testkit::agent_binary(), "args": ["--puppet", listener.local_addr().unwrap()]});
    let runtime = sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", engines.to_string()).ws();
    let mut editor = Editor { bridge: Running::piped(command(sandbox, &["acp", "puppet"])), updates: Vec::new() };
    editor.send(json!({"id": 0, "method": "initialize", "params": {"protocolVersion": 1}}));
    let mut puppet = Puppet::accept(&listener);
    puppet.serve("initialize", json!({"protocolVersion": 1}));
    editor.next();
    (runtime, editor, puppet, listener)
}

#[test]
fn a_subagents_permission_is_asked_in_the_session_that_the_editor_has() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut app, mut editor) = (runtime.connect(), Editor::open(&sandbox, "v1"));
    let mut puppet = Puppet::with_session(&mut app, "a", 1, "s");
    app.prompt("a", "s", "go");
    puppet.expect("session/prompt");
    puppet.update("s", json!({"sessionUpdate": "subagent_update", "sessionId": "child"}));
    puppet.update("child", json!({"sessionUpdate": "subagent_update", "sessionId": "grandchild"}));
    puppet.ask("child", "before the load");
    puppet.flush(&mut app);
    editor.load("s");
    puppet.ask("grandchild", "after it");
    for id in ["before the load", "after it"] {
        let request = editor.next();
        assert_eq!(request["params"]["sessionId"], "s");
        editor.allow(&request);
        let answer = puppet.receive();
        assert_eq!(json!([answer["id"], answer["result"]["outcome"]["optionId"]]), json!([id, "allow"]));
    }
}

#[test]
fn the_commands_that_an_agent_gave_in_a_response_follow_a_load_or_a_resume() {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().ws();
    let (mut app, mut editor) = (runtime.connect(), Editor::open(&sandbox, "v1"));
    let mut puppet = Puppet::start(&mut app, "a");
    puppet.handshake(&mut app, "a", 2);
    let commands = json!([{"name": "review", "description": "Reviews the changes"}]);
    let created = app.send("sessionNew", json!({"agentId": "a", "cwd": "/"}));
    puppet.serve("session/new", json!({"sessionId": "s", "availableCommands": commands}));
    app.result(created);
    for method in ["session/load", "session/resume"] {
        editor.call(method, json!({"sessionId": "s", "cwd": "/", "mcpServers": []}));
        // Its answer comes behind all that follows the opening.
        editor.call("session/list", json!({}));
        let given = editor.updates.drain(..).filter_map(|update| update.get("availableCommands").cloned());
        assert_eq!(Vec::from_iter(given), std::slice::from_ref(&commands), "{method}");
    }
}

#[test]
fn a_questionnaire_that_is_tied_to_a_request_has_the_editors_id_for_it() {
    let sandbox = Sandbox::new();
    let (_runtime, mut editor, mut puppet, listener) = with_puppet(&sandbox);
    let params = json!({"methodId": "key", "sessionId": "stored", "cwd": "/", "mcpServers": []});
    for (id, method) in [(json!(7), "authenticate"), (json!("7"), "session/new"), (json!(8), "session/load")] {
        editor.send(json!({"id": id, "method": method, "params": params}));
        let mut woken = (method == "session/load").then(|| Puppet::accept(&listener));
        if let Some(woken) = &mut woken {
            woken.serve("initialize", json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": true}}));
        }
        let agent = woken.as_mut().unwrap_or(&mut puppet);
        let request = agent.expect(method);
        let form = json!({"mode": "form", "message": "Team?", "requestId": request["id"], "requestedSchema": {}});
        agent.send(json!({"id": method, "method": "elicitation/create", "params": form}));
        let question = editor.next();
        assert_eq!(question["params"]["requestId"], id, "{question}");
        editor.send(json!({"id": question["id"], "result": {"action": "decline"}}));
        assert_eq!(agent.receive()["result"]["action"], "decline");
        agent.answer(&request, if method == "session/new" { json!({"sessionId": "new"}) } else { json!({}) });
        assert_eq!(editor.next()["id"], id);
    }
}

#[test]
fn a_deleted_session_leaves_the_list_unless_the_agent_refuses() {
    let sandbox = Sandbox::new();
    let (_runtime, mut editor, mut puppet, _listener) = with_puppet(&sandbox);
    editor.send(json!({"id": 1, "method": "session/new", "params": {"cwd": "/", "mcpServers": []}}));
    puppet.serve("session/new", json!({"sessionId": "s"}));
    editor.next();
    for (mut answer, left) in [(json!({"error": {"code": -32603, "message": "busy"}}), 1), (json!({"result": {}}), 0)] {
        editor.send(json!({"id": 2, "method": "session/delete", "params": {"sessionId": "s"}}));
        answer["id"] = puppet.expect("session/delete")["id"].take();
        puppet.send(answer.clone());
        assert_eq!(editor.next()["result"], answer["result"]);
        assert_eq!(editor.call("session/list", json!({}))["sessions"].as_array().unwrap().len(), left);
    }
}

#[test]
fn the_arguments_of_a_terminal_login_go_to_the_engines_command() {
    let sandbox = Sandbox::new();
    let script = r#"read key; echo "$0 $* $key $METHOD"; test "$key" = right"#;
    let table = json!({"shell": {"command": "sh", "args": ["-c", script, "own"]}});
    let table = sandbox.write("engines.json", table.to_string());
    for (key, code) in [("right", 0), ("wrong", 1)] {
        let mut login =
            command(&sandbox, &["acp", "shell", "--engines", table.to_str().unwrap(), "--cli", "auth", "--url"]);
        login.env("METHOD", "console");
        let ended = finish(login, &format!("{key}\n")).with(code, "");
        assert_eq!(ended.stdout, format!("own --cli auth --url {key} console\n"));
    }
}
