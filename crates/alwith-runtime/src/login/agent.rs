//! An agent that is started only to be asked about its login. Its frames reach neither the core nor the journal.

use std::time::Duration;

use alwith_api::{LoginKind, LoginPage, LoginStatus, LoginStep, Reason, ResponseError};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt};
use tokio::sync::mpsc::Sender;
use tokio::time::timeout;

use super::process::{MAX_INPUT, Process, Program};
use super::status::{self, Status};
use crate::core::{VERSION_REFUSALS, foreign_error, login_methods, own_info};
use crate::keeper::login::Order;

/// A longer line is read in pieces, and so is ignored like any other that is not JSON.
const MAX_LINE: u64 = 4 * 1024 * 1024;

pub struct Agent {
    process: Process,
    engine: String,
    offer: u8,
    /// How long it may take to answer, where no person is waited for.
    answer_timeout: Duration,
    pub handshake: Value,
    /// Takes the pages that it wants visited.
    pub steps: Option<Sender<LoginStep>>,
    announced: Option<Status>,
    calls: u64,
    sent: usize,
}

impl Agent {
    pub async fn start(program: &Program, answer_timeout: Duration) -> Result<Self, ResponseError> {
        Ok(Self {
            process: Process::start(program, None).await?,
            engine: program.engine.clone(),
            offer: program.offer,
            answer_timeout,
            handshake: Value::Null,
            steps: None,
            announced: None,
            calls: 0,
            sent: 0,
        })
    }

    /// Ends it. If it has ended by itself, the error of `outcome` gets its last words.
    pub async fn end<T>(self, outcome: Result<T, ResponseError>) -> Result<T, ResponseError> {
        let stderr = self.process.end().await.stderr;
        outcome.map_err(|mut error| {
            if error.reason() == Some(Reason::AgentExited) && !stderr.is_empty() {
                error.message += &format!(": {stderr}");
            }
            error
        })
    }

    pub async fn shake_hands(&mut self) -> Result<(), ResponseError> {
        let info = own_info();
        let mut capabilities = json!({"elicitation": {"url": {}}});
        login_methods::offer_terminal(&mut capabilities);
        let offer = |version| login_methods::handshake_params(version, info.clone(), capabilities.clone());
        self.handshake = match self.ask("initialize", offer(self.offer)).await {
            Err(error) if self.offer >= 2 && VERSION_REFUSALS.contains(&error.code) => {
                self.ask("initialize", offer(1)).await?
            }
            answer => answer?,
        };
        Ok(())
    }

    pub async fn status(&mut self) -> Result<LoginStatus, ResponseError> {
        let Status { logged_in, account } = self.find_status().await?;
        let mut methods = login_methods::offered(&self.handshake);
        methods.retain(|method| method.kind != LoginKind::Gateway);
        Ok(LoginStatus { logged_in, account, methods, can_log_out: self.logout_method().is_some() })
    }

    /// Asks it, if it can be asked and knows. Otherwise it shows by opening a session, or says so unasked then.
    async fn find_status(&mut self) -> Result<Status, ResponseError> {
        if status::can_be_asked(&self.handshake) {
            let status = Status::from_answer(&self.ask(status::METHOD, json!({})).await?);
            if status.logged_in.is_some() {
                return Ok(status);
            }
        }
        let cwd = tempfile::tempdir().map_err(|error| {
            ResponseError::refused(Reason::Storage, format!("cannot make a directory for a trial session: {error}"))
        })?;
        match self.ask("session/new", json!({"cwd": cwd.path().to_string_lossy(), "mcpServers": []})).await {
            Err(error) if error.is_auth_required() => Ok(Status::plain(false)),
            Err(error) if error.reason().is_some() => Err(error),
            // The methods are still of use, and a login may be the cure.
            Err(_) => Ok(Status::default()),
            Ok(_) if status::is_announced(&self.handshake) => {
                let announcement = async { while self.announced.is_none() && self.receive().await.is_ok() {} };
                let _ = timeout(status::ANNOUNCEMENT_WAIT, announcement).await;
                Ok(self.announced.take().unwrap_or_default())
            }
            Ok(_) => Ok(Status::plain(true)),
        }
    }

    fn logout_method(&self) -> Option<&'static str> {
        if self.handshake["protocolVersion"] == 2 {
            self.handshake["authMethods"].as_array().filter(|methods| !methods.is_empty()).map(|_| "auth/logout")
        } else {
            self.handshake["agentCapabilities"]["auth"]["logout"].is_object().then_some("logout")
        }
    }

    pub async fn log_out(&mut self) -> Result<(), ResponseError> {
        let method = self.logout_method().ok_or_else(|| {
            let message = format!("{} offers no logout; use its own command line", self.engine);
            ResponseError::refused(Reason::Unsupported, message)
        })?;
        self.ask(method, json!({})).await.map(drop)
    }

    /// A call that waits for no person, and so has a deadline.
    async fn ask(&mut self, method: &str, params: Value) -> Result<Value, ResponseError> {
        timeout(self.answer_timeout, self.call(method, params)).await.unwrap_or_else(|_| {
            let limit = humantime::format_duration(self.answer_timeout);
            let message = format!("{} did not answer {method} within {limit} (--handshake-timeout)", self.engine);
            Err(ResponseError::refused(Reason::HandshakeTimeout, message))
        })
    }

    pub async fn call(&mut self, method: &str, mut params: Value) -> Result<Value, ResponseError> {
        if let Some(params) = params.as_object_mut() {
            params.retain(|_, value| !value.is_null());
        }
        self.calls += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params})).await?;
        loop {
            let mut frame = self.receive().await?;
            if frame["method"].is_null() && frame["id"] == self.calls {
                return match &frame["error"] {
                    Value::Null => Ok(frame["result"].take()),
                    error => Err(foreign_error(&error.to_string())),
                };
            }
        }
    }

    async fn send(&mut self, frame: Value) -> Result<(), ResponseError> {
        let line = format!("{frame}\n");
        self.sent += line.len();
        if self.sent > MAX_INPUT {
            return Err(ResponseError::refused(Reason::Limit, "a login may send its agent 1 MiB at most"));
        }
        self.process.order(&Order::Input(line)).await;
        Ok(())
    }

    /// Its next frame, which has been acted on if it is a request or a notification.
    async fn receive(&mut self) -> Result<Value, ResponseError> {
        let mut line = Vec::new();
        let Ok(1..) = (&mut self.process.output).take(MAX_LINE).read_until(b'\n', &mut line).await else {
            return Err(ResponseError::refused(Reason::AgentExited, format!("{} has ended", self.engine)));
        };
        let frame: Value = serde_json::from_slice(&line).unwrap_or_default();
        match (frame["method"].as_str(), frame.get("id")) {
            (Some("elicitation/create"), Some(id)) => {
                let action = if self.show_page(&frame["params"]).await { "accept" } else { "decline" };
                self.send(json!({"jsonrpc": "2.0", "id": id, "result": {"action": action}})).await?;
            }
            (Some(_), Some(id)) => {
                let error = json!({"code": ResponseError::UNKNOWN_METHOD, "message": "not offered during a login"});
                self.send(json!({"jsonrpc": "2.0", "id": id, "error": error})).await?;
            }
            (Some(method), None) => {
                self.announced = Status::from_announcement(method, &frame["params"]).or(self.announced.take());
            }
            (None, _) => {}
        }
        Ok(frame)
    }

    async fn show_page(&self, params: &Value) -> bool {
        let url = params["url"].as_str().filter(|url| params["mode"] == "url" && login_methods::is_web_address(url));
        let (Some(url), Some(steps)) = (url, &self.steps) else { return false };
        let page = LoginPage { url: url.into(), message: params["message"].as_str().unwrap_or_default().into() };
        steps.send(LoginStep { page: Some(page), ..LoginStep::default() }).await.is_ok()
    }
}
