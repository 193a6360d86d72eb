//! Takes the place of SIGTERM: a named event, by which one process asks another to end in order.

use std::io;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::System::Threading::{
    CreateEventW, EVENT_MODIFY_STATE, INFINITE, OpenEventW, SetEvent, WaitForSingleObject,
};

use super::{object_name, owned, owned_if_new, succeeded};

/// Resolves when this process is asked to end.
pub fn listen() -> io::Result<impl Future<Output = ()>> {
    let name = object_name("end", std::process::id());
    // SAFETY: the name ends in a zero, and the handle is new.
    let event = unsafe { owned_if_new(|| CreateEventW(std::ptr::null(), 1, 0, name.as_ptr()))? };
    let (asked, heard) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(event.as_raw_handle(), INFINITE) };
        asked.send(())
    })?;
    Ok(async { _ = heard.await })
}

/// Asks the process `pid`, which fails unless it listens.
pub fn send(pid: u32) -> io::Result<()> {
    // SAFETY: the name ends in a zero, and the handle is new.
    unsafe {
        let event = owned(OpenEventW(EVENT_MODIFY_STATE, 0, object_name("end", pid).as_ptr()))?;
        succeeded(SetEvent(event.as_raw_handle()))
    }
}
