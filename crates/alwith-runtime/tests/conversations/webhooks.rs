//! What is posted, and what a receiver that fails can and cannot do. e2e/docs/webhooks.test.ts checks the signature.

use std::io::Write;
use std::time::{Duration, Instant};

use crate::metrics::metric;
use crate::stage::*;
use testkit::{Receiver, WEBHOOK_SECRET};

const VARIABLE: &str = "ALWITH_RUNTIME_WEBHOOK_SECRET";

/// An event's type, and its turn's state or what it waits for.
fn gist(event: &Value) -> String {
    let data = &event["data"];
    format!("{} {}", text(&event["type"]), data["state"].as_str().or(data["waitsFor"].as_str()).unwrap())
}

#[test]
fn every_end_of_a_turn_is_posted_with_its_outcome() {
    let receiver = Receiver::new();
    let (_stage, mut client) = stage_with_webhook(&receiver, &[]);
    let id = client.open_with(json!({"key": "ticket", "launch": {"engine": "v2"}, "labels": {"user": "u7"}}));
    let turn = client.run(&id, "hello");
    let post = receiver.next();
    assert_eq!((&*post.target, &*post.headers["content-type"]), ("POST /hook HTTP/1.1", "application/json"));
    let event = post.answer("200 OK");
    let names = ["turnId", "state", "stopReason", "error", "usage", "cost", "startedAt", "endedAt"];
    assert_eq!(fields(&event["data"], &names), fields(&turn, &names));
    assert_eq!(fields(&event["data"], &["conversationId", "key", "labels"]), json!([id, "ticket", {"user": "u7"}]));
    humantime::parse_rfc3339(text(&event["timestamp"])).unwrap();

    client.run(&id, "exit 3");
    let crash = receiver.take();
    assert_eq!((gist(&crash), &crash["data"]["error"]["reason"]), ("turn.ended failed".into(), &json!("agent_exited")));
    client.tell(&id, "long", "hang");
    client.until(&id, "state", "running");
    client.tell(&id, "behind", "never");
    client.act(&id, "conversationStop");
    assert_eq!([gist(&receiver.take()), gist(&receiver.take())], ["turn.ended withdrawn", "turn.ended stopped"]);

    let session = client.start_session("a", "v1");
    client.turn("a", &session, "by the session methods");
    assert_eq!(gist(&receiver.take()), "turn.ended completed");
}

#[test]
fn each_question_is_posted_once_also_through_a_restart() {
    let receiver = Receiver::new();
    let (mut stage, mut client) = stage_with_webhook(&receiver, &[]);
    let (id, mut puppet, prompt) = stage.running(&mut client, 1);
    puppet.ask("s", 1);
    let first = client.question(&id)["questionId"].take();
    let event = receiver.take();
    assert_eq!(gist(&event), "conversation.requires_action question");
    assert_eq!(fields(&event["data"]["questions"][0], &["questionId"]), json!([first]));
    eventually("it is delivered", || metric(&stage, "alwith_webhook_backlog") == 0.);

    let mut client = stage.restart();
    client.call("conversationUpdate", on(&id, json!({"title": "no news"})));
    puppet.ask("s", 2);
    assert_eq!(items(&receiver.take()["data"]["questions"]).len(), 2);
    client.call("conversationAnswer", on(&id, json!({"questionId": first, "response": "allow"})));
    end_turn(&mut puppet, 1, &prompt);
    assert_eq!(gist(&receiver.take()), "turn.ended completed");
}

#[test]
fn a_question_that_a_rule_settles_is_not_posted() {
    let receiver = Receiver::new();
    let (_stage, mut client) = stage_with_webhook(&receiver, &[]);
    let id = client.open_with(json!({"launch": {"engine": "v1"}, "rules": [{"then": "deny"}]}));
    assert_eq!(client.run(&id, "ask")["text"], "reject");
    assert_eq!(gist(&receiver.take()), "turn.ended completed");
}

#[test]
fn a_login_an_option_and_a_launch_need_a_person_too() {
    let receiver = Receiver::new();
    let (mut stage, mut client) = stage_with_webhook(&receiver, &[]);
    let with_secrets = client.open_with(json!({"launch": {"engine": "v1", "env": {"KEY": "hush-hush"}}}));
    // Asleep, it needs nobody yet.
    client = stage.restart();
    let locked = client.open("locked");
    let with_option = client.open_with(json!({"launch": {"engine": "v1"}, "options": {"model": "huge"}}));
    for (id, need) in [(locked, "login"), (with_option, "options"), (with_secrets, "launch")] {
        client.tell(&id, "t", "hello");
        let event = receiver.take();
        assert_eq!(gist(&event), format!("conversation.requires_action {need}"));
        assert_eq!(event["data"]["conversationId"], id);
    }
}

#[test]
fn a_failed_post_is_repeated_under_its_id_and_nothing_overtakes_it() {
    let receiver = Receiver::new();
    let (stage, mut client) = stage_with_webhook(&receiver, &[]);
    let id = client.open("v1");
    client.run(&id, "one");
    client.run(&id, "two");
    let first = receiver.next();
    let (headers, event) = (first.headers.clone(), first.event.clone());
    let asked_at = Instant::now();
    first.answer("429 Too Many Requests\r\nretry-after: 2");

    let second = receiver.next();
    assert!(asked_at.elapsed() >= Duration::from_secs(2));
    assert_eq!((&second.headers["webhook-id"], &second.event), (&headers["webhook-id"], &event));
    assert!(second.headers["webhook-timestamp"] > headers["webhook-timestamp"]);
    assert_ne!(second.headers["webhook-signature"], headers["webhook-signature"]);
    second.answer(&format!("307 Temporary Redirect\r\nlocation: {}/elsewhere", receiver.url()));
    let third = receiver.next();
    assert_eq!((&*third.target, &third.event), ("POST /hook HTTP/1.1", &event));
    third.answer("200 OK");

    let next = receiver.next();
    assert_ne!(next.headers["webhook-id"], headers["webhook-id"]);
    assert_eq!(next.answer("200 OK")["data"]["turnId"], "two");
    eventually("both are delivered", || metric(&stage, "alwith_webhook_backlog") == 0.);
    assert_eq!(metric(&stage, "alwith_webhook_failures_total"), 2.);
    assert_mentions(&stage.sandbox.log(), "HTTP 429");
}

#[test]
fn an_answer_that_never_ends_holds_up_no_later_post() {
    let receiver = Receiver::new();
    let (_stage, mut client) = stage_with_webhook(&receiver, &["--webhook-timeout", "2s"]);
    let id = client.open("v1");
    client.run(&id, "one");
    client.run(&id, "two");
    let mut endless_head = receiver.next();
    write!(endless_head.stream, "HTTP/1.1 200 OK\r\nx-slow: ").unwrap();
    eventually("the runtime hangs up", || endless_head.stream.write_all(b"x").is_err());

    let mut endless_body = receiver.next();
    assert_eq!(endless_body.event["data"]["turnId"], "one");
    write!(endless_body.stream, "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\nx\r\n").unwrap();
    assert_eq!(receiver.take()["data"]["turnId"], "two");
}

#[test]
fn a_silent_receiver_holds_up_neither_turns_nor_the_end() {
    let (receiver, sandbox) = (Receiver::new(), Sandbox::new());
    let launch = || {
        let flags = ["--webhook", &receiver.url(), "--webhook-timeout", "1h"];
        sandbox.runtime().args(flags).env(VARIABLE, WEBHOOK_SECRET).ws()
    };
    let runtime = launch();
    let mut client = runtime.connect();
    let id = client.open("v1");
    client.run(&id, "one");
    let unanswered = receiver.next();
    client.run(&id, "two");
    runtime.terminate();

    let _runtime = launch();
    let again = receiver.next();
    assert_eq!(again.headers["webhook-id"], unanswered.headers["webhook-id"]);
    again.answer("200 OK");
    assert_eq!(receiver.take()["data"]["turnId"], "two");
}

#[test]
fn an_end_that_cannot_be_stored_is_posted_only_once_it_is() {
    let receiver = Receiver::new();
    let (stage, mut client) = stage_with_webhook(&receiver, &[]);
    let (id, mut puppet, prompt) = stage.running(&mut client, 1);
    process::limit_file_size(stage.pid(), Some(0));
    end_turn(&mut puppet, 1, &prompt);
    eventually("the commit fails", || metric(&stage, "alwith_journal_writable") == 0.);
    assert_eq!(metric(&stage, "alwith_webhook_backlog"), 0.);
    assert_eq!(metric(&stage, r#"alwith_turns_total{outcome="completed"}"#), 0.);

    process::limit_file_size(stage.pid(), None);
    assert_eq!(receiver.take()["data"]["turnId"], "first");
    client.tell(&id, "second", "go");
    puppet.serve("session/prompt", json!({"stopReason": "end_turn"}));
    assert_eq!(receiver.take()["data"]["turnId"], "second");
    assert_eq!(metric(&stage, r#"alwith_turns_total{outcome="completed"}"#), 2.);
}

#[test]
fn a_full_outbox_drops_its_oldest_events_and_says_so() {
    let receiver = Receiver::new();
    let (stage, mut client) =
        stage_with_webhook(&receiver, &["--max-webhook-backlog", "2000", "--webhook-timeout", "1h"]);
    let id = client.open("v1");
    client.run(&id, "0");
    let held = receiver.next();
    for turn in 1..20 {
        client.run(&id, &turn.to_string());
    }
    let kept = metric(&stage, "alwith_webhook_backlog") as u32;
    assert!(kept > 1 && metric(&stage, "alwith_webhook_backlog_bytes") <= 2000.);
    assert_eq!(metric(&stage, "alwith_webhook_dropped_total") as u32, 20 - kept);
    assert_mentions(&stage.sandbox.log(), "webhook events dropped");
    held.answer("500 Internal Server Error");
    for turn in 20 - kept..20 {
        assert_eq!(receiver.take()["data"]["turnId"], turn.to_string());
    }
}

#[test]
fn deleting_a_conversation_takes_its_events_along() {
    let receiver = Receiver::new();
    let (stage, mut client) = stage_with_webhook(&receiver, &["--webhook-timeout", "1h"]);
    let id = client.open_with(json!({"key": "gone-key", "launch": {"engine": "v1"}, "labels": {"a": "gone-label"}}));
    client.run(&id, "title gone-title; stderr gone-stderr; exit 1");
    let held = receiver.next();
    assert_mentions(&held.event.to_string(), "gone-stderr");
    client.tell(&id, "gone-turn", "ask");
    client.question(&id);
    client.tell(&id, "gone-waiting", "never");
    let other = client.open("v1");
    client.run(&other, "kept");

    client.act(&id, "conversationDelete");
    assert!(!stores(&stage.sandbox, "gone-"));
    assert_eq!(metric(&stage, "alwith_webhook_backlog"), 1.);
    held.answer("500 Internal Server Error");
    assert_eq!(receiver.take()["data"]["turnId"], "kept");
}

#[test]
fn nothing_is_queued_without_a_webhook() {
    let (stage, mut client) = stage(&[]);
    let id = client.open("v1");
    client.run(&id, "hello");
    assert_eq!(metric(&stage, "alwith_webhook_backlog"), 0.);
    assert!(!stores(&stage.sandbox, "turn.ended"));
}

#[test]
fn the_secret_and_the_url_reach_only_the_receiver() {
    let (receiver, sandbox) = (Receiver::new(), Sandbox::new());
    let url = receiver.url().replace("//", "//bot:hush%40pass@") + "/hush-path?key=hush-query";
    let launcher = sandbox.runtime().args(["--log-level", "debug"]);
    let runtime = launcher.env("ALWITH_RUNTIME_WEBHOOK", url).env(VARIABLE, WEBHOOK_SECRET).ws();
    let mut client = runtime.connect();
    let id = client.open("v1");
    assert_eq!(client.run(&id, &format!("env {VARIABLE}; env ALWITH_RUNTIME_WEBHOOK"))["text"], "unsetunset");
    let post = receiver.next();
    assert_eq!(post.target, "POST /hook/hush-path?key=hush-query HTTP/1.1");
    assert_eq!(post.headers["authorization"], "Basic Ym90Omh1c2hAcGFzcw==");
    drop(post);
    receiver.take();
    eventually("both tries are logged", || sandbox.log().contains("the webhook works again"));
    for secret in ["hush", &WEBHOOK_SECRET[6..30]] {
        assert!(!sandbox.log().contains(secret) && !stores(&sandbox, secret), "{secret}");
    }
}

#[test]
fn a_bad_url_or_secret_keeps_the_runtime_from_starting() {
    let (receiver, sandbox) = (Receiver::new(), Sandbox::new());
    let good = receiver.url();
    for (url, secret, cause) in [
        ("127.0.0.1/hush", WEBHOOK_SECRET, "must begin with http:// or https://"),
        ("ftp://hush@127.0.0.1/", WEBHOOK_SECRET, "must begin with http:// or https://"),
        ("http://127.0.0.1/hush hush", WEBHOOK_SECRET, "malformed"),
        ("http://:80/hush", WEBHOOK_SECRET, "no host"),
        ("http://a:hush@127.0.0.1:99999/", WEBHOOK_SECRET, "port"),
        (&good.replace("http", "https"), WEBHOOK_SECRET, "trusted certificates"),
        (&good, "", "is not set"),
        (&good, "hush-hush-hush-hush-hush-hush-hush", "does not begin with whsec_"),
        (&good, "whsec_hush!hush", "not base64"),
        (&good, "whsec_hushhush", "needs 24 or more"),
    ] {
        let launcher = sandbox.runtime().args(["--listen", "ws://", "--webhook", url]).env(VARIABLE, secret);
        let said = launcher.env("SSL_CERT_FILE", sandbox.write("none.pem", "")).fails();
        assert!(said.contains("--webhook") && said.contains(cause) && !said.contains("hush"), "{url}: {said}");
    }
}
