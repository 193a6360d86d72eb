//! `login` and `logout`.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use alwith_api::{
    EngineAccountParams, EngineLogin, EngineLoginParams, Launch, LoginEnd, LoginKind, LoginMethod, LoginStatus,
    RuntimeClient, TerminalSize,
};
use anyhow::{Result, bail};
use tokio::sync::mpsc::Receiver;

use super::connect::{Listen, Private, Running};
use super::raw_mode::{self, RawMode};
use super::{Exit, input, sanitize};
use crate::calls;

/// How often the terminal's size is looked at. Windows has no signal for it.
const RESIZE_CHECK: Duration = Duration::from_millis(200);

/// An engine, and the runtime that has it.
#[derive(clap::Args)]
pub struct Target {
    /// The engine's name
    engine: String,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    private: Private,
}

#[derive(clap::Args)]
pub struct LoginArgs {
    #[command(flatten)]
    target: Target,
    /// The way to log in [default: the only one, else ask]
    #[arg(long, value_name = "ID")]
    method: Option<String>,
    /// Only say whether it is logged in, and list the ways to log in
    #[arg(long, conflicts_with = "method")]
    status: bool,
    /// Print the status as JSON
    #[arg(long, requires = "status")]
    json: bool,
}

impl Target {
    /// Does `work` in the running runtime, whose conversations may wait for it, or else in one of this command's own.
    async fn with_runtime(&self, work: impl AsyncFnOnce(&RuntimeClient) -> Result<Exit>) -> Result<Exit> {
        let has_url = self.running.url.is_some();
        let client = match self.private.has_table_file() && !has_url {
            true => self.private.spawn(Listen::Exits).await?,
            false => match self.running.connect(Listen::Exits).await {
                Err(error) if !has_url && Exit::NoRuntime.is_code_of(&error) => {
                    self.private.spawn(Listen::Exits).await?
                }
                connected => connected?,
            },
        };
        let outcome = tokio::select! {
            outcome = work(&client) => outcome,
            Ok(()) = input::termination() => Ok(Exit::Interrupted),
        };
        client.close(calls::GRACE).await;
        outcome
    }

    fn params(&self) -> EngineAccountParams {
        EngineAccountParams { launch: Launch::new(&self.engine) }
    }
}

pub async fn logout(target: Target) -> Result<Exit> {
    let work = async |client: &RuntimeClient| {
        client.engine_logout(target.params()).await?;
        tell(&format!("Logged out of {}.", target.engine))?;
        Ok(Exit::Done)
    };
    target.with_runtime(work).await
}

pub async fn login(args: LoginArgs) -> Result<Exit> {
    let work = async |client: &RuntimeClient| {
        let status = client.engine_login_status(args.target.params()).await?;
        if args.status { print_status(&args, &status) } else { log_in(client, &args, &status.methods).await }
    };
    args.target.with_runtime(work).await
}

fn tell(text: &str) -> io::Result<()> {
    writeln!(io::stderr(), "{}", sanitize::text(text))
}

fn list(methods: &[LoginMethod]) -> String {
    let line = |(index, method): (usize, &LoginMethod)| {
        let description = method.description.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
        format!("\n{}. {}", index + 1, sanitize::line(&format!("{} ({}){description}", method.name, method.id)))
    };
    methods.iter().enumerate().map(line).collect()
}

fn print_status(args: &LoginArgs, status: &LoginStatus) -> Result<Exit> {
    let state = match status.logged_in {
        Some(true) => "is logged in",
        Some(false) => "is logged out",
        None => "does not say whether it is logged in",
    };
    let account = status.account.as_ref().map(|account| format!(" ({account})")).unwrap_or_default();
    let text = format!("{} {state}{account}.{}", args.target.engine, list(&status.methods));
    writeln!(io::stdout(), "{}", if args.json { sanitize::json(status) } else { sanitize::text(&text) })?;
    Ok(if status.logged_in == Some(false) { Exit::NeedsPerson } else { Exit::Done })
}

async fn log_in(client: &RuntimeClient, args: &LoginArgs, methods: &[LoginMethod]) -> Result<Exit> {
    let engine = &args.target.engine;
    let mut typed = raw_mode::typing();
    let method = choose(args, methods, &mut typed).await?;
    let key = if method.kind == LoginKind::Key { Some(read_key(&mut typed).await?) } else { None };
    let params = EngineLoginParams { launch: Launch::new(engine), method_id: method.id.clone(), key, size: size() };
    let login = EngineLogin::start(client, params).await?;
    if method.kind == LoginKind::Agent {
        tell(&format!("Waiting for {engine}, which may open a browser. Ctrl-C gives up."))?;
    }
    if let Some(error) = follow(&login, (method.kind == LoginKind::Terminal).then_some(typed)).await?.error {
        return Err(error.into());
    }
    tell(&format!("Logged in to {engine}."))?;
    Ok(Exit::Done)
}

async fn choose<'a>(
    args: &LoginArgs,
    methods: &'a [LoginMethod],
    typed: &mut Receiver<String>,
) -> Result<&'a LoginMethod> {
    let engine = &args.target.engine;
    let choice = match (&args.method, methods) {
        (_, []) => {
            bail!("{engine} offers no way to log in; use its own command line, or put its key in the environment")
        }
        (Some(id), _) => id.clone(),
        (None, [only]) => return Ok(only),
        (None, _) if io::stdin().is_terminal() => {
            write!(io::stderr(), "Ways to log in to {}:{}\nWhich? ", sanitize::line(engine), list(methods))?;
            read_line(typed).await?
        }
        (None, _) => String::new(),
    };
    let numbered = choice.parse::<usize>().ok().and_then(|number| methods.get(number.checked_sub(1)?));
    let found = methods.iter().find(|method| method.id == choice).or(numbered);
    found.ok_or_else(|| {
        Exit::Usage.because(format!("name one of {engine}'s ways to log in with --method:{}", list(methods)))
    })
}

/// A key is never an argument, since other users can see those.
async fn read_key(typed: &mut Receiver<String>) -> Result<String> {
    let Some(raw) = RawMode::enter() else { return read_line(typed).await };
    write!(io::stderr(), "API key (not shown): ")?;
    let key = read_line(typed).await;
    drop(raw);
    writeln!(io::stderr())?;
    key
}

/// Reads up to Enter, and does the little editing that a terminal in raw mode leaves undone.
async fn read_line(typed: &mut Receiver<String>) -> Result<String> {
    let mut line = String::new();
    'typing: while let Some(text) = typed.recv().await {
        for char in text.chars() {
            match char {
                '\r' | '\n' | '\u{4}' => break 'typing,
                '\u{3}' => bail!(Exit::Interrupted),
                '\u{8}' | '\u{7f}' => drop(line.pop()),
                '\u{15}' => line.clear(),
                char => line.push(char),
            }
        }
    }
    Ok(line.trim().to_owned())
}

fn size() -> Option<TerminalSize> {
    terminal_size::terminal_size().map(|(columns, rows)| TerminalSize { columns: columns.0, rows: rows.0 })
}

/// Shows a login until it ends. With `typed`, the user's terminal is the login's own, escape sequences and all.
async fn follow(login: &EngineLogin, mut typed: Option<Receiver<String>>) -> Result<LoginEnd> {
    let _raw = typed.as_ref().and_then(|_| RawMode::enter());
    let mut known_size = size();
    let mut checks = tokio::time::interval(RESIZE_CHECK);
    let mut read = login.read();
    loop {
        tokio::select! {
            step = &mut read => {
                let step = step?;
                if let Some(output) = step.output {
                    io::stdout().write_all(output.as_bytes()).and_then(|()| io::stdout().flush())?;
                }
                if let Some(page) = step.page {
                    tell(&format!("{}\nOpen {}", page.message, sanitize::line(&page.url)))?;
                }
                if let Some(end) = step.end {
                    return Ok(end);
                }
                read = login.read();
            }
            text = async { typed.as_mut()?.recv().await }, if typed.is_some() => {
                // The end of a pipe is passed on as Ctrl-D.
                typed.take_if(|_| text.is_none());
                login.write(text.unwrap_or_else(|| "\u{4}".into())).await?;
            }
            _ = checks.tick(), if typed.is_some() => {
                if let Some(size) = size().filter(|size| known_size.as_ref() != Some(size)) {
                    known_size = Some(size.clone());
                    login.resize(size).await?;
                }
            }
        }
    }
}
