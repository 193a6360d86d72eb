//! A tool whose input comes only with its permission request.

use crate::scene::*;

#[test]
fn a_request_fills_in_an_open_tool_that_has_no_input_and_no_other() {
    let announced = [
        ("empty", json!({"rawInput": {}})),
        ("absent", json!({})),
        ("given", json!({"rawInput": {"command": "ls"}})),
        ("ended", json!({"status": "completed"})),
    ];
    for acp in [1, 2] {
        let (_sandbox, _runtime, mut client, mut puppet) = puppet_scene(acp, &[]);
        open_turn(&mut client, &mut puppet);
        for (id, mut update) in announced.clone() {
            update["sessionUpdate"] = if acp == 1 { "tool_call" } else { "tool_call_update" }.into();
            update["toolCallId"] = id.into();
            update["title"] = "Shell".into();
            puppet.update("s", update);
            puppet.update("s", json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "content": []}));
        }
        for (number, id) in ["empty", "empty", "absent", "given", "ended", "unknown"].into_iter().enumerate() {
            let tool = json!({"toolCallId": id, "title": "Remove", "kind": null, "rawInput": {"command": "rm a"}});
            let mut params = match acp {
                1 => json!({"toolCall": tool}),
                _ => json!({"title": "May I?", "subject": {"type": "tool_call", "toolCall": tool}}),
            };
            params["sessionId"] = "s".into();
            params["options"] = json!([{"optionId": "allow", "name": "Allow", "kind": "allow_once"}]);
            puppet.send(json!({"id": number, "method": "session/request_permission", "params": params}));
        }
        puppet.flush(&mut client);

        let mut added = updates(&client, "tool_call_update");
        added.retain(|update| update["_meta"]["alwith"]["synthetic"] == true);
        let expected = ["empty", "absent"].map(|id| {
            json!({
                "sessionUpdate": "tool_call_update",
                "toolCallId": id,
                "title": "Remove",
                "rawInput": {"command": "rm a"},
                "_meta": {"alwith": {"synthetic": true}},
            })
        });
        assert_eq!(added, Vec::from_iter(&expected), "ACP v{acp}");
    }
}
