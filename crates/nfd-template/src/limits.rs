//! What one template may cost.

pub(crate) const SOURCE_BYTES: usize = 64 << 10;
/// Blocks and parentheses in the source, and lists and maps in a value.
pub(crate) const NESTING: usize = 100;
/// Blocks, parentheses and template calls that are open at once during a render.
pub(crate) const CALL_DEPTH: usize = 300;
pub(crate) const STEPS: usize = 1_000_000;
/// Everything that a render creates counts, since nothing is freed before its end.
pub(crate) const MEMORY_BYTES: usize = 16 << 20;
pub(crate) const TEXT_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub(crate) enum Limit {
    #[error("over the template size limit of {} KiB", SOURCE_BYTES >> 10)]
    Source,
    #[error("over the nesting depth limit of {NESTING}")]
    Nesting,
    #[error("over the call depth limit of {CALL_DEPTH}")]
    CallDepth,
    #[error("over the limit of {STEPS} steps")]
    Steps,
    #[error("over the memory limit of {} MiB", MEMORY_BYTES >> 20)]
    Memory,
    #[error("over the size limit of {} MiB for the output or any one string", TEXT_BYTES >> 20)]
    Text,
}

/// The depth of what lies inside something at `depth`.
pub(crate) fn nested(depth: usize) -> Result<usize, Limit> {
    if depth < NESTING { Ok(depth + 1) } else { Err(Limit::Nesting) }
}
