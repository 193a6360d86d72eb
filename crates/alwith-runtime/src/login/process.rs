//! The runtime's end of a login's keeper. Dropping it ends the whole tree, and so does the runtime's death.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use alwith_api::{Reason, ResponseError, TerminalSize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;

use crate::config::engines::Resolved;
use crate::config::installed::InUse;
use crate::core::to_json;
use crate::keeper::login::{COMMAND, Order};
use crate::system::processes::{self, TAG_VARIABLE};

/// How much one process may be sent in all, which bounds what its keeper holds.
pub const MAX_INPUT: usize = 1024 * 1024;

/// How much of the end of its stderr is kept.
const LAST_WORDS: usize = 2048;

/// How to run an engine.
#[derive(Debug, Clone)]
pub struct Program {
    pub engine: String,
    /// This program, which is the keeper's too.
    pub keeper: PathBuf,
    pub command: Resolved,
    pub cwd: PathBuf,
    /// The ACP version to offer it.
    pub offer: u8,
    /// The hold on its files, if it is an installed engine.
    pub in_use: Option<Arc<InUse>>,
}

pub struct Process {
    keeper: Child,
    tag: String,
    orders: ChildStdin,
    pub output: BufReader<ChildStdout>,
    stderr: JoinHandle<String>,
    _in_use: Option<Arc<InUse>>,
}

pub struct Ended {
    pub code: Option<i32>,
    pub stderr: String,
}

impl Process {
    /// Starts `program`, in a terminal if that has a size.
    pub async fn start(program: &Program, terminal: Option<TerminalSize>) -> Result<Self, ResponseError> {
        let tag = format!("login-{}", uuid::Uuid::new_v4().simple());
        let mut command = Command::new(&program.keeper);
        processes::detach(command.as_std_mut());
        command.args([COMMAND, &tag]).env_clear().envs(&program.command.env).env(TAG_VARIABLE, &tag);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut keeper = command.spawn().map_err(|error| {
            ResponseError::refused(Reason::SpawnFailed, format!("cannot start engine {}: {error}", program.engine))
        })?;
        let (Some(orders), Some(output), Some(stderr)) =
            (keeper.stdin.take(), keeper.stdout.take(), keeper.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        let stderr = tokio::spawn(last_words(stderr));
        let mut process =
            Self { keeper, tag, orders, output: BufReader::new(output), stderr, _in_use: program.in_use.clone() };
        process.order(&Order::Start { argv: program.command.argv.clone(), cwd: program.cwd.clone(), terminal }).await;
        Ok(process)
    }

    /// A write that fails shows as the end of the output.
    pub async fn order(&mut self, order: &Order) {
        let _ = self.orders.write_all((to_json(order) + "\n").as_bytes()).await;
    }

    /// Ends what is left of the tree, and waits until it is gone.
    pub async fn end(self) -> Ended {
        let Self { mut keeper, tag, orders, output, stderr, _in_use } = self;
        drop((orders, output));
        let code = keeper.wait().await.ok().and_then(|status| status.code());
        if code.is_none() {
            let _ = tokio::task::spawn_blocking(move || processes::sweep(&tag)).await;
        }
        // A process that has escaped may hold the pipe open.
        let stderr = tokio::time::timeout(std::time::Duration::from_secs(1), stderr).await;
        Ended { code, stderr: stderr.ok().and_then(Result::ok).unwrap_or_default() }
    }
}

async fn last_words(mut stderr: ChildStderr) -> String {
    let mut kept = Vec::new();
    while let io::Result::Ok(1..) = stderr.read_buf(&mut kept).await {
        kept.drain(..kept.len().saturating_sub(LAST_WORDS));
        kept.reserve(LAST_WORDS);
    }
    String::from_utf8_lossy(&kept).trim().to_owned()
}
