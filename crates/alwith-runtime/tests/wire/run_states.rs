//! What each session is doing, and whether it wants attention.

use crate::scene::*;

#[test]
fn a_turn_goes_through_its_states_with_rising_versions() {
    for engine in ENGINES {
        let (sandbox, _runtime, mut client) = scene(&[]);
        let session = client.start_session("a", engine);
        let draft = client.run_state(&session);
        let expected = json!({"sessionId": session, "state": "idle", "reusableDraft": true, "owner": draft["owner"],
            "cwd": "/", "title": "", "since": draft["since"], "tasks": [], "listeningPorts": [], "executionId": null,
            "executionRole": null, "lastActivityAt": draft["lastActivityAt"], "version": draft["version"], "interruption": null});
        assert_eq!(draft, expected);
        assert!(number(&draft["since"]) > 1_700_000_000_000, "milliseconds");

        let turn = client.prompt("a", &session, "wait one; ask; wait two");
        let mut seen = vec![draft, client.await_state(&session, "state", "running")];
        sandbox.write("one", "");
        seen.push(client.await_state(&session, "state", "requires_action"));
        let request = client.event("acpAgentRequest");
        client.call("markRead", json!({"sessionId": session}));
        assert_eq!(client.run_state(&session)["state"], "requires_action");
        client.call("acpRespond", allow(&request));
        seen.push(client.await_state(&session, "state", "running"));
        sandbox.write("two", "");
        client.result(turn);
        seen.push(client.await_state(&session, "state", "done"));

        client.call("markRead", json!({"sessionId": session, "version": seen[3]["version"]}));
        assert_eq!(client.run_state(&session)["state"], "done");
        client.call("markRead", json!({"sessionId": session, "version": seen[4]["version"]}));
        seen.push(client.await_state(&session, "state", "idle"));
        assert!(seen.is_sorted_by(|earlier, later| number(&earlier["version"]) < number(&later["version"])));
        assert_eq!(pluck(&seen, "reusableDraft"), json!([true, false, false, false, false, false]));
    }
}

#[test]
fn unprompted_work_of_a_v2_agent_counts() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    for (reported, shown) in [
        ("idle", "idle"),
        ("running", "running"),
        ("requires_action", "requires_action"),
        ("unknown", "requires_action"),
        ("idle", "done"),
    ] {
        puppet.update("s", state(reported));
        puppet.flush(&mut client);
        assert_eq!(client.run_state("s")["state"], shown);
    }
}

#[test]
fn activity_alone_sends_no_event_and_a_title_changes_no_version() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(1, &[]);
    let (before, events) = (client.run_state("s"), client.events("runStates").len());
    eventually("the activity time moves", || {
        puppet.say("s", "x");
        puppet.flush(&mut client);
        client.run_state("s")["lastActivityAt"] != before["lastActivityAt"]
    });
    assert_eq!(client.events("runStates").len(), events);

    puppet.update("s", json!({"sessionUpdate": "session_info_update", "title": "标题"}));
    puppet.update("s", json!({"sessionUpdate": "session_info_update", "_meta": {}}));
    puppet.flush(&mut client);
    client.await_state("s", "title", "标题");
    client.call("setSessionTitle", json!({"sessionId": "s", "title": "mine"}));
    assert_eq!(client.await_state("s", "title", "mine")["version"], before["version"]);
    puppet.update("s", json!({"sessionUpdate": "session_info_update", "title": null}));
    client.await_state("s", "title", "");
}

#[test]
fn background_tool_calls_are_tasks_until_they_finish() {
    for (acp, kind) in [(1, "tool_call"), (2, "tool_call_update")] {
        let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(acp, &[]);
        let meta = json!({"alwith": {"runInBackground": true}});
        puppet.update("s", json!({"sessionUpdate": kind, "toolCallId": "plain", "title": "ls"}));
        puppet.update("s", json!({"sessionUpdate": kind, "toolCallId": "t", "title": "serve", "_meta": meta}));
        puppet.update("s", json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "in_progress"}));
        puppet.flush(&mut client);
        let tasks = client.run_state("s")["tasks"].take();
        assert_eq!(
            tasks,
            json!([{"id": "t", "title": "serve", "background": true, "since": number(&tasks[0]["since"])}])
        );
        puppet.update("s", json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "failed"}));
        client.await_state("s", "tasks", json!([]));
    }
}

#[test]
fn the_background_snapshot_of_v2_gives_tasks() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    let work = json!([{"type": "terminal", "terminalId": "x"}, {"type": "tool_call", "toolCallId": "y"}, {"type": "subagent", "sessionId": "z"}]);
    for (background, ids) in [(work, json!(["x", "y", "z"])), (json!([]), json!([]))] {
        puppet.update("s", json!({"sessionUpdate": "state_update", "state": "idle", "background": background}));
        puppet.flush(&mut client);
        assert_eq!(pluck(items(&client.run_state("s")["tasks"]), "id"), ids);
    }
}

#[test]
fn a_port_that_the_agent_listens_on_is_shown_until_it_ends() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let (session, quiet) = (client.start_session("a", "v1"), client.start_session("b", "v1"));
    client.turn("a", &session, "listen");
    let port: u16 = client.chunk().parse().unwrap();
    client.await_state(&session, "listeningPorts", json!([port]));
    assert_eq!(client.run_state(&quiet)["listeningPorts"], json!([]));
    client.call("stop", json!({"agentId": "a"}));
    assert_eq!(client.run_state(&session)["listeningPorts"], json!([]));
}

#[test]
fn an_execution_id_stays_until_it_is_released() {
    let (_sandbox, _runtime, mut client) = scene(&[]);
    let session = client.start_session("a", "v1");
    let mut params = prompt_params(&session, "hello");
    params["meta"] = json!({"alwith": {"executionId": "e", "executionRole": "reviewer"}});
    client.call("prompt", params);
    client.turn("a", &session, "without one");
    assert_eq!(client.await_state(&session, "executionId", "e")["executionRole"], "reviewer");
    let released = ["other", "e", "e"].map(|id| client.call("releaseExecution", json!({"executionId": id})));
    assert_eq!(released, [false, true, false]);
    assert_eq!(client.await_state(&session, "executionId", Value::Null)["executionRole"], Value::Null);
}

#[test]
fn an_exit_in_mid_turn_is_an_interruption_until_it_is_read_or_the_next_turn() {
    for by_reading in [true, false] {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let session = client.start_session("a", "v1");
        client.refused("prompt", prompt_params(&session, "exit 1"), "agent_exited");
        let state = client.await_state(&session, "interruption", "agent exited");
        assert_eq!((text(&state["state"]), text(&state["owner"])), ("requires_action", ""));
        if by_reading {
            client.call("markRead", json!({"sessionId": session}));
            assert_eq!(client.run_state(&session), Value::Null);
        } else {
            client.start("a", "v2", &[]);
            client.call("sessionResume", json!({"agentId": "a", "sessionId": session, "cwd": "/"}));
            assert_eq!(client.run_state(&session)["interruption"], "agent exited");
            client.turn("a", &session, "again");
            assert_eq!(client.await_state(&session, "state", "done")["interruption"], Value::Null);
        }
    }
}

#[test]
fn unread_stays_unread_across_a_restart_and_the_rest_leaves_the_set() {
    let (sandbox, runtime, mut client) = scene(&[]);
    let [unread, read, cut] = [client.start_session("a", "v1"), client.new_session("a"), client.new_session("a")];
    client.new_session("a");
    client.turn("a", &unread, "title kept");
    client.turn("a", &read, "hello");
    client.call("markRead", json!({"sessionId": read}));
    client.prompt("a", &cut, "hang");
    client.await_state(&cut, "state", "running");
    let mut before = client.run_state(&unread);
    runtime.terminate();

    let runtime = sandbox.runtime().ws();
    let mut client = runtime.connect();
    before["owner"] = "".into();
    assert_eq!(client.run_state(&unread), before);
    assert_eq!(client.run_state(&cut)["interruption"], "runtime restarted");
    assert_eq!(items(&client.call("runStates", json!({}))).len(), 2);
    client.call("markRead", json!({"sessionId": unread}));
    assert_eq!(pluck(items(&client.events("runStates").pop().unwrap()["sessions"]), "sessionId"), json!([cut]));
}

#[test]
fn run_states_go_only_to_a_client_that_subscribed_to_them() {
    let (_sandbox, runtime, mut client) = scene(&[]);
    client.call("subscribe", json!({"events": ["acpNotification"]}));
    client.forget();
    let mut listener = runtime.connect();
    listener.catch_up();
    let session = client.start_session("a", "v1");
    client.turn("a", &session, "hello");
    listener.await_state(&session, "state", "done");
    drop(listener);
    assert_eq!(client.run_state(&session)["state"], "done");
    assert!(client.events("runStates").is_empty());

    client.call("subscribe", json!({"events": ["runStates"]}));
    client.call("setSessionTitle", json!({"sessionId": session, "title": "heard"}));
    assert_eq!(client.await_state(&session, "title", "heard")["state"], "done");
}
