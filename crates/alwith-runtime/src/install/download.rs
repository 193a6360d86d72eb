//! Fetches a file: redirects, a bound on its size, and its checksum.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use sha2::{Digest, Sha256};
use ureq::Body;
use ureq::http::header;

use super::{Progress, TIMEOUT};
use crate::http_client::{Client, Url};

const MAX_REDIRECTS: usize = 10;

/// The body at `url`. Each redirect has a client of its own, so a proxy is chosen for each host, and a password stays
/// with the host that it was given for.
pub fn open(mut url: Url, timeout: Duration) -> Result<Body> {
    for _ in 0..=MAX_REDIRECTS {
        let client = Client::new(url, timeout)?;
        let response = client.get()?;
        let status = response.status();
        if status == 200 {
            return Ok(response.into_body());
        }
        let location = response.headers().get(header::LOCATION).and_then(|value| value.to_str().ok());
        let Some(location) = location.filter(|_| status.is_redirection()) else {
            bail!("the server answered {status}")
        };
        url = client.url().join(location).context("a redirect's address cannot be used")?;
        ensure!(url.is_https() || !client.url().is_https(), "a redirect leads from https to http");
    }
    bail!("there are more than {MAX_REDIRECTS} redirects")
}

/// Writes what is at `address` to `file`, checks it, and rewinds the file.
pub fn save(
    address: &str,
    sha256: Option<&str>,
    file: &mut File,
    limit: ByteSize,
    progress: &mut Progress,
) -> Result<()> {
    let url = Url::parse(address)?;
    let context = format!("the download from {url} failed");
    let found = copy(url, file, limit, progress).context(context)?;
    if let Some(expected) = sha256 {
        ensure!(
            found.eq_ignore_ascii_case(expected),
            "the download has the SHA-256 checksum {found}, and the registry says {expected}"
        );
    }
    Ok(file.rewind()?)
}

/// Gives the SHA-256 of what it has copied.
fn copy(url: Url, file: &mut File, limit: ByteSize, progress: &mut Progress) -> Result<String> {
    let body = open(url, TIMEOUT)?;
    let total = body.content_length();
    let mut reader = body.into_reader();
    let mut hash = Sha256::new();
    let mut buffer = vec![0; 64 * 1024];
    let mut bytes = 0;
    loop {
        ensure!(total.unwrap_or(0).max(bytes) <= limit.as_u64(), "it is larger than {limit} (--max-install)");
        progress.downloaded(bytes, total)?;
        let length = reader.read(&mut buffer)?;
        if length == 0 {
            return Ok(format!("{:x}", hash.finalize()));
        }
        hash.update(&buffer[..length]);
        file.write_all(&buffer[..length])?;
        bytes += length as u64;
    }
}
