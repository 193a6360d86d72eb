//! A handle on a login to an engine.

use super::{Call, RuntimeClient};
use crate::{EngineLoginParams, LoginIdParams, LoginStep, LoginWriteParams, ResponseError, TerminalSize};

/// A login that the runtime runs for this client alone. It ends with the connection at the latest.
///
/// ```no_run
/// # use alwith_api::{EngineLogin, EngineLoginParams, Launch, ResponseError, RuntimeClient};
/// # async fn log_in(client: RuntimeClient, key: String) -> Result<(), ResponseError> {
/// let launch = Launch::new("codex");
/// let params = EngineLoginParams { launch, method_id: "api-key".into(), key: Some(key), ..Default::default() };
/// let login = EngineLogin::start(&client, params).await?;
/// loop {
///     if let Some(end) = login.read().await?.end {
///         return end.error.map_or(Ok(()), Err);
///     }
/// }
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct EngineLogin {
    client: RuntimeClient,
    id: String,
}

impl EngineLogin {
    /// Begins a login. Whether it works is told by the last step that [`read`](Self::read) gives.
    pub async fn start(client: &RuntimeClient, params: EngineLoginParams) -> Result<Self, ResponseError> {
        Ok(Self { id: client.engine_login(params).await?, client: client.clone() })
    }

    /// Waits for its next step. A call that is dropped once it is sent takes a step with it.
    pub fn read(&self) -> Call<LoginIdParams, LoginStep> {
        self.client.engine_login_read(LoginIdParams { login_id: self.id.clone() })
    }

    /// Types into its terminal.
    pub fn write(&self, input: impl Into<String>) -> Call<LoginWriteParams, ()> {
        let input = Some(input.into());
        self.client.engine_login_write(LoginWriteParams { login_id: self.id.clone(), input, size: None })
    }

    /// Gives its terminal another size.
    pub fn resize(&self, size: TerminalSize) -> Call<LoginWriteParams, ()> {
        self.client.engine_login_write(LoginWriteParams { login_id: self.id.clone(), input: None, size: Some(size) })
    }

    /// Gives it up. Its last step follows once its processes are gone.
    pub fn cancel(&self) -> Call<LoginIdParams, ()> {
        self.client.engine_login_cancel(LoginIdParams { login_id: self.id.clone() })
    }
}
