//! What the runtime needs of the operating system: its processes, their ports, and the allocator.

pub mod fault_injection;
pub mod memory;
pub mod ports;
pub mod processes;
pub mod scan;
#[cfg(windows)]
pub mod windows;

/// Tells this run of the system from the one before a reboot.
pub fn boot_id() -> String {
    #[cfg(windows)]
    return windows::boot_time().to_string();
    #[cfg(unix)]
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
        .unwrap_or_else(|_| (sysinfo::System::boot_time().unwrap_or_default() / 60).to_string())
}
