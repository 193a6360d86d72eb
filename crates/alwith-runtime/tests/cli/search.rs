//! The `search` command.

use serde_json::json;
use testkit::{Sandbox, parse};

use crate::shell::cli;

#[test]
fn search_shows_each_conversation_with_a_harmless_snippet() {
    let sandbox = Sandbox::new();
    cli(&sandbox, &["search", "walrus"]).with(1, "runtime");
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let [old, new] = [("ann", "a walrus \u{1b}]0 rings\u{7}"), ("bob", "another Walrus")].map(|(user, prompt)| {
        let open = json!({"launch": {"engine": "v1", "cwd": "/"}, "labels": {"user": user}});
        let id = client.call("conversationOpen", open)["conversationId"].take();
        client.call("conversationSend", json!({"conversationId": id, "id": user, "prompt": prompt}));
        client.call("conversationTurn", json!({"conversationId": id, "turnId": user, "wait": true}));
        id.as_str().unwrap().to_owned()
    });

    let both = cli(&sandbox, &["search", "WALRUS"]).with(0, "").stdout;
    assert_eq!(both, format!("{new}  v1  turn bob\n  another Walrus\n{old}  v1  turn ann\n  a walrus �]0 rings�\n"));
    let json = cli(&sandbox, &["search", "walrus", "--label", "user=ann", "--json"]).with(0, "").stdout;
    assert_eq!(parse(&json)[0]["match"], json!({"snippet": "a walrus \u{1b}]0 rings\u{7}", "turnId": "ann"}));
    let first = cli(&sandbox, &["search", "walrus", "--limit", "1"]).with(0, "raise --limit").stdout;
    assert!(first.contains(&new) && !first.contains(&old));

    assert_eq!(cli(&sandbox, &["search", "walrus", "seal"]).with(0, "No conversation").stdout, "");
    assert_eq!(cli(&sandbox, &["search", "seal", "--json"]).with(0, "").stdout, "[]\n");
    cli(&sandbox, &["search", "***"]).with(1, "no word");
    cli(&sandbox, &["search"]).with(2, "WORD");
    cli(&sandbox, &["search", "walrus", "--label", "user"]).with(2, "NAME=VALUE");
}
