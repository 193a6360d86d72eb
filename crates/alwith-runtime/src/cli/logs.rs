//! `logs`: prints a session's history, and claims nothing.

use std::io::{self, Write};

use alwith_api::{ClientEvent, RuntimeClient, RuntimeEvent, StoredSession};
use anyhow::{Result, bail};

use super::connect::{self, Listen, Running};
use super::transcript::{DIM, Format, Transcript};
use super::{Exit, sanitize};

#[derive(clap::Args)]
pub struct Args {
    /// A session id, or the start of one
    session: String,
    /// Keep printing until the session's agent ends
    #[arg(long, short)]
    follow: bool,
    /// Print each stored frame as a line of JSON, in place of Markdown
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Frames).await?;
    let session = connect::find_session(&client, &args.session).await?;
    let mut events = client.events();
    let agent = client.agent_for_session(&session.session_id).await?.filter(|_| args.follow);
    let transcript = (!args.json).then(|| Transcript::new(Format::Markdown, &session.engine));
    let mut log = Log { client, session, next: 0, transcript };
    log.print_new().await?;
    let Some(agent) = agent else { return log.finish() };
    // Events only say that there is more; the entries themselves are read from the history, a burst at a time.
    let mut grown = false;
    let mut ended = false;
    while !ended {
        let mut next = events.recv().await;
        while let Some(event) = next {
            match event {
                ClientEvent::Runtime(RuntimeEvent::EpochChanged { session_id, epoch, .. })
                    if session_id == log.session.session_id =>
                {
                    log.session.epoch = epoch;
                    log.next = 0;
                    grown = true;
                }
                ClientEvent::Runtime(
                    RuntimeEvent::AcpNotification { agent_id, .. }
                    | RuntimeEvent::AcpAgentRequest { agent_id, .. }
                    | RuntimeEvent::Outbound { agent_id, .. },
                ) => grown |= agent_id == agent,
                ClientEvent::Runtime(RuntimeEvent::Exit { agent_id, .. }) => ended |= agent_id == agent,
                ClientEvent::Closed { reason } => bail!("the connection to the runtime ended: {reason}"),
                _ => {}
            }
            next = events.recv_arrived().await;
        }
        if std::mem::take(&mut grown) {
            log.print_new().await?;
        }
    }
    log.finish()
}

struct Log {
    client: RuntimeClient,
    session: StoredSession,
    next: u64,
    /// `None` for JSON.
    transcript: Option<Transcript>,
}

impl Log {
    async fn print_new(&mut self) -> Result<()> {
        loop {
            let page = self.client.session_events(&self.session.session_id).with(|params| {
                params.after_sequence = self.next.checked_sub(1).map(u64::cast_signed);
                params.epoch = Some(self.session.epoch);
                params.include_answered = Some(true);
            });
            let page = page.await?;
            if page.is_empty() {
                return Ok(());
            }
            for entry in page {
                let expected = std::mem::replace(&mut self.next, entry.sequence + 1);
                let Some(transcript) = &mut self.transcript else {
                    writeln!(io::stdout(), "{}", sanitize::json(&entry))?;
                    continue;
                };
                if entry.sequence > expected {
                    transcript
                        .note(DIM, &format!("[frames {expected} to {} are no longer stored]", entry.sequence - 1))?;
                }
                transcript.update(&alwith_api::parse_json::<serde_json::Value>(&entry.line)?["params"]["update"])?;
            }
        }
    }

    fn finish(mut self) -> Result<Exit> {
        if let Some(transcript) = &mut self.transcript {
            transcript.finish()?;
        }
        Ok(Exit::Done)
    }
}
