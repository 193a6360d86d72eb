//! The local socket between a runtime and a keeper: a Unix socket, or a named pipe on Windows.
//!
//! Both processes work in the state directory, so a socket's path is short however deep that directory is.

use std::io::{self, IoSlice, Read, Write};

pub use platform::{Listener, connect};

use super::protocol::{HEADER, Message};

/// Where the sockets are, inside the state directory.
pub const DIRECTORY: &str = "keepers";

/// The keeper's half for reading.
pub type Reader = Box<dyn Read + Send>;

/// The keeper's half for writing.
pub type Writer = Box<dyn Write + Send>;

/// Removes the file of the keeper with this tag.
pub fn remove(tag: &str) {
    let _ = std::fs::remove_file(format!("{DIRECTORY}/{tag}"));
}

/// Reads one whole message.
pub fn receive(reader: &mut impl Read) -> io::Result<Message> {
    let mut header = [0; HEADER];
    reader.read_exact(&mut header)?;
    let mut message = Message::from_header(header)?;
    reader.read_exact(&mut message.payload)?;
    Ok(message)
}

/// Writes one whole message, in one system call where it fits.
pub fn send(writer: &mut impl Write, message: &Message) -> io::Result<()> {
    let header = message.header();
    let mut parts = &mut [IoSlice::new(&header), IoSlice::new(&message.payload)][..];
    while !parts.is_empty() {
        match writer.write_vectored(parts) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut parts, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[cfg(unix)]
mod platform {
    use std::io;
    use std::os::unix::net::UnixListener;

    use tokio::net::UnixStream;
    use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

    use super::{DIRECTORY, Reader, Writer};

    /// Where a keeper waits for runtimes.
    pub struct Listener(UnixListener);

    impl Listener {
        /// Listens as the keeper with this tag.
        pub fn bind(tag: &str) -> io::Result<Self> {
            UnixListener::bind(format!("{DIRECTORY}/{tag}")).map(Self)
        }

        /// Waits for the next runtime.
        pub fn accept(&self) -> io::Result<(Reader, Writer)> {
            let (stream, _) = self.0.accept()?;
            Ok((Box::new(stream.try_clone()?), Box::new(stream)))
        }
    }

    /// Connects a runtime to the keeper with this tag.
    pub async fn connect(tag: &str) -> io::Result<(OwnedReadHalf, OwnedWriteHalf)> {
        Ok(UnixStream::connect(format!("{DIRECTORY}/{tag}")).await?.into_split())
    }
}

#[cfg(windows)]
mod platform {
    use std::io;

    use interprocess::TryClone;
    use interprocess::local_socket::tokio::Stream;
    use interprocess::local_socket::traits::{Listener as _, tokio::Stream as _};
    use interprocess::local_socket::{self, GenericNamespaced, ListenerOptions, Name, ToNsName};
    use tokio::io::{ReadHalf, WriteHalf};

    use super::{DIRECTORY, Reader, Writer};

    fn name(tag: &str) -> io::Result<Name<'static>> {
        format!("alwith-keeper-{tag}").to_ns_name::<GenericNamespaced>()
    }

    /// Where a keeper waits for runtimes.
    pub struct Listener(local_socket::Listener);

    impl Listener {
        /// Listens as the keeper with this tag. A pipe is no file, so an empty one tells runtimes that there is a keeper.
        pub fn bind(tag: &str) -> io::Result<Self> {
            let listener = ListenerOptions::new().name(name(tag)?).create_sync()?;
            std::fs::write(format!("{DIRECTORY}/{tag}"), "")?;
            Ok(Self(listener))
        }

        /// Waits for the next runtime.
        pub fn accept(&self) -> io::Result<(Reader, Writer)> {
            let stream = self.0.accept()?;
            Ok((Box::new(stream.try_clone()?), Box::new(stream)))
        }
    }

    /// Connects a runtime to the keeper with this tag.
    pub async fn connect(tag: &str) -> io::Result<(ReadHalf<Stream>, WriteHalf<Stream>)> {
        Ok(tokio::io::split(Stream::connect(name(tag)?).await?))
    }
}
