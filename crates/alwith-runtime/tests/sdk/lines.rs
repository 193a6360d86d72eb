//! The client over a pair of pipes, whose other end the test writes line by line.

use alwith_api::{ClientEvent, Events, Reason, ResponseError, RuntimeClient, RuntimeEvent};
use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

use crate::scene::*;

struct Peer(BufReader<DuplexStream>);

fn pair() -> (RuntimeClient, Events, Peer) {
    let (ours, theirs) = tokio::io::duplex(1 << 20);
    let (reader, writer) = tokio::io::split(theirs);
    let client = RuntimeClient::over(reader, writer);
    (client.clone(), client.events(), Peer(BufReader::new(ours)))
}

fn update(text: u64) -> Value {
    let update =
        json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": format!("{text} ")}});
    json!({"sessionId": "s", "update": update})
}

fn entry(epoch: u64, sequence: u64) -> Value {
    let line = json!({"method": "session/update", "params": update(sequence)}).to_string();
    json!({"sequence": sequence, "epoch": epoch, "recordedAt": 1, "direction": "in", "line": line})
}

impl Peer {
    async fn write(&mut self, frame: Value) {
        self.0.write_all(format!("{frame}\r\n").as_bytes()).await.unwrap();
    }

    async fn read(&mut self) -> Value {
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// Answers the next request, and gives its params.
    async fn serve(&mut self, result: Value) -> Value {
        let request = self.read().await;
        self.write(json!({"id": request["id"], "result": result, "error": null})).await;
        request["params"].clone()
    }

    async fn say(&mut self, epoch: u64, sequences: &[u64]) {
        for &sequence in sequences {
            self.write(json!({"type": "acpNotification", "agentId": "a", "method": "session/update",
                "params": update(sequence), "sessionId": "s", "sequence": sequence, "epoch": epoch}))
                .await;
        }
    }

    async fn end(&mut self) {
        self.write(json!({"type": "end"})).await;
    }
}

/// The events up to the peer's `end`, in short.
async fn story(events: &mut Events) -> String {
    let mut story = String::new();
    loop {
        match events.recv().await.unwrap() {
            ClientEvent::Other(event) if event["type"] == "end" => return story,
            ClientEvent::Gap { from, to, .. } => story += &format!("gap{from}-{to} "),
            event if said(&event).is_empty() => story += &format!("{} ", json!(event)["type"].as_str().unwrap()),
            event => story += said(&event),
        }
    }
}

#[test]
fn repeats_are_dropped_and_the_past_of_a_new_session_is_not_fetched() {
    run(async {
        let (_client, mut events, mut peer) = pair();
        peer.say(0, &[7, 8, 8, 7, 9]).await;
        peer.end().await;
        assert_eq!(story(&mut events).await, "7 8 9 ");
    });
}

#[test]
fn a_jump_is_filled_in_order_less_what_is_answered_or_gone() {
    run(async {
        let (_client, mut events, mut peer) = pair();
        peer.say(0, &[0, 8, 9]).await;
        peer.end().await;
        let serving = async {
            let answered = json!({"sequence": 4, "recordedAt": 1, "direction": "in", "answer": allow(),
                "line": json!({"id": 0, "method": "session/request_permission"}).to_string()});
            let asked = peer.serve(json!([entry(0, 3), answered])).await;
            assert_eq!(
                asked,
                json!({"sessionId": "s", "afterSequence": 0, "limit": 7, "epoch": 0, "includeAnswered": true})
            );
            assert_eq!(peer.serve(json!([entry(0, 5)])).await["afterSequence"], 4);
            peer.serve(json!([entry(0, 8)])).await;
        };
        assert_eq!(tokio::join!(story(&mut events), serving).0, "0 gap1-2 3 5 gap6-7 8 9 ");
    });
}

#[test]
fn a_wait_that_is_dropped_while_fetching_loses_nothing() {
    run(async {
        let (_client, mut events, mut peer) = pair();
        peer.say(0, &[0, 2]).await;
        peer.end().await;
        assert_eq!(said(&events.recv().await.unwrap()), "0 ");
        tokio::select! {
            event = events.recv() => panic!("{event:?} came before the page"),
            _ = peer.serve(json!([entry(0, 1)])) => {}
        }
        assert_eq!(story(&mut events).await, "1 2 ");
    });
}

#[test]
fn lagged_fetches_the_end_of_each_session_even_in_a_new_epoch() {
    run(async {
        let (_client, mut events, mut peer) = pair();
        peer.say(0, &[0, 1]).await;
        peer.write(json!({"type": "lagged"})).await;
        peer.write(json!({"type": "epochChanged", "agentId": "a", "sessionId": "s", "epoch": 1})).await;
        peer.say(1, &[1, 2]).await;
        peer.end().await;
        let serving = async {
            peer.serve(json!([entry(1, 1)])).await;
            assert_eq!(peer.serve(json!([entry(1, 0), entry(1, 1)])).await["epoch"], 1);
        };
        assert_eq!(tokio::join!(story(&mut events), serving).0, "0 1 lagged epochChanged 0 1 2 ");
    });
}

#[test]
fn the_former_numbering_carries_on_after_a_failed_replay() {
    run(async {
        let (_client, mut events, mut peer) = pair();
        peer.say(0, &[4, 5]).await;
        peer.say(1, &[0]).await;
        peer.say(0, &[5, 6]).await;
        peer.end().await;
        assert_eq!(story(&mut events).await, "4 5 0 6 ");
    });
}

#[test]
fn a_call_ends_its_events_exactly_where_its_answer_came() {
    run(async {
        let (client, mut events, mut peer) = pair();
        let mut ping = client.ping().begin();
        peer.say(0, &[0]).await;
        peer.serve(json!("pong")).await;
        peer.say(0, &[1]).await;
        assert_eq!(said(&events.recv_during(&mut ping).await.unwrap()), "0 ");
        assert_eq!(events.recv_during(&mut ping).await, None);
        assert_eq!(ping.await.unwrap(), "pong");
        assert_eq!(said(&events.recv().await.unwrap()), "1 ");
    });
}

#[test]
fn noise_and_odd_errors_fail_nothing_else() {
    run(async {
        let (client, mut events, mut peer) = pair();
        let call = client.request("modules/m/x", None).begin();
        let request = peer.read().await;
        assert_eq!(request, json!({"id": 1, "method": "modules/m/x"}));
        peer.0.write_all(b"\n42\nnot json \xff\n{\"id\":99,\"result\":1}\n").await.unwrap();
        peer.write(json!({"type": "weather", "sunny": true})).await;
        peer.write(json!({"id": 1, "result": null, "error": "just words"})).await;
        assert!(call.await.unwrap_err().message.contains("just words"));
        assert_eq!(events.recv().await, Some(ClientEvent::Other(json!({"type": "weather", "sunny": true}))));

        let open = client.ping().begin();
        drop(peer);
        assert_eq!(open.await.unwrap_err().code, ResponseError::DISCONNECTED);
        assert!(matches!(client.events().recv().await, Some(ClientEvent::Closed { .. })));
    });
}

#[test]
fn a_subscription_keeps_what_ordering_needs() {
    run(async {
        let (client, _, mut peer) = pair();
        let _call = client.subscribe(Some(&["acpNotification"])).begin();
        let types = json!(["acpAgentRequest", "acpNotification", "epochChanged", "exit", "lagged", "outbound"]);
        assert_eq!(peer.read().await["params"]["events"], types);
    });
}

#[test]
fn requests_past_the_bound_are_refused_at_once() {
    run(async {
        let (client, _, _peer) = pair();
        (0..65_536).for_each(|_| drop(client.ping().begin()));
        assert_eq!(client.ping().now_or_never().unwrap().unwrap_err().reason(), Some(Reason::Limit));
    });
}

#[test]
fn an_event_serializes_back_to_its_wire_form() {
    run(async {
        let (_client, mut events, mut peer) = pair();
        let wire = json!({"type": "outbound", "agentId": "a", "line": "{}", "position": 3});
        peer.write(wire.clone()).await;
        let event = events.recv().await.unwrap();
        assert!(matches!(event, ClientEvent::Runtime(RuntimeEvent::Outbound { .. })));
        assert_eq!(json!(event), wire);
    });
}
