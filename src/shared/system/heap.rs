//! Tuning of the C library's allocator.

/// glibc grows a thread's heap a page at a time, with a system call for each. Untouched pages of a
/// larger step cost no memory.
#[allow(unsafe_code)]
pub fn grow_in_large_steps() {
    // SAFETY: this only sets a number, and is called before any other thread exists.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, 2 << 20);
    }
}
