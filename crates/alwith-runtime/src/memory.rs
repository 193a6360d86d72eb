//! Suits the system's allocator to frames that are mostly tiny and now and then huge. Left alone, glibc keeps as much
//! as the largest ever needed.

/// Call before any thread starts.
pub fn tune() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes plain numbers, and no other thread allocates yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1024 * 1024);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 * 1024 * 1024);
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Returns free pages to the system; for quiet moments.
pub fn give_back() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` takes a plain number and may be called from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Asks for huge pages behind a large buffer that is about to be filled. Faulting it in 4 KiB at a time takes longer
/// than everything else that is done with it.
pub fn will_fill(buffer: &Vec<u8>) {
    const LARGE: usize = 4 * 1024 * 1024;
    if buffer.capacity() >= LARGE {
        #[cfg(target_os = "linux")]
        {
            let offset = buffer.as_ptr().addr() % rustix::param::page_size();
            // SAFETY: this advice changes neither the content nor the protection of the pages that the buffer is on.
            unsafe {
                libc::madvise(
                    buffer.as_ptr().wrapping_sub(offset).cast_mut().cast(),
                    buffer.capacity() + offset,
                    libc::MADV_HUGEPAGE,
                )
            };
        }
    }
}
