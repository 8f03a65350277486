//! Keeps the heap near the size of what the worker holds.

/// Has glibc map large buffers on their own, so that freeing one gives it back to the kernel.
/// Otherwise the JSON of one publish leaves the heap a third larger for good.
pub fn return_large_buffers() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: it takes two numbers, and only sets a parameter under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 * 1024);
    }
}
