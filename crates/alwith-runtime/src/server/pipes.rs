//! A connection over two pipes, one frame a line: the host's stdio, or a module's.

use std::io;

use futures_util::stream;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::Server;
use super::cursor::Outlet;
use crate::core::Input;
use crate::core::state::Peer;
use crate::framing::lines::{self, LongLine, Splitter};
use crate::hub::{Admission, Event};

struct Pipe<W>(W);

impl<W: AsyncWrite + Unpin> Outlet for Pipe<W> {
    async fn send(&mut self, frames: Vec<u8>) -> io::Result<()> {
        self.0.write_all(&frames).await?;
        self.0.flush().await
    }
}

impl Server {
    /// Serves an admitted connection until it ends.
    pub async fn serve_pipes(
        &self,
        admission: Admission,
        peer: Peer,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) {
        // A line that is cut here is still over the limit with its `\r` gone, and is refused as such.
        let splitter = Splitter::new(self.limits.max_frame + 2, LongLine::Cut);
        let texts = stream::unfold(Some((input, splitter, Vec::with_capacity(64 * 1024))), |reading| async {
            let (mut input, mut splitter, mut chunk) = reading?;
            while input.read_buf(&mut chunk).await.is_ok_and(|length| length > 0) {
                splitter.feed(&chunk);
                chunk.clear();
                if let Some(whole) = splitter.take() {
                    return Some((lines::text(whole), Some((input, splitter, chunk))));
                }
            }
            splitter.finish();
            Some((lines::text(splitter.take()?), None))
        });
        let key = admission.key;
        self.serve(admission, peer, texts, Pipe(output)).await;
        self.tell(if peer == Peer::Host { Event::End } else { Event::Core(Input::Disconnected(key)) }).await;
    }
}
