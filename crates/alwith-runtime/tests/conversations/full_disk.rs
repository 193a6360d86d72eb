//! Conversations while the journal cannot be written.

use crate::stage::*;

fn block_writes(stage: &Stage, client: &mut Client, id: &str) {
    process::limit_file_size(stage.pid(), Some(0));
    client.refused("conversationSend", on(id, json!({"id": "refused", "prompt": "never"})), "storage");
}

#[test]
fn what_was_refused_has_no_effect_and_the_line_goes_on_when_there_is_room() {
    let (stage, mut client) = stage(&[]);
    let (id, mut puppet, prompt) = stage.running(&mut client, 1);
    client.tell(&id, "second", "two");
    block_writes(&stage, &mut client, &id);
    client.refused("conversationOpen", json!({"launch": {"engine": "v1"}}), "storage");
    client.refused("conversationUpdate", on(&id, json!({"title": "never"})), "storage");
    puppet.say("s", "during");
    end_turn(&mut puppet, 1, &prompt);
    assert_eq!(fields(&client.get(&id), &["title", "waiting"]), json!(["", 1]));

    process::limit_file_size(stage.pid(), None);
    assert_eq!(client.ended(&id, "first")["text"], "during");
    assert_eq!(puppet.serve("session/prompt", json!({"stopReason": "end_turn"}))["prompt"][0]["text"], "two");
    client.ended(&id, "second");
    assert_eq!(pluck(items(&client.act(&id, "conversationTurns")["items"]), "turnId"), json!(["second", "first"]));
    assert_eq!(client.listed(json!({})), json!([id]));
}

#[test]
fn cancel_and_stop_still_act_and_the_waiting_turns_stay_back() {
    for method in ["conversationCancel", "conversationStop"] {
        let (stage, mut client) = stage(&[]);
        let (id, mut puppet, prompt) = stage.running(&mut client, 1);
        client.tell(&id, "second", "two");
        block_writes(&stage, &mut client, &id);
        client.act(&id, method);
        if method == "conversationCancel" {
            puppet.expect("session/cancel");
            puppet.answer(&prompt, json!({"stopReason": "cancelled"}));
        } else {
            assert!(!process::is_alive(puppet.pid()));
        }
        process::limit_file_size(stage.pid(), None);
        assert_eq!(client.ended(&id, "second")["state"], "withdrawn", "{method}");
    }
}
