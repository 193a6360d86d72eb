//! Agents that know only ACP v1, and do not say so as the specification asks.

use crate::scene::*;

#[track_caller]
fn assert_works_as_v1(client: &mut Client, puppet: &mut Puppet) {
    assert_eq!(client.call("initialize", json!({"agentId": "a"}))["protocolVersion"], 1);
    puppet.new_session(client, "a", "s");
    let turn = client.prompt("a", "s", "hello");
    puppet.serve("session/prompt", json!({"stopReason": "end_turn"}));
    assert_eq!(client.result(turn)["stopReason"], "end_turn");
}

#[test]
fn an_agent_that_echoes_version_2_with_the_fields_of_1_is_a_v1_agent() {
    for fields in [json!({"agentCapabilities": {}, "agentInfo": {"name": "old", "version": "1"}}), json!({})] {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let mut puppet = Puppet::start(&mut client, "a");
        let call = client.send("initialize", json!({"agentId": "a"}));
        let mut answer = fields.clone();
        answer["protocolVersion"] = 2.into();
        puppet.serve("initialize", answer);
        assert_eq!(client.result(call)["agentInfo"], fields["agentInfo"]);
        assert_works_as_v1(&mut client, &mut puppet);
    }
}

#[test]
fn an_agent_that_refuses_version_2_is_offered_version_1_once() {
    for code in [-32600, -32602] {
        let (_sandbox, _runtime, mut client) = scene(&[]);
        let mut puppet = Puppet::start(&mut client, "a");
        let (info, error) = (json!({"name": "app", "version": "7"}), json!({"code": code, "message": "no", "data": 1}));
        let call = client.send("initialize", json!({"agentId": "a", "info": info}));
        for version in [2, 1] {
            let offer = puppet.expect("initialize");
            assert_eq!(offer["params"]["protocolVersion"], version);
            puppet.reject(&offer, error.clone());
        }
        assert_eq!(client.error(call), error);

        client.send("initialize", json!({"agentId": "a", "info": info}));
        let offer = puppet.expect("initialize");
        puppet.reject(&offer, error);
        let second = puppet.serve("initialize", json!({"protocolVersion": 1}));
        assert_eq!(second, json!({"protocolVersion": 1, "clientInfo": info, "clientCapabilities": {}}));
        assert_works_as_v1(&mut client, &mut puppet);
    }
}
