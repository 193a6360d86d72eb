//! A scripted ACP agent, and a harness that drives a real runtime over the raw wire. Both need Linux or Windows.
//!
//! ```no_run
//! use serde_json::json;
//!
//! let sandbox = testkit::Sandbox::new();
//! let runtime = sandbox.runtime().ws();
//! let mut client = runtime.connect();
//! let session = client.start_session("a", "v2");
//! let turn = client.prompt("a", &session, "say hello; stop max_tokens");
//! assert_eq!(client.result(turn)["stopReason"], json!("max_tokens"));
//! ```
//!
//! A [`Sandbox`] is a scratch directory with the engines `v1` and `v2`. Dropping it ends every process that was
//! started from it, keepers and agents included. Everything that waits panics after [`DEADLINE`].
//!
//! # The agent
//!
//! Rust tests get its path from [`agent_binary`]. Others run `cargo build -p testkit` and use
//! `target/debug/scripted-agent`.
//!
//! | Flag | Effect |
//! |---|---|
//! | `--acp 1`, `--acp 2` | the highest version that it speaks; 1 if omitted |
//! | `--store DIR` | keeps conversations there, so that another process can load or resume them |
//! | `--record FILE` | appends `{pid, direction, line}` for each frame; `in` is what the agent sent |
//! | `--record-in DIR` | does the same, in a file there that is named by its pid |
//! | `--last-block` | takes only a prompt's last block as the script, and so passes over a transcript |
//! | `--auth` | refuses `session/new` with -32000 until a login with the method `key` |
//! | `--noisy BYTES` | first writes that much to stderr |
//! | `--exit CODE` | writes `giving up` to stderr and exits before the handshake |
//! | `--deaf` | never reads stdin |
//! | `--stubborn` | ignores SIGTERM and the end of stdin |
//! | `--saves FILE` | writes `saved` to that file a second after the end of stdin, and then exits |
//! | `--puppet ADDR` | does only what a [`Puppet`] dictates; not on Windows |
//!
//! Session ids are `s<pid>-<n>`. A session has the option `model` (`small`, `large`), and on v1 the modes `ask` and
//! `auto`. The request `_echo` is answered with its params, and `_hang` only once `$/cancel_request` names it.
//!
//! A prompt's text is a script of steps, separated by `;`. A step that is not in this table is said back.
//!
//! | Step | The agent... |
//! |---|---|
//! | `say TEXT` | sends one `agent_message_chunk` |
//! | `flood N [BYTES]` | says `0 `, `1 `, ... in N chunks, each padded with spaces to BYTES |
//! | `drip N MS` | does the same with a pause after each |
//! | `noise N WIDTH`, `grumble N WIDTH` | says N random texts, or writes them to stderr |
//! | `resend N` | runs a tool that sends all of its output again with each of N lines |
//! | `image BYTES` | sends an image with that much data |
//! | `update JSON` | sends any session update |
//! | `title TEXT` | sends a `session_info_update` |
//! | `ask [PATH]` | asks permission (options `allow`, `reject`) to run something or to edit that absolute path, and says the chosen id or `cancelled` |
//! | `form` | opens a questionnaire, and says the answer's `action` |
//! | `env NAME` | says the variable's value, or `unset` |
//! | `spawn` | starts a child in a session of its own and one that ignores SIGTERM, and says their pids. On Windows the first is an orphan without the agent's variables, and listens on a port |
//! | `listen` | listens on a TCP port, and says its number |
//! | `sleep MS`, `wait FILE`, `hang` | pauses: for a time, until the file exists, until it is cancelled |
//! | `stuck` | never ends the turn, even when cancelled |
//! | `stderr TEXT`, `exit CODE` | writes a line to stderr; exits |
//! | `stop REASON` | ends the turn with that stop reason; a script that runs out ends with `end_turn` |
//! | `fail` | breaks the turn with error -32603, `the model failed` |
//! | `refuse` | as the whole script: refuses the prompt with error -32602 |

mod binary;
mod client;
#[cfg_attr(windows, path = "process_on_windows.rs")]
pub mod process;
mod proxy;
mod puppet;
mod receiver;
mod runtime;
mod sandbox;

use std::time::{Duration, Instant};

pub use binary::{agent_binary, nats_binary, runtime_binary};
pub use client::{Client, parse, said};
pub use proxy::Proxy;
pub use puppet::Puppet;
pub use receiver::{Post, Receiver, WEBHOOK_SECRET};
pub use runtime::{Launcher, Runtime, TOKEN};
pub use sandbox::Sandbox;

/// How long anything is waited for. It only ends a test that has already failed, so it is generous.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Waits for something that sends no event, such as the end of a process.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + DEADLINE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
