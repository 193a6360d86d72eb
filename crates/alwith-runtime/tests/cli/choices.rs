//! No flag chooses between two options of one kind.

use std::net::TcpListener;

use serde_json::{Value, json};
use testkit::{Puppet, Sandbox};

use crate::shell::{Running, cli, command};

fn engines(listener: &TcpListener) -> String {
    json!({"puppet": {"command": testkit::agent_binary(), "args": ["--puppet", listener.local_addr().unwrap()]}})
        .to_string()
}

/// A puppet that has been prompted, and offers `drop` and `keep` as this kind, and `other` as another.
fn asking(listener: &TcpListener, kind: &str, other: &str) -> Puppet {
    let mut puppet = Puppet::accept(listener);
    puppet.serve("initialize", json!({"protocolVersion": 1}));
    puppet.serve("session/new", json!({"sessionId": "s"}));
    puppet.expect("session/prompt");
    let options = [("drop", kind), ("keep", kind), ("other", other)];
    let options = options.map(|(id, kind)| json!({"optionId": id, "name": id, "kind": kind}));
    let params = json!({"sessionId": "s", "toolCall": {"toolCallId": "t", "title": "The table"}, "options": options});
    puppet.send(json!({"id": 1, "method": "session/request_permission", "params": params}));
    puppet
}

fn chosen(puppet: &mut Puppet) -> Value {
    puppet.receive()["result"]["outcome"]["optionId"].take()
}

const CASES: [(&str, &str, &str); 2] =
    [("--allow", "allow_once", "reject_once"), ("--deny", "reject_once", "allow_once")];

#[test]
fn run_asks_at_a_terminal_and_refuses_without_one() {
    let (sandbox, listener) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    for ((flag, kind, other), unasked) in CASES.into_iter().zip([json!("other"), Value::Null]) {
        let run = || {
            let mut run = command(&sandbox, &["run", "puppet", "go", flag]);
            run.env("ALWITH_RUNTIME_ENGINES", engines(&listener));
            run
        };
        let _piped = Running::piped(run());
        assert_eq!(chosen(&mut asking(&listener, kind, other)), unasked);

        let mut terminal = Running::at_terminal(run());
        let mut puppet = asking(&listener, kind, other);
        terminal.read_to("Choose a number: ");
        terminal.write("2\n");
        assert_eq!(chosen(&mut puppet), "keep");
    }
}

#[test]
fn a_detached_task_waits_and_answer_wants_the_option_named() {
    for (flag, kind, other) in CASES {
        let (sandbox, listener) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        let _runtime = sandbox.runtime().env("ALWITH_RUNTIME_ENGINES", engines(&listener)).ws();
        cli(&sandbox, &["run", "--detach", "puppet", "go", "--key", "k", flag]).with(0, "");
        let mut puppet = asking(&listener, kind, other);
        cli(&sandbox, &["wait", "k"]).with(6, "");
        cli(&sandbox, &["answer", "k", flag]).with(2, "--option keep");
        cli(&sandbox, &["answer", "k", "--option", "keep"]).with(0, "");
        assert_eq!(chosen(&mut puppet), "keep");
    }
}
