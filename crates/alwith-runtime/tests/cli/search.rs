//! The `search` command.

use serde_json::json;
use testkit::{Sandbox, parse};

use crate::shell::{cli, detach};

#[test]
fn search_shows_each_conversation_with_a_harmless_snippet() {
    let sandbox = Sandbox::new();
    cli(&sandbox, &["search", "walrus"]).with(8, "daemon start");
    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    let [old, new] = [("ann", "a walrus \u{1b}]0 rings\u{7}"), ("bob", "another Walrus")].map(|(user, prompt)| {
        let open = json!({"launch": {"engine": "v1", "cwd": "/"}, "checkpoints": false, "labels": {"user": user}});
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

#[test]
fn search_takes_the_filters_of_ps_and_looks_past_newer_matches() {
    let sandbox = Sandbox::new();
    let _runtime = sandbox.runtime().ws();
    sandbox.write("shop/file", "");
    detach(&sandbox, "oldest", "say walrus", &["--cwd", "shop", "--label", "user=ann"]);
    cli(&sandbox, &["wait", "oldest"]).with(0, "");
    for key in ["a", "b", "c"] {
        detach(&sandbox, key, "say walrus", &["--label", "user=bob"]);
        cli(&sandbox, &["wait", key]).with(0, "");
    }
    let search = |flags: &[&str]| cli(&sandbox, &[&["search", "walrus", "--limit", "1"], flags].concat());
    let found = search(&["--cwd", "shop", "--engine", "v2", "--json"]).with(0, "");
    assert_eq!((&found.json()[0]["key"], found.stderr.as_str()), (&json!("oldest"), ""));
    for flags in [&["--engine", "v1"][..], &["--older-than", "1d"], &["--label", "user=ann", "--label", "user=bob"]] {
        assert_eq!(search(flags).with(0, "that the filters pick").stdout, "");
    }
}
