//! `logs`: prints the history of a conversation or a session, or its agents' stderr. It claims nothing.

use std::io::{self, IsTerminal, Write};

use alwith_api::{
    ClientEvent, ConversationInfo, ConversationState, ConversationStderrParams, ConversationSubscribeParams, Events,
    RuntimeClient, RuntimeEvent,
};
use anyhow::{Result, bail};

use super::connect::{Listen, Running};
use super::history::Printer;
use super::lookup::{self, Named};
use super::transcript::timestamp;
use super::{Exit, sanitize};

#[derive(clap::Args)]
pub struct Args {
    /// A conversation's id or key, a session id, or the start of an id
    session: String,
    /// Keep printing until the agent ends
    #[arg(long, short)]
    follow: bool,
    /// Show when each thing happened, in UTC [default at a terminal]
    #[arg(long, short)]
    times: bool,
    /// Print what the agents wrote to stderr instead, also after they have ended
    #[arg(long, conflicts_with = "follow")]
    stderr: bool,
    /// Print each stored frame or line as a line of JSON, in place of Markdown
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(mut args: Args) -> Result<Exit> {
    args.times |= io::stdout().is_terminal();
    let client = args.runtime.connect(if args.follow { Listen::Frames } else { Listen::Exits }).await?;
    let named = lookup::session_or_conversation(&client, &args.session).await?;
    let mut printer = Printer::new(&client, args.json, args.times);
    match &named {
        Named::Conversation(info) => printer.tell_files_of(&info.conversation_id),
        Named::Session(session) => {
            if let Some(info) = lookup::by_session(&client, &session.session_id).await {
                printer.tell_files_of(&info.conversation_id);
            }
        }
    }
    match named {
        Named::Session(session) if args.stderr => {
            print_stderr(&client, &lookup::conversation(&client, &session.session_id).await?, &args).await?;
        }
        Named::Conversation(info) if args.stderr => print_stderr(&client, &info, &args).await?,
        Named::Session(session) => {
            let events = client.events();
            let agent = client.agent_for_session(&session.session_id).await?.filter(|_| args.follow);
            printer.print(&session.session_id, &session.engine).await?;
            if let Some(agent) = agent {
                follow_session(events, &mut printer, &agent).await?;
            }
        }
        Named::Conversation(info) if args.follow => {
            follow_conversation(&client, &mut printer, &info.conversation_id).await?
        }
        Named::Conversation(info) => {
            printer.print_conversation(&info).await?;
            printer.tell_obstacle(&info)?;
        }
    }
    printer.finish()?;
    Ok(Exit::Done)
}

/// The next events. They only say that there is more; the entries are read from the history, a burst at a time.
async fn next_burst(events: &mut Events, printer: &mut Printer, mut each: impl FnMut(RuntimeEvent)) -> Result<()> {
    let mut next = Some(events.recv().await.ok_or_else(|| anyhow::anyhow!("the connection to the runtime ended"))?);
    while let Some(event) = next {
        match event {
            ClientEvent::Runtime(event) => {
                if let RuntimeEvent::EpochChanged { session_id, epoch, .. } = &event {
                    printer.begin_epoch(session_id, *epoch);
                }
                each(event);
            }
            ClientEvent::Closed { reason } => bail!("the connection to the runtime ended: {reason}"),
            _ => {}
        }
        next = events.recv_arrived().await;
    }
    Ok(())
}

async fn follow_session(mut events: Events, printer: &mut Printer, agent: &str) -> Result<()> {
    let mut ended = false;
    while !ended {
        let mut grown = false;
        let note = |event| match event {
            RuntimeEvent::EpochChanged { .. } => grown = true,
            RuntimeEvent::AcpNotification { agent_id, .. }
            | RuntimeEvent::AcpAgentRequest { agent_id, .. }
            | RuntimeEvent::RequestSettled { agent_id, .. }
            | RuntimeEvent::Outbound { agent_id, .. } => grown |= agent_id == agent,
            RuntimeEvent::Exit { agent_id, .. } => ended |= agent_id == agent,
            _ => {}
        };
        next_burst(&mut events, printer, note).await?;
        if grown {
            printer.print_new().await?;
        }
    }
    Ok(())
}

/// Follows it into each new session, until it has no agent and needs none.
async fn follow_conversation(client: &RuntimeClient, printer: &mut Printer, id: &str) -> Result<()> {
    let mut events = client.events();
    client
        .conversation_subscribe(ConversationSubscribeParams { conversation_ids: Some(vec![id.into()]), list: None })
        .await?;
    client
        .subscribe(Some(&["acpNotification", "requestSettled", "conversationChanged", "conversationDeleted"]))
        .await?;
    loop {
        let info = lookup::info(client, id).await?;
        printer.print_conversation(&info).await?;
        printer.tell_obstacle(&info)?;
        if info.state == ConversationState::Asleep {
            return Ok(());
        }
        next_burst(&mut events, printer, drop).await?;
    }
}

async fn print_stderr(client: &RuntimeClient, info: &ConversationInfo, args: &Args) -> Result<()> {
    let mut params = ConversationStderrParams { conversation_id: info.conversation_id.clone(), cursor: None };
    loop {
        let page = client.conversation_stderr(params.clone()).await?;
        let mut stdout = io::BufWriter::new(io::stdout());
        for item in page.items {
            match (args.json, args.times) {
                (true, _) => writeln!(stdout, "{}", sanitize::json(&item))?,
                (_, true) => writeln!(stdout, "{} {}", timestamp(item.recorded_at), sanitize::text(&item.line))?,
                _ => writeln!(stdout, "{}", sanitize::text(&item.line))?,
            }
        }
        stdout.flush()?;
        params.cursor = page.cursor;
        if params.cursor.is_none() {
            return Ok(());
        }
    }
}
