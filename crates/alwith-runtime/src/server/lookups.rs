//! Runs the requests that look into folders. They can take seconds, so a connection's events do not wait for them.

use std::sync::Arc;

use alwith_api::{Reason, ResponseError};
use tokio::sync::{Semaphore, mpsc};

use crate::install::Report;
use crate::journal::Reader;
use crate::workspace::{Lookup, Workspaces, on_own_thread};

/// How many run at once, and how many may be open, for all connections together.
const RUNNING: usize = 4;
const OPEN: usize = 1024;

pub struct Lookups {
    workspaces: Arc<Workspaces>,
    reader: Arc<Reader>,
    running: Arc<Semaphore>,
    open: Arc<Semaphore>,
}

impl Lookups {
    pub fn new(workspaces: Arc<Workspaces>, reader: Arc<Reader>) -> Self {
        Self { workspaces, reader, running: Arc::new(Semaphore::new(RUNNING)), open: Arc::new(Semaphore::new(OPEN)) }
    }

    /// Begins the request with this id.
    pub fn begin(&self, id: u64, lookup: Lookup, to: mpsc::Sender<Report>) -> Result<(), ResponseError> {
        let open = self.open.clone().try_acquire_owned().map_err(|_| {
            ResponseError::refused(Reason::Limit, format!("{OPEN} requests about folders are open already"))
        })?;
        let (workspaces, reader, running) = (self.workspaces.clone(), self.reader.clone(), self.running.clone());
        tokio::spawn(async move {
            let place = running.acquire().await;
            if to.is_closed() {
                return;
            }
            let outcome = on_own_thread(move || workspaces.look_up(&reader, lookup)).await;
            drop(place);
            let _ = to.send(Report::Done(id, Box::new(outcome))).await;
            drop(open);
        });
        Ok(())
    }
}
