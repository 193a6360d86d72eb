//! What connections, keepers and other threads send the hub.

use alwith_api::description::Target;
use alwith_api::{ModuleInfo, ResponseError};
use anyhow::Result;
use tokio::sync::oneshot;

use super::Admission;
use crate::core::state::{AgentKey, Grant, Peer, WorkKey};
use crate::core::{Input, Message, Outcome};
use crate::journal::{Packed, Plan};
use crate::link::Report;
use crate::metrics::Live;

/// Something for the hub.
#[derive(Debug)]
pub enum Event {
    /// An input for the core.
    Core(Input),
    /// News of a keeper.
    Link(AgentKey, Report),
    /// A connection with this owner id asks to be admitted. A module's says which module it is.
    Connect(String, Peer, Grant, Option<ModuleInfo>, oneshot::Sender<Result<Admission, ResponseError>>),
    /// Asks how to run an engine for a login.
    Resolve(Box<alwith_api::Launch>, oneshot::Sender<Result<crate::login::Program, ResponseError>>),
    /// Asks for the keepers' process ids.
    Keepers(oneshot::Sender<Vec<(AgentKey, u32)>>),
    /// Asks whether the journal can be written, and if not, why.
    Readiness(oneshot::Sender<Result<(), String>>),
    /// Asks for the metrics that only the hub knows.
    Metrics(oneshot::Sender<Live>),
    /// The webhook's receiver has taken the events up to this number.
    Delivered(u64),
    /// The same from whoever collects them, who is told whether they are gone.
    Collected(u64, oneshot::Sender<bool>),
    /// The disk has taken what slow work has written so far.
    DiskCaughtUp,
    /// Another thread has compressed some history.
    Packed(Result<Packed>),
    /// Another thread has scanned the processes of some agents.
    Scanned(Vec<(WorkKey, Outcome)>),
    /// A search asks to be told when the index has all that is stored by now.
    Search(oneshot::Sender<()>),
    /// Another thread has found out what the index lacks.
    Planned(Result<Plan, ResponseError>),
    /// End the runtime.
    End,
}

impl From<(AgentKey, Report)> for Event {
    fn from((agent, report): (AgentKey, Report)) -> Self {
        Self::Link(agent, report)
    }
}

impl Event {
    /// A subscription holds from the end of its commit, so nothing that follows it may share that commit.
    pub(super) fn closes_commit(&self) -> bool {
        let Self::Core(Input::Message(_, Message::Request(_, request))) = self else { return false };
        matches!(request.describe().target, Target::Connection)
    }
}
