//! Remembers the folders that were too large, so that not every turn pays for finding that out.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use alwith_api::{Reason, ResponseError};

use crate::mutex::locked;

/// A refusal that came sooner than this is cheap enough to repeat.
const WORTH_REMEMBERING: Duration = Duration::from_millis(100);
const REMEMBERED_FOR: Duration = Duration::from_secs(600);

struct Refusal {
    error: ResponseError,
    at: Instant,
    /// When the folder's `.gitignore` was written. To edit that is the usual cure, which should work at once.
    gitignore: Option<SystemTime>,
}

#[derive(Default)]
pub struct Refusals(Mutex<HashMap<String, Refusal>>);

impl Refusals {
    pub fn remembering<T>(
        &self,
        cwd: &str,
        scan: impl FnOnce() -> Result<T, ResponseError>,
    ) -> Result<T, ResponseError> {
        let gitignore = Path::new(cwd).join(".gitignore").symlink_metadata().and_then(|it| it.modified()).ok();
        let mut known = locked(&self.0);
        known.retain(|_, refusal| refusal.at.elapsed() < REMEMBERED_FOR);
        if let Some(refusal) = known.get(cwd).filter(|refusal| refusal.gitignore == gitignore) {
            return Err(refusal.error.clone());
        }
        drop(known);
        let at = Instant::now();
        scan().inspect_err(|error| {
            if error.reason() == Some(Reason::Limit) && at.elapsed() > WORTH_REMEMBERING {
                locked(&self.0).insert(cwd.to_owned(), Refusal { error: error.clone(), at, gitignore });
            }
        })
    }
}
