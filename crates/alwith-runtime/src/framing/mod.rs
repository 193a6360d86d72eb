//! From bytes to lines, and from a line to a view of its frame. Nothing here does I/O.

pub mod frame;
pub mod lines;
