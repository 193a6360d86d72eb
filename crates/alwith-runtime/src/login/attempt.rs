//! One login to an engine, from the handshake to its end.

use std::time::Duration;

use alwith_api::{EngineLoginParams, LoginEnd, LoginKind, LoginParams, LoginStep, Reason, ResponseError, TerminalSize};
use serde_json::Value;
use tokio::sync::{mpsc, watch};

use super::agent::Agent;
use super::process::{Ended, Process, Program};
use super::terminal;
use crate::core::login_methods;
use crate::keeper::login::Order;

pub struct Attempt {
    pub params: EngineLoginParams,
    pub answer_timeout: Duration,
    pub orders: mpsc::Receiver<Order>,
    pub steps: mpsc::Sender<LoginStep>,
    pub cancelled: watch::Receiver<bool>,
}

/// Does `work`, unless the login is cancelled first.
async fn unless_cancelled<T>(
    mut cancelled: watch::Receiver<bool>,
    work: impl Future<Output = Result<T, ResponseError>>,
) -> Result<T, ResponseError> {
    tokio::select! {
        biased;
        _ = cancelled.wait_for(|cancelled| *cancelled) => {
            Err(ResponseError::refused(Reason::LoginCancelled, "the login was cancelled"))
        }
        outcome = work => outcome,
    }
}

impl Attempt {
    /// Its processes are gone when this returns.
    pub async fn run(&mut self, program: Program) -> Result<LoginEnd, ResponseError> {
        let mut agent = Agent::start(&program, self.answer_timeout).await?;
        let outcome = unless_cancelled(self.cancelled.clone(), self.authenticate(&mut agent)).await;
        let method = agent.end(outcome).await?;
        match login_methods::kind_of(&method) {
            Some(LoginKind::Terminal) => return self.in_terminal(terminal::program(program, &method)?).await,
            Some(LoginKind::Key) => self.check_key_is_kept(&program).await?,
            _ => {}
        }
        Ok(LoginEnd::default())
    }

    /// Finds the method and gives it back, after logging in by it unless it needs a terminal.
    async fn authenticate(&self, agent: &mut Agent) -> Result<Value, ResponseError> {
        agent.shake_hands().await?;
        let EngineLoginParams { method_id, key, launch, .. } = self.params.clone();
        let invalid = |message| Err(ResponseError::new(ResponseError::INVALID_PARAMS, message));
        let method = login_methods::find(&agent.handshake, &method_id).cloned();
        match method.as_ref().and_then(login_methods::kind_of) {
            None => return invalid(format!("{} offers no login method {method_id:.100}", launch.engine)),
            Some(LoginKind::Gateway) => {
                return invalid("a gateway holds for one agent only: give it to conversationLogin".into());
            }
            Some(LoginKind::Key) if key.is_none() => {
                return invalid(format!("the login method {method_id} needs a key"));
            }
            Some(LoginKind::Terminal) => {}
            Some(_) => {
                let login = LoginParams { method_id, key, ..LoginParams::default() };
                let (name, params) = login_methods::request(&agent.handshake, login)?;
                agent.steps = Some(self.steps.clone());
                agent.call(name, params).await?;
            }
        }
        Ok(method.unwrap_or_default())
    }

    /// Gemini accepts a key, and forgets it when it ends.
    async fn check_key_is_kept(&self, program: &Program) -> Result<(), ResponseError> {
        let mut agent = Agent::start(program, self.answer_timeout).await?;
        let asking = async {
            agent.shake_hands().await?;
            agent.status().await
        };
        let outcome = unless_cancelled(self.cancelled.clone(), asking).await;
        if agent.end(outcome).await?.logged_in == Some(false) {
            let engine = &program.engine;
            let message = format!("{engine} keeps no key: put it in its environment, or give it to conversationLogin");
            return Err(ResponseError::refused(Reason::LoginFailed, message));
        }
        Ok(())
    }

    async fn in_terminal(&mut self, program: Program) -> Result<LoginEnd, ResponseError> {
        let size = self.params.size.clone().unwrap_or(TerminalSize { columns: 80, rows: 24 });
        let mut process = Process::start(&program, Some(size)).await?;
        let relaying = async {
            terminal::relay(&mut process, &mut self.orders, &self.steps).await;
            Ok(())
        };
        let outcome = unless_cancelled(self.cancelled.clone(), relaying).await;
        let Ended { code, stderr } = process.end().await;
        outcome?;
        let how = code.map_or("was killed".into(), |code| format!("exited with code {code}"));
        let message = format!("the login of {} {how}\n{stderr}", program.engine);
        let error = (code != Some(0)).then(|| ResponseError::refused(Reason::LoginFailed, message.trim_end()));
        Ok(LoginEnd { error, exit_code: code })
    }
}
