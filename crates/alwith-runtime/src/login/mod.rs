//! Logins to engines. Each belongs to one connection and ends with it. They go around the core and the journal, so that
//! nothing of them is stored or shown to another client.

mod agent;
mod attempt;
mod process;
pub mod status;
pub mod terminal;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agent::Agent;
use alwith_api::{
    EngineLoginParams, Launch, LoginEnd, LoginStep, LoginWriteParams, Reason, ResponseError, TerminalSize,
};
use attempt::Attempt;
use process::MAX_INPUT;
pub use process::Program;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit, mpsc, oneshot, watch};
use tokio::task::JoinSet;

use crate::config::offer::other_name;
use crate::core::{Input, LoginJob, Outcome, to_json};
use crate::hub::Event;
use crate::keeper::login::Order;

/// How many logins, logouts and looks at a status the whole runtime runs at once.
const MAX_RUNNING: usize = 16;
static RUNNING: Semaphore = Semaphore::const_new(MAX_RUNNING);

/// How many of a connection's reads may wait, and how many writes to one login.
const MAX_WAITING: usize = 1024;

/// One connection's logins. Dropping this ends them.
pub struct Logins {
    hub: mpsc::Sender<Event>,
    answer_timeout: Duration,
    table: HashMap<String, Login>,
    attempts: JoinSet<()>,
    replies: JoinSet<(u64, Outcome)>,
}

struct Login {
    orders: mpsc::Sender<Order>,
    typed: usize,
    steps: Arc<Mutex<mpsc::Receiver<LoginStep>>>,
    /// Set before `steps` closes.
    end: Arc<OnceLock<LoginEnd>>,
    cancel: watch::Sender<bool>,
}

impl Logins {
    /// `answer_timeout` is how long an agent may take for an answer that needs no person.
    pub fn new(hub: mpsc::Sender<Event>, answer_timeout: Duration) -> Self {
        Self { hub, answer_timeout, table: HashMap::new(), attempts: JoinSet::new(), replies: JoinSet::new() }
    }

    /// Takes the request with this id. Gives its outcome, unless that comes later as a reply.
    pub fn request(&mut self, id: u64, job: LoginJob) -> Option<Outcome> {
        match job {
            LoginJob::Start(params) => Some(self.start(params).map(|login_id| to_json(&login_id))),
            LoginJob::Write(params) => Some(self.write(params).map(|()| to_json(&()))),
            LoginJob::Cancel(login_id) => Some(self.cancel(&login_id).map(|()| to_json(&()))),
            // These three have an outcome now only if they are refused.
            LoginJob::Status(launch) => self.ask_agent(id, launch, false).err().map(Err),
            LoginJob::Logout(launch) => self.ask_agent(id, launch, true).err().map(Err),
            LoginJob::Read(login_id) => self.read(id, &login_id).err().map(Err),
        }
    }

    /// A reply that is ready, with its request's id.
    pub fn ready_reply(&mut self) -> Option<(u64, Outcome)> {
        self.replies.try_join_next()?.ok()
    }

    /// Waits for a reply; `None` at once if none is owed. It is cancel safe.
    pub async fn next_reply(&mut self) -> Option<(u64, Outcome)> {
        self.replies.join_next().await?.ok()
    }

    fn ask_agent(&mut self, id: u64, launch: Launch, logs_out: bool) -> Result<(), ResponseError> {
        let place = take_place()?;
        let hub = self.hub.clone();
        let answer_timeout = self.answer_timeout;
        let asking = async move {
            let _place = place;
            let mut agent = Agent::start(&resolve(&hub, launch).await?, answer_timeout).await?;
            let outcome = match agent.shake_hands().await {
                Ok(()) if logs_out => agent.log_out().await.map(|()| to_json(&())),
                Ok(()) => agent.status().await.map(|status| to_json(&status)),
                Err(error) => Err(error),
            };
            agent.end(outcome).await
        };
        self.replies.spawn(async move { (id, asking.await) });
        Ok(())
    }

    fn start(&mut self, params: EngineLoginParams) -> Result<String, ResponseError> {
        check_size(params.size.as_ref())?;
        let place = take_place()?;
        while self.attempts.try_join_next().is_some() {}
        if self.table.len() >= 4 * MAX_RUNNING {
            self.table.retain(|_, login| login.end.get().is_none());
        }
        let (send_order, orders) = mpsc::channel(MAX_WAITING);
        let (steps, take_step) = mpsc::channel(16);
        let (cancel, cancelled) = watch::channel(false);
        let end = Arc::new(OnceLock::new());
        let login = Login { orders: send_order, typed: 0, steps: Arc::new(take_step.into()), end: end.clone(), cancel };
        let login_id = uuid::Uuid::new_v4().simple().to_string();
        self.table.insert(login_id.clone(), login);

        let hub = self.hub.clone();
        let launch = params.launch.clone();
        let mut attempt = Attempt { params, answer_timeout: self.answer_timeout, orders, steps, cancelled };
        self.attempts.spawn(async move {
            let _place = place;
            let engine = launch.engine.clone();
            let outcome = async { attempt.run(resolve(&hub, launch).await?).await }.await;
            let ending = outcome.unwrap_or_else(|error| LoginEnd { error: Some(error), exit_code: None });
            if ending.error.is_none() {
                for name in other_name(&engine).map(String::from).into_iter().chain([engine]) {
                    let _ = hub.send(Event::Core(Input::LoggedIn(name))).await;
                }
            }
            let _ = end.set(ending);
        });
        Ok(login_id)
    }

    fn find(&mut self, login_id: &str) -> Result<&mut Login, ResponseError> {
        self.table.get_mut(login_id).ok_or_else(|| {
            let message = "this connection has no such login; a login ends with the connection that began it";
            ResponseError::refused(Reason::NoLogin, message)
        })
    }

    fn cancel(&mut self, login_id: &str) -> Result<(), ResponseError> {
        self.find(login_id)?.cancel.send_replace(true);
        Ok(())
    }

    fn read(&mut self, id: u64, login_id: &str) -> Result<(), ResponseError> {
        if self.replies.len() >= MAX_WAITING {
            return Err(ResponseError::refused(Reason::Limit, format!("{MAX_WAITING} reads of logins wait already")));
        }
        let login = self.find(login_id)?;
        let steps = login.steps.clone();
        let end = login.end.clone();
        self.replies.spawn(async move {
            let step = steps.lock().await.recv().await;
            (id, Ok(to_json(&step.unwrap_or_else(|| LoginStep { end: end.get().cloned(), ..LoginStep::default() }))))
        });
        Ok(())
    }

    fn write(&mut self, LoginWriteParams { login_id, input, size }: LoginWriteParams) -> Result<(), ResponseError> {
        check_size(size.as_ref())?;
        let login = self.find(&login_id)?;
        let typed = login.typed + input.as_ref().map_or(0, String::len);
        if typed > MAX_INPUT {
            return Err(ResponseError::refused(Reason::Limit, "a login takes 1 MiB of input at most"));
        }
        if login.orders.capacity() < 2 {
            return Err(ResponseError::refused(Reason::Limit, "the login is not reading its input"));
        }
        login.typed = typed;
        for order in size.map(Order::Resize).into_iter().chain(input.map(Order::Input)) {
            // A key that is pressed just as the login ends is no fault.
            let _ = login.orders.try_send(order);
        }
        Ok(())
    }
}

fn check_size(size: Option<&TerminalSize>) -> Result<(), ResponseError> {
    if size.is_some_and(|size| size.columns == 0 || size.rows == 0) {
        return Err(ResponseError::new(ResponseError::INVALID_PARAMS, "size: columns and rows must be 1 or more"));
    }
    Ok(())
}

fn take_place() -> Result<SemaphorePermit<'static>, ResponseError> {
    let message = |_| format!("{MAX_RUNNING} logins, logouts and status checks are under way; wait for one to end");
    RUNNING.try_acquire().map_err(|error| ResponseError::refused(Reason::Limit, message(error)))
}

async fn resolve(hub: &mpsc::Sender<Event>, launch: Launch) -> Result<Program, ResponseError> {
    let (reply, program) = oneshot::channel();
    let _ = hub.send(Event::Resolve(launch.into(), reply)).await;
    program.await.unwrap_or_else(|_| Err(ResponseError::refused(Reason::SpawnFailed, "the runtime is ending")))
}
