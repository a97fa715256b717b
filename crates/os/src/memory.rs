//! The process's own memory.

/// Gives memory that was freed back to the system. glibc otherwise keeps it, for as long as the process runs.
#[allow(unsafe_code, reason = "no safe crate has this call")]
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and any thread may call it at any time.
    unsafe {
        libc::malloc_trim(0);
    }
}
