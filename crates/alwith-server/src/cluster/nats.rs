//! The connection to NATS.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use clap::Args;
use percent_encoding::percent_decode_str;
use tokio::sync::watch;

/// How long NATS, or a host, may take to answer.
pub const TIMEOUT: Duration = Duration::from_secs(2);

/// A server that leaves three pings unanswered is given up for another.
const PING: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Args)]
#[group(id = "nats-options")]
#[command(next_help_heading = "Many hosts")]
pub struct Options {
    /// The NATS servers, separated by commas: nats://[user:password@]host:port, or tls://
    #[arg(long, env = "ALWITH_SERVER_NATS", hide_env_values = true, value_name = "URL")]
    nats: Option<String>,
    /// A NATS credentials file
    #[arg(long, env = "ALWITH_SERVER_NATS_CREDS", value_name = "FILE")]
    nats_creds: Option<PathBuf>,
    /// Require TLS, and trust these certificates (PEM)
    #[arg(long, env = "ALWITH_SERVER_NATS_CA", value_name = "FILE")]
    nats_ca: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Nats {
    pub client: Client,
    /// Counts the times that the connection has broken. Messages may have been lost at each.
    pub breaks: watch::Receiver<u64>,
}

impl Options {
    pub fn is_given(&self) -> bool {
        self.nats.is_some()
    }

    /// Fails if no server answers.
    pub async fn connect(&self) -> Result<Nats> {
        self.try_connect().await?
    }

    /// Waits until a server answers. Only what waiting cannot mend is an error.
    pub async fn connect_patiently(&self) -> Result<Nats> {
        loop {
            match self.try_connect().await? {
                Ok(nats) => return Ok(nats),
                Err(error) => tracing::warn!(cause = format!("{error:#}"), "waiting for NATS"),
            }
            tokio::time::sleep(PAUSE * 4).await;
        }
    }

    /// The inner error is worth another try.
    async fn try_connect(&self) -> Result<Result<Nats>> {
        let servers = self.servers()?;
        let (broken, breaks) = watch::channel(0);
        let options = self.credentials(&servers).await?.name(crate::NAME).ping_interval(PING);
        let options = options.connection_timeout(TIMEOUT).request_timeout(Some(TIMEOUT));
        let options = options.reconnect_delay_callback(|tries| if tries <= 1 { Duration::ZERO } else { PAUSE });
        let options = options.event_callback(move |event| {
            match event {
                Event::Connected => tracing::info!("connected to NATS"),
                Event::Disconnected => {
                    broken.send_modify(|count| *count += 1);
                    tracing::warn!("lost NATS");
                }
                Event::ClientError(error) => tracing::debug!(cause = %error, "cannot reach NATS"),
                other => tracing::warn!(cause = %other, "trouble with NATS"),
            }
            async {}
        });
        match options.connect(servers).await {
            Ok(client) => {
                ensure!(client.server_info().jetstream, "the NATS server has no JetStream; start it with -js");
                Ok(Ok(Nats { client, breaks }))
            }
            Err(error) => match error.kind() {
                ConnectErrorKind::Io | ConnectErrorKind::TimedOut | ConnectErrorKind::Dns => {
                    Ok(Err(anyhow!("cannot reach NATS: {error}")))
                }
                _ => Err(anyhow!("cannot connect to NATS: {error}")),
            },
        }
    }

    /// The error does not quote an address, which may hold a password.
    fn servers(&self) -> Result<Vec<ServerAddr>> {
        let list = self.nats.as_deref().context("this needs --nats, the address of the NATS servers")?;
        let servers = list.split(',').map(|url| url.trim().parse().ok()).collect::<Option<_>>();
        servers.context("--nats takes addresses such as nats://host:4222, separated by commas")
    }

    async fn credentials(&self, servers: &[ServerAddr]) -> Result<ConnectOptions> {
        let mut options = ConnectOptions::new();
        if let Some(server) = servers.iter().find(|server| server.has_user_pass()) {
            let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
            let user = decode(server.username().unwrap_or_default());
            options = match server.password() {
                Some(password) => options.user_and_password(user, decode(password)),
                None => options.token(user),
            };
        }
        if let Some(file) = &self.nats_creds {
            options = options.credentials_file(file).await.with_context(|| format!("cannot use {}", file.display()))?;
        }
        if let Some(file) = &self.nats_ca {
            std::fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
            options = options.add_root_certificates(file.clone()).require_tls(true);
        }
        Ok(options)
    }
}
