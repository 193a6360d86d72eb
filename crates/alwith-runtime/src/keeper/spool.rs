//! The records that a keeper holds until a runtime has committed them.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};

use super::protocol::{Message, Record, WINDOW};
use super::socket::{self, Writer};
use crate::mutex::locked;

/// The unacknowledged records, and the connection that they go out on.
#[derive(Default)]
pub struct Spool {
    queue: Mutex<Queue>,
    room: Condvar,
    /// Locked apart from the queue, so that a blocked write never holds up an acknowledgement.
    writer: Mutex<Option<Writer>>,
}

#[derive(Default)]
struct Queue {
    records: VecDeque<Arc<Message>>,
    /// The number of the newest record.
    last: u64,
    /// How many of `records` the present connection has been sent.
    sent: usize,
    weight: usize,
    unbounded: bool,
}

impl Spool {
    /// Keeps `record`, sends it if a runtime is attached, and gives its number.
    pub fn push(&self, record: Record) -> u64 {
        let mut queue = locked(&self.queue);
        queue.last += 1;
        let number = queue.last;
        let message = record.encode(number);
        queue.weight += message.weight();
        queue.records.push_back(Arc::new(message));
        drop(queue);
        self.flush();
        number
    }

    /// Blocks while the window is full, which is what makes the agent wait.
    pub fn wait_for_room(&self) {
        drop(self.room.wait_while(locked(&self.queue), |queue| queue.weight >= WINDOW && !queue.unbounded));
    }

    /// Lifts the window, for the little that a dead agent's pipes still hold.
    pub fn lift_window(&self) {
        locked(&self.queue).unbounded = true;
        self.room.notify_all();
    }

    /// Forgets the records up to `number`.
    pub fn acknowledge(&self, number: u64) {
        let mut queue = locked(&self.queue);
        while let Some(record) = queue.records.pop_front_if(|record| record.number <= number) {
            queue.weight -= record.weight();
            queue.sent = queue.sent.saturating_sub(1);
        }
        self.room.notify_all();
    }

    /// Sends every record that is still held again, and all later ones, to `writer` or else the present one.
    pub fn attach(&self, writer: Option<Writer>) {
        let mut current = locked(&self.writer);
        locked(&self.queue).sent = 0;
        *current = writer.or(current.take());
        drop(current);
        self.flush();
    }

    fn flush(&self) {
        let mut current = locked(&self.writer);
        while let Some(writer) = current.as_mut() {
            let mut queue = locked(&self.queue);
            let Some(record) = queue.records.get(queue.sent).cloned() else { return };
            queue.sent += 1;
            drop(queue);
            if socket::send(writer, &record).is_err() {
                *current = None;
            }
        }
    }
}
