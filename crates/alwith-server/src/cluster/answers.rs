//! A host's answers to gateways and operators.

use std::sync::Arc;

use async_nats::{Subject, Subscriber};
use futures_util::StreamExt;
use serde::Serialize;

use super::Member;
use super::claims::moved;
use super::messages::{self, Offer, Open, Request};
use crate::link::{Link, Reason, Refusal};
use crate::store::Key;

impl Member {
    pub(super) async fn answer(self: Arc<Self>, mut requests: Subscriber) {
        while let Some(message) = requests.next().await {
            if let (Some(reply), Ok(request)) = (message.reply, serde_json::from_slice(&message.payload)) {
                tokio::spawn(self.clone().handle(request, reply));
            }
        }
    }

    async fn handle(self: Arc<Self>, request: Request, reply: Subject) {
        match request {
            Request::Offer { space } => {
                let has = match self.host.store.record(Key::of(&space)) {
                    Ok(copy) => copy.map(|copy| copy.generation),
                    // A space that cannot be read is still no new one.
                    Err(_) => Some(0),
                };
                self.reply(reply, &Offer { has, room: self.room() }).await;
            }
            Request::Release { space } => {
                let is_here = self.register(Key::of(&space)).await;
                self.reply(reply, &matches!(is_here, Ok(false))).await;
            }
            Request::Open(open) => self.serve(open, reply).await,
        }
    }

    async fn reply(&self, to: Subject, answer: &impl Serialize) {
        let _ = self.nats.client.publish(to, serde_json::to_vec(answer).unwrap_or_default().into()).await;
    }

    async fn serve(self: Arc<Self>, open: Open, reply: Subject) {
        let mut pipe = self.relay.pipe(&messages::gateway_relay(&open.gateway), open.generation, &open.connection);
        self.reply(reply, &()).await;
        // On a task of its own, so that a client's leaving does not break off the start of a space.
        let member = self.clone();
        let opening = tokio::spawn(async move { member.open(&open).await });
        let Ok(Ok(opened)) = pipe.keep_alive_during(opening).await else { return };
        if pipe.send_verdict(opened.as_ref().map(drop)).await.is_err() {
            return;
        }
        if let Ok(Link { stream, _counted }) = opened {
            let (from_space, to_space) = tokio::io::split(stream);
            tokio::select! {
                _ = pipe.carry(from_space, to_space) => {}
                () = self.lease_ended() => {}
            }
        }
    }

    async fn open(&self, open: &Open) -> Result<Link, Refusal> {
        if !self.is_serving() || open.passed_over > self.identity().caught_up {
            return Err(
                Reason::Away.because(format!("the space's host {} is rejoining the others; try again", self.name))
            );
        }
        if self.claim(&open.grant.space).await? != open.generation {
            return Err(moved());
        }
        self.host.connect(&open.grant, &open.protocol).await
    }
}
