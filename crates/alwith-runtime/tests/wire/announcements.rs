//! The bounds on what an agent announces by itself: sessions, titles and background tasks.

use crate::scene::*;

fn announce(puppet: &mut Puppet, child: &str) {
    puppet.update("s", json!({"sessionUpdate": "subagent_update", "sessionId": child}));
}

/// Has the agent speak in these sessions, and gives how many are tracked. Those must be the first ones.
#[track_caller]
fn tracked(client: &mut Client, puppet: &mut Puppet, sessions: &[String]) -> usize {
    client.forget();
    for session in sessions {
        puppet.say(session, "hello");
    }
    puppet.flush(client);
    let chunks: Vec<_> = client.frames.iter().filter(|frame| said(frame).is_some()).collect();
    assert_eq!(chunks.len(), sessions.len(), "every frame is passed on");
    let count = chunks.iter().zip(sessions).take_while(|(chunk, session)| chunk["sessionId"] == **session).count();
    assert!(chunks[count..].iter().all(|chunk| chunk["sessionId"].is_null() && chunk["sequence"].is_null()));
    count
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}-{number}")).collect()
}

#[test]
fn an_agent_announces_1024_sessions_at_most() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    client.call("subscribe", json!({"events": ["acpNotification"]}));
    let children = names("child", 1030);
    for child in &children {
        announce(&mut puppet, child);
    }
    assert_eq!(tracked(&mut client, &mut puppet, &children), 1024);
}

#[test]
fn the_bound_is_per_agent_outlasts_a_kill_and_spares_sessions_that_were_asked_for() {
    let flags = ["--max-announced-sessions", "3"];
    let (sandbox, runtime, mut client, mut puppet) = puppet_scene(2, &flags);
    announce(&mut puppet, "child");
    assert_eq!(tracked(&mut client, &mut puppet, &names("unknown", 5)), 2);
    assert_eq!(items(&client.call("sessions", json!({}))).len(), 4);
    puppet.new_session(&mut client, "a", "asked-0");
    assert_eq!(tracked(&mut client, &mut puppet, &names("asked", 1)), 1);
    let mut other = Puppet::with_session(&mut client, "b", 2, "t");
    assert_eq!(tracked(&mut client, &mut other, &names("other", 5)), 3);

    runtime.kill();
    let runtime = sandbox.runtime().args(flags).ws();
    let mut client = runtime.connect();
    client.catch_up();
    assert_eq!(tracked(&mut client, &mut puppet, &names("unknown", 5)), 2);
}

#[test]
fn a_session_id_over_1024_bytes_is_not_tracked() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    let children = ["c".repeat(1024), "c".repeat(1025)];
    for child in &children {
        announce(&mut puppet, child);
    }
    assert_eq!(tracked(&mut client, &mut puppet, &children), 1);
    assert_eq!(tracked(&mut client, &mut puppet, &["é".repeat(512), "é".repeat(513)]), 1);
    assert_eq!(items(&client.call("sessions", json!({}))).len(), 3);
}

#[test]
fn an_agents_title_is_cut_to_1024_bytes_between_characters_and_its_frame_is_not() {
    let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
    for (title, cut) in [("x".repeat(1024), 1024), ("y".repeat(1025), 1024), ("标".repeat(100_000), 1023)] {
        puppet.update("s", json!({"sessionUpdate": "session_info_update", "title": title}));
        puppet.update("s", json!({"sessionUpdate": "subagent_update", "sessionId": "child", "title": title}));
        puppet.flush(&mut client);
        let sessions = client.call("sessions", json!({}));
        for shown in [&client.run_state("s"), &sessions[0], &sessions[1]] {
            assert_eq!(text(&shown["title"]).len(), cut);
            assert!(title.starts_with(text(&shown["title"])));
        }
        assert!(updates(&client, "session_info_update").pop().unwrap()["title"] == title);
    }
}

#[test]
fn a_session_has_256_background_tasks_at_most() {
    let meta = json!({"alwith": {"runInBackground": true}});
    let declare = |id| json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "_meta": meta});
    let declared = Vec::from_iter(names("declared", 300).into_iter().map(declare));
    let work = Vec::from_iter(names("reported", 300).iter().map(|id| json!({"type": "terminal", "terminalId": id})));
    let reported = vec![json!({"sessionUpdate": "state_update", "state": "idle", "background": work})];
    for updates in [declared.clone(), reported.clone(), [declared, reported].concat()] {
        let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(2, &[]);
        client.call("subscribe", json!({"events": ["acpNotification"]}));
        for update in updates {
            puppet.update("s", update);
        }
        puppet.flush(&mut client);
        assert_eq!(items(&client.run_state("s")["tasks"]).len(), 256);
    }
}
