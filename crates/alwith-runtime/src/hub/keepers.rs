//! The hub's account of each keeper: which records are handled, committed and acknowledged.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc::{self, Sender, UnboundedSender};
use tokio::task::JoinSet;

use super::Event;
use crate::core::Input;
use crate::core::state::AgentKey;
use crate::keeper::protocol::{ACKNOWLEDGE_AFTER, Order};
use crate::keeper::socket;
use crate::link::{self, Origin, Report, Reporter, Setting};

/// Every keeper that this runtime serves.
pub struct Keepers {
    pub setting: Rc<Setting>,
    /// Begins every tag, so that no other store's keeper has the same.
    prefix: String,
    hub: Sender<Event>,
    accounts: HashMap<AgentKey, Account>,
    /// The keepers whose records the next commit holds.
    uncommitted: Vec<AgentKey>,
    pace: Duration,
    tasks: JoinSet<()>,
}

struct Account {
    /// Bounded by the core, which counts every input until it is written.
    orders: UnboundedSender<Order>,
    pid: Option<u32>,
    /// The last input that the keeper has, or will have.
    taken: u64,
    handled: u64,
    committed: u64,
    /// Whether a record has come yet. After an adoption, the first need not follow the stored one.
    streaming: bool,
    unacknowledged: usize,
    ended: bool,
    lost: Option<String>,
}

impl Keepers {
    pub fn new(setting: Setting, store: &str, hub: Sender<Event>) -> Self {
        Self {
            setting: Rc::new(setting),
            prefix: store.chars().take(16).collect(),
            hub,
            accounts: HashMap::new(),
            uncommitted: Vec::new(),
            pace: Duration::ZERO,
            tasks: JoinSet::new(),
        }
    }

    fn tag(&self, agent: AgentKey) -> String {
        format!("{}-{}", self.prefix, agent.0)
    }

    /// Starts or adopts the keeper of `agent`.
    pub fn link(&mut self, agent: AgentKey, origin: Origin) {
        let (orders, queued) = mpsc::unbounded_channel();
        let handled = if let Origin::Adopt(record) = origin { record } else { 0 };
        let account = Account {
            orders,
            pid: None,
            taken: 0,
            handled,
            committed: handled,
            streaming: false,
            unacknowledged: 0,
            ended: false,
            lost: None,
        };
        self.accounts.insert(agent, account);
        self.order(agent, Order::Pace(self.pace));
        let (setting, tag, hub) = (self.setting.clone(), self.tag(agent), self.hub.clone());
        while self.tasks.try_join_next().is_some() {}
        self.tasks
            .spawn_local(async move { link::run(&setting, tag, origin, queued, Reporter::new(agent, hub)).await });
    }

    /// Sends away the keepers in the state directory that have no account.
    pub fn dismiss_strays(&mut self) {
        let known: Vec<String> = self.accounts.keys().map(|agent| self.tag(*agent)).collect();
        let found = std::fs::read_dir(socket::DIRECTORY)
            .into_iter()
            .flatten()
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        for stray in found.filter(|tag| !known.contains(tag)) {
            tracing::info!(keeper = stray, "dismissing a keeper that has no stored agent");
            self.tasks.spawn_local(link::dismiss(stray));
        }
    }

    /// Books a report, and gives what the core is to hear of it.
    pub fn report(&mut self, agent: AgentKey, report: Report, storing: bool) -> Option<Input> {
        let account = self.accounts.get_mut(&agent)?;
        let input = match report {
            Report::Reached(hello) => {
                account.pid = Some(hello.pid);
                account.taken = hello.taken;
                Input::Linked(agent, hello.taken)
            }
            Report::SearchPath(path) => Input::SearchPath(agent, path),
            Report::Lost(why) => Input::KeeperLost(agent, account.lost.insert(why).clone()),
            Report::Record(number, weight, record) => {
                account.ended |= record.is_last();
                if !std::mem::replace(&mut account.streaming, true) {
                    account.committed = number.saturating_sub(1);
                    account.handled = account.committed;
                }
                if !storing || number != account.handled + 1 {
                    return None;
                }
                if account.handled == account.committed {
                    self.uncommitted.push(agent);
                }
                account.handled = number;
                account.unacknowledged += weight;
                Input::Record(agent, number, record)
            }
        };
        storing.then_some(input)
    }

    /// All that was handled is committed. Acknowledging only frees the keeper's memory, so it waits for a fair amount.
    pub fn committed(&mut self, acknowledge_all: bool) {
        for agent in self.uncommitted.drain(..) {
            let Some(account) = self.accounts.get_mut(&agent) else { continue };
            account.committed = account.handled;
            if account.unacknowledged >= ACKNOWLEDGE_AFTER || acknowledge_all {
                account.unacknowledged = 0;
                let _ = account.orders.send(Order::Acknowledge(account.committed));
            }
        }
    }

    /// What was handled since the last commit is lost; the keepers still have it.
    pub fn roll_back(&mut self) {
        self.uncommitted.clear();
        for account in self.accounts.values_mut() {
            account.handled = account.committed;
        }
    }

    /// Has the keepers send again what is not committed, and gives what the core has missed of them meanwhile.
    pub fn rewind(&mut self) -> Vec<Input> {
        let mut missed = Vec::new();
        for (agent, account) in &self.accounts {
            let _ = account.orders.send(Order::Attach {
                record: account.committed,
                linger: self.setting.linger,
                program: None,
            });
            missed.extend(account.pid.map(|_| Input::Linked(*agent, account.taken)));
            missed.extend(account.lost.clone().map(|why| Input::KeeperLost(*agent, why)));
        }
        missed
    }

    pub fn order(&mut self, agent: AgentKey, order: Order) {
        let Some(account) = self.accounts.get_mut(&agent) else { return };
        if let Order::Input(number, _) = order {
            account.taken = account.taken.max(number);
        }
        let _ = account.orders.send(order);
    }

    pub fn write(&mut self, agent: AgentKey, number: u64, line: &str) {
        self.order(agent, Order::Input(number, [line.as_bytes(), b"\n"].concat()));
    }

    pub fn order_all(&mut self, order: &Order) {
        for account in self.accounts.values() {
            let _ = account.orders.send(order.clone());
        }
    }

    pub fn set_pace(&mut self, pace: Duration) {
        self.pace = pace;
        self.order_all(&Order::Pace(pace));
    }

    /// The agent's end is committed, so its keeper may go.
    pub fn release(&mut self, agent: AgentKey) {
        if let Some(account) = self.accounts.remove(&agent) {
            let _ = account.orders.send(Order::Acknowledge(account.committed));
        }
    }

    /// Whether the agent's tree is gone, even if that is not stored yet.
    pub fn has_ended(&self, agent: AgentKey) -> bool {
        self.accounts.get(&agent).is_none_or(|account| account.ended || account.lost.is_some())
    }

    /// Whether every keeper has been reached or given up.
    pub fn all_heard(&self) -> bool {
        self.accounts.values().all(|account| account.pid.is_some() || account.lost.is_some())
    }

    /// The process id of an agent's keeper, once that has been reached.
    pub fn pid(&self, agent: AgentKey) -> Option<u32> {
        self.accounts.get(&agent)?.pid
    }

    /// The keepers' process ids.
    pub fn pids(&self) -> Vec<(AgentKey, u32)> {
        let mut pids = Vec::from_iter(self.accounts.iter().filter_map(|(agent, account)| Some((*agent, account.pid?))));
        pids.sort_unstable();
        pids
    }

    /// Waits for the keepers to leave, once their agents are gone. Those whose end could not be stored do not linger.
    pub async fn see_off(&mut self) {
        self.order_all(&Order::Acknowledge(u64::MAX));
        while self.tasks.join_next().await.is_some() {}
    }
}
