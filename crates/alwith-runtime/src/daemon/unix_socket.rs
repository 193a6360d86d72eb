//! A listening Unix socket, made at a path or inherited. It has no token: only those who are trusted can connect.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::io::FdFlags;
use tokio::net::{UnixListener, UnixSocket, UnixStream};

use crate::web::Listener;

const BACKLOG: u32 = 1024;

pub enum Address {
    Path(PathBuf),
    Inherited(std::os::unix::net::UnixListener),
}

impl Address {
    pub fn at(path: &str) -> Result<Self> {
        ensure!(!path.is_empty(), "expected a path, as in unix:///run/alwith.sock");
        ensure!(
            std::os::unix::net::SocketAddr::from_pathname(path).is_ok(),
            "the path is too long for a socket: it has {} bytes, and may have about 100",
            path.len()
        );
        Ok(Self::Path(path.into()))
    }

    /// Takes the descriptor with this number, so that no child inherits it.
    pub fn inherit(number: &str) -> Result<Self> {
        let number = number.parse::<RawFd>().ok().filter(|number| matches!(number, 0 | 3..));
        let number = number.context("expected the number of a descriptor other than stdout and stderr")?;
        // SAFETY: this only asks for the flags, and fails for a descriptor that is not open.
        ensure!(unsafe { libc::fcntl(number, libc::F_GETFD) } != -1, "that descriptor is not open");
        let socket = if number == 0 {
            // A child inherits stdin whatever its flags, so something else takes that place.
            let socket = rustix::io::fcntl_dupfd_cloexec(io::stdin(), 3)?;
            let null = File::open("/dev/null")?;
            // SAFETY: both descriptors are open, and stdin stays so.
            ensure!(unsafe { libc::dup2(null.as_raw_fd(), 0) } != -1, io::Error::last_os_error());
            socket
        } else {
            // SAFETY: it is open, and this process has opened nothing yet, so nothing else owns it.
            let socket = unsafe { OwnedFd::from_raw_fd(number) };
            rustix::io::fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
            socket
        };
        let listener = std::os::unix::net::UnixListener::from(socket);
        // A TCP socket must never pass for one that needs no token.
        ensure!(listener.local_addr().is_ok(), "that descriptor is no Unix socket");
        #[cfg(target_os = "linux")]
        ensure!(rustix::net::sockopt::socket_acceptconn(&listener)?, "that socket is not listening");
        listener.set_nonblocking(true)?;
        Ok(Self::Inherited(listener))
    }

    pub async fn bind(self) -> Result<Bound> {
        match self {
            Self::Inherited(listener) => Ok(Bound { listener: UnixListener::from_std(listener)?, file: None }),
            Self::Path(path) => {
                let listener =
                    listen_at(&path).await.with_context(|| format!("cannot listen on {}", path.display()))?;
                Ok(Bound { listener, file: Some(std::path::absolute(path)?) })
            }
        }
    }
}

async fn listen_at(path: &Path) -> Result<UnixListener> {
    if let Ok(found) = path.symlink_metadata() {
        ensure!(found.file_type().is_socket(), "something that is no socket is there already");
        match UnixStream::connect(path).await {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path)?,
            Err(error) if error.kind() != ErrorKind::WouldBlock => bail!(error),
            _ => bail!("it is in use by another process"),
        }
    }
    let socket = UnixSocket::new_stream()?;
    socket.bind(path)?;
    // Nobody can connect before `listen`.
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    Ok(socket.listen(BACKLOG)?)
}

/// Dropping it removes the file that was made for it.
pub struct Bound {
    listener: UnixListener,
    file: Option<PathBuf>,
}

impl Bound {
    pub fn url(&self) -> Option<String> {
        self.file.as_ref().map(|file| format!("unix://{}", file.display()))
    }
}

impl Listener for Bound {
    type Stream = UnixStream;
    type Peer = &'static str;

    async fn next(&self) -> io::Result<(UnixStream, &'static str)> {
        Ok((self.listener.accept().await?.0, "unix"))
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        if let Some(file) = &self.file {
            let _ = fs::remove_file(file);
        }
    }
}
