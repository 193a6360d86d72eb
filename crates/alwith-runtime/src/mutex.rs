//! Locks a mutex whether or not it is poisoned, so that a panic over one client does not end the service for all.
//! It is for data that is never left half changed.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
