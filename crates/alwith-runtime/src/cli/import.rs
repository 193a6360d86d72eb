//! `sessions` and `import`: bring in what was begun in an agent's own command line.

use std::io::{self, Write};
use std::path::PathBuf;

use alwith_api::{
    ConversationInfo, ConversationOpenParams, ConversationUpdateParams, EngineSession, EngineSessionsParams, Launch,
    Reason, ResponseError, RuntimeClient,
};
use anyhow::{Result, anyhow};

use super::connect::{Listen, Running};
use super::{Exit, columns, login, lookup, sanitize, values};

#[derive(clap::Args)]
pub struct SessionsArgs {
    /// An engine of the running runtime
    engine: String,
    /// Only the sessions of this directory
    #[arg(long, value_name = "DIR", value_parser = |path: &str| std::path::absolute(path))]
    cwd: Option<PathBuf>,
    /// Show at most this many
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=1_000))]
    limit: u64,
    /// Go on where an earlier list ended
    #[arg(long)]
    cursor: Option<String>,
    /// Print the page as JSON: its `items`, and the `cursor` of the next
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

#[derive(clap::Args)]
pub struct ImportArgs {
    /// An engine of the running runtime
    engine: String,
    /// The id of a session, as `sessions` lists it
    session: String,
    /// The session's directory [default: the one that the agent lists]
    #[arg(long, value_name = "DIR", value_parser = |path: &str| std::path::absolute(path))]
    cwd: Option<PathBuf>,
    /// A label for the conversation; may be repeated
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = values::pair)]
    labels: Vec<(String, String)>,
    /// Print the conversation as JSON, and not only its id
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

pub async fn sessions(args: SessionsArgs) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Exits).await?;
    let params = EngineSessionsParams {
        launch: Launch::new(&args.engine),
        cwd: args.cwd.map(|cwd| cwd.to_string_lossy().into_owned()),
        cursor: args.cursor,
        limit: Some(args.limit),
    };
    let page = client.engine_sessions(params).await.map_err(|error| explain(&args.engine, error))?;
    if args.json {
        writeln!(io::stdout(), "{}", sanitize::json(&page))?;
    } else if page.items.is_empty() {
        writeln!(io::stderr(), "{} lists no sessions.", sanitize::line(&args.engine))?;
    } else {
        columns::print_table(&["SESSION", "CONVERSATION", "UPDATED", "FOLDER", "TITLE"], page.items.iter().map(row))?;
        if let Some(cursor) = page.cursor {
            writeln!(io::stderr(), "There are more: go on with --cursor {cursor}, or raise --limit.")?;
        }
    }
    Ok(Exit::Done)
}

fn row(session: &EngineSession) -> Vec<String> {
    let day = format!("{:.10}", session.updated_at.as_deref().unwrap_or("-"));
    let conversation = session.conversation_id.as_deref().unwrap_or("-");
    let folder = columns::cut_start(&sanitize::line(&session.cwd), 32);
    [&session.session_id, conversation, &day, &folder, &session.title].map(sanitize::line).into()
}

pub async fn import(args: ImportArgs) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Exits).await?;
    let session = match &args.cwd {
        Some(cwd) => EngineSession { cwd: cwd.to_string_lossy().into_owned(), ..Default::default() },
        None => find(&client, &args.engine, &args.session).await?,
    };
    let params = ConversationOpenParams {
        session_id: Some(args.session),
        launch: Some(Launch::new(&args.engine).cwd(session.cwd)),
        labels: Some(args.labels.into_iter().map(|(name, value)| (name, Some(value))).collect()),
        ..Default::default()
    };
    let mut info = client.conversation_import(params).await.map_err(|error| explain(&args.engine, error))?;
    if info.title.is_empty() && !session.title.is_empty() {
        info = give_title(&client, info.conversation_id, session.title).await?;
    }
    writeln!(io::stdout(), "{}", if args.json { sanitize::json(&info) } else { info.conversation_id })?;
    Ok(Exit::Done)
}

/// Some agents name a session only in their list.
async fn give_title(client: &RuntimeClient, id: String, title: String) -> Result<ConversationInfo> {
    let params = ConversationUpdateParams { conversation_id: id.clone(), title: Some(title), ..Default::default() };
    client.conversation_update(params).await?;
    Ok(lookup::info(client, &id).await?)
}

/// The session with this id in the agent's list.
async fn find(client: &RuntimeClient, engine: &str, id: &str) -> Result<EngineSession> {
    let limit = Some(lookup::LARGEST_PAGE as u64);
    let mut params = EngineSessionsParams { launch: Launch::new(engine), limit, ..Default::default() };
    loop {
        let page = client.engine_sessions(params.clone()).await.map_err(|error| match error.reason() {
            Some(Reason::Unsupported) => anyhow!("{error}. Give the session's directory with --cwd"),
            _ => explain(engine, error),
        })?;
        if let Some(session) = page.items.into_iter().find(|session| session.session_id == id) {
            return Ok(session);
        }
        params.cursor = page.cursor;
        if params.cursor.is_none() {
            let message = format!("{engine} lists no session {id:?}; if it has one, give its directory with --cwd");
            return Err(Exit::NotFound.because(message));
        }
    }
}

fn explain(engine: &str, error: ResponseError) -> anyhow::Error {
    if error.is_auth_required() {
        return Exit::NeedsPerson.because(format!("{error}\n{}", login::advice(engine, &[])));
    }
    error.into()
}
