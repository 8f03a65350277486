//! Keeps the heap near the size of what the worker holds.

/// Has glibc map large buffers on their own, so that freeing one gives it back to the kernel.
/// Otherwise the JSON of one publish leaves the heap a third larger for good. All threads share one
/// heap, since they hardly ever work at the same time.
pub fn keep_small() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: each takes two numbers, and only sets a parameter under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 * 1024);
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
