//! What only Windows has, or does in a way of its own.

pub mod end_request;
pub mod job;
pub mod process;

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};

use windows_sys::Wdk::System::SystemInformation::{NtQuerySystemInformation, SystemTimeOfDayInformation};
use windows_sys::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation, SetLastError};
use windows_sys::Win32::System::Console::FlushConsoleInputBuffer;

/// Keeps this process's stdin, stdout and stderr from children that are not given them. A child inherits every handle
/// that allows it, so whoever reads our output would otherwise wait for a keeper or a daemon to end too.
pub fn keep_stdio_from_children() {
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: it only changes a flag, and fails for a handle that is missing.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// Empties the console's input, if stdin is one.
pub fn discard_typed_keys() {
    // SAFETY: it fails for a handle that is no console's.
    unsafe { FlushConsoleInputBuffer(io::stdin().as_raw_handle()) };
}

/// When the system started, by the clock as it was then. The present time less the uptime would differ at each reading.
pub fn boot_time() -> u64 {
    // SYSTEM_TIMEOFDAY_INFORMATION, in which the bias is the sum of all changes to the clock since.
    let mut fields = [0u64; 6];
    // SAFETY: it writes no more than the length that it is given.
    unsafe {
        let length = size_of_val(&fields) as u32;
        NtQuerySystemInformation(SystemTimeOfDayInformation, fields.as_mut_ptr().cast(), length, std::ptr::null_mut());
    }
    let [boot, _, _, _, bias, _] = fields;
    boot.wrapping_sub(bias)
}

/// The name of a job or an event that belongs to the process `pid`. It is found from any of the user's logon sessions.
fn object_name(kind: &str, pid: u32) -> Vec<u16> {
    format!("Global\\alwith-{kind}-{pid}\0").encode_utf16().collect()
}

/// Takes what a call has returned that gives null for a failure.
///
/// # Safety
/// Nothing else may close `handle`.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    // SAFETY: as the caller promises.
    unsafe { HandleOrNull::from_raw_handle(handle) }.try_into().map_err(|_| io::Error::last_os_error())
}

/// The same for a call that makes a named object. If another user had made it first, it would be theirs to control.
///
/// # Safety
/// Nothing else may close the handle that `create` gives.
unsafe fn owned_if_new(create: impl FnOnce() -> HANDLE) -> io::Result<OwnedHandle> {
    // SAFETY: it takes a plain number.
    unsafe { SetLastError(0) };
    let handle = create();
    let outcome = io::Error::last_os_error();
    // SAFETY: as the caller promises.
    let handle = unsafe { owned(handle)? };
    if outcome.kind() == io::ErrorKind::AlreadyExists { Err(outcome) } else { Ok(handle) }
}

fn succeeded(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
