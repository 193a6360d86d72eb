//! One request, from its params to its answer.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::RuntimeClient;
use super::link::{Reply, disconnected, unreadable};
use crate::ResponseError;

/// A request with params `P`, and a future of its result `R`. It borrows nothing, so it can be spawned.
///
/// It is sent when it is first polled. From then on it takes effect whether or not it is dropped.
#[must_use = "a call does nothing until it is awaited or begun"]
pub struct Call<P, R> {
    client: RuntimeClient,
    method: Cow<'static, str>,
    stage: Stage<P>,
    result: PhantomData<fn() -> R>,
}

enum Stage<P> {
    Unsent(P),
    Sent(oneshot::Receiver<Reply>),
    Answered(Reply),
    Taken,
}

impl<P: Serialize, R> Call<P, R> {
    pub(super) fn new(client: RuntimeClient, method: Cow<'static, str>, params: P) -> Self {
        Self { client, method, stage: Stage::Unsent(params), result: PhantomData }
    }

    /// Sets optional params: `client.session_events(id).with(|params| params.limit = Some(50)).await`.
    ///
    /// # Panics
    /// If the request has been sent.
    pub fn with(mut self, edit: impl FnOnce(&mut P)) -> Self {
        let Stage::Unsent(params) = &mut self.stage else { panic!("{} has been sent already", self.method) };
        edit(params);
        self
    }

    /// Sends the request now. Requests start in the order in which they are sent, wherever they are awaited.
    pub fn begin(mut self) -> Self {
        self.send();
        self
    }

    fn send(&mut self) {
        let Stage::Unsent(params) = &self.stage else { return };
        let sent = serde_json::value::to_raw_value(params)
            .map_err(|error| ResponseError::new(ResponseError::INVALID_PARAMS, error.to_string()))
            .and_then(|params| self.client.0.link.submit(&self.method, &params));
        self.stage = sent.map_or_else(|error| self.failed(error), Stage::Sent);
    }

    fn failed(&self, error: ResponseError) -> Stage<P> {
        Stage::Answered(Reply { outcome: Err(error), after: self.client.hub().count() })
    }

    /// Waits for the answer without taking it, and tells how many events came before it.
    pub(super) fn poll_answered(&mut self, cx: &mut Context<'_>) -> Poll<u64> {
        self.send();
        if let Stage::Sent(receiver) = &mut self.stage {
            let reply = ready!(Pin::new(receiver).poll(cx));
            self.stage = reply.map_or_else(|_| self.failed(disconnected("the client is gone")), Stage::Answered);
        }
        let Stage::Answered(reply) = &self.stage else { panic!("{} was polled after it finished", self.method) };
        Poll::Ready(reply.after)
    }
}

impl<P, R> Unpin for Call<P, R> {}

impl<P: Serialize, R: DeserializeOwned> Future for Call<P, R> {
    type Output = Result<R, ResponseError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(self.poll_answered(cx));
        let Stage::Answered(reply) = std::mem::replace(&mut self.stage, Stage::Taken) else { unreachable!() };
        Poll::Ready(reply.outcome.and_then(|result| serde_json::from_value(result).map_err(unreadable)))
    }
}

impl<P, R> fmt::Debug for Call<P, R> {
    // The params may hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("method", &self.method).finish_non_exhaustive()
    }
}
