//! What the runtime needs of the operating system: its processes, their ports, and the allocator.

pub mod fault_injection;
pub mod memory;
pub mod ports;
pub mod processes;
pub mod scan;
