//! HTTP and HTTPS requests to other servers. They block, so they belong on a thread of their own. Nothing here costs
//! memory until a [`Client`] is made.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::http::{Response, Uri, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};

/// How long a server that is asked for a file may say nothing.
const SILENCE: Duration = Duration::from_secs(60);

/// An `http` or `https` URL. It shows as its scheme, host and port alone, since any other part may be a secret.
pub struct Url {
    /// Without the user and the password.
    uri: Uri,
    /// Those two, as the value of an `Authorization` header.
    authorization: Option<String>,
}

impl Url {
    /// Reads a URL. The error names the cause, and quotes nothing.
    pub fn parse(text: &str) -> Result<Self> {
        let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        ensure!(matches!(scheme.as_deref(), Some("http" | "https")), "it must begin with http:// or https://");
        let uri: Uri = text.parse().context("it is malformed")?;
        let host = uri.host().filter(|host| !host.is_empty()).context("it has no host")?;
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        let (credentials, address) = match authority.rsplit_once('@') {
            Some((credentials, address)) => (Some(credentials), address),
            None => (None, authority),
        };
        let has_good_port = address == host || uri.port_u16().is_some_and(|port| port > 0);
        ensure!(has_good_port, "its port must be a number from 1 to 65535");

        let authorization = credentials.map(|credentials| {
            let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
            let decoded = Vec::from_iter(percent_decode_str(&format!("{user}:{password}")));
            format!("Basic {}", BASE64_STANDARD.encode(decoded))
        });
        let mut parts = uri.clone().into_parts();
        parts.authority = Some(address.parse()?);
        Ok(Self { uri: Uri::from_parts(parts)?, authorization })
    }

    /// Where a redirect to `location` leads. The user and the password go along only to the same server.
    pub fn join(&self, location: &str) -> Result<Self> {
        let names_scheme = location.split(['/', '?', '#']).next().is_some_and(|start| start.contains(':'));
        let mut url = Self::parse(&match location {
            _ if names_scheme => location.to_owned(),
            _ if location.starts_with("//") => format!("{}:{location}", self.uri.scheme_str().unwrap_or_default()),
            _ if location.starts_with('/') => format!("{self}{location}"),
            _ if location.starts_with('?') => format!("{self}{}{location}", self.path()),
            _ => format!("{self}{}/{location}", self.path().rsplit_once('/').unwrap_or_default().0),
        })?;
        if url.authorization.is_none() && url.to_string() == self.to_string() {
            url.authorization = self.authorization.clone();
        }
        Ok(url)
    }

    pub fn path(&self) -> &str {
        self.uri.path()
    }

    pub fn is_https(&self) -> bool {
        self.uri.scheme_str() == Some("https")
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.uri.authority().map_or("", |authority| authority.as_str());
        write!(f, "{}://{address}", self.uri.scheme_str().unwrap_or_default())
    }
}

/// Makes requests to one URL. It trusts the system's certificates, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, and
/// reaches other machines through the proxy that the usual variables name.
pub struct Client {
    agent: Agent,
    url: Url,
}

impl Client {
    /// A client whose requests each end within `timeout`, however the server answers.
    pub fn new(url: Url, timeout: Duration) -> Result<Self> {
        let proxy = Proxy::try_from_env().filter(|_| !url.is_loopback());
        let needs_roots = url.is_https() || proxy.as_ref().is_some_and(|it| it.uri().scheme_str() == Some("https"));
        let roots = if needs_roots { trusted_roots()? } else { Vec::new() };
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, but the other provider is a far larger C build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider)
            .root_certs(RootCerts::new_with_certs(&roots));
        let config = Agent::config_builder()
            .user_agent(format!("alwith-runtime/{}", crate::VERSION))
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(proxy)
            .tls_config(tls.build());
        Ok(Self { agent: config.build().into(), url })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Posts `body`, and gives the response as soon as its head has come. A redirect is a response like any other.
    pub fn post(&self, headers: &[(&str, &str)], body: &[u8]) -> Result<Response<Body>> {
        let mut request = self.agent.post(&self.url.uri);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        if let Some(authorization) = &self.url.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        request.send(body).map_err(without_url)
    }

    /// Asks for the URL, and gives the response as [`Self::post`] does.
    pub fn get(&self) -> Result<Response<Body>> {
        let mut request = self.agent.get(&self.url.uri);
        if let Some(authorization) = &self.url.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let request = request.config().timeout_connect(Some(SILENCE)).timeout_per_read(Some(SILENCE)).build();
        request.call().map_err(without_url)
    }
}

fn without_url(error: ureq::Error) -> anyhow::Error {
    match error {
        // These two quote the URL.
        ureq::Error::BadUri(_) | ureq::Error::RequireHttpsOnly(_) => anyhow!("the URL cannot be used"),
        error => error.into(),
    }
}

fn trusted_roots() -> Result<Vec<Certificate<'static>>> {
    let found = rustls_native_certs::load_native_certs();
    let cause = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
    ensure!(
        !found.certs.is_empty(),
        "https needs trusted certificates, and none were found{cause}; install the system's, or set SSL_CERT_FILE"
    );
    Ok(found.certs.iter().map(|der| Certificate::from_der(der).to_owned()).collect())
}
