//! What two windows see of each other: nothing.

use serde_json::{Value, json};

use super::{Route, Router};

fn two_windows() -> Router {
    let mut router = Router::default();
    router.connect("left", "L");
    router.connect("right", "R");
    router
}

fn frame(route: &Route) -> Value {
    let (Route::Runtime(line) | Route::Response { line, .. } | Route::Event { line, .. }) = route;
    serde_json::from_str(line).unwrap()
}

fn send(router: &mut Router, window: &str, method: &str, params: Value) -> Value {
    let line = json!({"id": 1, "method": method, "params": params}).to_string();
    frame(&router.window_sent(window, &window[..1].to_uppercase(), &line).unwrap())
}

fn answer(router: &mut Router, request: &Value) -> Option<Route> {
    router.runtime_sent(json!({"id": request["id"], "result": request["method"], "error": null}).to_string())
}

#[test]
fn equal_ids_are_answered_to_the_window_that_asked() {
    let mut router = two_windows();
    let left = send(&mut router, "left", "ping", Value::Null);
    let right = send(&mut router, "right", "version", Value::Null);
    for (request, label, connection) in [(right, "right", "R"), (left, "left", "L")] {
        let route = answer(&mut router, &request).unwrap();
        assert!(matches!(&route, Route::Response { window, .. } if window == label));
        assert_eq!(
            frame(&route),
            json!({"id": 1, "connectionId": connection, "result": request["method"], "error": null})
        );
    }
}

#[test]
fn a_window_cannot_name_another_as_owner() {
    let mut router = two_windows();
    let left = send(&mut router, "left", "stop", json!({"agentId": "a"}))["params"]["owner"].clone();
    let right = send(&mut router, "right", "stop", json!({"agentId": "a", "owner": left}));
    assert!(right["params"]["owner"].as_str().unwrap().starts_with("right#"));
    assert_eq!(right["params"]["agentId"], "a");
}

#[test]
fn a_new_connection_ends_the_old_one() {
    let mut router = two_windows();
    let prompt = send(&mut router, "left", "prompt", json!({}));
    let frames: Vec<_> = router.connect("left", "L2").iter().map(frame).collect();

    assert_eq!((&frames[0]["connectionId"], &frames[0]["error"]["code"]), (&json!("L"), &json!(-32001)));
    assert_eq!((&frames[1]["method"], &frames[1]["params"]), (&json!("detachOwner"), &prompt["params"]));
    assert_eq!(answer(&mut router, &prompt), None);
    assert!(router.window_sent("left", "L", r#"{"id":2,"method":"ping"}"#).unwrap_err().contains("not open"));
}

#[test]
fn each_window_gets_the_events_it_chose() {
    let mut router = two_windows();
    assert_eq!(send(&mut router, "left", "subscribe", json!({"events": ["wire"]}))["params"], json!({"events": null}));
    let both = send(&mut router, "right", "subscribe", json!({"events": ["exit"]}));
    assert_eq!(both["params"], json!({"events": ["exit", "wire"]}));

    for (line, window) in [(r#"{"type":"wire"}"#, "left"), (r#"{"agentId":"a","type":"exit"}"#, "right")] {
        let expected = Route::Event { windows: vec![window.into()], line: line.into() };
        assert_eq!(router.runtime_sent(line.into()), Some(expected));
    }
    assert_eq!(frame(router.disconnect("left").last().unwrap())["params"], json!({"events": ["exit"]}));
}

#[test]
fn a_window_cannot_act_on_the_shared_pipe() {
    let mut router = two_windows();
    for method in ["shutdown", "resume"] {
        assert_eq!(send(&mut router, "left", method, Value::Null)["error"]["code"], -32601);
    }
    assert_eq!(send(&mut router, "left", "stop", json!([]))["error"]["code"], -32602);
}

#[test]
fn params_pass_as_they_are_on_one_line() {
    let line = "{\"id\":1,\"method\":\"modules/a/b\",\"params\":{\"text\":\n\"\\ud83d\"}}";
    let Ok(Route::Runtime(sent)) = two_windows().window_sent("left", "L", line) else { panic!("not sent") };
    assert!(sent.ends_with(r#""params":{"text": "\ud83d"}}"#), "{sent}");
}
