//! A keeper's job object: it holds all that the agent starts, orphans too, and ends them if the keeper dies.

use std::io;
use std::os::windows::io::{AsRawHandle, IntoRawHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::ERROR_MORE_DATA;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_BASIC_PROCESS_ID_LIST,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation,
    OpenJobObjectW, QueryInformationJobObject, SetInformationJobObject,
};
use windows_sys::Win32::System::SystemServices::JOB_OBJECT_QUERY;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::{object_name, owned, owned_if_new, succeeded};

/// Puts this process in a new job, which its descendants inherit. The job ends with this process.
pub fn enter() -> io::Result<()> {
    let name = object_name("job", std::process::id());
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    // SAFETY: the name ends in a zero, and the length is that of the limits.
    unsafe {
        let job = owned_if_new(|| CreateJobObjectW(null(), name.as_ptr()))?.into_raw_handle();
        let (kind, length) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        succeeded(SetInformationJobObject(job, kind, (&raw const limits).cast(), length))?;
        succeeded(AssignProcessToJobObject(job, GetCurrentProcess()))
    }
}

/// The live processes in the job of `keeper`, without the keeper itself.
pub fn members(keeper: u32) -> io::Result<Vec<u32>> {
    // SAFETY: the name ends in a zero, and the handle is new.
    let job = unsafe { owned(OpenJobObjectW(JOB_OBJECT_QUERY, 0, object_name("job", keeper).as_ptr()))? };
    let first_id = std::mem::offset_of!(JOBOBJECT_BASIC_PROCESS_ID_LIST, ProcessIdList) / size_of::<usize>();
    let mut words = vec![0usize; 64];
    loop {
        let (list, length) = (words.as_mut_ptr().cast(), size_of_val(&words[..]) as u32);
        // SAFETY: it writes no more than the length that it is given.
        let read = unsafe {
            succeeded(QueryInformationJobObject(
                job.as_raw_handle(),
                JobObjectBasicProcessIdList,
                list,
                length,
                null_mut(),
            ))
        };
        match read {
            Ok(()) => break,
            Err(error) if error.raw_os_error() == Some(ERROR_MORE_DATA as i32) => words = vec![0; words.len() * 2],
            Err(error) => return Err(error),
        }
    }
    // The rest of the list is still zero, which is no process's id.
    Ok(words[first_id..].iter().map(|pid| *pid as u32).filter(|pid| ![0, keeper].contains(pid)).collect())
}
