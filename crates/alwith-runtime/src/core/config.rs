//! What the core is given at its start, and the ids, paths and checks that follow from that alone.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alwith_api::{Launch, Reason, ResponseError};

use super::state::{ConversationKey, Question};
use super::{invalid, refuse};
use crate::config::limits::Limits;

/// The engines on offer. They change as engines are installed, so the core asks each time.
pub trait EngineNames: std::fmt::Debug + Send + Sync {
    /// Their names, in order.
    fn all(&self) -> Vec<String>;
    /// The ACP version to offer an engine, or what to tell of a name that is unknown.
    fn version_to_offer(&self, name: &str) -> Result<u8, String>;
}

/// What the core is given once.
#[derive(Debug, Clone)]
pub struct Config {
    pub limits: Limits,
    pub engines: Arc<dyn EngineNames>,
    /// What a relative `cwd` is relative to.
    pub base_dir: PathBuf,
    /// What `~` stands for in a folder.
    pub home: Option<PathBuf>,
    /// Names this run of positions.
    pub journal: String,
    /// Names the store, for good.
    pub store: String,
    /// Tells this copy of the store from the others; `None` unless it was ever restored.
    pub copy: Option<u64>,
    /// Finds a command as a process with this PATH, or else the runtime's, would in this directory.
    pub find_command: fn(&str, Option<&std::ffi::OsStr>, &str) -> Option<String>,
    /// For tests of what a panic costs: a debug build panics on a frame that holds this text.
    #[cfg_attr(not(debug_assertions), allow(dead_code))]
    pub panic_on: Option<String>,
}

impl Config {
    /// Names this copy of the store, in its first 16 characters already.
    pub fn copy_name(&self) -> String {
        self.copy.map_or_else(|| self.store.clone(), |copy| format!("{copy:016x}{}", self.store))
    }

    /// The id that clients know a conversation by. No other store has the same.
    pub fn conversation_id(&self, key: ConversationKey) -> String {
        format!("c{}-{:.6}", key.0, self.store)
    }

    /// The key in a conversation's id, if that is one of this store's.
    pub fn conversation_key(&self, id: &str) -> Result<ConversationKey, ResponseError> {
        let number = id.strip_prefix('c').and_then(|rest| rest.split_once('-')?.0.parse::<i64>().ok());
        // 0 is the label of whatever belongs to no conversation.
        let key = number.filter(|number| *number != 0).map(|number| ConversationKey(number as u64));
        key.filter(|key| self.conversation_id(*key) == id).ok_or_else(|| no_conversation(id))
    }

    /// The id that clients know a question by. Positions repeat only in a journal of another name.
    pub fn question_id(&self, question: &Question) -> String {
        format!("q{}-{:.12}", question.position, self.journal)
    }

    /// Refuses a launch that can never work, and gives the ACP version to offer its engine.
    pub fn check_launch(&self, method: &str, launch: &Launch) -> Result<u8, ResponseError> {
        if launch.provider_config.is_some() {
            let message = "launch.providerConfig is not supported; give the engine its settings in launch.env";
            return refuse(Reason::Unsupported, message);
        }
        if launch.args.iter().flatten().chain(&launch.cwd).any(|text| text.contains('\0')) {
            let message = format!("bad params for {method}: launch.args and launch.cwd cannot hold a NUL character");
            return Err(invalid(message));
        }
        self.engines.version_to_offer(&launch.engine).or_else(|message| refuse(Reason::UnknownEngine, message))
    }

    /// `path` as an absolute one.
    pub fn absolute(&self, path: &str) -> String {
        if Path::new(path).is_absolute() {
            return path.to_owned();
        }
        let whole = match (Path::new(path).strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.base_dir.join(path),
        };
        whole.components().collect::<PathBuf>().to_string_lossy().into_owned()
    }
}

pub fn no_conversation(id: &str) -> ResponseError {
    let message = format!("there is no conversation {id:.100}; it may have been deleted");
    ResponseError::refused(Reason::NoConversation, message)
}
