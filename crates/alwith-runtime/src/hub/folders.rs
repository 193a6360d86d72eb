//! Has the work on conversations' folders done: each conversation's in its order, and a few checkpoints at a time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use alwith_api::{Reason, ResponseError};
use tokio::sync::mpsc::Sender;
use tokio::sync::{Mutex, Semaphore};

use super::Event;
use crate::core::state::WorkKey;
use crate::core::{Input, Outcome};
use crate::workspace::{Folder, Task, Workspaces, on_own_thread};

const CHECKPOINTS_AT_ONCE: usize = 4;

pub(super) struct FolderWork {
    hub: Sender<Event>,
    workspaces: Arc<Workspaces>,
    /// How long a turn waits for a checkpoint.
    patience: Duration,
    /// For each conversation that has work under way, the lock that its tasks take in turn.
    lines: HashMap<String, Arc<Mutex<()>>>,
    places: Arc<Semaphore>,
}

impl FolderWork {
    pub fn new(hub: Sender<Event>, workspaces: Arc<Workspaces>, patience: Duration) -> Self {
        Self { hub, workspaces, patience, lines: HashMap::new(), places: Arc::new(Semaphore::new(CHECKPOINTS_AT_ONCE)) }
    }

    pub fn begin(&mut self, key: WorkKey, folder: Folder, task: Task) {
        self.lines.retain(|_, line| Arc::strong_count(line) > 1);
        let line = self.lines.entry(folder.conversation.clone()).or_default().clone();
        let is_warm_up = matches!(task, Task::WarmUp);
        let holds_up_a_turn = matches!(task, Task::BeginTurn | Task::EndTurn(_));
        let places = (is_warm_up || holds_up_a_turn).then(|| self.places.clone());
        let workspaces = self.workspaces.clone();
        let work = async move {
            let turn_in_line = line.lock_owned().await;
            let place = match places {
                Some(places) => places.acquire_owned().await.ok(),
                None => None,
            };
            // A checkpoint that comes too late for its turn still makes the next one quick, so it keeps both.
            on_own_thread(move || {
                let _held = (turn_in_line, place);
                workspaces.perform(&folder, task)
            })
            .await
        };
        let (hub, patience) = (self.hub.clone(), self.patience);
        tokio::spawn(async move {
            let outcome = if is_warm_up {
                tokio::spawn(work);
                Ok("null".into())
            } else if holds_up_a_turn {
                tokio::time::timeout(patience, work).await.unwrap_or_else(|_| too_slow(patience))
            } else {
                work.await
            };
            let _ = hub.send(Event::Core(Input::WorkDone(key, outcome))).await;
        });
    }
}

fn too_slow(patience: Duration) -> Outcome {
    let patience = humantime::format_duration(patience);
    let message = format!("the folder could not be recorded within {patience} (--checkpoint-timeout)");
    Err(ResponseError::refused(Reason::Limit, message))
}
