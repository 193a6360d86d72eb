//! One process, by its id.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_TERMINATE, TerminateProcess,
};

use super::{owned, succeeded};

fn open(pid: u32, access: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the handle is new.
    unsafe { owned(OpenProcess(access, 0, pid)) }
}

/// Ends it at once.
pub fn kill(pid: u32) -> io::Result<()> {
    let process = open(pid, PROCESS_TERMINATE)?;
    // SAFETY: the handle is open.
    succeeded(unsafe { TerminateProcess(process.as_raw_handle(), 1) })
}

/// Whether `parent` can have started `child`. An orphan keeps its parent's id, which a later process may get.
pub fn can_be_parent(parent: u32, child: u32) -> bool {
    matches!((created(parent), created(child)), (Ok(parent), Ok(child)) if parent <= child)
}

/// In steps of 100 ns.
fn created(pid: u32) -> io::Result<u64> {
    let process = open(pid, PROCESS_QUERY_LIMITED_INFORMATION)?;
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is open, and each time has a place.
    succeeded(unsafe { GetProcessTimes(process.as_raw_handle(), &mut created, &mut exited, &mut kernel, &mut user) })?;
    Ok((u64::from(created.dwHighDateTime) << 32) | u64::from(created.dwLowDateTime))
}
