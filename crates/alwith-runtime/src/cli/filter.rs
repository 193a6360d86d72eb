//! Picks conversations by their labels, age, engine and folder, for `ps`, `search` and `prune`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use alwith_api::ConversationInfo;

use super::values;

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// Only those with this label; may be repeated
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = values::pair)]
    labels: Vec<(String, String)>,
    /// Only those that have been quiet for this long, such as 12h or 30d
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Only those of this engine
    #[arg(long)]
    engine: Option<String>,
    /// Only those that work in this directory, or below it
    #[arg(long, value_name = "DIR", value_parser = |path: &str| std::path::absolute(path))]
    cwd: Option<PathBuf>,
}

/// What a filter looks at.
pub struct Subject<'a> {
    pub labels: Option<&'a BTreeMap<String, String>>,
    pub updated_at: Option<u64>,
    pub engine: &'a str,
    pub cwd: Option<&'a str>,
}

impl<'a> Subject<'a> {
    pub fn of(info: &'a ConversationInfo) -> Self {
        Self {
            labels: Some(&info.labels),
            updated_at: Some(info.updated_at),
            engine: &info.engine,
            cwd: Some(&info.cwd),
        }
    }
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.older_than.is_none() && self.engine.is_none() && self.cwd.is_none()
    }

    /// The labels, for the runtime to narrow its list by.
    pub fn labels(&self) -> BTreeMap<String, String> {
        self.labels.iter().cloned().collect()
    }

    pub fn takes(&self, it: &Subject) -> bool {
        self.labels.iter().all(|(name, value)| it.labels.and_then(|labels| labels.get(name)) == Some(value))
            && self.older_than.is_none_or(|limit| it.updated_at.is_some_and(|time| age(time) >= limit))
            && self.engine.as_ref().is_none_or(|engine| engine == it.engine)
            && self.cwd.as_ref().is_none_or(|folder| it.cwd.is_some_and(|cwd| is_within(cwd.as_ref(), folder)))
    }
}

/// Either may be spelt with `..` or a link, and either may be gone.
fn is_within(path: &Path, folder: &Path) -> bool {
    let resolved = || Some(path.canonicalize().ok()?.starts_with(folder.canonicalize().ok()?));
    resolved().unwrap_or_else(|| path.starts_with(folder))
}

/// The time since a moment in epoch milliseconds.
pub fn age(time: u64) -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(Duration::from_millis(time))
}
